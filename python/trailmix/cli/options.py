"""Command-line options, derived from the readers' own arguments.

An option has its argument's name, with dashes. Its type comes from the annotation, its default from
the signature, and its help from the docstring's ``Args``. So a new argument needs no code here,
unless a shell must spell its value differently from Python: see ``_OWN_SPELLING``.
"""

import argparse
import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta, tzinfo
from types import NoneType, UnionType
from typing import Any, Literal, TypeAliasType, get_args, get_origin

from trailmix import io

type Settings = dict[str, Any]  # the keywords of argparse's add_argument

_COLUMN = "COLUMN"
_METAVARS = {timedelta: "DURATION", date: "DATE", tzinfo: "ZONE"}

# An entry of Args is "name: text" or "name, name: text", and goes on in lines indented further.
_ARGS_ENTRY = re.compile(r"^    (\w+(?:, \w+)*): (.*(?:\n     .*)*)", re.MULTILINE)


def _pair(text: str) -> tuple[str, str]:
    left, equals, right = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no '='")
    return left, right


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


_STATES: Settings = {"metavar": "STATE", "nargs": "+", "action": "extend"}

# Lists of states, and arguments that are dicts or slices in Python, which `given_options` builds.
_OWN_SPELLING: dict[str, Settings] = {
    "where": {
        "metavar": "COLUMN=VALUE",
        "type": _pair,
        "action": "append",
        "help": "Keep these rows. Repeat it for more columns or values.",
    },
    "state_map": {
        "metavar": "OLD=NEW",
        "type": _pair,
        "action": "append",
        "help": "Rename a state. An empty NEW makes it a gap.",
    },
    **dict.fromkeys(("states", "final_states", "open_states"), _STATES),
    "columns": {
        "metavar": _COLUMN,
        "nargs": "+",
        "action": "append",
        "help": "The columns of the steps, or FIRST..LAST. Repeat it for channels.",
    },
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_reader_options(
    parser: argparse.ArgumentParser, readers: Sequence[str], but: Iterable[str] = ()
) -> None:
    """Add a group of options for each reader. One that several take stands under the first."""
    helps: dict[str, str] = {}
    for reader in [*readers, *io.READERS]:  # a docstring may leave an argument to another reader's
        helps = _documented(io.READERS[reader]) | helps

    added = set(but)
    first_with_help: dict[str, str] = {}
    for reader in readers:
        summary = (inspect.getdoc(io.READERS[reader]) or "").partition("\n")[0]
        group = parser.add_argument_group(f"reading, as {reader} does", _plain(summary))
        for name, argument in io.options_of(reader).items():
            if name in added:
                continue
            added.add(name)
            text = helps.get(name, "")
            first = first_with_help.setdefault(text, name)
            if text and first != name:  # the two share an entry of Args
                text = f"See {flag(first)}."
            if argument.default and argument.default is not argument.empty:
                text += f" ({argument.default})"
            settings: Settings = {"help": _plain(text).replace("%", "%%")}
            group.add_argument(flag(name), **settings | _settings(argument))


def _plain(text: str) -> str:
    return " ".join(text.replace("``", "").split())


def _documented(function: Callable[..., object]) -> dict[str, str]:
    """What a docstring's Args says of each argument."""
    entries = _ARGS_ENTRY.findall(inspect.getdoc(function) or "")
    return {name: text for names, text in entries for name in names.split(", ")}


def _alternatives(annotation: Any) -> list[Any]:
    """The members of a union, through its aliases, None aside."""
    if isinstance(annotation, TypeAliasType):
        return _alternatives(annotation.__value__)
    if isinstance(annotation, UnionType):
        return [kind for member in get_args(annotation) for kind in _alternatives(member)]
    return [] if annotation is NoneType else [annotation]


def _settings(argument: inspect.Parameter) -> Settings:
    """How argparse is to parse an argument."""
    if argument.name in _OWN_SPELLING:
        return _OWN_SPELLING[argument.name]
    types = _alternatives(argument.annotation)
    lists = [kind for kind in types if get_origin(kind) in (list, Sequence)]
    if not lists:
        return _settings_of_value(types)
    (item,) = get_args(lists[0])
    settings = _settings_of_value(_alternatives(item))
    if lists == types:  # always a list: --attributes age sex
        return settings | {"action": "extend", "nargs": "+"}
    return settings | {"action": "append"}  # usually one value: --time date --time clock


def _settings_of_value(types: list[Any]) -> Settings:
    if types == [bool]:
        return {"action": argparse.BooleanOptionalAction}
    if types == [int]:
        return {"type": int, "metavar": "N"}
    if types == [float]:
        return {"type": float, "metavar": "X"}
    if len(types) == 1 and get_origin(types[0]) is Literal:
        choices = get_args(types[0])
        return {"choices": choices, "type": type(choices[0])}
    if set(types) == {str, int}:  # the readers' Column: a name, or a position
        return {"metavar": _COLUMN}
    settings: Settings = {"type": _number_or_text if float in types else str}
    for kind, metavar in _METAVARS.items():
        if kind in types:
            settings["metavar"] = metavar
    return settings


def _all_arguments() -> dict[str, inspect.Parameter]:
    """Every argument of any reader, by name."""
    arguments: dict[str, inspect.Parameter] = {}
    for reader in io.READERS:
        arguments = io.options_of(reader) | arguments
    return arguments


def names_columns(name: str) -> bool:
    """Whether the option's values are columns of the file."""
    argument = _all_arguments().get(name)
    return argument is not None and _settings(argument).get("metavar") == _COLUMN


def given_options(args: argparse.Namespace, header: bool | None = None) -> dict[str, Any]:
    """The readers' options that were given, as the readers take them.

    ``header`` says whether the file has one, for when the command does not.
    """
    values = {name: getattr(args, name, None) for name in _all_arguments()}
    given = {name: value for name, value in values.items() if value is not None}
    if "state_map" in given:
        given["state_map"] = dict(given["state_map"])
    if "columns" in given:
        given["columns"] = [_channel(names) for names in given["columns"]]
    filters = given.pop("where", [])

    # A shell has no integers. If every column is a number, all are positions in the file.
    columns = {name: value for name, value in given.items() if names_columns(name)}
    all_numbers = _are_numbers([*columns.values(), *(column for column, _ in filters)])
    by_position = all_numbers and not given.get("header", header)
    if by_position:
        given |= {name: _positions(value) for name, value in columns.items()}
    for column, value in filters:
        where = given.setdefault("where", {})
        where.setdefault(int(column) if by_position else column, []).append(value)
    return given


def _channel(names: list[str]) -> list[str] | slice:
    """The columns of one --columns: names, or FIRST..LAST, in which either end may be left out."""
    if len(names) > 1 or ".." not in names[0]:
        return names
    first, last = names[0].split("..", 1)
    return slice(first or None, last or None)


def _are_numbers(value: Any) -> bool:
    if isinstance(value, slice):
        return _are_numbers([end for end in (value.start, value.stop) if end])
    if isinstance(value, list):
        return all(map(_are_numbers, value))
    return bool(value.isdecimal())


def _positions(value: Any) -> Any:
    if isinstance(value, slice):  # FIRST..LAST has both ends, and a slice of positions only one
        return slice(value.start and int(value.start), value.stop and int(value.stop) + 1)
    if isinstance(value, list):
        return [_positions(item) for item in value]
    return int(value)


def spelling_advice(message: str) -> str | None:
    """How to type the arguments that a reader's error names, as in "pass tz=", if it names any."""
    spellings = []
    for name, argument in _all_arguments().items():
        if f" {name}=" not in f" {message}":
            continue
        spelling = f"{name}= is {flag(name)}"
        if _alternatives(argument.annotation) == [bool]:
            spelling += f" or {flag('no_' + name)}"
        spellings.append(spelling)
    return f"(On the command line, {', and '.join(spellings)}.)" if spellings else None
