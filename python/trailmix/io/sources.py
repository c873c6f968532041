"""Each kind of file or data frame as something that DuckDB can select from."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import repeat, takewhile
from pathlib import Path
from typing import Any

lazy import duckdb

from trailmix.io import delimited, tabs, text
from trailmix.io.columns import Column, listing, positions, quoted
from trailmix.io.frames import open_frame
from trailmix.io.json_files import JsonFile
from trailmix.io.json_stream import split_lists, starts_long_object
from trailmix.io.notations import JSON_OBJECT, XML
from trailmix.io.parquet import open_parquet
from trailmix.io.parts import Part
from trailmix.io.scratch import Scratch
from trailmix.io.stata import read_stata
from trailmix.io.workbooks import read_sheets
from trailmix.io.xml_files import open_xml

_HEAD = 1 << 10  # the characters from which a file's format is told
_START = 1 << 18  # a JSON object longer than this may be the whole file
_LONGEST_LINE = 1 << 22


@dataclass(frozen=True)
class FileOptions:
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    skip: int | None = None  # lines before the table
    ragged: bool = False  # rows may stop short of the header
    na_is_blank: bool = False  # NA without quotes, as R writes a missing value


@dataclass
class Opener:
    """Opens sources on one connection. ``tidy`` reads text through a cleaned copy."""

    connection: duckdb.DuckDBPyConnection
    scratch: Scratch
    wanted: list[Column]
    n_labels: int  # how many of the wanted columns, from the first, hold labels
    options: FileOptions
    tidy: bool
    read_through: set[Path] = field(default_factory=set)  # so their checksums are checked
    _layouts: dict[str, delimited.Layout] = field(default_factory=dict)

    def file(self, path: Path) -> Part:
        start = text.first_bytes(path)
        suffix = text.plain_name(path).suffix.lower()
        if start.startswith(b"PAR1"):
            stored = self.scratch.on_disk(path)
            return open_parquet(self.connection, stored, str(path), self.wanted, self.n_labels)
        if suffix in (".parquet", ".pq"):
            raise ValueError(f"{path} is not a Parquet file, or its start is damaged")
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return self._workbook(path)
        if start.startswith(b"<stata_d") or suffix == ".dta":  # before Stata 13 there is no mark
            return self._stata(path)
        encoding = text.encoding_of(path, self.options.encoding, search=self.tidy)
        with text.open_text(path, encoding) as lines:
            text.skip_lines(lines, self.options.skip, path)
            head = lines.read(_HEAD)
            is_json = bool(JSON_OBJECT.match(head)) or suffix in (".json", ".jsonl", ".ndjson")
            if is_json:
                head += lines.read(_START - len(head))
        if is_json:
            return self._json(path, encoding, head)
        if suffix in (".xes", ".gpx", ".xml") or (
            XML.match(head.lstrip()) and not self.options.skip
        ):
            return self._xml(path)
        return self._delimited(path, encoding, str(path))

    def _new_copy(self) -> Path:
        return self.scratch.new_file()

    def _needs_copy(self, path: Path, encoding: str) -> bool:
        """A file found to be cp1252 is worth a try in place, as the wanted columns may be ASCII."""
        in_place = encoding == "utf-8" or (encoding == "cp1252" and not self.options.encoding)
        return self.tidy or not in_place or not text.duckdb_can_open(path)

    def _delimited(self, path: Path, encoding: str, name: str) -> Part:
        with text.open_text(path, encoding) as lines:
            skipped = text.skip_lines(lines, self.options.skip, name)
            first_line = lines.readline(text.BLOCK)
            if not (layout := self._layouts.get(first_line)):
                layout = delimited.find_layout(
                    first_line, lines, self.wanted, self.options.header, self.options.ragged, name
                )
        if layout.skip == 1 and all(layout.header):  # the line says all, for files that share it
            self._layouts[first_line] = layout
        layout = layout.below(skipped)
        picks = positions(self.wanted, layout.header, name)
        copied = self._needs_copy(path, encoding) or layout.aligned or not layout.plain
        if layout.loose_quotes and not copied:
            if copied := tabs.has_doubtful_quote(path):
                encoding = text.encoding_of(path, self.options.encoding, search=True)
            self.read_through.add(path)
        if copied:
            requote = layout.loose_quotes or (self.tidy and layout.separator == "\t")
            with text.open_text(path, encoding) as lines:
                path = self._new_copy()
                delimited.write_tidy(
                    lines, layout, path, requote=requote, ragged=self.options.ragged
                )
        padded = self.options.ragged and self.tidy  # padding short rows takes one thread
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(layout.header)))
        blanks = "nullstr=['', '\\N']"
        if self.options.na_is_blank:
            blanks = "nullstr=['', '\\N', 'NA', ' NA'], allow_quoted_nulls=false"
        reader = (
            f"read_csv({{}}, columns={{{columns}}}, delim={quoted(layout.separator)}, "
            f"skip={layout.skip}, header=false, auto_detect=false, strict_mode=true, "
            f"{blanks}, quote='\"', escape='\"', max_line_size={_LONGEST_LINE}, "
            f"buffer_size={2 * _LONGEST_LINE}, null_padding={padded}, "
            f"parallel={not padded}, {_storage(path)})"
        )
        return Part(name, reader, layout.header, picks, path, layout)

    def _json(self, path: Path, encoding: str, start: str) -> Part:
        name = str(path)
        if len(start) == _START and starts_long_object(start):
            with text.open_text(path, encoding) as lines:
                text.skip_lines(lines, self.options.skip, name)
                copies = split_lists(lines, name, self.scratch)
            if copies is not None:
                whole = JsonFile(self.connection, path, name, _storage(path))
                return whole.open_split(copies, self.wanted, self.options.sheet, self.tidy)
        has_mark = text.first_bytes(path).startswith(b"\xef\xbb\xbf")
        has_prelude = has_mark or self.options.skip
        if has_prelude or self._needs_copy(path, encoding):
            with text.open_text(path, encoding) as lines:
                text.skip_lines(lines, self.options.skip, name)
                path = self._new_copy()
                with path.open("w", encoding="utf-8") as copy:
                    copy.writelines(text.blocks(lines))
        file = JsonFile(self.connection, path, name, _storage(path))
        return file.open(self.wanted, self.options.sheet, self.tidy, self.scratch)

    def _xml(self, path: Path) -> Part:
        """XML declares its own encoding, so the parser gets bytes unless one was given."""
        given = self.options.encoding
        with text.open_text(path, given) if given else text.open_bytes(path) as file:
            blocks: Iterator[Any] = takewhile(len, map(file.read, repeat(text.BLOCK)))
            return open_xml(blocks, str(path), self.wanted, self._new_copy())

    def _stata(self, path: Path) -> Part:
        """By way of a Parquet file, so that it can stand in a list with others."""
        with text.open_bytes(path) as file:
            frame, header = read_stata(file, str(path), self.wanted, self.n_labels)
        copy = self._new_copy()
        self.connection.from_df(frame).write_parquet(str(copy), use_tmp_file=False)
        reader = "read_parquet({}, hive_partitioning=false)"
        picks = list(range(len(self.wanted)))
        return Part(str(path), reader, header, picks, copy, schema=str(frame.dtypes.tolist()))

    def _workbook(self, path: Path) -> Part:
        """The one sheet that has the wanted columns, by way of a CSV file."""
        parts, errors = {}, []
        for sheet, (rows, durations) in read_sheets(path, self.options.sheet).items():
            copy = self._new_copy()
            with copy.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, delimiter="\t").writerows(rows)
            try:
                part = self._delimited(copy, "utf-8", f"{path}, sheet {sheet!r}")
            except ValueError as error:
                errors.append(error)
                continue
            times = list(enumerate(part.picks))[self.n_labels :]
            cells = {i: f"c{pick}::INTERVAL" for i, pick in times if pick in durations}
            parts[sheet] = replace(part, cells=cells, is_sheet=True)
        if len(parts) > 1:
            raise ValueError(f"{path} has such columns on {listing([*parts])}; choose with sheet=")
        if not parts:
            raise errors[0] if errors else ValueError(f"{path} is empty")
        return parts.popitem()[1]

    def frame(self, frame: Any) -> Part:
        return open_frame(self.connection, frame, self.wanted, self.n_labels)


def is_frame(source: object) -> bool:
    return hasattr(type(source), "__arrow_c_stream__") or hasattr(type(source), "collect")


def _storage(path: Path) -> str:
    compression = "gzip" if text.compression(path) else "uncompressed"
    return f"compression='{compression}', hive_partitioning=false"
