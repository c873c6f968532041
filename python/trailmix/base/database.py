"""The one way in which DuckDB is opened, for reading logs and for writing tables."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy import duckdb

from trailmix.base.files import PathLike
from trailmix.base.runtime import resolve_threads

# A write fails with one of these when the disk, the user's quota or the size of a file runs out.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def connect(folder: PathLike) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection that writes in ``folder``, and raises OSError if there is no room there."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "temp_directory": str(folder),
        "threads": resolve_threads(None),
        "async_threads": 0,  # each would reserve address space that a capped process lacks
        "arrow_large_buffer_size": True,
    }
    with duckdb.connect(config=config) as connection:
        connection.sql(
            "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false; "
            "SET python_enable_replacements = false; SET streaming_buffer_size = '8MB'; "
            "SET enable_external_file_cache = false; SET max_expression_depth = 100000"
        )
        # The first would compute the slow tries at a time for every row, not just for odd ones.
        # The second turns IN into a join, which can lose the order of the rows.
        connection.sql("SET disabled_optimizers = 'common_subexpressions,in_clause'")
        try:
            yield connection
        except duckdb.Error as error:
            raise_if_full(str(error), folder)
            raise


def raise_if_full(message: str, folder: PathLike) -> None:
    """Raise OSError if DuckDB's ``message`` says that a write found no room."""
    summary = message.partition("\n")[0]  # later lines may quote the user's data
    for code in _NO_ROOM:
        if "IO Error" in summary and os.strerror(code) in summary:
            raise OSError(code, os.strerror(code), str(folder)) from None
