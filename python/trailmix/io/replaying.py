"""Read new data as a recipe says."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from trailmix.base.notices import warn
from trailmix.data.recipe import UNSTORED, Recipe, Step
from trailmix.data.sequences import Sequences
from trailmix.io import clock
from trailmix.io.columns import MissingColumnError, as_columns
from trailmix.io.days import holds_stays
from trailmix.io.log import FILE_NAME
from trailmix.io.recording import NOT_REPEATED, options_of, run, storable
from trailmix.io.sources import is_frame
from trailmix.io.table import Source

# Columns that describe sequences and do not shape them. New data may lack them.
_DESCRIPTIVE = ("weights", "counts", "attributes")
# How a file is written. Where the recipe has None, the reader worked it out for that file.
_OF_THE_FILE = ("encoding", "header", "sheet", "skip", "separator", "time_format")


def replay(recipe: Recipe, source: Source, **overrides: Any) -> Sequences:
    """Prepare new data in the way that earlier data was prepared.

    States are mapped, and rare ones become "other", as they did then, whatever their counts now.
    ``since``, ``before`` and ``memory_limit`` are not repeated. Columns of weights, counts and
    attributes are read if the source has them.

    Args:
        recipe: The ``recipe`` of the earlier sequences.
        source: The new files or data frame.
        overrides: Arguments of the recipe's readers. One that contradicts the recipe is obeyed,
            with a warning. A function in ``where`` is not stored, and must be given again.

    Returns:
        The new sequences.

    Example:
        >>> june = replay(may.recipe, "june.csv", since="2024-06-10")
    """
    steps = list(recipe.steps)
    if len(steps) > 1 and holds_stays(source):  # the places have been found already
        steps = steps[-1:]
    plans = []  # all are made first, so that a wrong argument is refused before any reading
    for step, own_overrides in zip(steps, _share_out(overrides, steps), strict=True):
        plans.append((step.reader, *_plan(step, own_overrides)))
    result = source
    for reader, options, findings in plans:
        result = _read(reader, result, options, findings, required=overrides)
    if not isinstance(result, Sequences):
        raise ValueError(f"the recipe ends with {steps[-1].reader}, which makes no sequences")
    return result


def _share_out(overrides: Mapping[str, Any], steps: list[Step]) -> list[dict[str, Any]]:
    """Each override goes to the step that lacks it, or else to the first step that takes it."""
    shares: list[dict[str, Any]] = [{} for _ in steps]
    for name, value in overrides.items():
        takers = [i for i, step in enumerate(steps) if name in options_of(step.reader)]
        if not takers:
            readers = " and ".join(step.reader for step in steps)
            raise ValueError(f"{name}= does not apply to data that was read by {readers}")
        lacking = [i for i in takers if _is_unstored(steps[i].options.get(name))]
        shares[(lacking or takers)[0]][name] = value
        if name == "tz":  # places and days share one local time
            for i in takers[1:]:
                if steps[i].options.get("tz") is not None:
                    shares[i][name] = value
    return shares


def _plan(step: Step, overrides: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of a step after the overrides, and those of its findings that still hold."""
    options, findings = step.options, step.findings
    _check_names(step.reader, options | overrides)
    for name, value in overrides.items():
        stored = options.get(name, options_of(step.reader)[name].default)
        if name == "where" and _only_supplies_functions(value, stored):
            value = stored | dict(value)
        if _contradicts(name, value, stored):
            warn(
                f"{name}={value!r:.200} is used, but the model's data was read with "
                f"{name}={stored!r:.200}"
            )
            if name == "min_state_count":
                # States are counted afresh, and the earlier ones only say how to spell them.
                findings["spellings"] = findings.pop("states", [])
        if name == "state_map":
            findings.pop("state_map_was_function", None)
        options[name] = value
    for one, other in (("tz", "offset"), ("offset", "tz")):  # two ways to give local time
        if overrides.get(one) is not None and other not in overrides:
            options[other] = None
    _ask_for_unstored(options)
    return options, findings


