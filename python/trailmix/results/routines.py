"""A fitted DNTM and data, as tables that say what each routine is, when it happens and for whom."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trailmix.base.arguments import whole_number
from trailmix.base.printing import printable
from trailmix.base.tables import html_table, text_table
from trailmix.data.sequences import GAP, as_sequences
from trailmix.results.routine_patterns import Patterns, describe
from trailmix.results.wording import counted
from trailmix.topics.inference import infer
from trailmix.topics.model import DNTM, Data
from trailmix.topics.selection import TopicChoice

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_LEAST_SHARE = 0.01  # with no more of a routine than this, a day or user is no example of it


class Routines:
    """A fitted DNTM and sequences, as tables. Routine k is topic k.

    Shares and counts use the sequences' counts and weights.

    Args:
        model: A fitted ``DNTM``, or the result of ``select_topics``.
        days: The fitted data, or new data.
        top: The rows that a ranked table keeps for each routine.

    Example:
        >>> routines = tm.Routines(model, days).rename({0: "office day"})
        >>> routines.model.save("model.npz")  # with the names
    """

    def __init__(self, model: DNTM | TopicChoice, days: Data, top: int = 5) -> None:
        model = model.best if isinstance(model, TopicChoice) else model
        if not isinstance(model, DNTM):
            raise TypeError(f"Routines takes a fitted DNTM, not a {type(model).__name__}")
        self.model = copy.copy(model)  # it takes our names, and a later fit must not change it
        self.top = whole_number("top", top, 1)
        self._parameters = model._parameters
        layout = self._parameters.layout
        self.sequences, self._n_unseen = layout.match(as_sequences(days))
        self._inferred = infer(self._parameters, self.sequences, model._threads, each_ngram=True)
        self._counts = self._inferred.counts * self.sequences.effective_weights()[:, None]
        if not self._counts.any():
            raise ValueError(f"no sequence holds an n-gram of {layout.ngram} steps to describe")
        self._patterns = Patterns(layout, self.sequences, self._inferred)
        self._words = self._patterns.words
        self._cover = self._patterns.cover()
        found = describe(self._cover, self._words)
        texts = [found.get(k, ("unused", "leads in no n-gram here")) for k in range(len(self))]
        self._suggested_names = _numbered([printable(name) for name, _ in texts])
        self._descriptions = [printable(description) for _, description in texts]

    def __len__(self) -> int:
        return self._parameters.n_topics

    @property
    def names(self) -> tuple[str, ...]:
        """The model's names, or else suggested ones. Assign a list, or a dict as for ``rename``."""
        return tuple(self._names)

    @names.setter
    def names(self, names: Sequence[str] | Mapping[Any, str]) -> None:
        if isinstance(names, Mapping):
            changes = {self._number(old): new for old, new in names.items()}
            names = [changes.get(k, name) for k, name in enumerate(self._names)]
        all_differ = len(set(map(str, names))) == len(names)
        if isinstance(names, str) or len(names) != len(self) or not all_differ:
            raise ValueError(f"names must be {len(self)} different names, not {names!r}")
        self.model._annotate(names=tuple(map(str, names)))

    @property
    def _names(self) -> list[str]:
        return list(self.model._annotations.names or self._suggested_names)

    def rename(self, names: Mapping[Any, str]) -> Self:
        """Replace some names, given by routine number or by present name."""
        self.names = names
        return self

    @property
    def summary(self) -> pd.DataFrame:
        """By routine: its share of the n-grams, and how many days and users it leads in.

        ``weekend`` is the part of its daily share that falls on Saturday and Sunday; an even
        spread gives 2/7.
        """
        columns = {
            "name": self._names,
            "share": self._counts.sum(axis=0) / self._counts.sum(),
            "days": _leads(self._counts),
        }
        if self.sequences.users is not None:
            columns["users"] = _leads(self._by_user.to_numpy())
        weekdays = self.weekdays
        if weekdays is not None:
            shares = weekdays[[*WEEKDAYS]]
            weekend = shares[["Sat", "Sun"]].sum(axis=1, min_count=1) / shares.sum(axis=1)
            columns["weekend"] = weekend.to_numpy()
        return pd.DataFrame({**columns, "description": self._descriptions}, self._index)

    @property
    def ngrams(self) -> pd.DataFrame:
        """Each routine's most probable n-grams among those seen, with their time of day."""
        return self._named(self._top_ngrams)

    @property
    def profiles(self) -> pd.DataFrame:
        """Each routine as state by time of day, in long form, without the zeros.

        ``share`` is the part of the routine's time that is in that state at that step, and
        ``intensity`` is the same over the routine's busiest step. A missing state is a gap. Where
        sequences differ in length, steps count from the start of the n-gram.
        """
        cover = self._cover
        by_step = cover.groupby(["routine", "step"])["count"].transform("sum")
        table = cover[["routine", "step"]].assign(
            time=self._words.times(cover["step"].to_numpy()),
            state=pd.Series(self._words.states(cover["code"].to_numpy()), dtype=object),
            share=cover["count"] / cover.groupby("routine")["count"].transform("sum"),
            intensity=cover["count"] / by_step.groupby(cover["routine"]).transform("max"),
        )
        return self._named(table)

    def profile(self, routine: int | str) -> pd.DataFrame:
        """One routine's ``intensity``: states, commonest first unless ordered, by time of day."""
        rows = self._cover[self._cover["routine"] == self._number(routine)]
        peak = rows.groupby("step")["count"].sum().max()
        wide = rows[rows["code"] != GAP].pivot(index="code", columns="step", values="count")
        steps = np.arange(max(self._parameters.layout.length or 0, self._cover["step"].max() + 1))
        wide = wide.reindex(columns=steps).fillna(0) / peak
        if not self.sequences.ordered:
            wide = wide.loc[wide.sum(axis=1).sort_values(ascending=False, kind="stable").index]
        states = pd.Index(self._words.states(wide.index.to_numpy(np.int64)), name="state")
        return pd.DataFrame(
            wide.to_numpy(), states, pd.Index(self._words.times(steps), name="time")
        )

    @property
    def days(self) -> pd.DataFrame:
        """Each sequence's user and date, its number of n-grams, and its share of each routine."""
        counts = self._inferred.counts
        facts = self._identities.assign(ngrams=counts.sum(axis=1).round().astype(np.int64))
        mix = pd.DataFrame(self._parameters.topic_mix(counts), facts.index, self._names)
        return pd.concat([facts, mix], axis=1)

    @property
    def top_days(self) -> pd.DataFrame:
        """The sequences with the most ``ngrams`` of each routine, and the ``share`` that is."""
        counts = self._inferred.counts * (self.sequences.effective_weights()[:, None] > 0)
        return self._named(_ranked(counts, self._identities.reset_index(), self.top))

    @property
    def top_day_steps(self) -> pd.DataFrame:
        """Those sequences step by step. ``in_routine``: one of its n-grams covers the step."""
        top, inferred, offsets = self.top_days, self._inferred, self.sequences.offsets
        routine, rank, sequence = (top[name].to_numpy() for name in ("routine", "rank", "sequence"))
        lengths = self.sequences.lengths[sequence]
        # The table has a line for each step of each top day. `row` is that day's row in `top`,
        # and `at` is the step's position among all codes.
        row = np.repeat(np.arange(len(top)), lengths)
        step = np.arange(len(row)) - (np.cumsum(lengths) - lengths)[row]
        at = offsets[sequence][row] + step
        # The routine of the n-gram that starts at each position, or -1 where none does.
        starts = np.full(len(self.sequences.codes), -1, np.int32)
        starts[inferred.positions] = inferred.topics
        covered = np.zeros(len(row), bool)
        for j in range(self._parameters.layout.ngram):
            covered |= (step >= j) & (starts[at - j] == routine[row])
        columns = {
            "routine": routine[row],
            "rank": rank[row],
            "sequence": sequence[row],
            "step": step,
            "time": self._words.times(step),
            "state": pd.Series(self._words.states(self.sequences.codes[at]), dtype=object),
            "in_routine": covered,
        }
        return self._named(pd.DataFrame(columns))

    @property
    def users(self) -> pd.DataFrame | None:
        """The share of each user's n-grams in each routine. None without users."""
        if self.sequences.users is None:
            return None
        shares = self._by_user.div(self._by_user.sum(axis=1), axis=0)
        return shares.set_axis(self._names, axis=1)

    @property
    def top_users(self) -> pd.DataFrame | None:
        """The users with the most ``ngrams`` of each routine, and the ``share`` of theirs."""
        if self.sequences.users is None:
            return None
        who = self._by_user.index.to_frame(index=False)
        return self._named(_ranked(self._by_user.to_numpy(), who, self.top))

    @property
    def weekdays(self) -> pd.DataFrame | None:
        """Each routine's share of the n-grams of each day of the week. None without dates."""
        dates = self.sequences.attributes.get("date")
        if dates is None or dates.dtype.kind != "M":
            return None
        sums = pd.DataFrame(self._counts).groupby(pd.DatetimeIndex(dates).day_of_week).sum()
        shares = sums.div(sums.sum(axis=1), axis=0).reindex(range(7)).to_numpy().T
        table = pd.DataFrame(shares, self._index, WEEKDAYS)
        table.insert(0, "name", self._names)
        return table

    @property
    def trace(self) -> pd.DataFrame:
        """The fit's ``log_joint``, and the share of n-grams ``moved``, by sweep."""
        return pd.DataFrame(self.model.trace_).set_index("sweep")

    @property
    def facts(self) -> dict[str, int]:
        """The sizes of the data and the model, and what could not be used."""
        layout, sequences = self._parameters.layout, self.sequences
        return {
            "routines": len(self),
            "ngram": layout.ngram,
            "bands": layout.bands,
            "states": len(layout.states),
            "sequences": len(sequences),
            "users": 0 if sequences.users is None else len(self._by_user),
            "ngrams": len(self._inferred.positions),
            "short_sequences": int(np.count_nonzero(sequences.lengths < layout.ngram)),
            "sequences_without_ngrams": int(np.count_nonzero(~self._inferred.counts.any(axis=1))),
            "unseen_events": self._n_unseen,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that these data allow, by name, with its index moved into the columns."""
        names = ("summary", "ngrams", "profiles", "weekdays", "days", "top_days", "top_day_steps")
        tables = {name: getattr(self, name) for name in (*names, "users", "top_users", "trace")}
        return {
            name: table.reset_index(drop=table.index.name is None, allow_duplicates=True)
            for name, table in tables.items()
            if table is not None
        }

    def __repr__(self) -> str:
        heading, table, notes = self._digest()
        numbered = table.reset_index(names="")
        return "\n".join([heading, text_table(numbered, left=2), *notes])

    def _repr_html_(self) -> str:
        heading, table, notes = self._digest()
        body = html_table(table.assign(description=self._descriptions))
        return f"<p>{escape(heading)}</p>{body}" + "".join(f"<p>{escape(n)}</p>" for n in notes)

    def _digest(self) -> tuple[str, pd.DataFrame, list[str]]:
        facts = self.facts
        unit = "day" if self._parameters.layout.clock else "sequence"
        heading = f"{counted(len(self), 'routine')} in {counted(facts['sequences'], unit)}"
        if facts["users"]:
            heading += f" of {counted(facts['users'], 'user')}"
        table = self.summary.drop(columns="description").rename(columns={"days": f"{unit}s"})
        for column in table.columns.intersection(["share", "weekend"]):
            table[column] = table[column].map("{:.1%}".format, na_action="ignore").fillna("-")
        notes = {
            "sequences_without_ngrams": (unit, f"had no n-gram of {facts['ngram']} steps."),
            "unseen_events": ("event", "had a state that the model never saw, and became a gap."),
        }
        lines = [f"{counted(facts[k], noun)} {s}" for k, (noun, s) in notes.items() if facts[k]]
        return heading, table, lines

    @property
    def _index(self) -> pd.Index[int]:
        return pd.RangeIndex(len(self), name="routine")

    @cached_property
    def _top_ngrams(self) -> pd.DataFrame:
        return self._patterns.top(self.top)

    @cached_property
    def _by_user(self) -> pd.DataFrame:
        users, which = self.sequences.user_index()
        return (
            pd.DataFrame(self._counts).groupby(which).sum().set_axis(pd.Index(users, name="user"))
        )

    @cached_property
    def _identities(self) -> pd.DataFrame:
        known = {"user": self.sequences.users, "date": self.sequences.attributes.get("date")}
        columns = {name: values for name, values in known.items() if values is not None}
        return pd.DataFrame(columns, pd.RangeIndex(len(self.sequences), name="sequence"))

    def _number(self, routine: int | str) -> int:
        if not isinstance(routine, str):
            return whole_number("routine", routine, 0, len(self) - 1)
        if routine not in self._names:
            raise ValueError(f"no routine is named {routine!r}; the names are {self._names}")
        return self._names.index(routine)

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy()
        table.insert(1, "name", np.array(self._names, object)[table["routine"].to_numpy()])
        return table


def _leads(counts: NDArray[np.float64]) -> NDArray[np.int64]:
    """In how many rows each column is the largest."""
    return np.bincount(counts.argmax(axis=1)[counts.any(axis=1)], minlength=counts.shape[1])


def _ranked(counts: NDArray[np.float64], rows: pd.DataFrame, top: int) -> pd.DataFrame:
    """For each routine (a column of ``counts``), the ``top`` rows that have the most of it."""
    top = min(top, len(counts))
    best = np.argpartition(-counts.T, top - 1)[:, :top]  # (routines, top), in no order
    routine = np.repeat(np.arange(len(best)), top)
    row = best.ravel()
    order = np.lexsort((row, -counts[row, routine], routine))  # by routine, most first, then row
    row = row[order]
    ranks = pd.DataFrame({"routine": routine, "rank": np.tile(np.arange(top) + 1, len(best))})
    table = pd.concat([ranks, rows.iloc[row].reset_index(drop=True)], axis=1)
    table["ngrams"] = counts[row, routine]
    table["share"] = table["ngrams"] / counts[row].sum(axis=1)
    return table[table["share"] > _LEAST_SHARE].reset_index(drop=True)


def _numbered(names: list[str]) -> list[str]:
    """Names that repeat get their routine's number."""
    times = Counter(names)
    return [f"{name} [{k}]" if times[name] > 1 else name for k, name in enumerate(names)]
