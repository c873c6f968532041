"""The events of an XES process log and the track points of a GPX file, as rows.

The file is streamed. One with a document type is refused, so it can declare no entity to expand,
and no address to fetch.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
lazy from xml.parsers import expat

from trailmix.io.columns import Column, folded, positions, refuse_positions
from trailmix.io.nested import is_nested
from trailmix.io.parts import Part

type Row = dict[str, str | None]  # None stands for a list or a container, which has no value
type AddRow = Callable[[Row, int], None]

_DEEPEST = 100  # elements within elements; the names of nested attributes grow with the depth


class _Xes:
    """A row for each event, with its attributes, and with its trace's as ``case:<key>``.

    Global attributes only declare keys. Their values, such as "__INVALID__" or 1970, stand for
    nothing that happened, so an event that lacks the key gets a blank.
    """

    rows_are = "events"

    def __init__(self, add_row: AddRow) -> None:
        self._add_row = add_row
        # For each open element: the row that takes the attributes in it, and their keys' prefix.
        self._open: list[tuple[Row | None, str]] = [(None, "")]
        self._trace: Row | None = None
        self._events: list[tuple[Row, int]] = []
        self._n_traces = 0

    def start(self, tag: str, attributes: dict[str, str], line: int) -> None:
        row, prefix = self._open[-1]
        if tag == "trace":
            self._n_traces += 1
            row = self._trace = {"trace": str(self._n_traces)}
            prefix = "case:"
        elif tag == "event":
            row, prefix = {}, ""
            self._events.append((row, line))
        elif row is not None and "key" in attributes:
            key = prefix + attributes["key"]
            is_inner = prefix.endswith(".")
            if not (is_inner and key in row):  # an attribute whose own key has dots wins
                row[key] = attributes.get("value")
            prefix = key + "."
        self._open.append((row, prefix))

    def end(self, tag: str) -> None:
        self._open.pop()
        # A trace's attributes may follow its events, and an event may stand outside any trace.
        if tag == "trace" or (tag == "event" and self._trace is None):
            for event, line in self._events:
                self._add_row((self._trace or {}) | event, line)
            self._trace, self._events = None, []

    def text(self, text: str) -> None:
        """XES keeps all its values in attributes."""


class _Gpx:
    """A row for each track point, with ``lat``, ``lon`` and the text of each element in it.

    ``track`` and ``segment`` count from 1, and a track's name is ``track:name``. Waypoints and
    routes are places and plans, not a record of where someone was.
    """

    rows_are = "track points"

    def __init__(self, add_row: AddRow) -> None:
        self._add_row = add_row
        self._open: list[str] = []
        self._track: Row = {}
        self._point: Row | None = None
        self._line = self._n_tracks = self._n_segments = 0
        self._text: list[str] = []

    def start(self, tag: str, attributes: dict[str, str], line: int) -> None:
        self._open.append(tag)
        self._text = []
        if tag == "trk":
            self._n_tracks += 1
            self._track = {"track": str(self._n_tracks)}
        elif tag == "trkseg":
            self._n_segments += 1
            self._track["segment"] = str(self._n_segments)
        elif tag == "trkpt":
            self._point, self._line = dict(attributes), line

    def end(self, tag: str) -> None:
        self._open.pop()
        text, self._text = "".join(self._text).strip(), []
        if self._point is not None and tag == "trkpt":
            self._add_row(self._track | self._point, self._line)
            self._point = None
        elif self._point is not None and text:
            self._point.setdefault(tag, text)  # GPX's own elements come before extensions
        elif text and self._open[-1:] == ["trk"]:
            self._track[f"track:{tag}"] = text

    def text(self, text: str) -> None:
        self._text.append(text)


_FORMATS: dict[str, type[_Xes | _Gpx]] = {"log": _Xes, "gpx": _Gpx}  # by the root element


class _Parser:
    """Hands the elements of a file to the format that its root names."""

    def __init__(self, name: str, add_row: AddRow) -> None:
        self._name, self._add_row = name, add_row
        self._depth = 0
        self._expat = expat.ParserCreate()
        self._expat.buffer_text = True
        self._expat.StartDoctypeDeclHandler = self._refuse_document_type
        self._expat.StartElementHandler = self._start_root
        self._expat.EndElementHandler = self._end

    def parse(self, blocks: Iterable[bytes | str]) -> None:
        try:
            for block in blocks:
                self._expat.Parse(block, False)
            self._expat.Parse(b"", True)
        except expat.ExpatError as error:
            problem = expat.ErrorString(error.code)
            raise ValueError(
                f"{self._name}, line {error.lineno}: the XML is damaged or cut short ({problem})"
            ) from None
        except LookupError as error:
            raise ValueError(f"{self._name} declares an {error}; pass encoding=") from None

    def _refuse_document_type(self, root: str, *_: object) -> None:
        raise ValueError(
            f"{self._name} is XML with a DOCTYPE ({root!r:.40}), which is not read; "
            "if it is XES or GPX, remove that declaration"
        )

    def _start_root(self, tag: str, attributes: dict[str, str]) -> None:
        if _local(tag) not in _FORMATS:
            raise ValueError(
                f"{self._name} is XML with the root {tag!r:.40}; of XML, only XES and GPX are "
                "read, so save it as CSV"
            )
        self.format = _FORMATS[_local(tag)](self._add_row)
        self._expat.StartElementHandler = self._start
        self._expat.CharacterDataHandler = self.format.text
        self._start(tag, attributes)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        line = self._expat.CurrentLineNumber
        if self._depth > _DEEPEST:
            raise ValueError(f"{self._name}, line {line}: the XML is nested over {_DEEPEST} deep")
        self.format.start(_local(tag), attributes, line)

    def _end(self, tag: str) -> None:
        self._depth -= 1
        self.format.end(_local(tag))


def _local(tag: str) -> str:
    """A tag without the prefix of its namespace."""
    return tag.rpartition(":")[2]


def open_xml(
    blocks: Iterable[bytes | str], name: str, wanted: Sequence[Column], copy: Path
) -> Part:
    """Copy the wanted values to JSON Lines, as a key may first appear in the last row."""
    wanted_names = set(map(folded, wanted))
    header: dict[str, None] = {}
    copied: dict[str, str] = {}  # the short key in the copy, for each key that may be wanted

    with copy.open("w", encoding="utf-8") as file:

        def add_row(row: Row, line: int) -> None:
            if not row.keys() <= header.keys():
                header.update(dict.fromkeys(row))
                for key in row:
                    if folded(key) in wanted_names:
                        copied.setdefault(key, f"k{len(copied)}")
            values: dict[str, object] = {"line": line}
            for key, short in copied.items():
                values[short] = value = row.get(key, "")
                if value is None:
                    raise ValueError(f"{name}, line {line}: {is_nested(key)}")
            file.write(json.dumps(values) + "\n")

        parser = _Parser(name, add_row)
        parser.parse(blocks)

    keys = list(header)
    if not keys:
        raise ValueError(f"{name} is XML with no {parser.format.rows_are} that can be read")
    refuse_positions(wanted, keys, name)
    picks = [list(copied).index(keys[i]) for i in positions(wanted, keys, name)]
    columns = "".join(f"{short}: 'VARCHAR', " for short in copied.values())
    reader = (
        f"read_json({{}}, columns={{{columns}line: 'BIGINT'}}, format='newline_delimited', "
        "hive_partitioning=false)"
    )
    cells = {i: f"nullif(c{pick}, '')" for i, pick in enumerate(picks)}
    return Part(name, reader, keys, picks, copy, cells=cells, line="line")
