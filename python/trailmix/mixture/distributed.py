"""The mixture on a Dask cluster: partitions stay with the workers, and only tables travel.

The fit is the usual one (``Problem``), on data whose E-step is a sum over the partitions.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from distributed.protocol import pickle

from trailmix import _core
from trailmix.base.files import PathLike
from trailmix.data import weighting
from trailmix.data.sequences import Sequences
from trailmix.io import NoEventsError
from trailmix.io.folders import files_on_disk
from trailmix.io.ordering import in_listed_order, listed_states, warn_of_absent
from trailmix.mixture import partitions
from trailmix.mixture.counted import Counted, contexts_of, count, in_rows
from trailmix.mixture.covariates import Covariates
from trailmix.mixture.model import MarkovMixture
from trailmix.mixture.settings import Settings
from trailmix.mixture.states import StateSpace
from trailmix.mixture.tables import Statistics
from trailmix.mixture.units import Units

_SAMPLE_EVENTS = 5_000_000  # what the client fetches to search first; it takes about 100 MB
_PASS_LATENCY = 10_000_000  # nanoseconds that Dask adds to a pass; see docs/benchmarks/mixture.md
_MESSAGE_BYTES = 8_000_000  # Dask warns of a message of 10 MB, so larger tables go in pieces


def _groupings(files: list[Path]) -> list[dict[Path, list[Path]]]:
    """Ways to group files into partitions: one for each level of folders like ``bucket=3``.

    A group is named after its first folder, or its file. Under ``year=2024/bucket=3``, users may
    stay within a year or within a bucket, so both are tried.
    """
    marked = [{p.name.split("=")[0]: p for p in f.parents[::-1] if "=" in p.name} for f in files]
    columns = dict.fromkeys(column for folders in marked for column in folders)
    groupings = []
    for column in list(columns) or [""]:
        names: dict[str, Path] = {}
        groups: dict[Path, list[Path]] = {}
        for file, folders in zip(files, marked, strict=True):
            folder = folders.get(column)
            name = file if folder is None else names.setdefault(folder.name, folder)
            groups.setdefault(name, []).append(file)
        groupings.append(groups)
    # A folder above the whole log divides nothing.
    return [groups for groups in groupings if len(groups) > 1] or groupings[:1]


def _split_user(names: list[Path], facts: list[partitions.Facts]) -> str | None:
    """A message about a user who is in two partitions, if there is one."""
    everyone = pd.Index(np.concatenate([own.users for own in facts]))
    repeated = everyone[everyone.duplicated()]
    if repeated.empty:
        return None
    homes = [name for name, own in zip(names, facts, strict=True) if repeated[0] in own.users]
    return (
        f"user {repeated[0]!r} is in both {homes[0]} and {homes[-1]}; partition the log so "
        "that all of a user's events are in one file, or in one folder named like bucket=3"
    )


def _added(parts: Sequence[Any]) -> Statistics:
    """In the partitions' order, so that sums do not depend on the workers."""
    return Statistics(*(sum(arrays[1:], arrays[0]) for arrays in zip(*parts, strict=True)))


def _joined_times(parts: list[Sequences]) -> dict[str, Any]:
    """The events' instants and offsets from UTC, which serve whatever zone each part has."""
    times = [(part.times, part.local_times) for part in parts]
    known = [(utc, local) for utc, local in times if utc is not None and local is not None]
    if len(known) < len(parts):
        return {}
    instants, local_times = (np.concatenate(column) for column in zip(*known, strict=True))
    minutes = np.nan_to_num((local_times - instants) / np.timedelta64(1, "m"))
    return {"times": instants, "utc_offsets": minutes.astype(np.int16)}


def _joined(parts: list[Sequences], space: StateSpace, mean_weight: float) -> Sequences:
    """End to end, with the weight that counts as one observation."""
    began_earlier = np.concatenate([part._began_earlier for part in parts])
    return Sequences.from_codes(
        np.concatenate([part.codes_for(space.observable)[0] for part in parts]),
        np.cumsum(np.concatenate([[0], *(part.lengths for part in parts)])),
        space.observable,
        users=np.concatenate([np.asarray(part.users) for part in parts]),
        weights=np.concatenate([part.weights for part in parts]),
        counts=np.concatenate([part.counts for part in parts]),
        unfinished=np.concatenate([part.unfinished for part in parts]),
        attributes={
            name: np.concatenate([part.attributes[name] for part in parts])
            for name in parts[0].attributes
        },
    )._with(
        _mean_weight=mean_weight, _began_earlier=began_earlier, _event_columns=_joined_times(parts)
    )


