import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from planted_chains import fitted, planted


def misfit_notes(clusters):
    return [note for note in clusters.cautions if "fit_check" in note]


def test_observed_shares_are_counted_from_the_data():
    rng = np.random.default_rng(0)
    rows = [
        [None if rng.random() < 0.1 else s for s in row]
        for row in planted(end=True).sample(200, random_state=0)
    ]
    data = tm.Sequences(rows, weights=rng.uniform(0.2, 2, 200), counts=rng.integers(1, 4, 200))
    table = fitted(data, end_state=True).fit_check
    mass = data.weights * data.counts
    for check, step, state, observed in table[["step", "state", "observed"]].itertuples():
        among = np.ones(200, bool)
        if check == "state":
            here = np.array([row[step - 1] if len(row) >= step else None for row in rows])
            hit, among = here == state, pd.notna(here)
        elif check == "length":
            hit = data.lengths >= step
        else:
            hit = np.array([state in row for row in rows])
        assert observed == pytest.approx(mass[hit].sum() / mass[among].sum())
    assert set(table.index) == {"state", "length", "reach"}


def test_modelled_shares_are_those_of_the_chains():
    model = planted()
    table = tm.Clusters(model, model.sample(5000, 6, random_state=0)).fit_check.loc["state"]
    after_four = np.linalg.matrix_power(model.transitions_, 4)
    exact = np.einsum("k,ki,kij->j", model.weights_, model.initial_, after_four)
    assert table.query("step == 5")["modelled"].to_numpy() == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("n", [5, 30, 1000])
@pytest.mark.parametrize("options", [{}, {"end_state": True}, {"order": 2, "personal": True}])
def test_data_from_the_model_has_no_misfit(n, options):
    end = "end_state" in options
    lengths = None if end else np.random.default_rng(n).integers(1, 30, n)
    data = planted(n, end).sample(n, lengths, random_state=n)
    assert not fitted(data, **options).fit_check["misfit"].any()


def test_repeats_of_a_few_users_are_no_evidence():
    model = planted()
    few = model.sample(8, 10, random_state=0)
    users = np.repeat(np.arange(8), 100)
    repeated = [*few[users]]
    assert not tm.Clusters(model, tm.Sequences(repeated, users=users)).fit_check["misfit"].any()
    assert tm.Clusters(model, repeated).fit_check["misfit"].any()


def test_sequences_that_were_cut_off_are_no_misfit():
    model = planted(end=True)
    whole = model.sample(3000, random_state=0)
    watched = np.random.default_rng(0).integers(1, 10, len(whole))
    rows = [row[:steps] for row, steps in zip(whole, watched, strict=True)]
    marked = tm.Sequences(rows, unfinished=whole.lengths > watched)
    assert not tm.Clusters(model, marked).fit_check["misfit"].any()
    assert tm.Clusters(model, rows).fit_check.loc["length", "misfit"].any()


def test_a_timetable_is_a_caution_that_names_the_options():
    data = [["school"] * 10 + ["work"] * 10] * 100
    state, length, *_ = misfit_notes(fitted(data, 1, end_state=True))
    assert "of sequences in work, where the data have none" in state
    assert 'clock="step"' in state
    assert "last 20 steps or more, where the data have 100%" in length
    assert "end_state" not in state + length


def test_the_option_that_is_named_mends_the_misfit():
    assert not misfit_notes(fitted([["school"] * 10 + ["work"] * 10] * 100, 1, clock="step"))


def test_a_clock_of_the_day_is_simulated_at_the_data_s_times():
    times = [[f"2024-01-01T{hour:02}:00" for hour in range(6, 18)]] * 200
    days = tm.Sequences([["home"] * 6 + ["work"] * 6] * 200, times=times)
    assert misfit_notes(fitted(days, 1))
    timed = fitted(days, 1, clock="day")
    assert not misfit_notes(timed)
    assert timed.surprise.max() < 2


def test_the_picture_shows_the_table():
    clusters = fitted([["school"] * 10 + ["work"] * 10] * 100, 1)
    observed, modelled = tm.plot.fit_check(clusters).axes[1].lines
    rows = clusters.fit_check.loc["state"].query("state == 'work'")
    assert list(observed.get_ydata()) == [0] * 10 + [1] * 10
    assert list(modelled.get_ydata()) == list(rows["modelled"])


def test_mvad_has_nobody_in_higher_education_at_month_24(data_dir):
    clusters = fitted(tm.read_wide(data_dir / "mvad.csv", columns=slice("Jul.93", "Jun.99")), 3)
    row = clusters.fit_check.query("step == 24 and state == 'HE'").iloc[0]
    assert row["observed"] == 0
    assert row["modelled"] == pytest.approx(0.1, abs=0.02)
    share = f"{row['modelled']:.0%}"
    finding = f"24 (Jun.95) the model puts {share} of sequences in HE, where the data have none."
    assert finding in misfit_notes(clusters)[0]
