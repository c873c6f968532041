"""The estimator's arguments, checked."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from trailmix import _core
from trailmix.base.arguments import one_of, real_number, seed_from, whole_number
from trailmix.base.runtime import resolve_threads
from trailmix.data.sequences import Label, Sequences
from trailmix.mixture.states import StateSpace
from trailmix.mixture.timing import CLOCKS, MAX_BANDS, Clock, Waits

MAX_CLUSTERS = 1000
MAX_ITER = 2000
SEARCH_STARTS = 16

type Smoothing = float | Literal["auto"]


def _smoothing(value: Any) -> Smoothing:
    if isinstance(value, str):
        if value != "auto":
            raise ValueError(f"smoothing must be 'auto' or a number, not {value!r}")
        return "auto"
    return real_number("smoothing", value, 0, 10**9)


@dataclass(frozen=True)
class Settings:
    n_clusters: int
    smoothing: Smoothing
    personal: bool
    search: bool
    n_init: int
    max_iter: int
    tol: float
    time_limit: float
    order: int
    clock: str | None
    bands: int | None
    waits: bool
    end_state: bool
    by: str
    covariates: list[str]
    forbidden: list[tuple[Label, Label]]
    n_threads: int
    seed: int
    progress: bool | None

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Self:
        search = one_of("method", params["method"], ("search", "em")) == "search"
        n_init, limit = params["n_init"], params["time_limit"]
        if n_init is None:
            n_init = SEARCH_STARTS if search else 1
        covariates, forbidden = params["covariates"], params["forbidden"]
        if isinstance(covariates, Iterator) or isinstance(forbidden, Iterator):
            raise ValueError("covariates and forbidden must be lists: an iterator works only once")
        covariates = [covariates] if isinstance(covariates, str) else covariates
        forbidden = [] if forbidden is None else list(forbidden)
        for pair in forbidden:
            if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
                raise ValueError(f"forbidden must list (from, to) pairs, but holds {pair!r}")
        order = whole_number("order", params["order"], 0)
        if order == 0 and forbidden:
            raise ValueError("order=0 has no transitions, so none can be forbidden")
        clock, bands = one_of("clock", params["clock"], (None, *CLOCKS)), params["bands"]
        if clock is None and bands is not None:
            raise ValueError("bands divides a clock; pass clock='step', 'day' or 'week' too")
        only_scores = params["init"] is not None and not search
        return cls(
            n_clusters=whole_number("n_clusters", params["n_clusters"], 1, MAX_CLUSTERS),
            smoothing=_smoothing(params["smoothing"]),
            personal=bool(one_of("personal", params["personal"], (False, True))),
            search=search,
            n_init=whole_number("n_init", n_init, 1, 100_000),
            max_iter=whole_number("max_iter", params["max_iter"], 0 if only_scores else 1, 2**62),
            tol=real_number("tol", params["tol"], 0),
            time_limit=math.inf if limit is None else real_number("time_limit", limit, 0),
            order=order,
            clock=clock,
            bands=None if bands is None else whole_number("bands", bands, 1, MAX_BANDS),
            waits=bool(one_of("waits", params["waits"], (False, True))),
            end_state=bool(one_of("end_state", params["end_state"], (False, True))),
            by=one_of("by", params["by"], ("sequence", "user")),
            covariates=[] if covariates is None else list(covariates),
            forbidden=[(a, b) for a, b in forbidden],
            n_threads=resolve_threads(params["n_threads"]),
            seed=seed_from(params["random_state"]),
            progress=params["progress"],
        )

    def space_for(self, sequences: Sequences) -> StateSpace:
        """The states of these sequences, with a clock and bins of waits that suit them."""
        space = StateSpace.of(sequences.states, self.order, self.end_state)
        if self.clock and len(sequences):
            space = replace(space, clock=Clock.of(self.clock, self.bands, sequences))
        if self.waits:
            most_bins = _core.StateSpace.most_wait_bins(len(space.states))
            space = replace(space, waits=Waits.of(sequences, most_bins))
        return space
