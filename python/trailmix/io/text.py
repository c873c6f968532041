"""Paths to files, and their bytes to text."""

import bz2
import codecs
import glob
import gzip
import io
import lzma
import os
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

lazy import charset_normalizer

from trailmix.base.arguments import whole_number

BLOCK = 1 << 18
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MAGIC = {".gz": (b"\x1f\x8b",), ".bz2": (b"BZh91AY", b"BZh11AY"), ".xz": (b"\xfd7zXZ\0",)}


def find_files(source: object) -> list[Path]:
    """The files of a path, a folder, a glob or a list of those, each once."""
    items: Any = source if isinstance(source, list | tuple) else [source]
    if not items or not all(isinstance(item, str | os.PathLike) and item for item in items):
        raise ValueError(
            f"source must be a path, a glob, a list of paths or a data frame, not {source!r:.60}"
        )
    paths = [path for item in items for path in _expand(Path(item).expanduser())]
    return list({path.resolve(): path for path in paths}.values())


def _expand(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
            and not file.name.upper().startswith(("README", "LICENSE"))
        ]
    elif path.exists():
        raise ValueError(f"{path} is a pipe or a device; save the data to a file first")
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if files := sorted(filter(Path.is_file, found)):
        return files
    raise FileNotFoundError(f"there is no file {'in ' if path.is_dir() else ''}{path}")


def plain_name(path: Path) -> Path:
    """The path without the suffix of its compression."""
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path


def file_labels(paths: list[Path]) -> list[str]:
    """Names without suffixes, with as many folders as tell the files apart."""
    stems = [plain_name(path.absolute()).with_suffix("") for path in paths]
    if len({stem.name for stem in stems}) == len(stems):
        return [stem.name for stem in stems]
    if len(set(stems)) < len(stems):
        twin = Counter(stems).most_common(1)[0][0]
        raise ValueError(f"several files would be the user {twin.name!r}; pass only one of them")
    root = os.path.commonpath([stem.parent for stem in stems])
    return [stem.relative_to(root).as_posix() for stem in stems]


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def compression(path: Path) -> str | None:
    start = first_bytes(path)
    return next((kind for kind, magic in _MAGIC.items() if start.startswith(magic)), None)


@contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with _OPENERS.get(compression(path) or "", open)(path, "rb") as file:
        try:
            yield file
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise ValueError(f"{path} is damaged or cut short ({error})") from None


def _sample(file: IO[bytes]) -> bytes:
    """The next block, which ends on a whole character."""
    block = file.read(BLOCK)
    while block[-1:] >= b"\x80" and len(block) < 2 * BLOCK and (more := file.read(2)):
        block += more
    return block


def encoding_of(path: Path, given: str | None, *, search: bool) -> str:
    """The encoding of the first block or, with ``search``, of the first that is not ASCII."""
    if given is not None:
        try:
            "".encode(given)
            return codecs.lookup(given).name
        except LookupError, TypeError:
            raise ValueError(f"encoding must be a name such as 'cp1252', not {given!r}") from None
    with _open_bytes(path) as file:
        sample = _sample(file)
        while search and sample.isascii() and (more := _sample(file)):
            sample = more
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1, preemptive_behaviour=False
    ).best()
    if match is None or str(match).count("\0") > len(sample) / 10:
        raise ValueError(
            f"{path} is not text in UTF-8, UTF-16 or cp1252; if it is text, pass encoding="
        )
    return codecs.lookup(match.encoding).name


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """The file's text, with no byte-order mark and with every kind of line end as a newline."""
    with (
        _open_bytes(path) as file,
        io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding) as text,
    ):
        try:
            yield text
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not all {encoding} ({error}); pass encoding=, or save it as UTF-8"
            ) from None


def skip_lines(text: IO[str], skip: int | None, name: object) -> list[str]:
    """Read the lines that a reader's ``skip`` passes over."""
    if skip is None:
        return []
    lines = list(islice(text, whole_number("skip", skip, 0, sys.maxsize)))
    if len(lines) < skip:
        raise ValueError(f"skip={skip} passes the end of {name}, which has {len(lines):,} lines")
    return lines


def blocks(text: IO[str]) -> Iterator[str]:
    """The rest of the text, in pieces of whole lines."""
    while block := text.read(BLOCK):
        yield block + text.readline(16 * BLOCK)
