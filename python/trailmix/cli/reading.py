"""From a command's files and options to sequences: which readers run, and with what."""

import argparse
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trailmix import io
from trailmix.base.estimator import Estimator
from trailmix.base.notices import warn
from trailmix.cli import options
from trailmix.cli.options import flag
from trailmix.data.labels import Label
from trailmix.data.recipe import Recipe
from trailmix.data.sequences import DayClock, Sequences
from trailmix.io.recording import run

# `routines` reads days, perhaps after finding places. Every other reader is a --format.
_DAY_READERS = ("read_days", "find_places", "name_places")
_FORMATS = [reader.removeprefix("read_") for reader in io.READERS if reader not in _DAY_READERS]

# The first of these options that is given tells which readers are meant.
_SIGNS_OF_SEQUENCES = {
    "columns": ("read_wide",),
    "split": ("read_wide",),
    "start": ("read_spells",),
    "state": ("read_events",),
    "city": ("read_weeplaces",),
}
_SIGNS_OF_DAYS = {
    "place": ("name_places", "read_days"),
    "lat": ("find_places", "read_days"),
    "lon": ("find_places", "read_days"),
    "state": ("read_days",),
}
_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".pq", ".xls", ".xlsx", ".ods"}
_TABLE_SUFFIXES |= {".json", ".jsonl", ".ndjson", ".dta"}

# The arguments of Sequences.filter, which runs after a reader.
_FILTERS = {
    "min_length": "Drop sequences with fewer events.",
    "min_user_events": "Drop users with fewer events.",
}
# What still applies of a model's recipe when the new file needs another reader.
_ANY_FORMAT = (
    "state_map",
    "min_state_count",
    "collapse_repeats",
    "tz",
    "final_states",
    "open_states",
)


def add_options(
    parser: argparse.ArgumentParser, *, sequences: bool = False, days: bool = False
) -> None:
    """Add FILE, and the options of ``read_sequences``, of ``read_day_sequences`` or of both."""
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or globs")
    readers = []
    if sequences:
        guess = (
            "by default wide with --columns, spells with --start, events with --state, "
            "weeplaces with --city"
        )
        parser.add_argument("--format", choices=_FORMATS, help=f"{guess}, else lines")
        readers += [f"read_{name}" for name in _FORMATS]
    if days:
        readers += _DAY_READERS
    options.add_reader_options(parser, readers, but=_FILTERS)

    add = parser.add_argument_group("after reading").add_argument
    for name, text in _FILTERS.items():
        add(flag(name), type=int, metavar="N", help=text)
    if sequences:
        add("--balance-users", choices=("weight", "sample"), help="Stop active users dominating.")


def read_sequences(args: argparse.Namespace) -> Sequences:
    given = _given(args)
    _add_covariates(given, args)
    return _read(args, _readers(args, given, days=False), given)


def read_day_sequences(args: argparse.Namespace) -> Sequences:
    given = _given(args)
    return _read(args, _readers(args, given, days=True), given)


def read_for_model(
    args: argparse.Namespace, model: Estimator[Any], states: list[Label], clock: DayClock | None
) -> Sequences:
    """Read as the model's recipe says, or by the options alone if it has none for this format.

    ``states`` and ``clock`` are the model's. They stand in for a recipe that is lacking.
    """
    recipe = model.recipe_
    stored = recipe.options if recipe else {}
    given = _given(args, stored.get("header"))
    days = recipe.readers[-1] == "read_days" if recipe else clock is not None
    if recipe and _readers_meant(args, given, days) in (None, recipe.readers):
        return _replay(args, recipe, given)

    try:
        readers = _readers(args, given, days)
    except ValueError as error:
        error.add_note("(This model does not record how its data was read.)")
        raise
    if recipe:
        given = _for_another_format(recipe, readers, given)
    if clock:
        given = {"slot": f"{clock.slot:g}min", "day_start": clock.start / 60} | given
    _add_covariates(given, args)
    return _read(args, readers, given, states)


def _given(args: argparse.Namespace, header: bool | None = None) -> dict[str, Any]:
    filters = {name: getattr(args, name) for name in _FILTERS if getattr(args, name) is not None}
    return options.given_options(args, header) | filters


def _replay(args: argparse.Namespace, recipe: Recipe, overrides: dict[str, Any]) -> Sequences:
    if "attributes" in overrides:  # they replace the recipe's, which held the covariates
        _add_covariates(overrides, args)
    for option in args.without or []:
        name = option.replace("-", "_")
        overrides[name] = _default(name, recipe.readers)
    filters = _take_filters(overrides, recipe.readers)
    _refuse_strangers(overrides, recipe.readers)
    with _advice_on_errors():
        return _thinned(io.replay(recipe, args.files, **overrides), filters, args)


def _default(name: str, readers: tuple[str, ...]) -> Any:
    """The value that an option has when it is not given."""
    for reader in _takers(name, readers):
        argument = io.options_of(reader)[name]
        if argument.default is not argument.empty:
            return argument.default
    raise ValueError(f"--without takes an optional reading option of the fit, not {name!r}")


