"""What the learnt prior and personal chains gain on new data."""

import warnings

import numpy as np

import trailmix as tm
from bench import public
from bench.harness import table
from bench.statistics.planted import Kinds

SMOOTHINGS = (0.25, 1, 4, 16)
DATA = ("mvad", "msnbc323", "sepsis", "foursquare_weeks", "foursquare_checkins", "foursquare_types")
FOLDS = 4


def held_out_loss(sequences, n_clusters, **options):
    """Nats an event, over four folds by user."""
    group = sequences.groups()
    fold = np.random.default_rng(0).permutation(group.max() + 1)[group] % FOLDS
    model = tm.MarkovMixture(n_clusters, random_state=0, **options)
    total = 0.0
    for i in range(FOLDS):
        with warnings.catch_warnings(action="ignore"):  # heavy smoothing merges clusters
            model.fit(sequences[fold != i])
        total += model.score_samples(sequences[fold == i]).sum()
    return -total / sequences.event_counts.sum()


def loss_of_forced_clusters(smoothing, n_states=300, n_sequences=2000, **options):
    """Nats an event by which four clusters predict one chain's data worse than one cluster does."""
    length = 30
    chain = Kinds(1, n_states)
    train, test = chain.draw(n_sequences, 1, length), chain.draw(2000, 1, length)
    forced = tm.MarkovMixture(4, smoothing=smoothing, random_state=0, **options)
    with warnings.catch_warnings(action="ignore"):
        forced.fit(train)
    return (tm.MarkovMixture(1).fit(train).score(test) - forced.score(test)) / length


def _rows():
    for name in DATA:
        sequences = public.load(name)
        by = "sequence" if sequences.users is None else "user"
        for n_clusters in (1, 4):
            settings = [{"smoothing": smoothing} for smoothing in SMOOTHINGS]
            settings += [{}, {"personal": True, "by": by}]
            losses = (held_out_loss(sequences, n_clusters, **each) for each in settings)
            yield [name, len(sequences.states), n_clusters, *(f"{loss:.3f}" for loss in losses)]


def run():
    table(
        "Nats an event that four clusters lose on one simulated chain of 300 states",
        ["`smoothing=1`", "The default"],
        [[f"{loss_of_forced_clusters(smoothing):.4f}" for smoothing in (1, "auto")]],
    )
    table(
        "Held-out nats an event, by smoothing",
        ["Data", "States", "K", *map(str, SMOOTHINGS), "The default", "Personal"],
        _rows(),
    )
