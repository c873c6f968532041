import numpy as np
import pytest
from scipy.stats import mannwhitneyu

import trailmix as tm
from planted_chains import STATES, fitted, planted
from trailmix.base.notices import quietly
from trailmix.cli import main


def described(model, data):
    with quietly():  # unknown states
        return tm.Clusters(model, data)


def auc(scores, n_planted):
    odd, usual = scores[-n_planted:], scores[:-n_planted]
    return mannwhitneyu(odd, usual).statistic / (len(odd) * len(usual))


@pytest.mark.parametrize("end", [False, True])
def test_the_core_agrees_with_numpy(isa, end):
    model = planted(end=end)
    data = model.sample(30, 12, random_state=0)
    oddness = tm.Clusters(model, data)._oddness
    for i, row in enumerate(data):
        codes = [*map(STATES.index, row), *[4] * (end and not data.unfinished[i])]
        moves = model.transitions_[:, codes[:-1], codes[1:]].T
        chances = np.vstack([model.initial_[:, codes[0]], moves])
        so_far = np.cumprod(chances, axis=0) @ model.weights_
        lower = np.minimum(so_far / np.append(1, so_far[:-1]), chances @ model.weights_)
        assert oddness.n_steps[i] == len(codes)
        assert oddness.mean_loss[i] == pytest.approx(-np.log(lower).mean(), rel=1e-5)
        assert oddness.worst_chance[i] == pytest.approx(lower[oddness.worst_step[i]], rel=1e-5)


@pytest.mark.parametrize("options", [{"personal": True, "order": 2}, {"order": 0, "clock": "step"}])
def test_one_chain_gives_the_likelihood(options):
    data = [[*row[:5], None, *row[5:]] for row in planted().sample(100, 15, random_state=0)]
    clusters = fitted(data, 1, **options)
    totals = clusters._oddness.mean_loss * clusters._oddness.n_steps
    assert totals == pytest.approx(-clusters.model.score_samples(data), rel=1e-5)


@pytest.mark.parametrize("end", [False, True])
def test_surprise_does_not_follow_length(end):
    model = planted(end=end)
    lengths = None if end else np.random.default_rng(0).integers(1, 100, 4000)
    data = model.sample(4000, lengths, random_state=1)
    surprise = tm.Clusters(model, data).surprise
    assert abs(np.corrcoef(surprise, data.lengths)[0, 1]) < 0.08
    assert (surprise.mean(), surprise.std()) == pytest.approx((0, 1), abs=0.12)
    assert list(tm.Clusters(model, data[:5]).surprise) == list(surprise[:5])


@pytest.mark.parametrize("end", [False, True])
def test_an_unknown_state_always_raises_the_surprise(end):
    model, rng = planted(end=end), np.random.default_rng(0)
    rows = [[STATES[s] for s in rng.integers(4, size=n)] for n in rng.integers(1, 300, 200)]
    places = [rng.integers(len(row)) for row in rows]
    replaced = [[*row[:t], "new", *row[t + 1 :]] for row, t in zip(rows, places, strict=True)]
    longer = [[*row, "new"] for row in rows]
    scores = described(model, rows + replaced + longer).surprise.to_numpy().reshape(3, -1)
    assert (scores[1:] > scores[0]).all()


def test_reasons_name_the_step():
    moves = [[0, 1, 0, 0], [0, 0.001, 0.999, 0], [0, 0, 0, 1], [0, 0, 0, 1]]
    model = tm.MarkovMixture.from_parameters([1], [[1, 0, 0, 0]], [moves], [*"abc", "<end>"])
    rows = [[*"abc"], [*"abbc"], [*"bc"], [*"ab"], [*"axc"], ["a", None, *"bbc"], [None]]
    clusters = described(model, tm.Sequences(rows, users=[*"tuvwxyz"]))
    table = clusters.unusual(10)
    rare = "it goes from b to b, which the model gives a chance of 1 in 1,000."
    assert table["reason"].drop(0).to_dict() == {
        1: f"At step 3 {rare}",
        2: "It starts with b, which the model rules out.",
        3: "It ends after b, which the model rules out.",
        4: "Step 2 is x, a state that the model does not know.",
        5: f"At step 4 {rare}",
    }
    assert list(table["user"].iloc[[0, -1]]) == ["x", "t"]
    assert np.isfinite(clusters.surprise).all()
    assert clusters.surprise[6] == 0
    with pytest.raises(ValueError, match="n must"):
        clusters.unusual(0)


def test_a_start_or_an_end_that_was_not_seen_is_not_judged():
    data = tm.Sequences([[*"abc"], [*"abc"], [*"abxc"]], unfinished=[False, True, True])
    data = data._with(_began_earlier=np.array([False, False, True]))
    clusters = described(planted(end=True), data)
    assert list(clusters._oddness.n_steps) == [4, 3, 3]
    assert clusters.unusual(1).loc[2, "step"] == 3


def test_the_commands_list_unusual_sequences(tmp_path, capsys):
    (tmp_path / "old.txt").write_text("a b c\n" * 200 + "c b a\n")
    (tmp_path / "new.txt").write_text("a b c\na x c\n")
    old, new, model = (str(tmp_path / name) for name in ("old.txt", "new.txt", "model.npz"))
    assert main(["cluster", old, "-k", "1", "--unusual", "1"]) == 0
    assert "Sequence 200. " in capsys.readouterr().out
    fitted(tm.read_lines(old), 1).model.save(model)
    assert main(["predict", model, new, "--unusual", "1", "-o", str(tmp_path)]) == 0
    assert "Sequence 1. Step 2 is x" in capsys.readouterr().out
    assert len((tmp_path / "unusual.csv").read_text().splitlines()) == 2


@pytest.mark.parametrize("kind", ["reversed", "unknown"])
def test_cases_planted_in_sepsis_are_found(data_dir, kind):
    path, rng = data_dir / "sepsis.csv.gz", np.random.default_rng(0)
    with quietly():
        cases = [*tm.read_events(path, session="case:concept:name", state="concept:name")]
    odd = [cases[i].copy() for i in rng.choice(len(cases), 20, replace=False)]
    for case in odd:
        if kind == "reversed":
            case.reverse()
        else:
            case[rng.integers(len(case))] = "new"
    assert auc(described(fitted(cases, 4).model, cases + odd).surprise, 20) >= 0.95
    assert auc(fitted(cases + odd, 4).surprise, 20) >= 0.95
