"""Warnings to the user, and holding them back where trailmix calls itself.

``warnings.catch_warnings`` changes the whole process, so from two threads it can silence a user's
warnings for good. A context variable belongs to one thread.
"""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_quiet = ContextVar("quiet", default=False)


def warn(message: str) -> None:
    """A ``UserWarning`` that points at the nearest caller outside trailmix."""
    if _quiet.get():
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("trailmix."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


@contextmanager
def quietly() -> Iterator[None]:
    """For fits and scores that the user did not ask for by name, such as a baseline's."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)
