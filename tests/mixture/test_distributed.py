import os
import threading

import duckdb
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_allclose

import trailmix as tm
from mixture_twins import agreement, parameters, planted

COLUMNS = {"user": "user", "session": "sequence", "time": "step", "state": "state"}
ATTRIBUTES = ["cluster", "age", "town"]


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def events():
    frame = planted(3, 5).sample(600, 25, random_state=0).to_frame()
    frame["user"] = "u" + (frame["sequence"] // 3).astype(str)
    frame["state"] = frame["state"].astype(int)
    frame.loc[frame["sequence"] == 0, "state"] = 9  # a state that only one partition has
    frame["age"] = frame["sequence"] // 3 % 7 + frame["cluster"]
    frame["town"] = np.where(frame["sequence"] % 12 == 0, "Ayr", "Rye")  # one bucket has Ayr
    frame["bucket"] = frame["sequence"] // 3 % 4
    return frame


@pytest.fixture(scope="module")
def folder(events, tmp_path_factory):
    """Four buckets of users, each in two files that split every user."""
    folder = tmp_path_factory.mktemp("log")
    for (bucket, late), part in events.groupby(["bucket", events["step"] > 10]):
        (folder / f"bucket={bucket}").mkdir(exist_ok=True)
        part.to_parquet(folder / f"bucket={bucket}" / f"{late}.parquet")
    return folder


@pytest.fixture(scope="module")
def log(client, folder):
    return tm.DaskLog(client, folder, attributes=ATTRIBUTES, **COLUMNS)


def assert_same_as_one_process(remote, events, **reading):
    sequences = tm.read_events(events, attributes=ATTRIBUTES, **COLUMNS, **reading)
    assert remote.states_[: len(sequences.states)] == sequences.states
    local = tm.MarkovMixture(**remote.get_params()).fit(sequences)
    assert remote.log_likelihood_ == pytest.approx(local.log_likelihood_, rel=1e-12)
    assert_allclose(remote.weights_, local.weights_, rtol=0, atol=1e-9)
    ours, theirs = remote.transition_table(), local.transition_table()
    assert_allclose(ours["probability"], theirs["probability"], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"init": parameters(3, 6), "smoothing": 0},
        {"n_init": 2, "random_state": 0},
        {"personal": True, "covariates": ["age"], "init": parameters(3, 6)},
        {"covariates": ["age", "town"], "random_state": 0},
        {"order": 2, "end_state": True, "by": "user", "forbidden": [(9, 0)], "random_state": 0},
    ],
)
def test_plain_em_equals_one_process(log, events, options):
    model = tm.MarkovMixture(3, method="em", tol=0, max_iter=8, **options)
    assert_same_as_one_process(log.fit(model), events)


def test_unfinished_sequences_and_the_order_of_states(client, folder, events):
    reading = {"final_states": [0, 9], "states": [9, 3]}
    model = tm.MarkovMixture(2, method="em", tol=0, max_iter=4, end_state=True, random_state=0)
    log = tm.DaskLog(client, folder, **COLUMNS, **reading)
    assert_same_as_one_process(log.fit(model), events, **reading)
    with pytest.raises(ValueError, match="no partition knows"):
        tm.DaskLog(client, folder, **COLUMNS, open_within=2)


@pytest.mark.parametrize("sample_events", [5000, 10**6])
def test_search_and_memberships(log, tmp_path, monkeypatch, sample_events):
    monkeypatch.setattr("trailmix.mixture.distributed._SAMPLE_EVENTS", sample_events)
    model = log.fit(tm.MarkovMixture(3, smoothing=0, n_init=4, random_state=0))
    assert model.converged_
    assert np.isfinite(model.log_likelihood_)
    paths = log.write_memberships(model, tmp_path / "out")
    table = duckdb.read_parquet([*map(str, paths)]).df()
    assert (len(paths), len(table), table["user"].nunique()) == (4, 600, 200)
    assert agreement(table["cluster"], table["cluster_"].astype(int)) > 0.98
    assert_allclose(table[["p_0", "p_1", "p_2"]].sum(axis=1), 1)


@pytest.mark.parametrize("sample_events", [40_000, 10**6])
def test_the_search_on_300_states_is_as_good_as_one_process(
    client, tmp_path, monkeypatch, sample_events
):
    monkeypatch.setattr("trailmix.mixture.distributed._SAMPLE_EVENTS", sample_events)
    monkeypatch.setattr("trailmix.mixture.distributed._MESSAGE_BYTES", 200_000)
    events = planted(4, 300, concentration=0.02).sample(2000, 40, random_state=0).to_frame()
    events = events.astype({"state": int}).assign(user=events["sequence"])
    for bucket, part in events.groupby(events["user"] % 2):
        part.to_parquet(tmp_path / f"{bucket}.parquet")
    options = {"n_init": 2, "random_state": 0}
    remote = tm.DaskLog(client, tmp_path, **COLUMNS).fit(tm.MarkovMixture(4, **options))
    sequences = remote.read(tmp_path)
    local = tm.MarkovMixture(4, **options).fit(sequences)
    # The prior is learnt from the client's sample, so it is the same only if that is everything.
    tolerance = 1e-4 if sample_events > len(events) else 0.02
    assert remote.log_likelihood_ == pytest.approx(local.log_likelihood_, rel=tolerance)
    assert agreement(remote.predict(sequences), local.predict(sequences)) > 0.99


