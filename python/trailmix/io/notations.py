"""What a text file's first lines show it to be, and the notations that pack steps into a string."""

import csv
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.runtime import LimitError, require_memory
from trailmix.data.labels import Codes, code_table

MAX_STEPS = 1_000_000_000
_BYTES_A_STEP = 16  # the codes, and the copies made while they are mapped and counted

_ARROW = re.compile("->|=>|>|\N{RIGHTWARDS ARROW}")
_ARROW_BETWEEN_LABELS = re.compile(rf"[^\s=-]\s*({_ARROW.pattern})\s*\w")
_SEPARATORS = ("\t", "->", " > ", ";", ",", "|", "=>", "\N{RIGHTWARDS ARROW}")
_CELL_SEPARATORS = "\t;,|"
_NUMBER = re.compile(r"[+-]?\d[\d.,]*")

# A lone tag such as <start> may be a label. Markup has a prologue, an attribute or nested tags.
XML = re.compile(r"""<[?!]|<[\w:.-]+\s+[\w:.-]+\s*=\s*["']|<[\w:.-]+>(\s*\n\s*)?<(?s:.*)(</|/>)""")
JSON_OBJECT = re.compile(r"""[\[\s]*\{\s*["']""")
_LIST = re.compile(r"""\[[\[\s]*(["']|-?[\d.]+\s*[,\]]\s*[-\d,\]\[\n])|\[\s*\n""")

# TraMineR's run-length notation, as in (school,2)-(work,10). It writes a missing state as *.
RUN = re.compile(r"\(([^()]+),\s*(\d{1,15})\)")
_RUN_JOINT = re.compile(r"\) ?- ?\(")
_MISSING_IN_A_RUN = "*"
# Its relatives school/2, school:2, school*2 and school(2), which could also be plain labels.
_POSSIBLE_RUN = re.compile(r"([^\W\d][\w.]*)[/:*(]\d+\)?")
_UNIT_SEPARATOR = "\x1f"  # a control character, which no label holds


def require_steps(n_steps: float, what: str, remedy: str) -> None:
    """Refuse to write out more steps than the limit or the memory allows."""
    if n_steps > MAX_STEPS:
        raise LimitError(
            f"{what} make {n_steps:,.0f} steps, and the limit is {MAX_STEPS:,}; {remedy}"
        )
    require_memory(int(_BYTES_A_STEP * n_steps), f"making {n_steps:,.0f} steps", remedy)


def separate_runs(text: str) -> tuple[str, str]:
    """The text with a new separator between its runs, as a state may hold a hyphen itself."""
    return _RUN_JOINT.sub(f"){_UNIT_SEPARATOR}(", text), _UNIT_SEPARATOR


def expand_runs(
    codes: Codes, lengths: NDArray[np.int64], labels: list[str]
) -> tuple[Codes, NDArray[np.int64], list[str]]:
    """Write each label such as (work,3) as three steps. Any other label stays one step."""
    runs = [RUN.fullmatch(label) for label in labels]
    names = [run[1].strip() if run else label for run, label in zip(runs, labels, strict=True)]
    states = [name for name in dict.fromkeys(names) if name != _MISSING_IN_A_RUN]
    steps_by_code = np.array([*(int(run[2]) if run else 1 for run in runs), 1])
    steps = steps_by_code[codes]
    require_steps(steps.sum(dtype=float), "the runs", "count them in a longer unit")

    steps_before = np.append(0, np.cumsum(steps))
    offsets = steps_before[np.append(0, np.cumsum(lengths))]
    return np.repeat(code_table(names, states)[codes], steps), np.diff(offsets), states


def split_paths(paths: list[str], separator: str) -> tuple[Codes, NDArray[np.int64], list[str]]:
    """The codes of the paths end to end, each path's length, and the labels."""
    text = "".join(path.replace("\n", " ") + "\n" for path in paths)
    has_runs = separator == "-" and _are_runs(paths)
    if has_runs:
        text, separator = separate_runs(text)
    codes, offsets, labels = _core.split_lines(text, "" if separator == " " else separator)
    lengths = np.diff(offsets)
    return expand_runs(codes, lengths, labels) if has_runs else (codes, lengths, labels)


def _are_runs(lines: list[str]) -> bool:
    separated, joint = separate_runs("\n".join(lines))
    return all(map(RUN.fullmatch, re.split(f"[\n{joint}]", separated)))


def refuse_paths(cells: list[str]) -> None:
    """Stop if the cells of a table's only step are whole paths."""
    for cell in cells:
        arrow = _ARROW_BETWEEN_LABELS.search(cell)
        if arrow or _RUN_JOINT.search(cell):
            separator = arrow[1] if arrow else "-"
            raise ValueError(f"{cell!r:.60} is a path, not one step; pass split={separator!r}")


