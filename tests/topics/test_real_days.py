"""Findings on the public data sets."""

import numpy as np
import pytest

import trailmix as tm
from trailmix.topics import training

ZONE = "America/New_York"


@pytest.fixture(scope="module")
def mean_score(data_dir):
    columns = {"time": "time", "lat": "latitude", "lon": "longitude", "accuracy": "accuracy"}
    days = tm.read_days(tm.find_places(data_dir / "gps" / "*.csv.gz", tz=ZONE, **columns), tz=ZONE)

    def mean_score(**options):
        model, scores = tm.DNTM(n_sweeps=100, **options), []
        for seed in range(4):
            train, test = days.split(0.25, random_state=seed)
            scores.append(model.set_params(random_state=seed).fit(train).score(test, block=8))
        return np.mean(scores)

    return mean_score


def test_the_defaults_beat_simpler_models_on_phone_days(mean_score):
    score = mean_score()
    assert score > mean_score(learn_priors=False, n_samples=1)
    assert score > mean_score(n_topics=1) + 0.1
    assert score > mean_score(ngram=1) + 0.2


def test_blocks_score_as_well_as_the_exact_sampler(mean_score, monkeypatch):
    monkeypatch.setattr(training, "choose_groups", lambda n_ngrams: 1)
    exact = mean_score()
    monkeypatch.setattr(training, "choose_groups", lambda n_ngrams: 4)
    assert mean_score() == pytest.approx(exact, abs=0.015)


def test_new_yorkers_work_on_weekdays_and_drink_at_weekends(data_dir):
    columns = {"user": "user_id", "time": "UTC_time", "state": "POI_catname"}
    days = tm.read_days(data_dir / "foursquare_checkins.csv.gz", tz=ZONE, **columns)
    routines = tm.Routines(tm.DNTM(20, n_sweeps=50, random_state=0).fit(days), days)
    time_in = routines.profiles.pivot_table("share", "routine", "state", "sum")
    office, bar = time_in["Office"].idxmax(), time_in["Bar"].idxmax()
    assert "08:00" <= routines.profile(office).loc["Office"].idxmax() <= "11:00"
    assert routines.summary["weekend"][office] < 0.15
    assert routines.summary["weekend"][bar] > 0.35
