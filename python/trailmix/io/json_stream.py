"""The lists inside one long JSON object, as files of JSON Lines.

DuckDB parses an object whole, which takes about thirty times its size in memory, and a location
history is one object of a gigabyte. So it is taken apart here, with one row in memory at a time.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from trailmix.io.scratch import Scratch
from trailmix.io.text import BLOCK

type Keys = tuple[str, ...]  # the way from the outermost object to a value

_DECODER = json.JSONDecoder()
_MARK = re.compile(r"\S")
_LONGEST_ROW = 1 << 24  # characters; DuckDB's own limit
_LONGEST_NUMBER = 64  # a value that ends closer than this to the buffer's end may be cut
_MOST_LISTS = 100
_DEEPEST = 100


def starts_long_object(start: str) -> bool:
    """Whether text starts with an object that goes on past its end."""
    if not start.lstrip().startswith("{"):
        return False
    try:
        _DECODER.raw_decode(start.lstrip())
    except ValueError, RecursionError:
        return True
    return False


def split_lists(text: IO[str], name: str, scratch: Scratch) -> dict[Keys, Path] | None:
    """A file for each list of objects, or None if the text goes on after its first object."""
    stream = _Stream(text, name)
    files: dict[Keys, Path] = {}
    for keys in _lists(stream, ()):
        rows = (stream.value() for _ in stream.items("[", "]"))
        objects = (row.replace("\n", " ") + "\n" for row in rows if row.startswith("{"))
        if first := next(objects, None):
            if len(files) == _MOST_LISTS or keys in files:
                raise ValueError(f"{name} has its rows in many lists; save them as JSON Lines")
            files[keys] = scratch.new_file()
            with files[keys].open("w", encoding="utf-8") as file:
                file.write(first)
                file.writelines(objects)
    return None if stream.peek() else files


def _lists(stream: _Stream, keys: Keys) -> Iterator[Keys]:
    """Go through an object, and stop before each list, for the caller to read it."""
    if len(keys) > _DEEPEST:
        raise stream.fault()
    for _ in stream.items("{", "}"):
        key = str(json.loads(stream.value()))
        stream.take(":")
        if stream.peek() == "[":
            yield (*keys, key)
        elif stream.peek() == "{":
            yield from _lists(stream, (*keys, key))
        else:
            stream.value()


class _Stream:
    """JSON text, read a punctuation mark or a whole value at a time."""

    def __init__(self, text: IO[str], name: str) -> None:
        self._text, self._name = text, name
        self._buffer, self._position = "", 0
        self._lines_passed = 0

    def _read_more(self) -> bool:
        self._lines_passed += self._buffer.count("\n", 0, self._position)
        more = self._text.read(BLOCK)
        self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)

    def fault(self) -> ValueError:
        line = self._lines_passed + self._buffer.count("\n", 0, self._position) + 1
        return ValueError(
            f"{self._name}, line {line}: the JSON is damaged or cut short, or has a row over 16 MB"
        )

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (mark := _MARK.search(self._buffer, self._position)):
            self._position = len(self._buffer)
            if not self._read_more():
                return ""
        self._position = mark.start()
        return mark[0]

    def take(self, mark: str) -> None:
        if self.peek() != mark:
            raise self.fault()
        self._position += 1

    def items(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each item of a list or an object, for the caller to read it."""
        self.take(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.take(",")
        self.take(closing)

    def value(self) -> str:
        """The next value, as it is written."""
        self.peek()
        has_more = True
        while len(self._buffer) - self._position < _LONGEST_ROW:
            try:
                end = _DECODER.raw_decode(self._buffer, self._position)[1]
            except ValueError, RecursionError:
                if not has_more:
                    break
            else:
                if end + _LONGEST_NUMBER < len(self._buffer) or not has_more:
                    start, self._position = self._position, end
                    return self._buffer[start:end]
            has_more = self._read_more()
        raise self.fault()
