"""Room in the temporary folder for converted copies of a log."""

import os
import sys
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory, TemporaryFile

from trailmix.io.folders import Member
from trailmix.io.text import open_bytes

_OPEN_FILES = Path("/proc/self/fd")  # where Linux gives each open file a path


class Scratch(ExitStack):
    """A private folder, and files that last until the ``with`` block ends."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = self.enter_context(TemporaryDirectory(prefix="trailmix-"))
        self._numbers = count()
        # Half of the files that the process may have open are left for other work.
        can_be_nameless = sys.platform == "linux" and _OPEN_FILES.is_dir()
        self._last_descriptor = os.sysconf("SC_OPEN_MAX") // 2 if can_be_nameless else -1
        self._descriptor = 0

    def new_file(self) -> Path:
        """A path to write to. On Linux the file is in no folder, so it ends with the process."""
        if self._descriptor >= self._last_descriptor:
            return Path(self.folder, f"copy-{next(self._numbers)}")
        self._descriptor = self.enter_context(TemporaryFile(dir=self.folder)).fileno()  # noqa: SIM115
        return _OPEN_FILES / str(self._descriptor)

    def on_disk(self, path: Path) -> Path:
        """The file itself or, for the member of a zip file, a copy that DuckDB can open."""
        if not isinstance(path, Member):
            return path
        copy = self.new_file()
        with open_bytes(path) as original, copy.open("wb") as file:
            copyfileobj(original, file)
        return copy
