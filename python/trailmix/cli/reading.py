"""The options that say how to read the files, and the readers that they reach.

Options have the names of the readers' arguments, and only those that were given are passed on.
"""

import argparse
import inspect
import re
from collections.abc import Callable
from typing import Any

from trailmix.data.sequences import Sequences

_TABLE_SUFFIX = re.compile(
    r"\.(csv|tsv|parquet|pq|xlsx?|ods|jsonl?|ndjson)(\.\w+)?$", re.IGNORECASE
)
_COLUMN = {"metavar": "COLUMN"}
_COLUMNS = {"metavar": "COLUMN", "action": "append"}
_FLAG = {"action": "store_true", "default": None}


def _pair(text: str) -> tuple[str, str]:
    left, equals, right = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no '='")
    return left, right


# name: (settings for argparse, help)
_Options = dict[str, tuple[dict[str, Any], str]]
_SHARED: _Options = {
    "user": (_COLUMN, "who; by default, each of several files is one user"),
    "time": (_COLUMNS, "when; repeat it for a date column and a clock column"),
    "state": (_COLUMNS, "what; repeat it to combine several columns"),
    "tz": ({"metavar": "ZONE"}, "the zone of local time, such as Europe/London"),
    "offset": (_COLUMN, "minutes east of UTC, in place of --tz"),
    "utc": (_FLAG, "times written with no offset are UTC, not local"),
    "time_format": (
        {"metavar": "FORMAT"},
        "such as '%%d/%%m/%%Y %%H:%%M', or s, ms, us, ns, excel",
    ),
    "day_start": ({"metavar": "HOUR"}, "when a day starts, such as 04:00"),
    "where": (
        {"metavar": "COLUMN=VALUE", "type": _pair, "action": "append"},
        "keep these rows; repeat it for more columns or values",
    ),
    "since": ({"metavar": "DATE"}, "the first local date to keep"),
    "before": ({"metavar": "DATE"}, "the first local date to leave out"),
    "state_map": (
        {"metavar": "OLD=NEW", "type": _pair, "action": "append"},
        "rename a state; an empty NEW makes it a gap",
    ),
    "min_state_count": ({"metavar": "N", "type": int}, "states with fewer events become 'other'"),
    "attributes": ({**_COLUMN, "nargs": "+", "action": "extend"}, "to carry with each sequence"),
    "min_length": ({"metavar": "N", "type": int}, "drop sequences with fewer events"),
    "min_user_events": ({"metavar": "N", "type": int}, "drop users with fewer events"),
    "encoding": ({}, "if it is not UTF-8, UTF-16 or cp1252"),
    "header": (
        {"action": argparse.BooleanOptionalAction},
        "if all columns are numbers, they count from 0 in a file with no header; --header "
        "makes them names",
    ),
    "sheet": ({}, "of a workbook"),
    "memory_limit": ({"metavar": "SIZE"}, "rows beyond this, such as 2GB, wait on disk"),
}
_SEQUENCES: _Options = {
    "format": (
        {"choices": ("events", "wide", "lines", "weeplaces")},
        "by default events with --state, wide with --columns, weeplaces with --city, else lines",
    ),
    "session": (_COLUMN, "one sequence a session"),
    "period": ({"choices": ("day", "week", "month")}, "one sequence a user and period"),
    "gap": ({"metavar": "DURATION"}, "start a new sequence after a pause, such as 30min"),
    "week_start": ({"metavar": "DAY"}, "the week's first day (monday)"),
    "columns": (
        {**_COLUMNS, "nargs": "+"},
        "the steps of a table with one row a sequence, or FIRST..LAST; repeat it for channels",
    ),
    "separator": ({}, "between the labels of a file with one sequence a line"),
    "city": ({"action": "append"}, "read a Weeplaces file as the paper does"),
    "collapse_repeats": (_FLAG, "keep only the first event of a run of one state"),
    "weights": (_COLUMN, "each sequence's weight"),
    "balance_users": ({"choices": ("weight", "sample")}, "stop active users from dominating"),
}
_DAYS: _Options = {
    "end": (_COLUMNS, "when each row ends, for a log of intervals"),
    "slot": ({"metavar": "DURATION"}, "the length of a slot (30min)"),
    "hold": ({"metavar": "DURATION"}, "how long a row with no end holds, at most (2h)"),
    "lat": (_COLUMN, "latitude; with --lon, find places in GPS fixes"),
    "lon": (_COLUMN, "longitude"),
    "accuracy": (_COLUMN, "each fix's error in metres"),
    "max_accuracy": ({"metavar": "METRES", "type": float}, "drop vaguer fixes (200)"),
    "radius": ({"metavar": "METRES", "type": float}, "of a stay and of a place (100)"),
    "min_duration": ({"metavar": "DURATION"}, "the shortest stay (10min)"),
    "max_gap": ({"metavar": "DURATION"}, "the longest silence within a stay (3h)"),
    "place": (_COLUMN, "ids of places or cell towers, to be named home, work and so on"),
    "n_places": ({"metavar": "N", "type": int}, "places to name beside home and work (3)"),
}
_ALL = _SHARED | _SEQUENCES | _DAYS
_NAME_COLUMNS = [
    name for name, (settings, _) in _ALL.items() if settings.get("metavar") == "COLUMN"
]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _add(parser: argparse.ArgumentParser, title: str, options: _Options) -> None:
    groups = {title: options}
    if not parser.get_default("reads_files"):
        parser.set_defaults(reads_files=True)
        parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or globs")
        groups = {"reading": _SHARED} | groups
    for heading, members in groups.items():
        group = parser.add_argument_group(heading)
        for name, (settings, text) in members.items():
            group.add_argument(_flag(name), help=text, **settings)


