"""What Dask's workers do, each to one partition of a log. ``distributed.py`` directs them."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.database import connect
from trailmix.base.files import drafting
from trailmix.base.notices import quietly
from trailmix.base.runtime import resolve_threads
from trailmix.data.labels import Label, is_missing
from trailmix.data.recipe import Recipe, Step
from trailmix.data.sequences import Sequences
from trailmix.data.weighting import mean_weight
from trailmix.io import NoEventsError, read_events
from trailmix.mixture.counted import count
from trailmix.mixture.covariates import Covariates, covariate_column
from trailmix.mixture.memberships import described, membership_table
from trailmix.mixture.model import MarkovMixture
from trailmix.mixture.settings import Settings
from trailmix.mixture.states import Floats, Indices, StateSpace
from trailmix.mixture.tables import LogParameters
from trailmix.mixture.units import Units

Types = dict[str | None, np.dtype[Any]]  # by attribute; the users' is under None


def call(part: Any, task: Callable[..., Any], *pickled_pieces: bytes) -> Any:
    """Run a task with the arguments that the client pickled."""
    return task(part, *pickle.loads(b"".join(pickled_pieces)))


# Reading


@dataclass(frozen=True)
class Partition:
    """Sequences on a worker. Dask reads them again if the worker is lost."""

    sequences: Sequences

    def __sizeof__(self) -> int:  # so that Dask brings tasks to the data
        return self.sequences.codes.nbytes + self.sequences.offsets.nbytes


@dataclass(frozen=True)
class Facts:
    """What the client needs to know of a partition."""

    states: list[Label]
    users: NDArray[np.str_]
    n_sequences: int
    n_events: int
    left_out: dict[str, int]
    types: Types  # of the columns that hold any value
    recipe: Recipe | None


def read(files: tuple[Path, ...], options: dict[str, Any]) -> Partition:
    try:
        with quietly():  # a partition may lack a listed state; the client judges the whole log
            return Partition(read_events(files, **options))
    except NoEventsError:
        return Partition(Sequences([], users=[]))


def facts(part: Partition) -> Facts:
    own = part.sequences
    users = own.user_index()[0]
    types: Types = {None: users.dtype}
    types |= {name: v.dtype for name, v in own.attributes.items() if not pd.isna(v).all()}
    return Facts(
        own.states, users.astype(str), len(own), len(own.codes), own.left_out, types, own.recipe
    )


def common_recipe(partitions: list[Facts], states: list[Label]) -> Recipe:
    """The partitions' recipes differ only in the states that each has met."""
    steps = [own.recipe.steps[0] for own in partitions if own.recipe]
    options = steps[0].options
    if options["state_map"] is not None:
        maps = (step.options["state_map"] for step in steps)
        options["state_map"] = {old: new for each in maps for old, new in each.items()}
    return Recipe((Step.of(steps[0].reader, options, steps[0].findings | {"states": states}),))


def common_types(partitions: list[Facts]) -> Types:
    """A reader judges a column's type by its own partition; these suit all the partitions."""
    found: dict[str | None, set[np.dtype[Any]]] = {}
    for own in partitions:
        for name, dtype in own.types.items():
            found.setdefault(name, set()).add(dtype)
    common: Types = {}
    for name, dtypes in found.items():
        kinds = {dtype.kind for dtype in dtypes}
        compatible = len(kinds) == 1 or kinds <= set("biuf")
        common[name] = np.result_type(*dtypes) if compatible else np.dtype(object)
    return common


def with_types(part: Partition, types: Types) -> Partition:
    own = part.sequences
    attributes = {
        name: _as_type(values, types.get(name, np.dtype(object)))
        for name, values in own.attributes.items()
    }
    assert own.users is not None
    return Partition(own._with(users=_as_type(own.users, types[None]), attributes=attributes))


def _as_type(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if values.dtype == dtype:
        return values
    if pd.isna(values).all():
        return np.full(len(values), None, np.float64 if dtype.kind in "biu" else dtype)
    if dtype.kind != "O":
        return values.astype(dtype)
    texts = (None if is_missing(v) else str(v).removesuffix(".0") for v in values.tolist())
    return np.fromiter(texts, object, len(values))


# Fitting


@dataclass(frozen=True, eq=False)
class Plan:
    """How every partition is to be counted."""

    space: StateSpace
    by: str
    keys: Indices
    covariates: Covariates | None
    n_threads: int | None
    habits: Floats | None = None  # for personal chains, the strength of each row


@dataclass(frozen=True, eq=False)
class CountedPartition(Partition):
    plan: Plan

    @cached_property
    def counts(self) -> _core.Data:
        plan = self.plan
        units = Units(self.sequences, plan.space, plan.by)
        cells = _core.Cells(plan.space.core, plan.keys)
        n_threads = resolve_threads(plan.n_threads)
        counts = count(units, units.weights, cells, plan.covariates, n_threads)
        if plan.habits is None:
            return counts
        return _core.PersonalCounts(_core.Repeats(cells, counts, n_threads), plan.habits)

    def __getstate__(self) -> dict[str, Any]:  # counts cannot travel, and are made again
        return {"sequences": self.sequences, "plan": self.plan}


def own_mean_weight(part: Partition, space: StateSpace, by: str) -> tuple[float, int]:
    units = Units(part.sequences, space, by)
    return mean_weight(units.given_weights, units.copies)


def with_mean_weight(part: Partition, mean: float) -> Partition:
    return Partition(part.sequences._with(_mean_weight=mean))


def observed_cells(part: Partition, space: StateSpace, n_threads: int | None) -> Indices:
    return Units(part.sequences, space).observed_cells(resolve_threads(n_threads))


def covariate_rows(part: Partition, space: StateSpace, settings: Settings) -> Sequences:
    """An empty sequence for each distinct row of covariates, with the weight of all its units."""
    units = Units(part.sequences, space, settings.by)
    columns = {name: covariate_column(units, name) for name in settings.covariates}
    totals = pd.Series(units.weights).groupby(list(columns.values()), sort=False).sum()
    n = len(totals)
    return Sequences.from_codes(
        np.zeros(0, int),
        np.zeros(n + 1, int),
        states=[],
        users=np.arange(n),
        weights=totals.to_numpy(),
        attributes={name: totals.index.get_level_values(i) for i, name in enumerate(columns)},
    )


def counted(part: Partition, plan: Plan) -> CountedPartition:
    return CountedPartition(part.sequences, plan)


def totals_and_cost(part: CountedPartition) -> tuple[Any, int]:
    return part.counts.totals, part.counts.cost


def expect(part: CountedPartition, logs: LogParameters) -> tuple[float, Any]:
    return part.counts.expect(logs, resolve_threads(part.plan.n_threads))


def sample(part: Partition, share: float, settings: Settings) -> Sequences:
    """About that share of the units, and at least one."""
    own = part.sequences
    lots = np.random.default_rng([settings.seed, len(own.codes)]).random(len(own))
    if settings.by == "user":
        lots = lots[own.user_index()[1]]
    return own[lots <= max(share, lots.min())]


# Results


def write_memberships(part: Partition, model: MarkovMixture, path: Path) -> None:
    table = described(membership_table(model.predict_proba(part.sequences)), part.sequences)
    # DuckDB guesses the type of a column of objects from its values, which may all be missing.
    table = table.astype({name: "string" for name in table if table[name].dtype == object})
    with drafting(path) as draft, connect(path.parent) as connection:
        connection.from_df(table).write_parquet(str(draft))
