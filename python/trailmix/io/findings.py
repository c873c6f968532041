"""What a reader learns from the data, and what it learnt from a model's data before.

Some things are settled deep inside a reader: the zone of a frame's times, whether dates are day
first, which states are rare. The code that settles one notes it here, and the recipe keeps it.
When the recipe is followed, the same code recalls the note and does not decide afresh.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Notes:
    """The notes of one call of a reader."""

    findings: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)


_current: ContextVar[Notes] = ContextVar("notes")


@contextmanager
def taking_notes(earlier_findings: Mapping[str, Any]) -> Iterator[Notes]:
    """Collect the notes that this thread makes within the block."""
    notes = Notes(dict(earlier_findings))
    token = _current.set(notes)
    try:
        yield notes
    finally:
        _current.reset(token)


def _notes() -> Notes:
    """Outside a reader, notes go nowhere."""
    return _current.get(Notes({}))


def note_options(**options: Any) -> None:
    """Arguments that the user left out and the data supplied. The recipe holds them as given."""
    _notes().options.update(options)


def note_files(files: Iterable[Path]) -> None:
    """Files that are read. The sequences remember them, but the recipe holds no paths."""
    _notes().files.extend(files)


def note(name: str, finding: Any) -> None:
    """Keep a finding for the recipe, unless it has one of that name already."""
    _notes().findings.setdefault(name, finding)


def recall(name: str) -> Any:
    """A finding of the recipe that is being followed, or of this call so far, or None."""
    return _notes().findings.get(name)
