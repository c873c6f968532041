"""Times written as text, as SQL that gives microseconds. One format must fit the whole column."""

import re
from datetime import tzinfo

from trailmix.data.zones import HOUR, MINUTE
from trailmix.io.columns import quoted
from trailmix.io.findings import note, recall
from trailmix.io.offsets import abbreviations
from trailmix.io.table import Table
from trailmix.io.time_formats import TimeColumn, or_unreadable, trimmed
from trailmix.io.time_patterns import date_order, possible_formats, siblings

_ODD_SPACES = "[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}]"  # as before AM and PM
_PAST_MICROSECONDS = r"(:\d\d[.,]\d{6})\d+"
_END_OF_DAY = r"(^|[ T])24(:00(?::00)?(?:$|[^:.,\d]))"
_ZONE_IN_FORMAT = r"\s*((UTC|GMT)?%z|%Z|Z|UTC|GMT)"
_ZONE_IN_CELL = r"\s*(?:(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|[A-Z][A-Za-z_/]*(?:[+-][\w:-]+)?)"
_END_OF_CLOCK = r"(:\d\d(?:[.,]\d+)?(?:\s*[AaPp][Mm])?)"
_FULL_ZONE_NAME = r"[A-Za-z]{3}/[A-Za-z]{3}|(GMT|UTC)[+-]\d"  # Europe/London, or GMT+2


def text_times(
    table: Table, text: str, all_texts: list[str], first: str, given: str | None, tz: tzinfo | None
) -> TimeColumn:
    """Read the cells ``text`` in the format ``given``, or else in that of the ``first`` of them.

    ``all_texts`` has the cells of every time of a row, any of which may show the order of a date.
    """
    first = re.sub(_ODD_SPACES, " ", first)
    forms = [_spelt_out(given)] if given else possible_formats(first)
    if not forms:
        sql = or_unreadable("NULL::BIGINT", text)
        return TimeColumn(sql, text, "a time in a format that trailmix knows")
    form = forms[0] if len(forms) == 1 else _settle(table, [text, *all_texts], first, forms)
    expected = f"a time in the column's format, {form!r}"
    if "%Z" in form:
        micros = _parsed_with_zone_name(text, form, tz)
        expected += (
            ", with a zone whose meaning is certain (an abbreviation such as BST, CST or IST has "
            "several, so it needs tz=, a zone that uses it, such as 'Europe/London')"
        )
    else:
        micros = _parsed(text, form)
    zone = re.search(_ZONE_IN_FORMAT, form)
    return TimeColumn(
        or_unreadable(micros, text),
        text,
        expected,
        absolute=bool(zone),
        dated=bool(re.search("%[Yyc]", form)),
        clock_only=not re.search("%-?[aAbBcdjmUVwWxyY]", form),
        shift=_shift(text, first, micros, form.replace(zone[0], "")) if zone else None,
    )


def _spelt_out(form: str) -> str:
    form = form.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    return re.sub(_ODD_SPACES, " ", form)


def _settle(table: Table, texts: list[str], first: str, forms: list[str]) -> str:
    """Of formats that differ in the order of day, month and year, the one that the cells fit."""
    forms = [form for form in forms if date_order(form) == recall("date_order")] or forms
    for text in dict.fromkeys(texts):
        while len(forms) > 1:  # each cell that fits only some of the formats rules the others out
            fits = [f"({_parsed(text, form)} IS NOT NULL)::INT" for form in forms]
            row = table.first(", ".join(fits), f"{' + '.join(fits)} NOT IN (0, {len(forms)})")
            if row is None:
                break
            forms = [form for form, fit in zip(forms, row, strict=True) if fit]
    if len(forms) > 1:
        raise ValueError(
            f"the dates in {table.name}, such as {first!r}, are ambiguous: day, month and year fit "
            f"in more than one order; pass time_format={' or '.join(map(repr, forms))}"
        )
    note("date_order", date_order(forms[0]))
    return forms[0]


def _parsed(text: str, form: str) -> str:
    """SQL for microseconds. The later tries are slower, and see only the cells that are left."""

    def attempt(cell: str, forms: list[str]) -> str:
        return f"epoch_us(try_strptime({cell}, [{', '.join(map(quoted, forms))}]))"

    similar = siblings(form)
    mended = f"regexp_replace({text}, '{_ODD_SPACES}', ' ', 'g')"
    mended = rf"regexp_replace({trimmed(mended)}, '{_PAST_MICROSECONDS}', '\1')"
    hour_earlier = rf"regexp_replace({text}, '{_END_OF_DAY}', '\123\2')"  # strptime has no 24:00
    tries = [
        attempt(text, [form]),
        attempt(text, similar),
        attempt(mended, similar),
        f"{attempt(hour_earlier, [form])} + {HOUR}",
    ]
    return f"coalesce({', '.join(tries)})"


def _parsed_with_zone_name(text: str, form: str, tz: tzinfo | None) -> str:
    """As ``_parsed``, for a format with %Z. Only a zone's full name is left to DuckDB.

    It takes BST for Bangladesh, gives PST the summer time of Los Angeles, and does not know PDT.
    """
    known = abbreviations(tz)
    word = rf"(?i)(^|[^A-Z/_])({'|'.join(known)})($|[^A-Z/_])"
    abbreviation = f"upper(regexp_extract({text}, '{word}', 2))"
    shift = f"{list(known.values())}[list_position({list(known)}, {abbreviation})]"
    as_if_utc = _parsed(rf"regexp_replace({text}, '{word}', '\1UTC\3')", form.replace("%Z", "UTC"))
    return (
        f"(CASE WHEN regexp_matches({text}, '{_FULL_ZONE_NAME}') THEN {_parsed(text, form)} "
        f"ELSE {as_if_utc} - {shift} END)"
    )


def _shift(text: str, first: str, micros: str, bare_form: str) -> str:
    """SQL for a cell's offset from UTC: the time read without its zone, less the time with it.

    That parses the cell twice more, so cells that end in a likely offset are picked out first.
    """
    pattern = _END_OF_CLOCK + _ZONE_IN_CELL if ":%M" in bare_form else rf"(\d){_ZONE_IN_CELL}\s*$"
    spaced = f"regexp_replace({text}, '{_ODD_SPACES}', ' ', 'g')"
    bare = rf"regexp_replace({spaced}, {quoted(pattern)}, '\1')"
    difference = f"{_parsed(bare, bare_form)} - {micros}"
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
