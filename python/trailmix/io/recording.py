"""Readers write down their own arguments, as the recipe of what they return.

Mark a reader with ``@recorded``. Its signature is the one list of its options: a new argument is
stored, repeated by ``replay`` and listed by ``options_of`` with no further code.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta, tzinfo
from functools import wraps
from typing import Any

import numpy as np
lazy import pandas as pd

from trailmix.base.printing import printable_errors
from trailmix.data.labels import is_missing
from trailmix.data.recipe import UNSTORED, Recipe, Step
from trailmix.data.sequences import Sequences
from trailmix.io import clock
from trailmix.io.findings import note, taking_notes

READERS: dict[str, Callable[..., Any]] = {}
# These choose a stretch of one log, or suit one machine, so a recipe leaves them out.
NOT_REPEATED = ("since", "before", "memory_limit")


def recorded[**Arguments, Result](
    reader: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Enter a reader in READERS, and give a recipe to the sequences or stays that it returns."""
    signature = inspect.signature(reader)
    source_name = next(iter(signature.parameters))

    @wraps(reader)
    def read(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            options = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{reader.__name__}() {error}") from None
        source = options.pop(source_name)
        result: Result = run(reader.__name__, source, options, {})
        return result

    READERS[reader.__name__] = read
    return read


def options_of(reader: str) -> dict[str, inspect.Parameter]:
    """The arguments that follow the source, of the reader with this name."""
    if reader not in READERS:
        raise ValueError(
            f"there is no reader {reader!r:.60}, only {', '.join(READERS)}; "
            "if a later version of trailmix wrote the recipe, upgrade"
        )
    _source, *options = inspect.signature(READERS[reader]).parameters.values()
    return {option.name: option for option in options}


def run(reader: str, source: Any, given: Mapping[str, Any], findings: Mapping[str, Any]) -> Any:
    """Call a reader, which keeps to the ``findings`` of an earlier call, and attach the recipe."""
    options = {name: option.default for name, option in options_of(reader).items()} | dict(given)
    with taking_notes(findings) as notes, printable_errors():
        earlier_steps = _steps_that_made(source)
        result = inspect.unwrap(READERS[reader])(source, **given)
    if earlier_steps:  # the stays are in the zone of the step before, whichever that will be
        notes.options.pop("tz", None)
    options |= notes.options
    stored = {name: storable(value) for name, value in options.items() if name not in NOT_REPEATED}
    recipe = Recipe((*earlier_steps, Step.of(reader, stored, notes.findings)))
    if isinstance(result, Sequences):
        return result._with(recipe=recipe, _files=tuple(notes.files))
    # pandas writes attrs into Parquet files, so they must be plain data.
    result.attrs["recipe"] = recipe.to_json() | {
        "columns": list(result.columns),
        "checksum": _checksum(result),
    }
    return result


def _steps_that_made(source: Any) -> tuple[Step, ...]:
    """The steps behind a table of stays. No recipe can repeat an edit, so an edit ends them."""
    stored = getattr(source, "attrs", {}).get("recipe")
    if not isinstance(stored, dict) or "checksum" not in stored:
        return ()
    if list(source.columns) != stored.get("columns") or _checksum(source) != stored["checksum"]:
        note("stays_were_edited", True)
        return ()
    return Recipe.from_json(stored).steps


def _checksum(stays: Any) -> int:
    """Changes with any cell, but not with the order of the rows."""
    return int(pd.util.hash_pandas_object(stays, index=False).to_numpy().sum())


def storable(value: Any) -> Any:
    """An argument in the plain types of a recipe, which readers take to mean the same."""
    if is_missing(value):
        return None
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, timedelta | np.timedelta64):
        return _duration_text(value)
    if isinstance(value, np.bool_ | np.number):
        return value.item()
    if isinstance(value, int | float):
        return value
    if isinstance(value, tzinfo):
        return clock.zone_name(value) or UNSTORED
    if isinstance(value, slice):
        return slice(storable(value.start), storable(value.stop), storable(value.step))
    if callable(value) or isinstance(value, Iterator):  # the reader has used an iterator up
        return UNSTORED
    if isinstance(value, Mapping):
        return {_key(key): storable(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(storable, value), key=str)
    if np.iterable(value):
        return [storable(item) for item in value]
    return str(value)  # as a date is: readers match such cells by their text


def _key(key: Any) -> Any:
    plain = storable(key)
    return plain if isinstance(plain, str | int | float | None) else str(key)


def _duration_text(value: timedelta | np.timedelta64) -> str:
    return str(pd.Timedelta(value))
