"""The container of saved models: an .npz file of plain arrays with a JSON header."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from trailmix.base.files import PathLike, replacing
from trailmix.base.printing import printable
from trailmix.base.runtime import LimitError, require_memory

FORMAT_VERSION = 2

# What zipfile, numpy, json and a model's own checks raise on bytes that we did not write.
_DAMAGE = (
    ArithmeticError, AttributeError, EOFError, LookupError, MemoryError, OSError, RuntimeError,
    SyntaxError, TokenError, TypeError, ValueError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


@dataclass(frozen=True)
class Archive:
    """A saved model's contents. Nothing in it is trusted until the model has checked it."""

    model: str
    header: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]

    def array(self, name: str, dtype: DTypeLike, *shape: int | None) -> NDArray[Any]:
        """The named array, which must have this type and shape (None: any size) and no NaN."""
        array = self.arrays[name]
        fits = array.ndim == len(shape) and all(
            want in (None, got) for want, got in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or not fits or np.isnan(array).any():
            raise ValueError(f"{name} has the wrong type, shape or values")
        return np.ascontiguousarray(array)


def write_archive(path: PathLike, archive: Archive) -> None:
    header = {"format": "trailmix", "version": FORMAT_VERSION, "model": archive.model}
    text = json.dumps({**header, **archive.header}, default=lambda value: value.tolist())
    arrays: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **archive.arrays}
    with replacing(path) as file:
        np.savez(file, **arrays)


@contextmanager
def reading_archive(path: PathLike) -> Iterator[Archive]:
    """Yield the contents of ``path``. Any fault, here or in the block, becomes one clear error."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as members:
                size = sum(member.file_size for member in members.infolist())
            require_memory(size, f"loading {path}", "load it on a larger machine")
            file.seek(0)
            with np.load(file, allow_pickle=False) as npz:
                header = json.loads(npz["header"].tobytes())
                if header["format"] != "trailmix":
                    raise ValueError("its header names another format")
                if header["version"] <= FORMAT_VERSION:
                    yield Archive(header["model"], header, dict(npz))
                    return
        except LimitError:
            raise
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is not a trailmix model, or is damaged or cut short ({printable(error)})"
            ) from error
    raise ValueError(
        f"{path} has format version {header['version']}, newer than the {FORMAT_VERSION} that "
        "this trailmix reads; upgrade trailmix"
    )