def _for_another_format(
    recipe: Recipe, readers: tuple[str, ...], given: dict[str, Any]
) -> dict[str, Any]:
    """The given options, and those of the recipe that mean the same to other readers."""
    repeated = {}
    for name in _ANY_FORMAT:
        if recipe.options.get(name) and name not in given and _takers(name, readers):
            repeated[name] = recipe.options[name]
    if "offset" in given:
        repeated.pop("tz", None)
    warn(
        f"the file is read by {' and '.join(readers)}, but the model's data was read by "
        f"{' and '.join(recipe.readers)}; of the options used then, these are repeated: "
        f"{', '.join(map(flag, repeated)) or 'none'}"
    )
    return repeated | given


def _add_covariates(given: dict[str, Any], args: argparse.Namespace) -> None:
    """A model finds its covariates among the attributes."""
    covariates = getattr(args, "covariates", None)
    if covariates:
        given["attributes"] = list(dict.fromkeys([*given.get("attributes", []), *covariates]))


def _readers_meant(
    args: argparse.Namespace, given: Mapping[str, Any], days: bool
) -> tuple[str, ...] | None:
    """The readers that the options point to, in the order in which they run."""
    if getattr(args, "format", None):
        if days:
            raise ValueError("--format does not apply to days")
        return (f"read_{args.format}",)
    signs: Mapping[str, tuple[str, ...]] = _SIGNS_OF_DAYS if days else _SIGNS_OF_SEQUENCES
    return next((readers for name, readers in signs.items() if name in given), None)


def _readers(args: argparse.Namespace, given: Mapping[str, Any], days: bool) -> tuple[str, ...]:
    """As ``_readers_meant``, where no recipe can fill in for options that are missing."""
    readers = _readers_meant(args, given, days)
    if days and readers in (None, ("read_days",)):
        for name in ("time", "state"):
            if name not in given:
                raise ValueError(f"days need {flag(name)}; for GPS fixes give --time, --lat, --lon")
    if readers:
        return readers
    if any(map(options.names_columns, given)) or any(map(_is_table, args.files)):
        raise ValueError(
            "say what the table holds: --state COLUMN for one row an event, --columns FIRST..LAST "
            "for one row a sequence, --columns COLUMN --split '>' for a column of paths, --start "
            "and --end with --state for spells, or --format lines for one sequence a line"
        )
    return ("read_lines",)


def _is_table(file: str) -> bool:
    last_two = Path(file.lower()).suffixes[-2:]  # as in log.csv.gz
    return not _TABLE_SUFFIXES.isdisjoint(last_two)


def _read(
    args: argparse.Namespace,
    readers: tuple[str, ...],
    given: dict[str, Any],
    states: list[Label] | None = None,
) -> Sequences:
    """Run the readers in turn. Given a model's ``states``, the rare states are those it lacks."""
    filters = _take_filters(given, readers)
    _refuse_strangers(given, readers)
    result = args.files
    with _advice_on_errors():
        for reader in readers:
            own = {name: v for name, v in given.items() if _takers(name, readers)[0] == reader}
            for name, argument in io.options_of(reader).items():
                if argument.default is argument.empty and name not in own:
                    raise ValueError(f"{flag(name)} is needed for {_in_words(readers)}")
            findings = {"states": states} if states and reader == readers[-1] else {}
            result = run(reader, result, own, findings)
        return _thinned(result, filters, args)


def _takers(name: str, readers: tuple[str, ...]) -> list[str]:
    return [reader for reader in readers if name in io.options_of(reader)]


def _take_filters(given: dict[str, Any], readers: tuple[str, ...]) -> dict[str, int]:
    """Remove and return the options for ``Sequences.filter``, unless a reader takes them itself."""
    names = [name for name in _FILTERS if name in given and not _takers(name, readers)]
    return {name: given.pop(name) for name in names}


def _refuse_strangers(given: Mapping[str, Any], readers: tuple[str, ...]) -> None:
    for name in given:
        if not _takers(name, readers):
            raise ValueError(f"{flag(name)} does not apply to {_in_words(readers)}")


def _in_words(readers: tuple[str, ...]) -> str:
    of_days = {"find_places": "GPS fixes", "name_places": "--place", "read_days": "days"}
    return of_days.get(readers[0], f"the format {readers[0].removeprefix('read_')!r}")


def _thinned(sequences: Sequences, filters: dict[str, int], args: argparse.Namespace) -> Sequences:
    """Apply the options that drop or weigh whole sequences."""
    sequences = sequences.filter(**filters)
    if getattr(args, "balance_users", None):
        sequences = sequences.balance_users(args.balance_users, getattr(args, "random_state", 0))
    if not len(sequences):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sequences.left_out.items())
        raise ValueError(f"no sequence is left: there are {reasons}")
    return sequences


@contextmanager
def _advice_on_errors() -> Iterator[None]:
    """A reader's error names Python's arguments. Leave its words, and add how to type them."""
    try:
        yield
    except ValueError as error:
        advice = options.spelling_advice(str(error))
        if advice:
            error.add_note(advice)
        raise
