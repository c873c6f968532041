"""Writing files so that a failure leaves what was there."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

type PathLike = str | os.PathLike[str]


@contextmanager
def drafting(path: PathLike) -> Iterator[Path]:
    """Yield the name of a new file that takes the place of ``path`` only once it is whole."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    draft = target.with_name(f".trailmix-{secrets.token_hex(6)}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """As ``drafting``, with the file open."""
    with drafting(path) as draft, draft.open("xb") as file:
        if Path(path).exists():  # a private file's successor is private from its first byte
            draft.chmod(Path(path).stat().st_mode | stat.S_IRUSR | stat.S_IWUSR)
        yield file
