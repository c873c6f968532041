"""Numbers and labels as people read them."""

import textwrap
from collections.abc import Iterable

lazy import pandas as pd

from trailmix.base.printing import printable

ARROW = " → "
_WIDTH = 100
_SECONDS_IN = {"days": 86_400, "h": 3_600, "min": 60, "s": 1}


def percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0095 or 0.995 <= share < 0.9995 else f"{share:.0%}"


def counted(n: float, noun: str) -> str:
    return f"{n:,.0f} {noun}{'' if n == 1 else 's'}"


def duration(length: pd.Timedelta) -> str:
    """In the longest unit of which it holds at least two, as in "36 h" or "4.5 days"."""
    if pd.isna(length):
        return "\N{EN DASH}"
    seconds = length.total_seconds()
    unit = next((unit for unit, size in _SECONDS_IN.items() if seconds >= 2 * size), "s")
    number = seconds / _SECONDS_IN[unit]
    return f"{number:,.0f} {unit}" if number >= 10 else f"{number:.2g} {unit}"


def path(states: Iterable[object]) -> str:
    return ARROW.join("<gap>" if state is None else str(state) for state in states)


def paragraph(text: str, first: str = "") -> str:
    """For a terminal, with each line indented to the end of ``first``."""
    return textwrap.fill(
        printable(text), _WIDTH, initial_indent=first, subsequent_indent=" " * len(first)
    )
