"""Warnings to the user, and holding them back where trailmix calls itself.

``warnings.catch_warnings`` changes the whole process, so from two threads it can silence a user's
warnings for good. A context variable belongs to one thread.
"""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from trailmix.base.printing import printable_lines

_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def warn(message: str) -> None:
    """A ``UserWarning`` that points at the nearest caller outside trailmix."""
    message = printable_lines(message)
    held = _held.get()
    if held is not None:
        held.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("trailmix."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


@contextmanager
def quietly() -> Iterator[list[str]]:
    """Hold back this thread's warnings, and yield the list in which they gather.

    It is for fits and scores that the user did not ask for by name, such as a baseline's, and for
    the command, which prints its warnings last.
    """
    messages: list[str] = []
    token = _held.set(messages)
    try:
        yield messages
    finally:
        _held.reset(token)
