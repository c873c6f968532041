"""Paths to files, and their bytes to text."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from threading import Event
from typing import IO, Any

from trailmix.base.arguments import whole_number
from trailmix.io.folders import Member, files_on_disk, refusing_damage, unpacked
from trailmix.io.folders import first_bytes as first_bytes

BLOCK = 1 << 18
_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_MAGIC = {
    ".gz": re.compile(rb"\x1f\x8b"),
    ".bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),  # the level, then a block or the end
    ".xz": re.compile(rb"\xfd7zXZ\0"),
    ".zst": re.compile(rb"\x28\xb5\x2f\xfd"),
}
_TAR = re.compile(rb".{257}ustar *\0", re.DOTALL)
_SECONDS_FOR_A_CAUSE = 2  # how long an error waits to learn whether damage caused it


def find_files(source: object) -> list[Path]:
    """The files of a path, a folder, a glob, a zip file or a list of those, each once."""
    return unpacked(files_on_disk(source))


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


def compression(path: Path) -> str | None:
    start = first_bytes(path)
    return next((kind for kind, magic in _MAGIC.items() if magic.match(start)), None)


def duckdb_can_open(path: Path) -> bool:
    """Whether DuckDB can get at the file's text where it lies."""
    return not isinstance(path, Member) and compression(path) in (None, ".gz")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed. Checksums are checked on reaching the end."""
    kind = compression(path)
    with refusing_damage(path), path.open("rb") as stored:
        if kind is None:
            yield stored
        else:
            with _OPENERS[kind](stored) as file:
                yield file


@contextmanager
def checking_gzip(paths: Iterable[Path]) -> Iterator[None]:
    """Read the gzip files to their ends while the block runs, as DuckDB checks no checksum."""
    gzipped = [path for path in paths if compression(path) == ".gz"]
    if not gzipped:
        yield
        return
    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        check = pool.submit(_read_through, gzipped, stop)
        try:
            yield
        except ValueError:
            if wait([check], _SECONDS_FOR_A_CAUSE).done:
                check.result()
            raise
        else:
            check.result()
        finally:
            stop.set()


def _read_through(paths: list[Path], stop: Event) -> None:
    for path in paths:
        with open_bytes(path) as file:
            while file.read(4 * BLOCK):
                if stop.is_set():
                    return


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
    with open_bytes(path) as file:
        sample = _sample(file)
        if _TAR.match(sample):
            raise ValueError(f"{path} is a tar archive; unpack it, and pass the folder")
        while search and sample.isascii() and (more := _sample(file)):
            sample = more
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif sample.startswith(codecs.BOM_UTF8) or _is_utf8(sample):
        encoding = "utf-8"
    else:
        encoding = "cp1252"
    characters = sample.decode(encoding, "replace")
    has_strangers = encoding == "cp1252" and "\N{REPLACEMENT CHARACTER}" in characters
    if has_strangers or characters.count("\0") > len(sample) / 10:
        raise ValueError(
            f"{path} is not text in UTF-8, UTF-16 or cp1252; if it is text, pass encoding="
        )
    return encoding


def _is_utf8(sample: bytes) -> bool:
    is_cut = len(sample) >= 2 * BLOCK  # the longest samples may end inside a character
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample, final=not is_cut)
    except UnicodeDecodeError:
        return False
    return True


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """The file's text, with no byte-order mark and with every kind of line end as a newline."""
    with (
        open_bytes(path) as file,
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
