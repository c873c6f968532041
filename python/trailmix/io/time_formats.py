"""A column of times as SQL that gives microseconds. One format must fit the whole column."""

import re
from dataclasses import dataclass, replace
from itertools import product

from trailmix.data.zones import DAY, MINUTE
from trailmix.io.columns import quoted
from trailmix.io.findings import note, recall
from trailmix.io.table import Table

MISSING = -(2**63)
UNREADABLE = MISSING + 1
STEP = 10**8  # step numbers keep eight decimals
CLOCK_DAY = -25_567 * DAY  # 1 January 1900, where strptime puts a time that has no date
NO_VALUE = ("", "na", "n/a", "nan", "nat", "none", "null", "\\n", "#n/a")

_PADDING = quoted(" \t\xa0")
_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "excel": 864e8}
_EXCEL_EPOCH = 25569
_EPOCH_BANDS = {"s": (1e8, 1e11), "ms": (1e11, 1e14), "us": (1e14, 1e17), "ns": (1e17, 1e19)}
_YEARS_1000_TO_9999 = (-30_610_224_000 * 10**6, 253_402_300_800 * 10**6)
_ANY_NUMBER = (UNREADABLE + 1, 2**63 - 1)

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")
_DIGIT_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_DIGIT_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_CLOCK = re.compile(
    r"(?<!\d)(?!\d{4})\d{1,2}:\d\d(?P<seconds>:\d\d)?(?P<fraction>[.,]\d+)?"
    r"(?P<half>\s*[AaPp][Mm])?(?P<zone>\s*(?:Z|UTC|GMT)?[+-]\d\d(?::?\d\d)?|\s*(?:Z|UTC|GMT))?"
    r"(?![\d:])"
)
_ZONE = r"\s*(?:(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?|[A-Z][A-Za-z_/]*)"
_AFTER_CLOCK = r"(:\d\d(?:[.,]\d+)?(?:\s*[AaPp][Mm])?)"
_WEEKDAY = r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_MONTH = r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What a date looks like with its month's name as M, and the ways to read its fields.
_DATES = {
    r"(\d{4})([-/.])(\d\d?)([-/.])(\d\d?)": ["Ymd"],
    r"(\d\d?)([-/]|\. ?)(\d\d?)([-/]|\. ?)(\d{4})": ["dmY", "mdY"],
    r"(\d\d)([-/])(\d\d)([-/])(\d\d)": ["dmy", "mdy", "ymd"],
    r"(\d\d?)([-/.])(\d\d?)([-/.])(\d\d)": ["dmy", "mdy"],
    r"(\d{4})([-/ ])(M)([-/ ])(\d\d?)": ["Ybd"],
    r"(\d\d?)(\W*)(M)(\W*)(\d{4})": ["dbY"],
    r"(\d\d?)(\W*)(M)(\W*)(\d\d)": ["dby"],
    r"(M)(\W+)(\d\d?)([\W@]+)(\d{4})": ["bdY"],
    r"(\d{4})([-/])(\d\d?)": ["Ym"],
}


@dataclass(frozen=True)
class TimeColumn:
    sql: str  # microseconds, NULL if blank, or else UNREADABLE
    text: str  # SQL for the cell
    expected: str
    span: tuple[int, int] = _YEARS_1000_TO_9999
    absolute: bool = False  # instants, not a wall clock
    dated: bool = True
    clock_only: bool = False  # a time of day, read as if on the day that starts at CLOCK_DAY
    unit: float | None = None  # microseconds in one, for a column of numbers
    ticks: int = 1  # of ``sql`` in a microsecond: nanoseconds are kept where they give the order
    shift: str | None = None  # SQL for the microseconds east of UTC, of times that carry an offset


def is_blank(text: str) -> str:
    words = ", ".join(map(quoted, NO_VALUE))
    return f"coalesce(lower(trim({text}, {_PADDING})) IN ({words}), true)"


def number(table: Table, column: int) -> str:
    """SQL for a number, which may have a decimal comma."""
    if table.is_number(column):
        return f"w{column}::DOUBLE"
    cell = f"w{column}::VARCHAR"
    plain = f"replace(replace({cell}, ',', '.'), '\N{MINUS SIGN}', '-')"
    return f"coalesce(try_cast({cell} AS DOUBLE), try_cast({plain} AS DOUBLE))"


def or_unreadable(value: str, text: str, mark: object = UNREADABLE) -> str:
    return f"coalesce({value}, CASE WHEN NOT {is_blank(text)} THEN {mark} END)"


def _text(table: Table, parts: list[int]) -> str:
    """SQL for a cell, or for a date's and a clock's as one."""
    if len(parts) == 1:
        return f"w{parts[0]}::VARCHAR"
    cells = [f"w{i}" for i in parts]
    if table.types[parts[0]].startswith("TIMESTAMP"):  # pandas holds a date as its midnight
        cells[0] += "::DATE"
    return " || ' ' || ".join(f"trim({cell}::VARCHAR)" for cell in cells)


