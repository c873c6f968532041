"""The mixture on a Dask cluster: partitions stay with the workers, and only tables travel."""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trailmix import _core
from trailmix.base.files import PathLike, drafting
from trailmix.base.runtime import resolve_threads
from trailmix.data.labels import in_order
from trailmix.data.sequences import Sequences
from trailmix.io import NoEventsError, read_events
from trailmix.io.text import find_files
from trailmix.mixture import MarkovMixture
from trailmix.mixture.cells import Floats, Grammar, Indices, distinct
from trailmix.mixture.memberships import described, membership_table
from trailmix.mixture.problem import LocalProblem, Problem, count, observed_cells, reporting
from trailmix.mixture.settings import SMOOTHING, Settings
from trailmix.mixture.units import Units

_SAMPLE_EVENTS = 5_000_000  # what the search sees


@dataclass(frozen=True)
class _Partition:
    """Sequences on a worker. Dask reads them again if the worker is lost."""

    sequences: Sequences

    def __sizeof__(self) -> int:  # so that Dask brings tasks to the data
        return self.sequences.codes.nbytes + self.sequences.offsets.nbytes


def _read(files: list[Path], options: dict[str, Any]) -> _Partition:
    try:
        return _Partition(read_events(files, **options))
    except NoEventsError:
        return _Partition(Sequences([], users=[]))


def _facts(part: _Partition) -> tuple[Any, ...]:
    own = part.sequences
    return own.states, own.user_index()[0].astype(str), len(own), len(own.codes), own.left_out


def _cells(part: _Partition, grammar: Grammar, n_threads: int | None) -> Indices:
    return observed_cells(Units(part.sequences, grammar), resolve_threads(n_threads))


def _sample(part: _Partition, by: str, share: float, seed: int) -> Sequences:
    """About that share of the units, and at least one."""
    own = part.sequences
    unit = own.user_index()[1] if by == "user" else np.arange(len(own))
    lots = np.random.default_rng([seed, len(own.codes)]).random(len(own))[unit]
    return own[lots <= max(share, lots.min(initial=1))]


@dataclass(frozen=True, eq=False)
class _Counted(_Partition):
    grammar: Grammar
    by: str
    keys: Indices
    n_threads: int | None

    @cached_property
    def counts(self) -> _core.Counts:
        units = Units(self.sequences, self.grammar, self.by)
        return count(units, self.keys, resolve_threads(self.n_threads))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "counts"}


def _counted(part: _Partition, **how: Any) -> _Counted:
    return _Counted(part.sequences, **how)


def _expect(part: _Counted, logs: Floats) -> tuple[float, Floats]:
    return part.counts.expect(logs, resolve_threads(part.n_threads))


def _write_memberships(part: _Partition, path: Path, model: MarkovMixture) -> None:
    import duckdb

    table = described(membership_table(model.predict_proba(part.sequences)), part.sequences)
    with drafting(path) as draft, duckdb.connect() as connection:
        connection.from_df(table).write_parquet(str(draft))


