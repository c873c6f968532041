"""Which files a path stands for: those of a folder, of a glob or of a zip file."""

import glob
import os
import re
import weakref
import zlib
from collections.abc import Iterator, Sequence
from compression.zstd import ZstdError
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

from trailmix.io.findings import note_files

# Workbooks are zip files too. Excel's have the first of these members, LibreOffice's the second.
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
_NOT_DATA = ("README", "LICENSE", "THUMBS.DB", "DESKTOP.INI")
# Results come with a hidden list of their files. Those of DaskLog are known by their names.
_LIST_OF_RESULTS = re.compile(r"\.trailmix-(?!lock$|[0-9a-f]{12}$)\w+")  # not a lock or a draft
_DASK_RESULT = re.compile(r"memberships-\d{5,}\.parquet")


def files_on_disk(source: object) -> list[Path]:
    """The files of a path, a folder, a glob or a list of those, each once."""
    items: Any = source if isinstance(source, list | tuple) else [source]
    if not items or not all(isinstance(item, str | os.PathLike) and item for item in items):
        raise ValueError(
            f"source must be a path, a glob, a list of paths or a data frame, not {source!r:.60}"
        )
    paths = [path for item in items for path in _expand(item)]
    # A zip file may hold two members of one name, and both count.
    distinct = {id(path) if isinstance(path, Member) else path.resolve(): path for path in paths}
    note_files(key for key in distinct if isinstance(key, Path))
    return list(distinct.values())


def _expand(item: str | os.PathLike[str]) -> list[Path]:
    if isinstance(item, Member):
        return [item]
    path = Path(item).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [file for file in path.rglob("*") if _is_data(file.relative_to(path).parts)]
    elif path.exists():
        raise ValueError(f"{path} is a pipe or a device; save the data to a file first")
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if files := sorted(filter(Path.is_file, found)):
        return _without_results(files)
    raise FileNotFoundError(f"there is no file {'in ' if path.is_dir() else ''}{path}")


def _is_data(parts: Sequence[str]) -> bool:
    """Whether the file at these parts of a path is neither hidden, as __MACOSX is, nor a note."""
    is_hidden = any(part.startswith((".", "_")) and part != ".." for part in parts)
    return not is_hidden and not parts[-1].upper().startswith(_NOT_DATA)


def _without_results(files: list[Path]) -> list[Path]:
    """Leave out what trailmix wrote among the files, unless nothing else was asked for."""
    results = {file for file in files if _DASK_RESULT.fullmatch(file.name)}
    for folder in {file.parent for file in files}:
        for listing in folder.glob(".trailmix-*"):
            if _LIST_OF_RESULTS.fullmatch(listing.name):
                lines = listing.read_text("utf-8").splitlines()  # each is "checksum  name"
                results.update(folder / line.rpartition("  ")[2] for line in lines)
    return [file for file in files if file not in results] or files


class _Zip:
    """Keeps one zip file open at a time, so that its index is not read again for each member."""

    def __init__(self) -> None:
        self._open: dict[Path, ZipFile] = {}
        weakref.finalize(self, self._close, self._open)

    @staticmethod
    def _close(archives: dict[Path, ZipFile]) -> None:
        while archives:
            archives.popitem()[1].close()

    def at(self, path: Path) -> ZipFile:
        if path not in self._open:
            self._close(self._open)
            self._open[path] = ZipFile(path)
        return self._open[path]


class Member(Path):
    """A file inside a zip file, named as in ``export.zip/log.csv``. DuckDB cannot open it."""

    def __init__(self, archive: Path, entry: ZipInfo, zips: _Zip) -> None:
        super().__init__(archive, entry.filename.lstrip("/"))
        self._archive = archive
        self._entry = entry
        self._zips = zips

    def with_segments(self, *segments: str | os.PathLike[str]) -> Any:
        return Path(*segments)  # a path made from this one, such as its parent, is no member

    def open(self, *args: Any, **kwargs: Any) -> Any:
        """The member's bytes, whatever the mode."""
        try:
            with refusing_damage(self):
                return self._zips.at(self._archive).open(self._entry)
        except RuntimeError:
            raise ValueError(
                f"{self} has a password or an unusual compression; unpack {self._archive} first"
            ) from None


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turn the complaints of the decompressors into one error."""
    try:
        yield
    except (EOFError, OSError, BadZipFile, LZMAError, ZstdError, zlib.error) as error:
        if isinstance(error, OSError) and error.errno:  # the system's, such as a full disk
            raise
        raise ValueError(f"{path} is damaged or cut short ({error})") from None


def unpacked(files: list[Path]) -> list[Path]:
    """The files, with each zip file replaced by its members, as if it were a folder."""
    zips = _Zip()
    return [member for file in files for member in _members(file, zips)]


def _members(path: Path, zips: _Zip) -> list[Path]:
    if isinstance(path, Member) or not first_bytes(path).startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return [path]
    with refusing_damage(path):
        archive = zips.at(path)
    if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
        return [path]
    members: list[Path] = [
        Member(path, entry, zips)
        for entry in archive.infolist()
        if not entry.is_dir() and _is_data(PurePosixPath("/", entry.filename).parts)
    ]
    if not members:
        raise ValueError(f"there is no file of data in {path}")
    return sorted(members)


def first_bytes(path: Path) -> bytes:
    """Enough of the stored bytes to tell a format by."""
    with refusing_damage(path), path.open("rb") as file:
        return file.read(16)
