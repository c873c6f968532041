"""Numbers and labels as people read them."""

import textwrap
from collections.abc import Iterable

from trailmix.base.printing import printable

ARROW = " → "
_WIDTH = 100


def percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0095 or 0.995 <= share < 0.9995 else f"{share:.0%}"


def counted(n: float, noun: str) -> str:
    return f"{n:,.0f} {noun}{'' if n == 1 else 's'}"


def path(states: Iterable[object]) -> str:
    return ARROW.join("<gap>" if state is None else str(state) for state in states)


def paragraph(text: str, first: str = "") -> str:
    """For a terminal, with each line indented to the end of ``first``."""
    return textwrap.fill(
        printable(text), _WIDTH, initial_indent=first, subsequent_indent=" " * len(first)
    )
