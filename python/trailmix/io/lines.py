"""Text files with one sequence a line."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.data.labels import GAP, Label, code_table
from trailmix.data.sequences import Sequences
from trailmix.io import notations, text
from trailmix.io.endings import Endings
from trailmix.io.log import NoEventsError
from trailmix.io.recording import recorded
from trailmix.io.states import StateMap, StateRules, collapse, tally
from trailmix.io.table import Source

_HEAD = 1 << 14  # the characters from which a file's format and separator are told
_INTEGER = r"-?\d+"
_LONGEST_TITLE = 3  # lines
_LINES_TO_TELL_A_TITLE = 10  # among fewer, a line of words may well be a sequence
_LINES_TO_TELL_A_HEADER = 4
_NAME_OF_A_COLUMN_OF_PATHS = r"(?i)(\w+[ _])?(path|sequence|journey)s?"


@recorded
def read_lines(
    path: Source,
    *,
    separator: str | None = None,
    state_map: StateMap | None = None,
    min_state_count: int = 0,
    states: Sequence[Label] | None = None,
    collapse_repeats: bool = False,
    final_states: Sequence[Label] | None = None,
    open_states: Sequence[Label] | None = None,
    encoding: str | None = None,
    skip: int | None = None,
) -> Sequences:
    """Read text files with one sequence a line. Labels are strings, as written.

    Comments start with "% " or "# ". If the labels count from 1 into a line of names that stands
    between comments (the MSNBC layout), the names are used. SPMF's -1 and -2 are taken as markers.
    Runs such as (school,2)-(work,10) are written out. XML, JSON and tables are refused.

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
    endings = Endings.of(final_states, open_states)
    rules = StateRules(state_map, min_state_count, states, endings=endings)
    left_out: Counter[str] = Counter()
    files = [_File(file, separator, encoding, skip, left_out) for file in text.find_files(path)]
    labels = list(dict.fromkeys(label for file in files for label in file.labels))
    codes = np.concatenate([code_table(file.labels, labels)[file.codes] for file in files])
    offsets = np.append(0, np.cumsum(np.concatenate([file.lengths for file in files])))
    if not len(codes):
        raise NoEventsError(f"{files[0].path} holds no sequences")

    counts = tally(np.zeros(0, np.int64), codes)
    table, alphabet = rules.alphabet([(label,) for label in labels], counts, left_out)
    if files[0].names and states is None:  # keep the order that the file gives
        position = {name: i for i, name in enumerate(files[0].names)}
        listed = sorted(alphabet, key=lambda state: position.get(str(state), len(position)))
        table, alphabet = code_table(alphabet, listed)[table], listed
    codes = table[codes]
    if collapse_repeats:
        codes, offsets = collapse(codes, offsets, left_out)
    return endings.mark(Sequences.from_codes(codes, offsets, alphabet, left_out=left_out))


def _head(contents: str) -> str:
    """The start of a text, in whole lines unless the first is very long."""
    if len(contents) <= _HEAD:
        return contents
    return contents[:_HEAD].rpartition("\n")[0] or contents[:_HEAD]