class _RemoteProblem(Problem):
    def __init__(self, log: "DaskLog", settings: Settings, n_threads: int | None) -> None:
        self.log = log
        grammar = Grammar.of(log.states, settings.order, settings.end_state)
        found = log._each(_cells, log._parts, grammar=grammar, n_threads=n_threads)
        keys = grammar.with_others(distinct(*found))
        how = {"grammar": grammar, "by": settings.by, "keys": keys, "n_threads": n_threads}
        counted = log.client.map(_counted, log._parts, pure=False, **how)

        def expect(logs: Floats) -> tuple[float, Floats]:
            scores, sums = zip(*log._each(_expect, counted, logs=logs), strict=True)
            return sum(scores), sum(sums[1:], sums[0])

        super().__init__(grammar, keys, expect, settings)

    def _best_of_sample(self, n_clusters: int) -> Floats:
        log, grammar, s = self.log, self.cells.grammar, self.settings
        share = _SAMPLE_EVENTS / log.n_events
        parts = log._each(_sample, log._parts, by=s.by, share=share, seed=s.seed)
        sample = Sequences.from_codes(
            np.concatenate([part.codes_for(log.states)[0] for part in parts]),
            np.cumsum(np.concatenate([[0], *(part.lengths for part in parts)])),
            log.states,
            np.concatenate([part.users for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )
        # Unsmoothed, the sample's fit would rule out transitions that only the whole log has.
        smoothing = s.smoothing or (SMOOTHING if share < 1 else 0)
        settings = replace(s, smoothing=smoothing, time_limit=s.time_limit / 2)
        problem = LocalProblem(Units(sample, grammar, s.by), settings)
        return self.expect(self.logs(problem.fitted(problem.solve(n_clusters, []))))[1]

    def solve(self, n_clusters: int, starts: list[Floats]) -> "_core.Outcome":
        s, mixture = self.settings, self.mixture(n_clusters)
        if s.search:
            starts = [*starts, self._best_of_sample(n_clusters)]
        seconds = s.time_limit / (2 if s.search else 1)
        with reporting(f"{n_clusters} clusters", s.progress) as report:
            return mixture.fit_remote(
                self.expect, self.totals, starts, s.search, s.n_init, s.max_iter, s.tol, s.seed,
                seconds, report,
            )  # fmt: skip


class DaskLog:
    """A log that is partitioned by user, read once by the workers of a Dask ``client``.

    Args:
        source: A folder, glob or list of files that the client and the workers can all see. Each
            file is a partition; so is each folder named like ``bucket=3``, whatever it holds.
        options: Arguments of ``read_events``, which must include ``user``.
    """

    def __init__(self, client: Any, source: "PathLike | list[PathLike]", **options: Any) -> None:
        if options.get("user") in (None, "<file>"):
            raise ValueError("pass user=, the column that the log is partitioned by")
        if options.get("min_state_count"):
            raise ValueError("min_state_count would differ between partitions; use state_map")
        groups: dict[Path, list[Path]] = {}
        for file in map(Path.absolute, find_files(source)):
            groups.setdefault(file.parent if "=" in file.parent.name else file, []).append(file)
        self.client = client
        self.partitions = list(groups)
        self._parts = client.map(_read, list(groups.values()), options=options, pure=False)
        states, users, sizes, events, left_out = zip(*self._each(_facts, self._parts), strict=True)
        if not any(sizes):
            raise NoEventsError(f"no partition of {source} has any events to read")
        self._refuse_split_users(users)
        self.states = in_order(set().union(*states))
        if len({*map(str, self.states)}) < len(self.states):
            raise ValueError("the states are numbers in some partitions and text in others")
        self.n_sequences, self.n_events = int(sum(sizes)), int(sum(events))
        self.left_out = dict(sum(map(Counter, left_out), Counter[str]()))
        self._filled = np.flatnonzero(sizes).tolist()
        self._parts = [self._parts[i] for i in self._filled]
        if n_empty := len(sizes) - len(self._filled):
            self.left_out["partitions with no events to read"] = n_empty

    def _each(self, task: Callable[..., Any], *parts: list[Any], **arguments: Any) -> list[Any]:
        """Results come in the partitions' order, so sums do not depend on the workers."""
        with warnings.catch_warnings():  # a table of parameters is meant to be sent
            warnings.filterwarnings("ignore", "Sending large graph")
            return list(self.client.gather(self.client.map(task, *parts, pure=False, **arguments)))

    def _refuse_split_users(self, users: tuple[Any, ...]) -> None:
        everyone = pd.Index(np.concatenate(users))
        if len(split := everyone[everyone.duplicated()]):
            homes = [
                str(p) for p, own in zip(self.partitions, users, strict=True) if split[0] in own
            ]
            raise ValueError(
                f"user {split[0]!r} is in both {homes[0]} and {homes[-1]}; partition the log so "
                "that all of a user's events are in one file, or in one folder named like bucket=3"
            )

    def __repr__(self) -> str:
        size = (
            f"DaskLog: {self.n_sequences:,} sequences, {self.n_events:,} events, "
            f"{len(self.states):,} states, {len(self.partitions):,} partitions"
        )
        return "\n  ".join([size, *(f"left out: {n:,} {why}" for why, n in self.left_out.items())])

    def fit(self, model: MarkovMixture) -> MarkovMixture:
        """Fit ``model`` to the whole log and return it. A search explores a sample first."""
        settings = Settings.of(model.get_params())
        if settings.covariates:
            raise ValueError("covariates need all the data in one process; use model.fit")
        return model._solving(_RemoteProblem(self, settings, model.n_threads))

    def write_memberships(self, model: MarkovMixture, folder: PathLike) -> list[Path]:
        """Write a Parquet file for each partition: user, attributes, cluster, p_0, p_1, ..."""
        folder = Path(folder).absolute()
        _ = model._fitted  # an unfitted model fails here, not on a worker
        paths = [folder / f"memberships-{i:05}.parquet" for i in self._filled]
        if others := {*folder.glob("memberships-*.parquet")} - {*paths}:
            raise FileExistsError(f"{min(others)} is of another log; choose an empty folder")
        folder.mkdir(parents=True, exist_ok=True)
        self._each(_write_memberships, self._parts, paths, model=model)
        return paths