def content_lines(head: str) -> list[str]:
    """The lines that are neither blank nor likely to be comments."""
    return [line for line in map(str.strip, head.splitlines()) if line[:1] not in "%#@"]


def refuse_other_formats(head: str, separator: str | None, path: Path) -> None:
    """Stop at markup, JSON and tables of paths, whose punctuation would be taken for labels."""
    lines = content_lines(head)
    start = "\n".join(lines)
    use_events = "with read_events, and name its column of labels with state="
    if XML.match(start):
        raise ValueError(f"{path} is XML, not one sequence a line; read XES {use_events}")
    if JSON_OBJECT.match(start):
        raise ValueError(
            f"{path} holds JSON objects, not one sequence a line; read it {use_events}"
        )
    if separator is None and _LIST.match(start):
        raise ValueError(f"{path} holds JSON or Python values; parse them, and call Sequences")
    for between_cells in _CELL_SEPARATORS:
        if between_cells != separator and between_cells in start:
            _refuse_table_of_paths(lines, between_cells, separator, path)


def _refuse_table_of_paths(
    lines: list[str], between_cells: str, separator: str | None, path: Path
) -> None:
    """Such a table has rows of one width, and arrows in just one of its columns."""
    try:
        rows = list(csv.reader(lines, delimiter=between_cells, skipinitialspace=True))
    except csv.Error:
        return
    rows = [row for row in rows if len(row) > 1] if len(rows[0]) == 1 else rows  # under a title
    if len(rows) < max(2, len(lines) / 2) or len({len(row) for row in rows}) > 1:
        return
    columns = list(zip(*rows, strict=True))
    arrows = [_ARROW.search(" ".join(column)) for column in columns]
    found = [(position, arrow[0]) for position, arrow in enumerate(arrows) if arrow]
    if len(found) != 1:
        return
    [(position, arrow)] = found
    has_header = not _ARROW.search(rows[0][position])
    has_numbers = any(all(map(_NUMBER.fullmatch, column[1:])) for column in columns)
    if separator is None or has_header or has_numbers:  # else "Paris, TX > Rome, GA" may be meant
        column = rows[0][position].strip() if has_header else position
        raise ValueError(
            f"{path} is a table with a column of paths, not one sequence a line; read it with "
            f"read_wide, and pass columns=[{column!r:.60}] and split={arrow!r}"
        )


def holds_runs(head: str, separator: str | None, path: Path) -> bool:
    """Whether the lines are in TraMineR's run-length notation. Its look-alikes are refused."""
    lines = content_lines(head)
    if not lines or separator not in (None, "-"):
        return False
    if _are_runs(lines):
        return True
    has_runs = 2 * sum(RUN.search(line) is not None for line in lines) >= len(lines)
    if separator is None and (has_runs or _look_like_runs(lines)):
        raise ValueError(
            f"{path} seems to hold run lengths, as in {lines[-1]!r:.60}; write each line as "
            "(a,2)-(b,1), or read a table of such strings with read_wide and split='-', or, if "
            "these are plain labels, pass separator="
        )
    return False


def _look_like_runs(lines: list[str]) -> bool:
    """Every label is a name and a count, and no name follows itself, as item:1 item:2 would."""
    neighbours: list[tuple[str, str]] = []
    for line in lines:
        runs = [_POSSIBLE_RUN.fullmatch(label) for label in re.split(r"[\s,;|>-]+", line)]
        if not all(runs):
            return False
        neighbours += pairwise(run[1] for run in runs if run)
    return bool(neighbours) and all(first != second for first, second in neighbours)


def find_separator(head: str, path: Path) -> str:
    """The first separator that splits most of the lines that need one, or else white space."""
    lines = content_lines(head)
    doubts = []
    for separator in _SEPARATORS:
        n_split = sum(separator in line for line in lines)
        n_only_spaced = sum(separator not in line and len(line.split()) > 1 for line in lines)
        if n_split and n_split >= n_only_spaced:
            return separator
        is_common = 10 * n_split > n_only_spaced  # too common to be a stray mark in a label
        if is_common and separator != "\t":  # a tab is white space in any case
            doubts.append(separator)
    if all(len(line.split()) == 1 for line in lines):
        doubts += [mark for mark in ">-" if any(line.count(mark) > 1 for line in lines)]
    if doubts:
        raise ValueError(
            f"it is unclear what stands between the labels of {path}; "
            f"pass separator={doubts[0]!r} or ' '"
        )
    return " "
