"""Finding the columns that the user named in a header."""

import unicodedata
from collections.abc import Sequence
from numbers import Integral
from typing import Any

type Column = str | int
_SHOWN = 40


class MissingColumnError(ValueError):
    """A source lacks a column that was asked for."""

    def __init__(self, message: str, column: Column | None = None) -> None:
        super().__init__(message)
        self.column = column


def as_columns(argument: str, value: Any) -> list[Column]:
    """None, a column or several as a list."""
    if value is None:
        return []
    given = [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)
    if not all(isinstance(c, str | Integral) and not isinstance(c, bool) for c in given):
        raise ValueError(f"{argument} must be column names or positions, not {value!r:.60}")
    return [str(column) if isinstance(column, str) else int(column) for column in given]


def composed(text: str) -> str:
    """One spelling of text that looks the same: macOS stores an accent apart from its letter."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def folded(name: object) -> str:
    """A name without its letter case, its spaces or a comment sign before it."""
    return " ".join(composed(str(name)).casefold().lstrip("#").split())


def listing(names: Sequence[object]) -> str:
    shown = [f"{name!r:.40}" for name in names if name != ""]
    more = f" and {len(shown) - _SHOWN:,} more" if len(shown) > _SHOWN else ""
    return ", ".join(shown[:_SHOWN]) + more


def positions(wanted: Sequence[Column], header: Sequence[object], source: object) -> list[int]:
    """Where each column is. An exact name wins over one in another case, or over a position."""
    exact: dict[object, list[int]] = {}
    loose: dict[object, list[int]] = {}
    for position, name in enumerate(header):
        exact.setdefault(name, []).append(position)
        loose.setdefault(folded(name), []).append(position)
    found = []
    for column in wanted:
        matches = exact.get(column, [])
        if not matches and isinstance(column, str):
            matches = loose.get(folded(column), [])
        elif not matches and column in range(len(header)):
            matches = [int(column)]
        if not matches:
            hint = f"; a number is a position, and '{column}' a name" * isinstance(column, int)
            raise MissingColumnError(
                f"{source} has no column {column!r}; its columns are {listing(header)}{hint}",
                column,
            )
        if len(matches) > 1:
            raise ValueError(
                f"{source} has {len(matches)} columns called {column!r}, at positions "
                f"{listing(matches)}; give the position of the one to use"
            )
        found += matches
    return found


def refuse_positions(wanted: Sequence[Column], keys: Sequence[str], source: object) -> None:
    """JSON and XML may give a row's keys in any order."""
    if positional := [column for column in wanted if isinstance(column, int)]:
        raise ValueError(
            f"the keys of {source} have no positions, so name one of {listing(keys)} "
            f"in place of {positional[0]}"
        )


def quoted(text: object) -> str:
    """Text as an SQL string, whatever it holds."""
    return "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