def _check_names(reader: str, options: Mapping[str, Any]) -> None:
    known = options_of(reader)
    for name in options:
        if name not in known:
            raise ValueError(
                f"the recipe has {name!r:.60}, which {reader} does not take; "
                "if a later version of trailmix wrote it, upgrade"
            )
    for name, option in known.items():
        if option.default is option.empty and name not in options:
            raise ValueError(f"the recipe is damaged: it lacks {name}=, which {reader} needs")


def _is_unstored(value: Any) -> bool:
    return value is UNSTORED or (isinstance(value, dict) and bool(_unstored_columns(value)))


def _unstored_columns(where: Mapping[Any, Any]) -> list[Any]:
    return [column for column, test in where.items() if test is UNSTORED]


def _only_supplies_functions(where: Any, stored: Any) -> bool:
    if not (isinstance(where, Mapping) and isinstance(stored, dict) and where):
        return False
    return set(where) <= set(_unstored_columns(stored))


def _ask_for_unstored(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if value is UNSTORED:
            raise ValueError(f"the {name} of the model's data could not be stored; pass {name}=")
        if _is_unstored(value):
            wanted = ", ".join(f"{column!r}: ..." for column in _unstored_columns(value))
            raise ValueError(
                f"the model's data was read with a function in {name}=, which cannot be stored; "
                f"pass it again, as {name}={{{wanted}}}"
            )


def _contradicts(name: str, value: Any, stored: Any) -> bool:
    if name in NOT_REPEATED or name in _DESCRIPTIVE or stored is UNSTORED:
        return False
    if name in _OF_THE_FILE and stored is None:
        return False
    if name == "state_map" and callable(value) and isinstance(stored, dict):
        value = {label: value(label) for label in stored}
    if name == "where" and isinstance(value, Mapping) and isinstance(stored, dict):
        supplied = [column for column in _unstored_columns(stored) if column in value]
        value = dict(value) | dict.fromkeys(supplied, UNSTORED)
    if name == "day_start":
        return clock.time_of_day(name, value) != clock.time_of_day(name, stored)
    with suppress(ValueError):  # "1h" is "60min"
        return clock.duration(name, value) != clock.duration(name, stored)
    return bool(_spelling(storable(value)) != _spelling(stored))


def _spelling(value: Any) -> Any:
    """One form for values that readers take alike: "a" and ["a"], or 7, 7.0 and "7"."""
    if isinstance(value, dict):
        return {str(key): _spelling(item) for key, item in value.items()}
    if isinstance(value, list):
        return _spelling(value[0]) if len(value) == 1 else [_spelling(item) for item in value]
    return str(value).removesuffix(".0")


def _read(
    reader: str,
    source: Source,
    options: dict[str, Any],
    findings: Mapping[str, Any],
    required: Mapping[str, Any],
) -> Any:
    """Run one step, without the descriptive columns that the source turns out to lack."""
    if is_frame(source) and options.get("user") == FILE_NAME:
        options["user"] = None
    optional = [name for name in _DESCRIPTIVE if name not in required]
    while True:
        try:
            return run(reader, source, options, findings)
        except MissingColumnError as error:
            attributes = as_columns("attributes", options.get("attributes"))
            lacking = [
                name
                for name in ("weights", "counts")
                if name in optional and error.column in as_columns(name, options.get(name))
            ]
            if lacking:
                options |= dict.fromkeys(lacking)
            elif "attributes" in optional and error.column in attributes:
                options["attributes"] = [name for name in attributes if name != error.column]
            elif findings.get("stays_were_edited"):
                raise ValueError(
                    "the model's days came from a table of stays that had been edited, and edits "
                    "cannot be repeated; make the new table of stays, edit it in the same way, "
                    f"and pass that ({error})"
                ) from None
            else:
                raise
