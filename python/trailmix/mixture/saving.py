"""A fitted mixture to and from an archive. docs/methods/mixture.md describes the format."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from trailmix.base.archive import Archive
from trailmix.base.arguments import one_of, real_number, whole_number
from trailmix.data.sequences import Sequences
from trailmix.mixture.chains import Chains, probabilities
from trailmix.mixture.covariates import Design
from trailmix.mixture.fitted import Fitted, Search
from trailmix.mixture.settings import MAX_CLUSTERS
from trailmix.mixture.states import END, Floats, StateSpace
from trailmix.mixture.strengths import Strengths
from trailmix.mixture.timing import CLOCKS, MAX_BANDS, WAIT_BINS, Clock, Waits

_LEAST_HABIT = 1e-9  # a strength of zero would divide by zero in a row that a unit has not used


def to_archive(params: dict[str, Any], fitted: Fitted) -> Archive:
    chains = fitted.chains
    arrays = {"weights": fitted.weights, "keys": chains.keys, "values": chains.values}
    search = None
    if fitted.search is not None:
        search = asdict(fitted.search)
        arrays |= {"trace": search.pop("trace"), "trials": search.pop("trials")}
    if fitted.coefficients is not None:
        arrays["coefficients"] = fitted.coefficients
    if fitted.strengths is not None:
        arrays |= {"back_off": fitted.strengths.back_off, "smoothing": fitted.strengths.smoothing}
    if chains.habits is not None:
        arrays["habits"] = chains.habits
    header = {
        "params": params,
        **asdict(chains.space),
        "by": fitted.by,
        "n_free": fitted.n_free,
        "covariates": fitted.design and fitted.design.levels,
        "search": search,
    }
    return Archive("MarkovMixture", header, arrays)


def _clock(saved: dict[str, Any] | None) -> Clock | None:
    if saved is None:
        return None
    kind = one_of("clock", saved["kind"], CLOCKS)
    steps_per_band = (
        whole_number("steps_per_band", saved["steps_per_band"], 1, 2**62) if kind == "step" else 0
    )
    return Clock(kind, whole_number("bands", saved["n_bands"], 1, MAX_BANDS), steps_per_band)


def _waits(saved: dict[str, Any] | None) -> Waits | None:
    if saved is None:
        return None
    whole_number("the edges of waits", len(saved["edges"]), 1, WAIT_BINS - 1)
    return Waits(tuple(float(edge) for edge in saved["edges"]))


def _chains(archive: Archive, n_clusters: int) -> Chains:
    header = archive.header
    states = Sequences([], states=header["states"]).states
    space = StateSpace(
        tuple(states),
        whole_number("order", header["order"], 0, 30),
        bool(header["end_state"]),
        _clock(header.get("clock")),
        _waits(header.get("waits")),
    )
    if space.end_state and states[-1] != END:
        raise ValueError("its end state is missing")
    keys = archive.array("keys", np.int64, None)
    chains = Chains(space, keys, archive.array("values", np.float64, len(keys), n_clusters))
    if "habits" in archive.arrays:
        chains = replace(chains, habits=_by_context(archive, "habits", chains, least=_LEAST_HABIT))
    chains.core.check_probabilities()
    return chains


def _by_context(archive: Archive, name: str, chains: Chains, least: float = 0) -> Floats:
    values = archive.array(name, np.float64, len(chains.contexts))
    if not (np.isfinite(values) & (values >= least)).all():
        raise ValueError(f"its strengths of {name} are out of range")
    return values


def _strengths(archive: Archive, chains: Chains) -> Strengths | None:
    if "smoothing" in archive.header:  # format 1 has one number
        return Strengths.fixed(
            chains.contexts, real_number("smoothing", archive.header["smoothing"], 0)
        )
    if "smoothing" not in archive.arrays:
        return None
    back_off = _by_context(archive, "back_off", chains)
    smoothing = _by_context(archive, "smoothing", chains)
    return Strengths(chains.contexts, back_off, smoothing, chains.habits)


def from_archive(archive: Archive) -> Fitted:
    header = archive.header
    weights = archive.array("weights", np.float64, None)
    n_clusters = whole_number("the number of clusters", len(weights), 1, MAX_CLUSTERS)
    design = coefficients = search = None
    if header["covariates"] is not None:
        levels = header["covariates"].items()
        design = Design({name: v if v is None else [*map(str, v)] for name, v in levels})
        coefficients = archive.array("coefficients", np.float64, 1 + len(design.terms), n_clusters)
        if not np.isfinite(coefficients).all():
            raise ValueError("its coefficients are not finite")
    if (saved := header["search"]) is not None:
        search = Search(
            float(saved["log_likelihood"]),
            bool(saved["converged"]),
            archive.array("trace", np.float64, None),
            archive.array("trials", np.float64, None),
            int(saved["n_best"]),
            int(saved["n_passes"]),
            [int(k) for k in saved["empty"]],
            [(int(a), int(b)) for a, b in saved["duplicates"]],
        )
    chains = _chains(archive, n_clusters)
    return Fitted(
        chains,
        probabilities("weights", weights, n_clusters),
        whole_number("n_free", header["n_free"], 0),
        one_of("by", header["by"], ("sequence", "user")),
        _strengths(archive, chains),
        design,
        coefficients,
        search,
    )
