"""A fitted DNTM as plain arrays and a JSON header, and back."""

from dataclasses import asdict
from typing import Any

import numpy as np

from trailmix.base.archive import Archive
from trailmix.base.arguments import one_of, real_number, whole_number
from trailmix.data.checks import checked_states
from trailmix.data.labels import label_array
from trailmix.data.sequences import DayClock
from trailmix.topics.fitting import Fitted
from trailmix.topics.layout import MAX_STEPS, Layout
from trailmix.topics.parameters import (
    MAX_PRIOR,
    MAX_TOPICS,
    MIN_PRIOR,
    Floats,
    PairCounts,
    Parameters,
)
from trailmix.topics.training import TRACE


def to_archive(fitted: Fitted, arguments: dict[str, Any], include_users: bool) -> Archive:
    model = fitted.parameters
    header = {
        "arguments": arguments,
        "layout": asdict(model.layout),
        "joint": model.joint,
        "n_ngrams": fitted.n_ngrams,
        "n_short": fitted.n_short,
        "users": fitted.users if include_users else None,
    }
    arrays = {
        "alpha": model.alpha,
        "beta": model.beta,
        "first_counts": model.first_counts,
        **{f"pair_{name}": array for name, array in model.pairs._asdict().items()},
        "doc_topic": fitted.doc_topic,
        **{f"trace_{name}": fitted.trace[name] for name in TRACE.names or ()},
    }
    return Archive("DNTM", header, arrays)


def from_archive(archive: Archive) -> Fitted:
    """Raises ValueError unless the contents are those of a model."""
    header = archive.header
    layout = _read_layout(header["layout"])
    alpha = _within(archive, "alpha", MIN_PRIOR, MAX_PRIOR, None)
    n_topics = whole_number("n_topics", len(alpha), 1, MAX_TOPICS)
    keys = archive.array("pair_keys", np.int64, None)
    topics = archive.array("pair_topics", np.int32, None)
    pairs = PairCounts(
        keys,
        archive.array("pair_starts", np.int64, len(keys) + 1),
        topics,
        _within(archive, "pair_counts", 0, MAX_STEPS, len(topics)),
    )
    parameters = Parameters(
        layout,
        bool(header["joint"]),
        alpha,
        _within(archive, "beta", MIN_PRIOR, MAX_PRIOR, layout.ngram),
        _within(archive, "first_counts", 0, MAX_STEPS, layout.n_labels, n_topics),
        pairs,
    )
    parameters.table_of(pairs, pairs.counts)  # the core checks the keys, starts and topics

    doc_topic = _within(archive, "doc_topic", 0, 1, None, n_topics)
    trace = np.empty(len(archive.array("trace_sweep", np.int64, None)), TRACE)
    for name in TRACE.names or ():
        trace[name] = archive.array(f"trace_{name}", TRACE[name], len(trace))
    users = None if header["users"] is None else label_array(header["users"])
    if users is not None and users.shape != (len(doc_topic),):
        raise ValueError("there must be a user for each row of doc_topic")
    n_ngrams, n_short = (whole_number(name, header[name], 0) for name in ("n_ngrams", "n_short"))
    return Fitted(parameters, doc_topic, trace, n_ngrams, n_short, users)


def _within(archive: Archive, name: str, low: float, high: float, *shape: int | None) -> Floats:
    array = archive.array(name, np.float64, *shape)
    if ((array < low) | (array > high)).any():
        raise ValueError(f"{name} has values out of range")
    return array


def _read_layout(fields: dict[str, Any]) -> Layout:
    states, clock, length = fields["states"], fields["clock"], fields["length"]
    if not isinstance(states, list) or not 0 < len(states) == len(set(states)):
        raise ValueError("states must be a list of distinct labels")
    if not all(isinstance(state, str | int) for state in states):
        raise ValueError("states must be strings or integers")
    if clock is not None:
        clock = DayClock(**{name: real_number(name, v, 0, 1440) for name, v in clock.items()})
    return Layout(
        checked_states(states),
        fields["ngram"],
        fields["stride"],
        fields["bands"],
        one_of("gap_labels", fields["gap_labels"], (False, True)) is True,
        None if length is None else whole_number("length", length, 1, MAX_STEPS),
        clock,
    )
