"""Replacing the files of an earlier run, all of them or none."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trailmix.base.files import PathLike


@contextmanager
def staged(folder: PathLike, kind: str) -> Iterator[Path]:
    """Yield an empty folder, whose files move to ``folder`` if the block ends well.

    They replace the last set of this ``kind``, which a hidden file lists. Nothing else is touched.
    """
    target = Path(folder).resolve()
    if target.exists() and not target.is_dir():
        raise NotADirectoryError(f"cannot write to {folder}: it is a file, not a folder")
    with ExitStack() as undo:
        for missing in reversed([p for p in (target, *target.parents) if not p.exists()]):
            missing.mkdir()
            undo.callback(_remove_if_empty, missing)
        try:
            scratch = Path(tempfile.mkdtemp(prefix=".trailmix-draft-", dir=target))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(folder)) from None
        undo.callback(shutil.rmtree, scratch, ignore_errors=True)
        (new := scratch / "new").mkdir()
        (old := scratch / "old").mkdir()
        yield new
        _swap(new, target, old, f".trailmix-{kind}")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _swap(new: Path, target: Path, old: Path, listing: str) -> None:
    names = sorted(file.name for file in new.iterdir())
    (new / listing).write_text("\n".join(names), "utf-8")
    listed = (target / listing).read_text("utf-8").split() if (target / listing).exists() else []
    present = {file.name for file in target.iterdir()}
    earlier = [name for name in (*listed, listing) if name in present and (target / name).is_file()]
    for name in names:
        if os.path.lexists(target / name) and name not in earlier:
            raise FileExistsError(
                f"{target / name} is not from an earlier run, so it is kept and nothing is "
                "written; move it, or choose another folder"
            )
    # All the old files leave before a new one arrives, so that two runs are never mixed.
    moves = [(target / name, old / name) for name in dict.fromkeys(earlier)]
    moves += [(new / name, target / name) for name in (listing, *names)]
    with ExitStack() as undo:
        for source, destination in moves:
            undo.callback(_move_back, source, destination)
            source.rename(destination)
        undo.pop_all()


def _move_back(source: Path, destination: Path) -> None:
    if not source.exists():
        destination.rename(source)
