"""Users' text in a form that is safe to print and to store."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# What steers a terminal: control characters, line separators and the marks that reverse the
# direction of writing. The last range is the surrogates, which cannot be printed at all.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """One line that cannot steer a terminal: control characters are written as codes."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def printable_lines(text: str) -> str:
    """As ``printable``, but line breaks stay."""
    return "\n".join(map(printable, text.split("\n")))


@contextmanager
def printable_errors() -> Iterator[None]:
    """Make the message of an error printable, whichever names and cells it quotes."""
    try:
        yield
    except (ValueError, OSError) as error:
        error.args = tuple(printable_lines(a) if isinstance(a, str) else a for a in error.args)
        raise


def valid_unicode(text: str) -> str:
    """The text, with each lone surrogate written as its code.

    Python makes these of bytes that it cannot decode, as in a file's name. They have no UTF-8
    form, so neither a pandas table nor a file can hold them.
    """
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode("utf-8")
