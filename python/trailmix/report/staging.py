"""Replacing the files of an earlier run, all of them or none."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from trailmix.base.files import PathLike
from trailmix.base.notices import warn


@contextmanager
def staged(folder: PathLike, kind: str, inputs: Collection[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder, whose files move to ``folder`` if the block ends well.

    They replace the last set of this ``kind``, which a hidden file lists with their checksums.
    Nothing else is touched: no other file, none that has changed, and none of the ``inputs``.
    """
    target = Path(folder).resolve()
    if target.exists() and not target.is_dir():
        raise NotADirectoryError(f"cannot write to {folder}: it is a file, not a folder")
    with ExitStack() as undo:
        for missing in reversed([p for p in (target, *target.parents) if not p.exists()]):
            missing.mkdir(exist_ok=True)  # another run may be making it too
            undo.callback(_remove_if_empty, missing)
        try:
            scratch = Path(tempfile.mkdtemp(prefix=".trailmix-draft-", dir=target))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(folder)) from None
        undo.callback(shutil.rmtree, scratch, ignore_errors=True)
        (new := scratch / "new").mkdir()
        (old := scratch / "old").mkdir()
        yield new

        listing = f".trailmix-{kind}"
        lines = [f"{_checksum(file)}  {file.name}\n" for file in sorted(new.iterdir())]
        (new / listing).write_text("".join(lines), "utf-8")
        with _locked(target):
            _swap(new, target, old, listing, inputs)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Wait until no other process or thread is moving files in the folder."""
    lock = folder / ".trailmix-lock"
    with FileLock(lock):
        try:
            yield
        finally:
            # A waiter that then locks the removed file sees that it has no name, and tries again.
            with suppress(OSError):  # Windows removes no open file
                lock.unlink()


def _checksum(file: Path) -> str:
    with file.open("rb") as contents:
        return hashlib.file_digest(contents, "sha256").hexdigest()


def _listed(listing: Path) -> dict[str, str]:
    """The checksum of each listed file that is still there. Version 0.1 listed only names."""
    if not listing.exists():
        return {}
    present = {file.name for file in listing.parent.iterdir()}
    entries = (line.rpartition("  ") for line in listing.read_text("utf-8").splitlines())
    return {name: checksum for checksum, _, name in entries if name in present}


def _has_changed(file: Path, checksum: str, listing: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return True
    if checksum:
        return _checksum(file) != checksum
    return file.stat().st_mtime_ns > listing.stat().st_mtime_ns  # the list was written last


def _identity(file: Path) -> tuple[int, int] | None:
    """What is the same by whichever path a file is reached. None if it is gone."""
    with suppress(OSError):
        status = file.stat()
        return status.st_dev, status.st_ino
    return None


def _reasons_to_keep(
    listing: Path, listed: dict[str, str], inputs: Collection[Path]
) -> dict[str, str]:
    """Why a listed file has become the user's, for each that has."""
    were_read = set(map(_identity, inputs)) - {None} if listed else set()
    reasons = {}
    for name, checksum in listed.items():
        file = listing.with_name(name)
        if _identity(file) in were_read:
            reasons[name] = "is an input of this run"
        elif _has_changed(file, checksum, listing):
            reasons[name] = "has changed since trailmix wrote it"
    return reasons


def _swap(new: Path, target: Path, old: Path, listing: str, inputs: Collection[Path]) -> None:
    """Move the earlier run's files from ``target`` to ``old``, and those in ``new`` there."""
    listed = _listed(target / listing)
    kept = _reasons_to_keep(target / listing, listed, inputs)
    leaving = [name for name in listed if name not in kept]
    unproven = [name for name in leaving if not listed[name]]
    if (target / listing).exists():
        leaving.append(listing)

    arriving = sorted(file.name for file in new.iterdir())
    for name in arriving:
        if name in leaving:
            shutil.copymode(target / name, new / name)
        elif os.path.lexists(target / name):
            raise FileExistsError(
                f"{target / name} {kept.get(name, 'is not from an earlier run')}, so it is kept "
                "and nothing is written; move it, or choose another folder"
            )

    with ExitStack() as undo:
        if unproven:  # a date is no proof, as a file that was moved here keeps its own
            old = Path(tempfile.mkdtemp(prefix=".trailmix-earlier-", dir=target))
            undo.callback(_remove_if_empty, old)
        # All the old files leave before a new one arrives, so that two runs are never mixed.
        moves = [(target / name, old / name) for name in leaving]
        moves += [(new / name, target / name) for name in arriving]
        for source, destination in moves:
            undo.callback(_move_back, source, destination)
            source.rename(destination)
        undo.pop_all()
    if unproven:
        warn(
            f"the earlier result has no checksums to show that it is unchanged, so it was moved "
            f"to {old}; delete that folder if you do not need it"
        )


def _move_back(source: Path, destination: Path) -> None:
    if not source.exists():
        destination.rename(source)
