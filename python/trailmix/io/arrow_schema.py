"""The Arrow schema that pandas, polars and pyarrow store inside a Parquet file.

Only it has the time zones, and only it tells durations from integers. DuckDB ignores it, and Arrow
libraries refuse one with a column of polars' Int128. It is a FlatBuffer, whose layout is given by
Message.fbs and Schema.fbs in the Arrow format's specification.
"""

import base64
import struct
from dataclasses import dataclass

from trailmix.io.nested import Field

# The numbers of the tables' slots, and of the types.
_MESSAGE_HEADER = 2
_SCHEMA_FIELDS = 1
_FIELD_NAME, _FIELD_TYPE_NUMBER, _FIELD_TYPE, _FIELD_CHILDREN = 0, 2, 3, 5
_INT, _TIMESTAMP, _DURATION = 2, 10, 18
_INT_BITS, _TIMESTAMP_ZONE, _DURATION_UNIT = 0, 1, 0

_MICROSECONDS = (1e6, 1e3, 1.0, 1e-3)  # in Arrow's units: s, ms, us and ns
_DEFAULT_UNIT = 1
_CONTINUATION = b"\xff\xff\xff\xff"  # stands before the message's length, since Arrow 0.15

TOO_WIDE = "holds numbers of too many digits to read exactly; cast it to text"


@dataclass(frozen=True)
class _Table:
    """A FlatBuffer table, which starts with the way back to the list of its slots' offsets."""

    data: bytes
    start: int

    def _at(self, form: str, position: int) -> int:
        return int(struct.unpack_from(form, self.data, position)[0])

    def _slot(self, slot: int) -> int | None:
        """Where a slot's value is. One that has its default value is left out."""
        offsets = self.start - self._at("<i", self.start)
        entry = 4 + 2 * slot  # after the sizes of the list and of the table
        offset = self._at("<H", offsets + entry) if entry < self._at("<H", offsets) else 0
        return self.start + offset if offset else None

    def follow(self, pointer: int) -> _Table:
        return _Table(self.data, pointer + self._at("<I", pointer))

    def number(self, slot: int, form: str, default: int = 0) -> int:
        position = self._slot(slot)
        return default if position is None else self._at(form, position)

    def table(self, slot: int) -> _Table:
        position = self._slot(slot)
        if position is None:
            raise ValueError("a table is missing")
        return self.follow(position)

    def _vector(self, slot: int) -> tuple[int, int]:
        """Where the items of a list or a text start, and how many there are."""
        position = self._slot(slot)
        if position is None:
            return 0, 0
        start = self.follow(position).start
        return start + 4, self._at("<I", start)

    def text(self, slot: int) -> str:
        start, length = self._vector(slot)
        return self.data[start : start + length].decode()

    def tables(self, slot: int) -> list[_Table]:
        start, length = self._vector(slot)
        return [self.follow(start + 4 * i) for i in range(length)]


def read_fields(stored: bytes, source: object) -> list[Field]:
    """The columns in the value of a Parquet file's "ARROW:schema" key."""
    try:
        data = base64.b64decode(stored).removeprefix(_CONTINUATION)[4:]  # less the length
        schema = _Table(data, 0).follow(0).table(_MESSAGE_HEADER)
        return [_field(table) for table in schema.tables(_SCHEMA_FIELDS)]
    except ValueError, IndexError, RecursionError, struct.error:
        raise ValueError(f"{source} is damaged: its Arrow schema cannot be read") from None


def _field(table: _Table) -> Field:
    name = table.text(_FIELD_NAME)
    kind, details = table.number(_FIELD_TYPE_NUMBER, "B"), table.table(_FIELD_TYPE)
    if kind == _TIMESTAMP:
        return Field(name, zone=details.text(_TIMESTAMP_ZONE) or None)
    if kind == _DURATION:
        unit = details.number(_DURATION_UNIT, "<H", _DEFAULT_UNIT)
        return Field(name, duration_unit=_MICROSECONDS[unit])
    if kind == _INT and details.number(_INT_BITS, "<i") > 64:
        return Field(name, fault=TOO_WIDE)
    return Field(name, [_field(child) for child in table.tables(_FIELD_CHILDREN)])
