"""What the commands that fit a model share."""

import argparse
import inspect
import re
from collections.abc import Callable
from typing import Any

_MAX_SIZE = 10_000  # above any model's own limit; it keeps a mistyped range from filling memory


def sizes(text: str, least: int = 1) -> list[int]:
    """The numbers in text such as 4, 1-8 or 2,4,8."""
    numbers: set[int] = set()
    for part in text.split(","):
        ends = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        if not ends or not least <= int(ends[1]) <= int(ends[2] or ends[1]) <= _MAX_SIZE:
            raise argparse.ArgumentTypeError(
                f"give a number, a range such as 1-8 or a list such as 2,4,8, from {least} to "
                f"{_MAX_SIZE:,}, not {text!r}"
            )
        first, last = int(ends[1]), int(ends[2] or ends[1])
        numbers.update(range(first, last + 1))
    return sorted(numbers)


WHOLE: dict[str, Any] = {"type": int, "metavar": "N"}
REAL: dict[str, Any] = {"type": float, "metavar": "X"}
SIZES: dict[str, Any] = {"type": sizes, "metavar": "K"}


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--random-state", default=0, help="the seed (0)", **WHOLE)
    add("--n-threads", help="results do not depend on it (all)", **WHOLE)


def arguments_for(
    args: argparse.Namespace, function: Callable[..., object], *but: str
) -> dict[str, Any]:
    """The options that were given and that ``function`` takes, less those named in ``but``."""
    names = inspect.signature(function).parameters.keys() - but
    values = {name: getattr(args, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}
