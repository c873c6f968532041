"""A mixture's clusters as tables."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trailmix.base.arguments import one_of, whole_number
from trailmix.data.sequences import GAP, Label, Sequences, as_sequences
from trailmix.mixture import Choice, MarkovMixture
from trailmix.mixture.memberships import described, membership_table
from trailmix.mixture.model import Data
from trailmix.mixture.states import Floats
from trailmix.results import contrast, naming, paths, trust
from trailmix.results.arrivals import checked_states
from trailmix.results.attribute_profiles import attribute_values
from trailmix.results.parameters import Parameters
from trailmix.results.tallies import Cells, Members, largest, ranked, ratio, sums_by
from trailmix.results.waits import duration_columns

Words = Sequence[str] | Mapping[int, str]
MAX_STEPS = 10_000


class ClusterTables:
    """The tables of ``Clusters``, which adds the words that are made from them."""

    def __init__(
        self,
        model: MarkovMixture | Choice,
        sequences: Data,
        goals: Sequence[Label] | None = None,
        funnel: Sequence[Label] | None = None,
        funnel_by: str | None = None,
    ) -> None:
        self.choice = model if isinstance(model, Choice) else None
        model = model.best if isinstance(model, Choice) else model
        if not isinstance(model, MarkovMixture):
            raise TypeError(f"model must be a MarkovMixture, not a {type(model).__name__}")
        self.model = copy.copy(model)  # a later fit must not change these tables
        self.sequences = as_sequences(sequences)
        self._parameters = Parameters.of(model)
        space = self._parameters.space
        _require_events(self.sequences, space.observable)
        scaled = self._parameters.on_its_scale(self.sequences)
        self._members = Members(scaled, space, model.predict_proba(self.sequences))
        self._index = pd.RangeIndex(len(model.weights_), name="cluster")
        self.states: list[Label] = self._members.sequences.states
        if goals is not None:
            self.model._annotate(goals=tuple(self._checked_states("goals", goals)))
        self._goals = self.model._annotations.goals
        self.funnel_steps = None if funnel is None else self._checked_states("funnel", funnel)
        self.funnel_by = funnel_by
        if funnel_by is not None:
            if funnel is None:
                raise ValueError("funnel_by needs funnel=, the steps of the funnel")
            attribute_values(self.sequences, funnel_by)

    def _checked_states(self, name: str, given: Any) -> list[Label]:
        return checked_states(name, given, [*self.states, *self.sequences.states])

    # Who they are

    @cached_property
    def _suggested(self) -> tuple[list[str], list[str]]:
        twins = trust.length_twins(self._members, self._cells, self._probabilities)
        return naming.suggest(self._members, self._cells, twins)

    @property
    def names(self) -> list[str]:
        """The model's names, or else suggested ones. Assign a list, or a dict by cluster."""
        return list(self.model._annotations.names or self._suggested[0])

    @names.setter
    def names(self, names: Words) -> None:
        self.model._annotate(names=_replaced("names", self.names, names))

    @property
    def descriptions(self) -> list[str]:
        """A sentence for each cluster, which can be replaced as names can."""
        pairs = zip(self._given_descriptions, self._suggested[1], strict=True)
        return [suggested if given is None else given for given, suggested in pairs]

    @descriptions.setter
    def descriptions(self, sentences: Words) -> None:
        given = _replaced("descriptions", self._given_descriptions, sentences)
        self.model._annotate(descriptions=given)

    @property
    def _given_descriptions(self) -> Sequence[str | None]:
        return self.model._annotations.descriptions or [None] * len(self._index)

    @property
    def summary(self) -> pd.DataFrame:
        """Each cluster's name, sizes and description."""
        return self.sizes.assign(name=self.names, description=self.descriptions)[
            ["name", *self.sizes, "description"]
        ]

    @cached_property
    def sizes(self) -> pd.DataFrame:
        """The number ``assigned`` to each cluster, their share and length, and the model's."""
        members = self._members
        shares = members.sizes / members.sizes.sum()
        table = pd.DataFrame({"assigned": members.assigned, "share": shares}, self._index)
        table["mean_length"] = members.state_counts.sum(axis=0) / pd.Series(members.sizes)
        table["model_share"] = members.model_shares
        if self.sequences.users is not None:
            _, n_sequences, posteriors = members.by_user()
            posteriors = posteriors[n_sequences > 0]
            n_users = np.bincount(posteriors.argmax(axis=1), minlength=len(table))
            table.insert(2, "user_share", n_users / len(posteriors))
            table["model_user_share"] = posteriors.mean(axis=0)
        if self._parameters.space.end_state:
            table["expected_length"] = self.model.expected_length()
        if self.sequences.times is not None:
            table = table.join(duration_columns(self.sequences, members.cluster))
        return table

    @cached_property
    def memberships(self) -> pd.DataFrame:
        """By sequence: its user and attributes, its best cluster, each posterior ``p_k``, and
        the ``weight``, ``count`` and ``n_events`` from which the other tables are counted."""
        data = self._members.sequences
        table = membership_table(self._members.posteriors).rename_axis("sequence")
        if self.sequences.unfinished.any():
            table.insert(0, "unfinished", self.sequences.unfinished)
        table["weight"] = ratio(self._members.weights, data.counts)
        table["count"] = data.counts
        table["n_events"] = data.event_counts
        return described(table, self.sequences)

    @cached_property
    def user_memberships(self) -> pd.DataFrame:
        """By user: sequences, the best cluster, and the mean posteriors ``p_k``."""
        users, counts, posteriors = self._members.by_user()
        table = membership_table(posteriors).set_axis(pd.Index(users, name="user"))
        table.insert(0, "sequences", counts)
        return table

    def distinctive(self, n: int = 5) -> pd.DataFrame:
        """The starts and transitions that most set each cluster apart, ranked by evidence."""
        return contrast.distinctive_transitions(
            self._cells, self._probabilities, self._members, whole_number("n", n, 1)
        )

    def distinctive_states(self, n: int = 5) -> pd.DataFrame:
        """The states that most set each cluster apart, ranked by evidence."""
        return contrast.distinctive_states(self._members, whole_number("n", n, 1))

    def examples(self, n: int = 3) -> pd.DataFrame:
        """Real sequences that are sure members, and typical in length and states."""
        return paths.examples(self._members, whole_number("n", n, 1))

    def members(self, n: int = 200) -> pd.DataFrame:
        """A random sample of each cluster's members, the same at each call."""
        return paths.sample_members(self._members, whole_number("n", n, 1))

    # States: tables of clusters by states

    @cached_property
    def initial(self) -> pd.DataFrame:
        """The model's starting probabilities."""
        return self._by_state(self.model.initial_)

    @cached_property
    def state_shares(self) -> pd.DataFrame:
        """Each state's share of the cluster's events."""
        counts = self._members.state_counts
        return self._by_state(ratio(counts, counts.sum(axis=0)).T)

    @cached_property
    def popularity(self) -> pd.DataFrame:
        """The paper's popularity: column sums of the model's transition matrix."""
        return self._by_state(self._parameters.popularity())

    @cached_property
    def stationary(self) -> pd.DataFrame:
        """The model's long-run shares, from each cluster's own start."""
        return self._by_state(self.model.stationary())

    @cached_property
    def empty_rows(self) -> pd.DataFrame:
        """True where no member leaves the state, so that its row of transitions has no data."""
        moves = ~self._cells.is_start
        leaving = sums_by(self._cells.sources[moves], self._cells.counts[moves], len(self.states))
        return self._by_state(leaving.T) == 0

    def top_states(self, n: int = 3) -> pd.DataFrame:
        """The states of highest ``popularity``."""
        sums = self.popularity.to_numpy().T
        cluster, rank, row = largest(sums, whole_number("n", n, 1))
        states = self.popularity.columns.to_numpy()[row]
        return ranked(cluster, rank, {"state": states, "popularity": sums[row, cluster]})

    def main_states(self, n: int = 18) -> list[Label]:
        """The states that matter most to some cluster, which pictures show.

        The weightiest comes first, unless the states were read in an order, which they then keep.
        """
        counts = self._members.state_counts
        weight = ratio(counts, np.sqrt(counts.sum(axis=0))).max(axis=1)
        main = np.argsort(-weight, kind="stable")[: whole_number("n", n, 1)]
        return [self.states[i] for i in (np.sort(main) if self.sequences.ordered else main)]

    def long_run_forecast(self, user: Label) -> pd.Series[float]:
        """The paper's forecast: the long-run shares of the user's most probable cluster."""
        if user not in self.user_memberships.index:
            example = self.user_memberships.index.tolist()[0]
            raise ValueError(f"there is no user {user!r}; users look like {example!r}")
        row = self.user_memberships.index.get_loc(user)
        shares = self.stationary.iloc[int(self.user_memberships["cluster"].to_numpy()[row])]
        return shares.sort_values(ascending=False, kind="stable").rename(user)

    # Moves

    @cached_property
    def transitions(self) -> pd.DataFrame:
        """Each transition that the data holds: its probability, count and share by cluster."""
        cells = self._cells
        rows = np.flatnonzero(~cells.is_start)
        return pd.DataFrame(
            self._moves(np.tile(rows, len(self._index)), np.repeat(self._index, len(rows))),
            self._index.repeat(len(rows)),
        )

    def transition_matrix(
        self, cluster: int, states: Sequence[Label] | None = None
    ) -> pd.DataFrame:
        """From (rows) and to (columns), given only the last state; all states, or just these."""
        cluster = whole_number("cluster", cluster, 0, len(self._index) - 1)
        space = self._parameters.space
        sources = self.states if states is None else list(states)
        targets = [*sources, *space.states[len(self.states) :]]  # with the end state, if any
        codes = np.array([space.code(state) for state in targets], np.int32)
        rows = self._parameters.after(codes[: len(sources), None], cluster)[:, codes]
        return pd.DataFrame(
            rows,
            pd.Index(sources, dtype=object, name="from"),
            pd.Index(targets, dtype=object, name="to"),
        )

    def top_transitions(self, n: int = 5, by: str = "count") -> pd.DataFrame:
        """The most frequent transitions or, as in the paper, those of highest ``"probability"``."""
        cells = self._cells
        scores = (
            cells.counts
            if one_of("by", by, ("count", "probability")) == "count"
            else self._probabilities
        )
        seen = (cells.counts > 0) & ~cells.is_start[:, None]
        cluster, rank, row = largest(scores * seen, whole_number("n", n, 1))
        return ranked(cluster, rank, self._moves(row, cluster))

    def shares_by_step(self, steps: int = 20, labelled: bool = False) -> pd.DataFrame:
        """The share of each cluster's sequences in each main state, or another, at each step.

        Steps count from 1. With ``labelled``, the index holds their ``step_labels`` as well.
        """
        steps = whole_number("steps", steps, 1, MAX_STEPS)
        table = paths.shares_by_step(self._members, steps, self.main_states())
        if not labelled:
            return table
        labels = paths.labels_of(self.sequences, table.index.get_level_values("step").to_numpy())
        return table.set_index(pd.Index(labels, name="label"), append=True)

    def flows(self, steps: int = 5) -> pd.DataFrame:
        """The share of each cluster's sequences that make each move from each step to the next."""
        return paths.flows(self._members, whole_number("steps", steps, 2, 100), self.main_states())

    @cached_property
    def _cells(self) -> Cells:
        return Cells.of(self._members, self._parameters.space, self._parameters.n_threads)

    @cached_property
    def _pairs(self) -> Cells:
        return self._cells.first_order()

    @cached_property
    def _probabilities(self) -> Floats:
        """The model's, for each of ``_cells``."""
        return self._parameters.probabilities(self._cells.keys)

    def _moves(self, row: Any, cluster: Any) -> dict[str, Any]:
        counts = self._cells.counts[row, cluster]
        return self._cells.labels(row) | {
            "probability": self._probabilities[row, cluster],
            "count": counts,
            "share": ratio(counts, self._cells.totals[row, cluster]),
        }

    def _by_state(self, values: Floats) -> pd.DataFrame:
        columns = pd.Index(self.states, dtype=object, name="state")
        return pd.DataFrame(values[:, : len(columns)], self._index, columns)


def _require_events(sequences: Sequences, states: list[Label]) -> None:
    if sequences.codes_for(states)[0].max(initial=GAP) == GAP:
        raise ValueError(
            f"the sequences hold none of the model's states: they have {sequences.states[:3]}, "
            f"and it has states such as {states[:3]}"
        )
    if not sequences.effective_weights().any():
        raise ValueError("every sequence has a count or a weight of zero")


def _replaced(what: str, old: Sequence[str | None], new: Words) -> tuple[str | None, ...]:
    if isinstance(new, Mapping):
        changes = {whole_number("a cluster", k, 0, len(old) - 1): text for k, text in new.items()}
        return tuple(str(changes[k]) if k in changes else text for k, text in enumerate(old))
    if isinstance(new, str) or len(new) != len(old):
        raise ValueError(f"{what} must be a list of {len(old)}, or a dict by cluster, not {new!r}")
    return tuple(map(str, new))
