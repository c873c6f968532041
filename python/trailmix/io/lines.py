"""Text files with one sequence a line."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.data.labels import GAP, code_table
from trailmix.data.sequences import Sequences
from trailmix.io import text
from trailmix.io.log import NoEventsError
from trailmix.io.recording import recorded
from trailmix.io.states import StateMap, StateRules, collapse, tally
from trailmix.io.table import Source

_SEPARATORS = ("\t", "->", " > ", ";", ",", "|")
_INTEGER = re.compile(r"-?\d+")
_TITLE_LINES = 10
_HEAD = 1 << 14


@recorded
def read_lines(
    path: Source,
    *,
    separator: str | None = None,
    state_map: StateMap | None = None,
    min_state_count: int = 0,
    collapse_repeats: bool = False,
    encoding: str | None = None,
    skip: int | None = None,
) -> Sequences:
    """Read text files with one sequence a line. Labels are strings, as written.

    Comments start with "% " or "# ". If the labels count from 1 into a line of names that stands
    between comments (the MSNBC layout), the names are used. SPMF's -1 and -2 are taken as markers.

    Args:
        path: A path, a folder, a glob or a list of them.
        separator: What stands between labels; " " is any white space. By default it is a tab,
            an arrow, ";", "," or "|" if most lines have one, and otherwise white space.

    The other arguments are those of ``read_events``.

    Returns:
        One sequence for each line that has labels.

    Example:
        >>> visits = read_lines("visits.txt", separator=">")
    """
    if separator is not None and not (isinstance(separator, str) and separator):
        raise ValueError(f"separator must be text such as ',' or ' ', not {separator!r}")
    rules = StateRules(state_map, min_state_count)
    left_out: Counter[str] = Counter()
    files = [_File(file, separator, encoding, skip, left_out) for file in text.find_files(path)]
    labels = list(dict.fromkeys(label for file in files for label in file.labels))
    codes = np.concatenate([code_table(file.labels, labels)[file.codes] for file in files])
    offsets = np.append(0, np.cumsum(np.concatenate([file.lengths for file in files])))
    if not len(codes):
        raise NoEventsError(f"{files[0].path} holds no sequences")

    table, states = rules.alphabet(list(zip(labels)), tally(np.zeros(0, np.int64), codes), left_out)
    if files[0].names:  # keep the order that the file gives
        position = {name: i for i, name in enumerate(files[0].names)}
        listed = sorted(states, key=lambda state: position.get(str(state), len(position)))
        table, states = code_table(states, listed)[table], listed
    codes = table[codes]
    if collapse_repeats:
        codes, offsets = collapse(codes, offsets, left_out)
    return Sequences.from_codes(codes, offsets, states, left_out=left_out)


def _separator(head: str, path: Path) -> str:
    lines = [line for line in map(str.strip, head.splitlines()) if line[:1] not in "%#@"]
    if any(re.match(r"""\[+(["']|\d+,)|\{"|\[$""", line) for line in lines[:1]):
        raise ValueError(f"{path} holds JSON or Python values; parse them, and call Sequences")
    doubts = []
    for separator in _SEPARATORS:
        split = sum(separator in line for line in lines)
        only_spaced = sum(separator not in line and len(line.split()) > 1 for line in lines)
        if split and split >= only_spaced:
            return separator
        doubts += [separator] * (separator != "\t" and 10 * split > only_spaced)
    if all(len(line.split()) == 1 for line in lines):
        doubts += [mark for mark in ">-" if any(line.count(mark) > 1 for line in lines)]
    if doubts:
        raise ValueError(
            f"it is unclear what stands between the labels of {path}; "
            f"pass separator={doubts[0]!r} or ' '"
        )
    return " "


class _File:
    """One file's sequences: ``codes`` into ``labels``, with the ``lengths`` that are not 0."""

    def __init__(
        self,
        path: Path,
        separator: str | None,
        encoding: str | None,
        skip: int | None,
        left_out: Counter[str],
    ) -> None:
        self.path = path
        with text.open_text(path, text.encoding_of(path, encoding, search=True)) as file:
            skipped = len(text.skip_lines(file, skip, path))
            contents = file.read()
        separator = separator or _separator(contents[:_HEAD], path)
        if separator == " ":
            contents = contents.replace("\xa0", " ")
        self.codes, offsets, self.labels = _core.split_lines(
            contents, separator if separator != " " else ""
        )
        self.lengths = np.diff(offsets)
        self.names: list[str] = []
        self._lines = np.flatnonzero(self.lengths)  # where each sequence is in the file, from 0
        self.lengths = self.lengths[self._lines]
        self._lines += skipped
        if len(self.codes):
            comments = self._comments(contents)
            left_out["comment lines"] += int(comments.sum())
            self._take_names(comments)
            self._drop_lines(comments)
        if len(self.codes):
            self._refuse_title()
            self._drop_spmf_markers(contents)

    def _starts(self) -> NDArray[np.int64]:
        return np.append(0, np.cumsum(self.lengths[:-1]))

    def _matches(self, pattern: str | re.Pattern[str]) -> NDArray[np.bool_]:
        """By code, whether the whole label matches. A gap does not."""
        matches = re.compile(pattern).fullmatch
        return np.array([*(matches(label) is not None for label in self.labels), False])

    def _has_words(self) -> NDArray[np.bool_]:
        """By sequence, whether any label is not an integer."""
        words = ~self._matches(_INTEGER)
        words[GAP] = False
        return np.logical_or.reduceat(words[self.codes], self._starts())

    def _comments(self, contents: str) -> NDArray[np.bool_]:
        """A label may be "#tag" or "@name", so those start comments only among integers."""
        firsts = self.codes[self._starts()]
        sure, likely = self._matches(r"[%#]+(\s.*)?")[firsts], self._matches("[%#@].*")[firsts]
        if (likely == sure).all():
            return sure
        is_numeric = np.count_nonzero(self._has_words() & ~likely) <= contents.startswith("%")
        return likely if is_numeric and not likely.all() else sure

    def _take_names(self, comments: NDArray[np.bool_]) -> None:
        """In the MSNBC layout, use the names and mark their line as a comment."""
        first = int(comments.argmin())
        if not (0 < first < len(comments) - 2 and comments[first + 1]):
            return
        has_words = self._has_words() & ~comments
        if not has_words[first] or has_words.sum() > 1:
            return
        start = self.lengths[:first].sum()
        line = self.codes[start : start + self.lengths[first]]
        self.names = [self.labels[code] for code in line if code != GAP]
        comments[first] = True
        name_of = {str(number): name for number, name in enumerate(self.names, 1)}
        unnamed = np.array([*(label not in name_of for label in self.labels), False])
        wrong = unnamed[self.codes] & np.repeat(~comments, self.lengths)
        self._refuse(wrong, f"is not from 1 to {len(name_of)}, the number of names of states")
        self.labels = [name_of.get(label, label) for label in self.labels]

    def _drop_lines(self, dropped: NDArray[np.bool_]) -> None:
        if dropped.any():
            self.codes = self.codes[np.repeat(~dropped, self.lengths)]
            self.lengths, self._lines = self.lengths[~dropped], self._lines[~dropped]

    def _refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        """Stop at the first label that is marked."""
        if wrong.any():
            event = int(wrong.argmax())
            line = self._lines[np.searchsorted(self._starts(), event, "right") - 1] + 1
            label = self.labels[self.codes[event]]
            raise ValueError(f"{self.path}, line {line}: {label!r:.60} {problem}")

    def _refuse_title(self) -> None:
        words = ~self._matches(_INTEGER)
        words[GAP] = False
        if self.names or len(self.lengths) < _TITLE_LINES or not words[self.codes[0]]:
            return
        has_words = self._has_words()
        if not has_words[min(int(has_words.argmin()) or len(has_words) - 1, 3) :].any():
            self._refuse(
                words[self.codes],
                "starts a title or a header, as the lines below hold numbers; put '% ' before it",
            )

    def _drop_spmf_markers(self, contents: str) -> None:
        """SPMF ends each step with -1 and each sequence with -2, and may name its items."""
        if not {"-1", "-2"} <= set(self.labels):
            return
        step_end, line_end = (self.codes == self.labels.index(mark) for mark in ("-1", "-2"))
        ends = np.cumsum(self.lengths) - 1
        if 2 * line_end[ends].sum() <= len(ends) or line_end.sum() > line_end[ends].sum():
            return
        is_item = ~(step_end | line_end)
        crowded = is_item & np.append(False, is_item[:-1])
        crowded[self._starts()] = False
        self._refuse(crowded, "shares its step with another item, but a step has one state")
        self.lengths = np.add.reduceat(is_item, self._starts(), dtype=np.int64)
        self.codes = self.codes[is_item]
        name_of = dict(re.findall(r"^@ITEM=(\d+)=(.*\S)", contents, re.MULTILINE))
        self.labels = [name_of.get(label, label) for label in self.labels]