def time_columns(
    table: Table, columns: list[list[int]], given: str | None, measured: bool
) -> list[TimeColumn]:
    """How to read each time, such as a start and an end. A time may be a date and a clock.

    Unless times are ``measured``, only their order matters, and numbers need no unit.
    """
    texts = [_text(table, parts) for parts in columns]
    given = given and given.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    found = []
    for parts, text in zip(columns, texts, strict=True):
        kind = table.types[parts[0]] if len(parts) == 1 else "VARCHAR"
        if kind.startswith(("TIMESTAMP", "DATE")):
            absolute = "TZ" in kind or "ZONE" in kind
            sql = or_unreadable(f"epoch_us(w{parts[0]}::TIMESTAMP{'TZ' * absolute})", text)
            found.append(TimeColumn(sql, text, "a time", absolute=absolute))
            continue
        if kind == "INTERVAL" and table.first(
            "1", f"epoch_us(w{parts[0]}) NOT BETWEEN 0 AND {DAY - 1}"
        ):
            sql = f"{CLOCK_DAY} + epoch_us(w{parts[0]})"  # too long to pass for a clock time
            found.append(TimeColumn(sql, text, "a duration", dated=False))
            continue
        row = table.first(f"trim({text}, {_PADDING})", f"NOT {is_blank(text)}")
        first = row[0] if row else "2000-01-01"
        digits = re.fullmatch(rf"{_DIGIT_DATE}(\d\d){{0,3}}", first) and first[:3] != "190"
        is_number = _NUMBER.fullmatch(first) and not (digits and measured)
        if given in _UNITS or (given is None and is_number):
            value = number(table, parts[0])
            column = _from_number(value, text, first, given, measured)
            if digits and given is None:  # 2012100914 may be a date, or seconds since 1970
                column = replace(column, dated=False)
            found.append(column)
        else:
            forms = [given] if given else [_DIGIT_FORMATS[len(first)]] if digits else _forms(first)
            found.append(_from_text(table, text, texts, first, forms))
    return found


def _from_number(value: str, text: str, first: str, unit: str | None, measured: bool) -> TimeColumn:
    size = abs(float(first.replace(",", "."))) if unit is None else 0
    span = _YEARS_1000_TO_9999 if measured and unit else _ANY_NUMBER
    for name, (low, high) in _EPOCH_BANDS.items():
        if low <= size < high:
            unit = name
            if measured:  # a column that mixes units, or holds 0 for "unknown", is refused
                span = (10**14, 10**17)
    scale = _UNITS[unit] if unit else STEP
    ticks = 1
    if unit == "excel":
        micros = f"round(({value} - {_EXCEL_EPOCH}) * {scale}, -3)"
    elif size >= 1e14 and first.isdigit() and not measured:  # too many digits for a float
        micros, ticks = text, 1000 if unit == "ns" else 1
    else:
        micros = f"{value} * {scale}::DOUBLE"
    if unit is None:  # 1,234 may be a thousand or one
        micros = (
            rf"CASE WHEN NOT regexp_full_match({text}, ' *[1-9]\d?\d?,\d{{3}} *') THEN {micros} END"
        )
    return TimeColumn(
        or_unreadable(f"try_cast({micros} AS BIGINT)", text),
        text,
        f"a time in the column's unit, {unit!r}" if unit else "a plain step number under 9e10",
        span,
        absolute=unit not in (None, "excel"),
        dated=unit is not None,
        unit=scale,
        ticks=ticks,
    )


def _forms(example: str) -> list[str]:
    """The strptime formats that could have written a time."""
    if compact := re.fullmatch(r"\d{8}([T _-])\d{6}(Z?)", example):
        return [f"%Y%m%d{compact[1]}%H%M%S{compact[2]}"]
    clock_form = ""
    if clock := _CLOCK.search(example):
        fraction = clock["fraction"] or ""
        clock_form = "%I:%M" if clock["half"] else "%H:%M"
        clock_form += ":%S" if clock["seconds"] else ""
        clock_form += fraction and fraction[0] + "%f"
        clock_form += re.sub(r"\w+", "%p", clock["half"] or "")
        clock_form += re.sub(r"[+-].*", "%z", clock["zone"] or "")
        example = f"{example[: clock.start()]}@{example[clock.end() :]}"
    if example == "@":
        return [clock_form]
    shape = re.sub(_MONTH, "M", re.sub(_WEEKDAY, "W", example))
    for pattern, orders in _DATES.items():
        if date := re.fullmatch(rf"(W\W+|@\W+)?{pattern}([\WT_]*(?:at )?@)?", shape):
            before, *fields, after = date.groups("")
            forms = []
            for order in orders:
                fields[::2] = [f"%{code}" for code in order]
                form = before.replace("W", "%a") + "".join(fields) + after
                forms.append(form.replace("@", clock_form))
            return forms
    return []


