"""Corpora for the DNTM's benchmarks."""

from functools import cache

import numpy as np

import trailmix as tm
from bench.harness import data_dir

ZONE = "America/New_York"


@cache
def phone_days() -> tm.Sequences:
    """The StudentLife GPS fixes, as days of places in half hours."""
    columns = {"time": "time", "lat": "latitude", "lon": "longitude", "accuracy": "accuracy"}
    return tm.read_days(tm.find_places(data_dir() / "gps/*.csv.gz", tz=ZONE, **columns), tz=ZONE)


def checkin_days() -> tm.Sequences:
    columns = {"user": "user_id", "time": "UTC_time", "state": "POI_catname"}
    return tm.read_days(data_dir() / "foursquare_checkins.csv.gz", tz=ZONE, **columns)


def repeated(sequences: tm.Sequences, times: int) -> tm.Sequences:
    return sequences[np.tile(np.arange(len(sequences)), times)]


def text_like(n: int, length: int = 100, n_labels: int = 5000) -> tm.Sequences:
    """Simulated: a document mixes 3 of 50 topics, each with Zipf's law in its own order."""
    rng = np.random.default_rng(0)
    topics = np.take_along_axis(rng.integers(50, size=(n, 3)), rng.integers(3, size=(n, length)), 1)
    odds = 1 / np.arange(1, n_labels + 1)
    ranks = rng.choice(n_labels, topics.shape, p=odds / odds.sum())
    orders = np.array([rng.permutation(n_labels) for _ in range(50)])
    offsets = np.arange(n + 1) * length
    return tm.Sequences.from_codes(orders[topics, ranks].ravel(), offsets, list(range(n_labels)))
