"""Simulating sequences from a fitted mixture."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from trailmix.base.arguments import RandomState, generator, seed_from, whole_number
from trailmix.base.runtime import require_memory
from trailmix.data.sequences import Sequences
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.units import Units

_LONGEST = 10**9  # steps, for a chain that is left to end by itself
_LONG = 1000  # a cap above this may be far from the lengths that the memory must hold


def sample(
    fitted: Fitted,
    n: int,
    length: ArrayLike | None,
    attributes: Mapping[str, ArrayLike] | None,
    random_state: RandomState,
    n_threads: int,
) -> Sequences:
    chains, space = fitted.chains, fitted.space
    n = whole_number("n", n, 0)
    if length is None and not space.end_state:
        raise ValueError("give a length; only a model with end_state=True knows when to stop")
    lengths = np.asarray(_LONGEST if length is None else length)
    if lengths.dtype.kind not in "iu" or lengths.shape not in ((), (n,)) or (lengths < 0).any():
        raise ValueError(f"length must be one whole number of at least 0, or {n} of them")
    mean_length = float(lengths.mean()) if lengths.size else 0.0
    if space.end_state and mean_length > _LONG:
        expected = chains.expected_length(n_threads)[fitted.weights > 0]
        mean_length = min(mean_length, expected.max())
    require_memory(n * (48 + 12 * mean_length), f"sampling {n:,} sequences", "ask for fewer")

    rng = generator(random_state)
    if attributes is None:
        clusters = rng.choice(chains.n_clusters, n, p=fitted.weights)
    else:
        blank = Sequences.from_codes(
            np.zeros(0, int), np.zeros(n + 1, int), [], attributes=attributes
        )
        log_priors = fitted.log_priors(Units(blank, space))
        clusters = np.argmax(log_priors + rng.gumbel(size=(n, chains.n_clusters)), axis=1)
        attributes = blank.attributes
    codes, offsets = chains.core.sample(
        clusters.astype(np.int32), np.full(n, lengths, np.int64), seed_from(rng), n_threads
    )
    return Sequences.from_codes(
        codes,
        offsets,
        space.observable,
        users=np.arange(n) if fitted.by == "user" else None,
        attributes={**(attributes or {}), "cluster": clusters},
        unfinished=space.end_state & (np.diff(offsets) == lengths),  # stopped before their ends
    )