def _siblings(form: str) -> list[str]:
    """The format, then those that differ from it only in detail, as one program's output does."""
    clock = re.search(r"%[HI]:%M(:%S)?(([.,])%[fn])?(\s*%p)?", form)
    if clock:
        point = clock[3] or "."
        hour, half = clock[0][:5], clock[4] or ""
        ends = (":%S", f":%S{point}%f", "")
        forms = [form, *(form.replace(clock[0], hour + end + half) for end in ends)]
        if date := re.fullmatch(r"(.*%[dYy])[\WT]+", form[: clock.start()]):
            forms += [date[1]] * (clock.end() == len(form))  # midnight, as spreadsheets write it
    elif "%H" in form or "%I" in form:
        forms = [form]
    else:
        forms = [form, *_siblings(f"{form} %H:%M:%S")]
    for ways in (("%z", "Z"), ("%b", "%B"), ("%a", "%A"), ("%dT%H", "%d %H")):
        for one, other in product(ways, ways):
            forms += [f.replace(one, other) for f in forms if re.search(f"(?<!%){one}", f)]
        forms = list(dict.fromkeys(forms))
    return forms


def _parsed(text: str, form: str) -> str:
    """SQL for microseconds. The later tries are slower, and see only the cells that are left."""
    forms = ", ".join(map(quoted, _siblings(form)))
    mended = rf"regexp_replace(trim({text}, {_PADDING}), '(:\d\d[.,]\d{{6}})\d+', '\1')"
    tries = [(text, quoted(form)), (text, forms), (mended, forms)]
    return f"coalesce({', '.join(f'epoch_us(try_strptime({c}, [{f}]))' for c, f in tries)})"


def _date_order(form: str) -> str:
    """Such as "dmy", for a format that has the day, then the month, then the year."""
    return "".join(re.findall("%([dmyY])", form)).lower()


def _from_text(
    table: Table, text: str, all_texts: list[str], first: str, forms: list[str]
) -> TimeColumn:
    if not forms:
        sql = or_unreadable("NULL::BIGINT", text)
        return TimeColumn(sql, text, "a time in a format that trailmix knows")
    could_be_ambiguous = len(forms) > 1
    forms = [form for form in forms if _date_order(form) == recall("date_order")] or forms
    for cell in dict.fromkeys([text, *all_texts]):
        while len(forms) > 1:  # each cell that fits only some of the formats rules the others out
            fits = [f"({_parsed(cell, form)} IS NOT NULL)::INT" for form in forms]
            row = table.first(", ".join(fits), f"{' + '.join(fits)} NOT IN (0, {len(forms)})")
            if row is None:
                break
            forms = [form for form, fit in zip(forms, row, strict=True) if fit]
    if len(forms) > 1:
        raise ValueError(
            f"the dates in {table.name}, such as {first!r}, are ambiguous: day, month and year fit "
            f"in more than one order; pass time_format={' or '.join(map(repr, forms))}"
        )
    [form] = forms
    if could_be_ambiguous:
        note("date_order", _date_order(form))
    zone = re.search(r"\s*((UTC|GMT)?%z|%Z|Z|UTC|GMT)", form)
    return TimeColumn(
        or_unreadable(_parsed(text, form), text),
        text,
        f"a time in the column's format, {form!r}",
        absolute=bool(zone),
        dated=bool(re.search("%[Yyc]", form)),
        clock_only=not re.search("%-?[aAbBcdjmUVwWxyY]", form),
        shift=_shift(text, first, form, zone[0]) if zone else None,
    )


def _shift(text: str, first: str, form: str, zone_form: str) -> str:
    """SQL for a cell's offset from UTC: the time read without its zone, less the time with it.

    That parses the cell twice more, so cells that end in a likely offset are picked out first.
    """
    pattern = _AFTER_CLOCK + _ZONE if ":%M" in form else rf"(\d){_ZONE}\s*$"
    bare = rf"regexp_replace({text}, {quoted(pattern)}, '\1')"
    difference = f"{_parsed(bare, form.replace(zone_form, ''))} - {_parsed(text, form)}"
    shortcuts = [
        f"WHEN suffix({text}, {quoted(ending)}) THEN {minutes * MINUTE}"
        for ending, minutes in _likely_offsets(first).items()
    ]
    shortcuts.append(f"WHEN contains({text}, ' +0000 ') THEN 0")  # before the year, as in tweets
    return f"coalesce(CASE {' '.join(shortcuts)} ELSE {difference} END, 0)::BIGINT"


def _likely_offsets(first: str) -> dict[str, int]:
    """Minutes east of UTC by their text: the first cell's, and an hour either way for summer."""
    found = re.search(r":\d\d(?:[.,]\d+)? ?([+-])(\d\d)(:?)(\d\d)$", first)
    if not found:
        return {"UTC" if first.endswith("UTC") else "Z": 0}
    sign, hours, colon, minutes = found.groups()
    east = int(f"{sign}1") * (60 * int(hours) + int(minutes))
    return {
        f"{'-' if m < 0 else '+'}{abs(m) // 60:02}{colon}{abs(m) % 60:02}": m
        for m in (east, east + 60, east - 60)
    }