def test_clocks_and_waits_equal_one_process(client, events, tmp_path):
    hours = np.random.default_rng(0).exponential(5, len(events)).cumsum()
    timed = events.assign(when=np.datetime64("2024-03-01") + (3600 * hours).astype("m8[s]"))
    for bucket, part in timed.groupby("bucket"):
        part.to_parquet(tmp_path / f"{bucket}.parquet")
    columns = COLUMNS | {"time": "when", "tz": "Europe/Paris", "utc": True}
    options = {"clock": "day", "waits": True, "smoothing": 1, "method": "em", "random_state": 0}
    remote = tm.DaskLog(client, tmp_path, **columns).fit(tm.MarkovMixture(3, **options))
    local = tm.MarkovMixture(3, **options).fit(remote.read(tmp_path))
    assert remote.log_likelihood_ == pytest.approx(local.log_likelihood_, rel=1e-8)


@pytest.mark.parametrize("layout", ["bucket={b}/half={h}", "half={h}/bucket={b}", "bucket={b}/{h}"])
def test_nested_partition_folders(client, events, tmp_path, layout):
    for (bucket, half), part in events.groupby(["bucket", events["step"] > 10]):
        folder = tmp_path / "run=1" / layout.format(b=bucket, h=half)
        folder.mkdir(parents=True)
        part.drop(columns="bucket").to_parquet(folder / "part.parquet")
    log = tm.DaskLog(client, tmp_path / "run=1", **COLUMNS)
    assert (len(log.partitions), log.n_sequences, log.n_events) == (4, 600, len(events))


def test_membership_files_share_one_schema(client, tmp_path):
    for user, (code, age) in enumerate([("7", "30"), ("A1", ""), ("", "41.5")]):
        rows = [f"u{user},0,{step},{state},{code},{age}" for step, state in enumerate("abba")]
        text = "\n".join(["user,sequence,step,state,code,age", *rows])
        (tmp_path / f"{user}.csv").write_text(text)
    log = tm.DaskLog(client, tmp_path, attributes=["code", "age"], **COLUMNS)
    paths = log.write_memberships(log.fit(tm.MarkovMixture(1)), tmp_path / "out")
    assert len({str(duckdb.read_parquet(str(path)).types) for path in paths}) == 1
    rows = duckdb.read_parquet([*map(str, paths)]).select("code, age").fetchall()
    assert rows == [("7", 30), ("A1", None), (None, 41.5)]


def test_a_user_in_two_partitions_is_an_error(client, events, tmp_path):
    events[:30].to_parquet(tmp_path / "a.parquet")
    events[30:].to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=r"user 'u0' is in both .*a\.parquet and .*b\.parquet"):
        tm.DaskLog(client, tmp_path, **COLUMNS)


def test_states_of_two_types_are_an_error(client, events, tmp_path):
    events[:75].to_parquet(tmp_path / "a.parquet")
    events[75:].astype({"state": str}).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match="numbers in some partitions"):
        tm.DaskLog(client, tmp_path, **COLUMNS)


def test_partitions_that_a_filter_empties_are_counted(client, folder):
    log = tm.DaskLog(client, folder, where={"bucket": 1}, **COLUMNS)
    assert log.n_sequences == 150
    assert "3 partitions with no events" in repr(log)


def test_what_cannot_be_distributed(client, folder):
    with pytest.raises(ValueError, match="pass user="):
        tm.DaskLog(client, folder, state="state")
    with pytest.raises(ValueError, match="min_state_count"):
        tm.DaskLog(client, folder, min_state_count=5, **COLUMNS)


def test_killing_a_worker_mid_fit_loses_nothing(client, log, events, monkeypatch):

    wait(log._parts)
    holder = next(iter(client.who_has(log._parts).values()))[0]
    victim = psutil.Process(client.run(os.getpid)[holder])
    calls, each = iter(range(1000)), log._each

    def each_with_a_death(*args, **kwargs):
        if next(calls) == 6:
            threading.Timer(0.002, victim.kill).start()
        return each(*args, **kwargs)

    monkeypatch.setattr(log, "_each", each_with_a_death)
    model = log.fit(tm.MarkovMixture(3, method="em", tol=0, max_iter=15, random_state=0))
    assert not victim.is_running() or victim.status() == psutil.STATUS_ZOMBIE
    assert_same_as_one_process(model, events)


@pytest.mark.parametrize("by", ["sequence", "user"])
def test_weights_are_scaled_by_the_whole_log(client, events, tmp_path, by):
    events = events.assign(w=100.0 * (1 + events["bucket"]), n=events["sequence"] % 3)
    events["age"] = events["sequence"] // 3 % 7
    for bucket, part in events.groupby("bucket"):
        part.to_parquet(tmp_path / f"{bucket}.parquet")
    options = COLUMNS | {"weights": "w", "counts": "n", "attributes": ["age"]}
    params = {"method": "em", "smoothing": 1, "by": by, "covariates": ["age"], "random_state": 0}
    params |= {"max_iter": 5, "tol": 0}
    sequences = tm.read_events(events, **options)
    start = tm.MarkovMixture(2, n_init=1, random_state=0).fit(sequences)
    remote = tm.DaskLog(client, tmp_path, **options).fit(tm.MarkovMixture(2, init=start, **params))
    local = tm.MarkovMixture(2, init=start, **params).fit(sequences)
    assert remote.log_likelihood_ == pytest.approx(local.log_likelihood_, rel=1e-9)
    assert_allclose(remote.coefficients_, local.coefficients_, atol=1e-7)
