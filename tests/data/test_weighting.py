"""A count is that many copies, and the scale of the weights means nothing."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import trailmix as tm
from bench.statistics.covariates import simulate
from trailmix.cli import main


def written_out(sequences):
    rows = np.repeat(np.arange(len(sequences)), sequences.counts)
    return sequences[rows]._with(counts=np.ones(len(rows), np.int64))


def counted(sequences_each):
    log = simulate(0, effect=1, n_users=240 // sequences_each, sequences_each=sequences_each)
    counts = np.random.default_rng(0).choice([0, 1, 1, 3, 7], len(log))
    counts[:sequences_each] = 0  # a whole user
    counts[sequences_each::sequences_each] += 1
    return log._with(counts=counts)


def figures(log, **params):
    """Everything that is not a row for each sequence."""
    choice = tm.select_clusters(log, [1, 2], covariates=["x"], n_init=2, random_state=0, **params)
    model = choice.models[1]
    clusters = tm.Clusters(model, log)
    tables = clusters.tables()
    del tables["memberships"], tables["surprise"], tables["unusual"]
    tables["examples"] = tables["examples"].drop(columns="sequence")
    if "users" in tables:
        tables["users"] = tables["users"].query("sequences > 0").reset_index(drop=True)
    return tables | {
        "choice": choice.table,
        "forecasts": tm.evaluate_forecasts(model, log, log),
        "rest": pd.DataFrame({"score": [model.score(log)], "text": [str(clusters)]}),
    }


@pytest.mark.parametrize(("sequences_each", "by"), [(1, "sequence"), (6, "sequence"), (6, "user")])
def test_counts_are_copies(sequences_each, by):
    log = counted(sequences_each)
    ours, theirs = figures(log, by=by), figures(written_out(log), by=by)
    for name, table in ours.items():
        assert_frame_equal(table, theirs[name], rtol=1e-5, obj=name)


@pytest.mark.parametrize(("sequences_each", "by"), [(1, "sequence"), (6, "user")])
def test_the_scale_of_the_weights_changes_nothing(sequences_each, by):
    log = simulate(0, 1, 240 // sequences_each, sequences_each, survey=True)
    large, small = (log._with(weights=log.weights * by) for by in (1000, 1 / log.weights.sum()))
    ours, theirs = figures(large, by=by), figures(small, by=by)
    for name, table in ours.items():
        assert_frame_equal(table, theirs[name], check_exact=True, obj=name)
    model = tm.MarkovMixture(2, by=by, n_init=1, random_state=0).fit(log)
    first, second = (tm.Clusters(model, own).bootstrap(3, 0) for own in (large, small))
    assert_frame_equal(first.transitions, second.transitions)


def test_the_bootstrap_and_the_sample_of_members_draw_copies():
    log = tm.Sequences(
        [list("aaaaaaaa"), list("aaaaaaab"), list("acacacac")], counts=[900, 100, 1000]
    )
    model = tm.MarkovMixture(2, smoothing=1, random_state=0).fit(log)
    clusters = tm.Clusters(model, log)
    shares = clusters.bootstrap(60, random_state=0).clusters
    assert_allclose(shares["high"] - shares["low"], 2 * 1.96 * np.sqrt(0.25 / 2000), rtol=0.35)
    drawn = np.bincount(clusters.members(500)["sequence"])
    assert_allclose(drawn, [450, 50, 500], atol=15)


@pytest.mark.parametrize(
    ("sequences_each", "change"),
    [
        (1, lambda log: log.split(random_state=0)[0]),
        (1, lambda log: log.split(random_state=0)[1]),
        (6, lambda log: log.filter(min_user_events=200)),
        (6, lambda log: log.balance_users("weight")),
        (6, lambda log: log.balance_users("sample", random_state=0)),
        (6, lambda log: pickle.loads(pickle.dumps(log))),
    ],
)
def test_parts_of_counted_sequences_are_those_of_their_copies(sequences_each, change):
    log = counted(sequences_each)
    ours, theirs = change(log), change(written_out(log))
    assert_frame_equal(written_out(ours).to_frame(), theirs.to_frame())
    assert ours.left_out == theirs.left_out


@pytest.mark.parametrize(
    ("count", "message"),
    [(1.5, "whole numbers.* weights="), (-1, "at least 0"), (None, "finite"), (1e30, "at most")],
)
def test_bad_counts(count, message):
    with pytest.raises(ValueError, match=message):
        tm.Sequences([["a"]], counts=[count])


def test_too_many_copies_for_a_user_are_refused():
    with pytest.raises(tm.LimitError, match="by user"):
        tm.MarkovMixture(1, by="user").fit(tm.Sequences([["a"]], users=[1], counts=[10**14]))


def test_readers_take_counts(tmp_path, capsys):
    path = tmp_path / "paths.csv"
    path.write_text("id,path,t,n,w\n1,a>b,1,30,0.5\n2,c>a,1,1,2\n")
    columns = {"user": "id", "counts": "n", "weights": "w"}
    wide = tm.read_wide(path, ["path"], split=">", min_state_count=2, **columns)
    assert list(wide) == [["a", "b"], ["other", "a"]]
    events = tm.read_events(path, state="path", **columns)
    spells = tm.read_spells(path, start="t", end="t", state="path", **columns)
    for read in (wide, events, spells):
        assert (read.counts.tolist(), read.weights.tolist()) == ([30, 1], [0.5, 2])
    assert_array_equal(wide.to_frame()["count"], [30, 30, 1, 1])

    model = tm.MarkovMixture(1).fit(wide)
    assert model.read(path).counts.tolist() == [30, 1]
    assert model.read(pd.read_csv(path).drop(columns="n")).counts.tolist() == [1, 1]
    with pytest.raises(ValueError, match=r"'w' must give each sequence a whole count.* 0\.5"):
        tm.read_events(path, user="id", state="path", counts="w")

    options = ["--columns", "path", "--split", ">", "--counts", "n", "-k", "1"]
    main(["cluster", str(path), *options])
    assert "1 cluster in 31 sequences" in capsys.readouterr().out
