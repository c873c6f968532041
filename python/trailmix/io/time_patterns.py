"""The strptime formats that could have written a time, judged from one example."""

import re
from itertools import product

_DIGIT_DATE = r"(?!190)(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"  # from 1910 to 2099
_DIGIT_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_CLOCK = re.compile(
    r"(?<!\d)(?!\d{4})\d{1,2}:\d\d(?P<seconds>:\d\d)?(?P<fraction>[.,]\d+)?"
    r"(?P<half>\s*[AaPp][Mm])?(?P<zone>\s*(?:Z|UTC|GMT)?[+-]\d\d(?::?\d\d)?|\s*(?:Z|UTC|GMT))?"
    r"(?![\d:])"
)
_DIGIT_CLOCK = re.compile(r"(?P<date>.{6,}[T _-])\d{4}(?P<seconds>\d\d)?(?P<zone>Z?)")
_WEEKDAY = r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_MONTH = r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What a date looks like with its month's name as M, and the ways to read its fields. The groups
# are a field and a separator in turn.
_DATES = {
    r"(\d{4})([-/.])(\d\d?)([-/.])(\d\d?)": ["Ymd"],
    r"(19\d\d|20\d\d)()([01]\d)()([0-3]\d)": ["Ymd"],
    r"(\d\d?)([-/]|\. ?)(\d\d?)([-/]|\. ?)(\d{4})": ["dmY", "mdY"],
    r"(\d\d)([-/])(\d\d)([-/])(\d\d)": ["dmy", "mdy", "ymd"],
    r"(\d\d?)([-/.])(\d\d?)([-/.])(\d\d)": ["dmy", "mdy"],
    r"(\d{4})([-/ ])(M)([-/ ])(\d\d?)": ["Ybd"],
    r"(\d\d?)(\W*)(M)(\W*)(\d{4})": ["dbY"],
    r"(\d\d?)(\W*)(M)(\W*)(\d\d)": ["dby"],
    r"(M)(\W+)(\d\d?)([\W@]+)(\d{4})": ["bdY"],
    r"(\d{4})([-/])(\d\d?)": ["Ym"],
}
# Pieces of a format that one program may write in either way.
_INTERCHANGEABLE = (("%z", "Z"), ("%b", "%B"), ("%a", "%A"), ("%dT%H", "%d %H"))


def digit_format(example: str) -> str | None:
    """The format of a date that is all digits, such as 2012100914."""
    is_date = re.fullmatch(rf"{_DIGIT_DATE}(\d\d){{0,3}}", example)
    return _DIGIT_FORMATS[len(example)] if is_date else None


def possible_formats(example: str) -> list[str]:
    """There are several if day, month and year could stand in several orders."""
    if digits := digit_format(example):
        return [digits]
    if clock := _CLOCK.search(example):
        date = f"{example[: clock.start()]}@{example[clock.end() :]}"
        return _with_dates(date, _clock_format(clock))
    formats = _with_dates(example, "")
    if not formats and (clock := _DIGIT_CLOCK.fullmatch(example)):
        clock_format = "%H%M%S" if clock["seconds"] else "%H%M"
        return _with_dates(f"{clock['date']}@", clock_format + clock["zone"])
    return formats


def _clock_format(clock: re.Match[str]) -> str:
    form = "%I:%M" if clock["half"] else "%H:%M"
    if clock["seconds"]:
        form += ":%S"
    if clock["fraction"]:
        decimal_mark = clock["fraction"][0]
        form += f"{decimal_mark}%f"
    form += re.sub(r"\w+", "%p", clock["half"] or "")
    return form + re.sub(r"[+-].*", "%z", clock["zone"] or "")


def _with_dates(example: str, clock_format: str) -> list[str]:
    """The formats of an example in which @ stands for the clock."""
    if example == "@":
        return [clock_format]
    shape = re.sub(_MONTH, "M", re.sub(_WEEKDAY, "W", example))
    for pattern, orders in _DATES.items():
        date = re.fullmatch(rf"(W\W+|@\W+)?{pattern}([\WT_]*(?:at )?@)?", shape)
        if not date:
            continue
        before, *fields, after = date.groups("")
        formats = []
        for order in orders:
            fields[::2] = [f"%{code}" for code in order]
            form = before.replace("W", "%a") + "".join(fields) + after
            formats.append(form.replace("@", clock_format))
        return formats
    return []


def siblings(form: str) -> list[str]:
    """The format, then those that differ from it only in detail, as one program's output does."""
    forms = _with_other_clocks(form)
    for ways in _INTERCHANGEABLE:
        for one, other in product(ways, ways):
            forms += [f.replace(one, other) for f in forms if re.search(f"(?<!%){one}", f)]
        forms = list(dict.fromkeys(forms))
    return forms


def _with_other_clocks(form: str) -> list[str]:
    """Programs leave out seconds or fractions that are zero, and spreadsheets all of midnight."""
    if "%H" not in form and "%I" not in form:
        return [form, *_with_other_clocks(f"{form} %H:%M:%S")]
    clock = re.search(r"(?P<start>%[HI]:%M)(:%S)?((?P<mark>[.,])%[fn])?(?P<half>\s*%p)?", form)
    if not clock:
        return [form]
    forms = [form]
    for seconds in (":%S", f":%S{clock['mark'] or '.'}%f", ""):
        forms.append(form.replace(clock[0], clock["start"] + seconds + (clock["half"] or "")))
    date = re.fullmatch(r"(.*%[dYy])[\WT]+", form[: clock.start()])
    if date and clock.end() == len(form):
        forms.append(date[1])
    return forms


def date_order(form: str) -> str:
    """Such as "dmy", for a format that has the day, then the month, then the year."""
    return "".join(re.findall("%([dmyY])", form)).lower()