class _File:
    """One file's sequences: ``codes`` into ``labels``, with the ``lengths`` that are not 0.

    ``names`` are the states in the file's own order, if it lists them.
    """

    def __init__(
        self,
        path: Path,
        separator: str | None,
        encoding: str | None,
        skip: int | None,
        left_out: Counter[str],
    ) -> None:
        self.path = path
        self.names: list[str] = []
        with text.open_text(path, text.encoding_of(path, encoding, search=True)) as file:
            self._n_skipped = len(text.skip_lines(file, skip, path))
            contents = file.read()
        head = _head(contents)
        notations.refuse_other_formats(head, separator, path)
        has_runs = notations.holds_runs(head, separator, path)
        if has_runs:
            self._split(*notations.separate_runs(contents))
        else:
            self._split(contents, separator or notations.find_separator(head, path))
        if len(self.codes):
            comments = self._comments(contents)
            left_out["comment lines"] += int(comments.sum())
            self._take_names(comments)
            self._drop_lines(comments)
        if not len(self.codes):
            return

        if has_runs:
            self._expand_runs()
            return
        self._refuse_title()
        if separator is None:
            self._refuse_header()
        self._drop_spmf_markers(contents)

    def _split(self, contents: str, separator: str) -> None:
        if separator == " ":  # the core takes no separator to mean any white space
            contents, separator = contents.replace("\N{NO-BREAK SPACE}", " "), ""
        self.codes, offsets, self.labels = _core.split_lines(contents, separator)
        line_lengths = np.diff(offsets)
        self._lines = np.flatnonzero(line_lengths)  # where each sequence is in the text, from 0
        self.lengths = line_lengths[self._lines]

    def _starts(self) -> NDArray[np.int64]:
        return np.append(0, np.cumsum(self.lengths[:-1]))

    def _matches(self, pattern: str | re.Pattern[str]) -> NDArray[np.bool_]:
        """By code, whether the whole label matches. A gap does not."""
        matches = re.compile(pattern).fullmatch
        return np.array([*(matches(label) is not None for label in self.labels), False])

    def _differs(self, pattern: str | re.Pattern[str]) -> NDArray[np.bool_]:
        """By code, whether there is a label and it does not match."""
        differs = ~self._matches(pattern)
        differs[GAP] = False
        return differs

    def _has_words(self) -> NDArray[np.bool_]:
        """By sequence, whether any label is not an integer."""
        is_word = self._differs(_INTEGER)
        return np.logical_or.reduceat(is_word[self.codes], self._starts())

    def _comments(self, contents: str) -> NDArray[np.bool_]:
        """A label may be "#tag" or "@name", so those start comments only among integers."""
        first_codes = self.codes[self._starts()]
        sure = self._matches(r"[%#]+(\s.*)?")[first_codes]
        likely = self._matches("[%#@].*")[first_codes]
        if (likely == sure).all() or likely.all():
            return sure
        lines_of_words = np.count_nonzero(self._has_words() & ~likely)
        lines_of_names = 1 if contents.startswith("%") else 0  # as the MSNBC layout has
        return likely if lines_of_words <= lines_of_names else sure

    def _take_names(self, comments: NDArray[np.bool_]) -> None:
        """In the MSNBC layout, use the names and mark their line as a comment."""
        first = int(comments.argmin())  # the first line that is no comment
        is_between_comments = 0 < first < len(comments) - 2 and comments[first + 1]
        if not is_between_comments:
            return
        lines_of_words = np.flatnonzero(self._has_words() & ~comments)
        if not np.array_equal(lines_of_words, [first]):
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
            sequence = np.searchsorted(self._starts(), event, "right") - 1
            line = self._n_skipped + self._lines[sequence] + 1
            label = self.labels[self.codes[event]]
            raise ValueError(f"{self.path}, line {line}: {label!r:.60} {problem}")

    def _expand_runs(self) -> None:
        is_no_run = self._differs(notations.RUN)
        self._refuse(is_no_run[self.codes], "is not a run such as (work,3), as the others are")
        self.codes, self.lengths, self.labels = notations.expand_runs(
            self.codes, self.lengths, self.labels
        )

    def _refuse_title(self) -> None:
        """Stop if words stand only in the first lines of a file of numbers."""
        if self.names or len(self.lengths) < _LINES_TO_TELL_A_TITLE:
            return
        is_word = self._differs(_INTEGER)
        if not is_word[self.codes[0]]:
            return
        lines_of_words = np.flatnonzero(self._has_words())
        is_one_block = lines_of_words[-1] == len(lines_of_words) - 1
        if is_one_block and len(lines_of_words) <= _LONGEST_TITLE:
            self._refuse(
                is_word[self.codes],
                "starts a title or a header, as the lines below hold numbers; put '% ' before it",
            )

    def _refuse_header(self) -> None:
        """Stop if the first line names the columns of a table: its words never come again."""
        width = self.lengths[0]
        first_line, below = self.codes[:width], self.codes[width:]
        names = [self.labels[code] for code in first_line if code != GAP]
        if width == 1:
            is_table = re.fullmatch(_NAME_OF_A_COLUMN_OF_PATHS, names[0]) is not None
        else:
            has_rows = len(self.lengths) >= _LINES_TO_TELL_A_HEADER
            is_table = has_rows and np.median(self.lengths) == width == self.lengths.max()
        are_names = len(set(names)) == len(names) and all(name[0].isalpha() for name in names)
        if is_table and are_names and not np.isin(below, first_line[first_line != GAP]).any():
            self._refuse(
                first_line != GAP,
                "starts the header of a table; use read_events for one row an event, or read_wide "
                "for one row a sequence, or, if the line is a sequence, pass separator=",
            )

    def _drop_spmf_markers(self, contents: str) -> None:
        """SPMF ends each step with -1 and each sequence with -2, and may name its items."""
        if not {"-1", "-2"} <= set(self.labels):
            return
        ends_step = self.codes == self.labels.index("-1")
        ends_sequence = self.codes == self.labels.index("-2")
        n_marked_lines = ends_sequence[np.cumsum(self.lengths) - 1].sum()
        most_are_marked = 2 * n_marked_lines > len(self.lengths)
        if not most_are_marked or ends_sequence.sum() > n_marked_lines:  # -2 is a label here
            return

        is_item = ~(ends_step | ends_sequence)
        follows_item = is_item & np.append(False, is_item[:-1])
        follows_item[self._starts()] = False
        self._refuse(follows_item, "shares its step with another item, but a step has one state")
        self.lengths = np.add.reduceat(is_item, self._starts(), dtype=np.int64)
        self.codes = self.codes[is_item]
        name_of = dict(re.findall(r"^@ITEM=(\d+)=(.*\S)", contents, re.MULTILINE))
        self.labels = [name_of.get(label, label) for label in self.labels]