class DaskLog:
    """A log that is partitioned by user, read once by the workers of a Dask cluster.

    Args:
        client: A ``distributed.Client``.
        source: A folder, glob or list of files that the client and the workers can all see. Each
            file is a partition; so is each folder named like ``bucket=3``, whatever it holds.
        options: Arguments of ``read_events``, which must include ``user``.

    Example:
        >>> log = tm.DaskLog(client, "log/", user="user", time="time", state="page", period="week")
        >>> model = log.fit(tm.MarkovMixture(4))
        >>> log.write_memberships(model, "memberships/")
    """

    def __init__(self, client: Any, source: PathLike | list[PathLike], **options: Any) -> None:
        if options.get("user") in (None, "<file>"):
            raise ValueError("pass user=, the column that the log is partitioned by")
        if options.get("min_state_count"):
            raise ValueError("min_state_count would differ between partitions; use state_map")
        if options.get("open_within") is not None:
            raise ValueError(
                "open_within needs the end of the whole log, which no partition knows; "
                "use final_states, open_states or unfinished"
            )
        self.client = client
        parts, facts = self._read([file.absolute() for file in files_on_disk(source)], options)

        self._filled = [i for i, own in enumerate(facts) if own.n_sequences]
        if not self._filled:
            raise NoEventsError(f"no partition of {source} has any events to read")
        found = {state for own in facts for state in own.states}
        self.states = in_listed_order(found, listed_states("states", options.get("states")))
        for name in ("states", "final_states", "open_states"):
            warn_of_absent(name, listed_states(name, options.get(name)), self.states)
        if len({str(state) for state in self.states}) < len(self.states):
            raise ValueError("the states are numbers in some partitions and text in others")
        self.n_sequences = sum(own.n_sequences for own in facts)
        self.n_events = sum(own.n_events for own in facts)
        left_out = sum((Counter(own.left_out) for own in facts), Counter[str]())
        left_out += Counter({"partitions with no events to read": len(facts) - len(self._filled)})
        self.left_out = dict(left_out)

        facts = [facts[i] for i in self._filled]
        self.recipe = partitions.common_recipe(facts, self.states)
        types = partitions.common_types(facts)
        self._parts = self._submit(partitions.with_types, [parts[i] for i in self._filled], types)

    def __repr__(self) -> str:
        size = (
            f"DaskLog: {self.n_sequences:,} sequences, {self.n_events:,} events, "
            f"{len(self.states):,} states, {len(self.partitions):,} partitions"
        )
        return "\n  ".join([size, *(f"left out: {n:,} {why}" for why, n in self.left_out.items())])

    def fit(self, model: MarkovMixture) -> MarkovMixture:
        """Fit ``model`` to the whole log, as its own ``fit`` would, and return it."""
        settings = Settings.of(model.get_params())
        model._fit_counted(self._count(settings, model.n_threads), settings)
        model._recipe = self.recipe
        return model

    def write_memberships(self, model: MarkovMixture, folder: PathLike) -> list[Path]:
        """Write a Parquet file for each partition: user, attributes, cluster, p_0, p_1, ...

        Returns:
            The files, which all have the same columns and types.
        """
        folder = Path(folder).absolute()
        _ = model._fitted  # an unfitted model fails here, not on a worker
        paths = [folder / f"memberships-{i:05}.parquet" for i in self._filled]
        others = set(folder.glob("memberships-*.parquet")) - set(paths)
        if others:
            raise FileExistsError(f"{min(others)} is of another log; choose an empty folder")
        folder.mkdir(parents=True, exist_ok=True)
        tasks = [
            self._submit(partitions.write_memberships, [part], model, path)[0]
            for part, path in zip(self._parts, paths, strict=True)
        ]
        self.client.gather(tasks)
        return paths

    def _read(
        self, files: list[Path], options: dict[str, Any]
    ) -> tuple[list[Any], list[partitions.Facts]]:
        for groups in _groupings(files):
            self.partitions = list(groups)
            parts = self._submit(partitions.read, [tuple(own) for own in groups.values()], options)
            facts = self._each(partitions.facts, parts)
            fault = _split_user(self.partitions, facts)
            if fault is None:
                return parts, facts
        raise ValueError(fault)

    def _count(self, settings: Settings, n_threads: int | None) -> Counted:
        """``n_threads`` is for the workers, where None means each one's own default."""
        space = StateSpace.of(self.states, settings.order, settings.end_state)
        mean_weight = self._mean_weight(space, settings.by)
        parts = self._submit(partitions.with_mean_weight, self._parts, mean_weight)

        share = min(1.0, _SAMPLE_EVENTS / self.n_events)
        is_sample = share < 1
        samples = self._each(partitions.sample, parts, share, settings)
        sample = _joined(samples, space, mean_weight)
        space = settings.space_for(sample)

        found = self._each(partitions.observed_cells, parts, space, n_threads)
        cells = in_rows(space, np.concatenate(found))

        covariates, covariate_counts = None, None
        if settings.covariates:
            # The logit needs only each distinct row of covariates and its total weight.
            rows = self._each(partitions.covariate_rows, parts, space, settings)
            distinct = Units(_joined(rows, space, mean_weight=1.0), space)
            covariates = Covariates.of(distinct, settings.covariates)
            assert covariates is not None
            totals = distinct.given_weights  # unrounded, so that they match the E-step's
            covariate_counts = covariates.counted(distinct, totals, settings.n_threads)

        plan = partitions.Plan(space, settings.by, cells.keys, covariates, n_threads)
        whole = self._remote(parts, plan)

        units = Units(sample, space, settings.by)
        local_covariates = None if is_sample else covariates
        return Counted(
            units,
            cells,
            contexts_of(space, cells, whole, settings),
            whole=whole,
            local=count(units, units.weights / share, cells, local_covariates, settings.n_threads),
            totals=Statistics(*whole.totals),
            covariates=covariates,
            covariate_counts=covariate_counts,
            n_threads=settings.n_threads,
            local_is_sample=is_sample,
            remote_with_habits=lambda habits: self._remote(parts, replace(plan, habits=habits)),
        )

    def _mean_weight(self, space: StateSpace, by: str) -> float:
        """Of the whole log. Each partition's own mean would undo the weights between them."""
        found = self._each(partitions.own_mean_weight, self._parts, space, by)
        means, n_copies = zip(*found, strict=True)
        return weighting.mean_weight(np.array(means), np.array(n_copies))[0]

    def _remote(self, parts: list[Any], plan: partitions.Plan) -> _core.RemoteData:
        """The workers count their partitions. An E-step is then the sum of theirs."""
        counted = self._submit(partitions.counted, parts, plan)
        totals, costs = zip(*self._each(partitions.totals_and_cost, counted), strict=True)

        def expect(logs: Any) -> tuple[float, Statistics]:
            log_likelihoods, sums = zip(*self._each(partitions.expect, counted, logs), strict=True)
            return sum(log_likelihoods), _added(sums)

        return _core.RemoteData(expect, _added(totals), sum(costs) + _PASS_LATENCY)

    def _submit(self, task: Callable[..., Any], parts: list[Any], *arguments: Any) -> list[Any]:
        """A future of ``task(part, *arguments)`` for each part."""
        # Left to itself, Dask would search the arguments for futures and try to hash them.
        pickled = pickle.dumps(arguments)  # type: ignore[no-untyped-call]
        pieces = [pickled[i : i + _MESSAGE_BYTES] for i in range(0, len(pickled), _MESSAGE_BYTES)]
        if len(pieces) > 1:
            pieces = [self.client.submit(bytes, piece, pure=False) for piece in pieces]
        shared = ([each] * len(parts) for each in (task, *pieces))
        return list(self.client.map(partitions.call, parts, *shared, pure=False))

    def _each(self, task: Callable[..., Any], parts: list[Any], *arguments: Any) -> list[Any]:
        """The results of ``_submit``, in the partitions' order."""
        return list(self.client.gather(self._submit(task, parts, *arguments)))