def add_sequence_options(parser: argparse.ArgumentParser) -> None:
    """Add FILE and the options of ``read_sequences``."""
    _add(parser, "sequences", _SEQUENCES)


def add_day_options(parser: argparse.ArgumentParser) -> None:
    """Add FILE and the options of ``read_day_sequences``. One parser can have both sets."""
    _add(parser, "days and places", _DAYS)


def read_sequences(args: argparse.Namespace) -> Sequences:
    from trailmix import io

    given = _given(args)
    balance = given.pop("balance_users", None)
    kind = given.pop("format", None) or _format(given, args.files)
    readers: dict[str, Callable[..., Sequences]] = {
        "events": io.read_events,
        "wide": io.read_wide,
        "lines": io.read_lines,
        "weeplaces": io.read_weeplaces,
    }
    if re.fullmatch(r"[\d.]+", given.get("gap", "")):
        given["gap"] = float(given["gap"])
    limits = {} if kind == "weeplaces" else _taken(given, Sequences.filter)
    sequences = _call(readers[kind], args.files, given, f"the format {kind!r}").filter(**limits)
    if balance:
        sequences = sequences.balance_users(balance, getattr(args, "random_state", None))
    return _not_empty(sequences)


def read_day_sequences(args: argparse.Namespace) -> Sequences:
    from trailmix import io

    given = _given(args)
    limits = _taken(given, Sequences.filter)
    source = args.files
    if given.keys() & {"lat", "lon", "place"}:
        of_days = ("slot", "day_start", "state_map", "min_state_count")
        later = {name: given.pop(name) for name in of_days if name in given}
        if "place" in given:
            source = _call(io.name_places, source, given, "--place")
        else:
            source = _call(io.find_places, source, given, "GPS fixes")
        given = later
    elif missing := [name for name in ("time", "state") if name not in given]:
        raise ValueError(f"days need {_flag(missing[0])}; for GPS fixes give --time, --lat, --lon")
    return _not_empty(_call(io.read_days, source, given, "days").filter(**limits))


def _given(args: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, as the readers take them."""
    given = {name: value for name in _ALL if (value := getattr(args, name, None)) is not None}
    if covariates := getattr(args, "covariates", None):
        given["attributes"] = list(dict.fromkeys([*given.get("attributes", []), *covariates]))
    if "state_map" in given:
        given["state_map"] = dict(given["state_map"])
    if "columns" in given:
        given["columns"] = [
            slice(*(end or None for end in names[0].split("..", 1)))
            if len(names) == 1 and ".." in names[0]
            else names
            for names in given["columns"]
        ]
    columns = {name: given[name] for name in _NAME_COLUMNS if name in given}
    filters = given.pop("where", [])
    column_of: Callable[[str], str | int] = str
    if not given.get("header") and _are_numbers([*columns.values(), [c for c, _ in filters]]):
        column_of = int
        given |= {name: _positions(value) for name, value in columns.items()}
    for column, value in filters:
        given.setdefault("where", {}).setdefault(column_of(column), []).append(value)
    return given


def _are_numbers(value: Any) -> bool:
    if isinstance(value, slice):
        return _are_numbers([end for end in (value.start, value.stop) if end])
    return all(map(_are_numbers, value)) if isinstance(value, list) else value.isdecimal()


def _positions(value: Any) -> Any:
    if isinstance(value, slice):  # FIRST..LAST has both ends
        return slice(value.start and int(value.start), value.stop and int(value.stop) + 1)
    return list(map(_positions, value)) if isinstance(value, list) else int(value)


def _format(given: dict[str, Any], files: list[str]) -> str:
    for option, kind in {"columns": "wide", "state": "events", "city": "weeplaces"}.items():
        if option in given:
            return kind
    if given.keys() & {*_NAME_COLUMNS} or any(_TABLE_SUFFIX.search(str(file)) for file in files):
        raise ValueError(
            "say what the table holds: --state COLUMN for one row an event, --columns FIRST..LAST "
            "for one row a sequence, or --format lines for one sequence a line with no header"
        )
    return "lines"


def _taken(given: dict[str, Any], function: Callable[..., object]) -> dict[str, Any]:
    """Remove and return the options that ``function`` has arguments for."""
    return {
        name: given.pop(name) for name in inspect.signature(function).parameters if name in given
    }


def _call(reader: Callable[..., Any], source: Any, given: dict[str, Any], what: str) -> Any:
    arguments = _taken(given, reader)
    if given:
        raise ValueError(f"{_flag(next(iter(given)))} does not apply to {what}")
    for name, parameter in list(inspect.signature(reader).parameters.items())[1:]:
        if parameter.default is parameter.empty and name not in arguments:
            raise ValueError(f"{_flag(name)} is needed for {what}")
    try:
        return reader(source, **arguments)
    except ValueError as error:
        if type(error).__module__.split(".")[0] in ("builtins", "trailmix"):
            error.args = (_as_options(str(error)),)
        raise


def _as_options(message: str) -> str:
    """A reader's advice, with options in place of arguments."""
    message = message.replace("or pass header=True", "with --header if the names are numbers,")
    message = message.replace("header=False", "--no-header")
    argument = rf"(?<= )({'|'.join(_ALL)})=(True|(?=')|(?![^ ,;]))"
    return re.sub(argument, lambda m: _flag(m[1]) + " " * message.startswith("'", m.end()), message)


def _not_empty(sequences: Sequences) -> Sequences:
    if not len(sequences):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sequences.left_out.items())
        raise ValueError(f"no sequence is left: there are {reasons}")
    return sequences
