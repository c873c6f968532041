"""Waits, profiles, migration and shares by date, each against pandas on the same assignment."""

import io

import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from trailmix.cli import main
from trailmix.results import attribute_profiles, migration, waits

TWO = pd.RangeIndex(2, name="cluster")


def clusters_of(sequences, k=2, **settings):
    model = tm.MarkovMixture(k, n_init=1, n_threads=1, smoothing=1, random_state=0, **settings)
    return tm.Clusters(model.fit(sequences), sequences)


@pytest.fixture(scope="module")
def log():
    log = tm.simulate.check_ins(40, random_state=0).log
    number = pd.factorize(log["user"])[0]
    return log.assign(
        country=np.array(["fr", "=de", None, "$x^$"], object)[number % 4],
        spend=np.where(number % 5 == 0, np.nan, number * 1.5),
        joined=(pd.Timestamp("2020-01-15") + pd.to_timedelta(number * 9, "D")).astype(str),
        email=log["user"] + "@example.org",
    )


@pytest.fixture(scope="module")
def clusters(log):
    weeks = tm.read_events(
        log, user="user", time="time", state="category", period="week",
        attributes=["country", "spend", "joined", "email"],
    )  # fmt: skip
    return clusters_of(weeks[np.random.default_rng(0).permutation(len(weeks))[40:]], 3)


def test_waits_and_durations_are_those_of_a_groupby(clusters):
    events = clusters.sequences.to_frame().astype({"state": object})
    events["cluster"] = clusters.memberships["cluster"].to_numpy()[events["sequence"]]
    following = events.groupby("sequence")[["state", "time"]].shift(-1)
    moves = events.assign(to=following["state"], wait=following["time"] - events["time"])
    expected = moves.groupby(["cluster", "state", "to"])["wait"].agg(["size", "median"])
    found = clusters.waits.set_index(["from", "to"], append=True).sort_index()
    assert found.index.tolist() == expected.index.tolist()
    assert found["count"].tolist() == expected["size"].tolist()
    assert found["median"].tolist() == expected["median"].tolist()

    spans = events.groupby(["cluster", "sequence"])["time"].agg(np.ptp)
    assert clusters.sizes["median_duration"].tolist() == spans.groupby("cluster").median().tolist()


@pytest.mark.parametrize("scale", [1, 0.1, 1e-12])
def test_weighted_quartiles_are_those_of_repeated_values(scale):
    rng = np.random.default_rng(1)
    group, copies = rng.integers(0, 300, 1500), rng.integers(0, 4, 1500)
    micros = rng.integers(0, 50, 1500) * 2
    table = waits.quartiles(group, micros.astype("m8[us]"), copies * scale)
    assert table.index.tolist() == np.unique(group[copies > 0]).tolist()
    for k, row in zip(table.index, table[[*waits.QUARTILES]].to_numpy(), strict=True):
        repeated = np.repeat(micros[group == k], copies[group == k])
        expected = np.quantile(repeated, [0.5, 0.25, 0.75], method="averaged_inverted_cdf")
        assert row.astype(np.int64).tolist() == expected.tolist()


def test_waits_are_true_durations_and_cross_no_gap():
    clock = ["2024-03-31 00:30", "2024-03-31 03:30", "2024-03-31 04:00", "2024-03-31 05:30"]
    log = pd.DataFrame({"time": clock, "state": ["a", "b", "x", "a"]})
    night = tm.read_events(
        log, time="time", state="state", tz="Europe/Paris", state_map={"x": None}
    )
    found = clusters_of(night, 1)
    assert found.waits[["from", "to", "median"]].to_numpy().tolist() == [
        ["a", "b", pd.Timedelta(hours=2)]
    ]
    assert found.sizes["median_duration"][0] == pd.Timedelta(hours=4)


def test_profiles_are_those_of_a_groupby(clusters):
    members = clusters.memberships
    countries = members.fillna({"country": "<missing>"}).groupby("cluster")["country"]
    found = clusters.profile_by("country").set_index("level", append=True)
    found = found[found["count"] > 0]
    assert found["count"].to_dict() == countries.value_counts().to_dict()
    assert found["share"].to_dict() == pytest.approx(countries.value_counts(True).to_dict())

    found, spend = clusters.profile_by("spend"), members.groupby("cluster")["spend"]
    np.testing.assert_allclose(found[["count", "mean", "sum"]], spend.agg(["count", "mean", "sum"]))
    np.testing.assert_allclose(found["missing"], spend.size() - spend.count())


def test_dates_codes_and_many_levels(clusters):
    months = clusters.profile_by("joined").groupby("level", sort=False)["count"].sum()
    assert months.index.is_monotonic_increasing
    assert months.to_dict() == clusters.memberships["joined"].str[:7].value_counts().to_dict()
    pooled = clusters.profile_by("email", n=3)
    assert pooled.loc[0, "level"].tolist()[3:] == ["<other>"]
    np.testing.assert_allclose(pooled.groupby("cluster")["share"].sum(), 1)
    assert clusters.profiled == ["country", "spend", "joined"]

    data = tm.Sequences([["a"]] * 4, weights=[1, 1, 3, 1], attributes={"zone": [7, None, 2, 7]})
    codes = attribute_profiles.profile(data, np.array([0, 0, 0, -1]), TWO, "zone", as_levels=True)
    assert codes.loc[0, "level"].tolist() == [2, 7, "<missing>"]
    assert codes.loc[0, "share"].tolist() == pytest.approx([0.6, 0.2, 0.2])
    assert codes.loc[1, "share"].isna().all()


def test_migration_and_shares_by_date_are_those_of_a_groupby(clusters):
    members = clusters.memberships.sort_values("date")
    following = members.groupby("user")[["cluster", "date"]].shift(-1)
    skips = following["date"] - members["date"] > pd.Timedelta(days=7)
    moves = members.assign(to=following["cluster"], skips=skips).groupby(["cluster", "to"])["skips"]
    found = clusters.migration[clusters.migration["count"] > 0]
    assert found["count"].to_dict() == moves.size().to_dict()
    assert found["after_a_break"].to_dict() == moves.sum().to_dict()
    assert skips.any()
    np.testing.assert_allclose(found["share"].groupby("from").sum(), 1)

    expected = pd.crosstab(members["date"], members["cluster"], normalize="index")
    shares = clusters.shares_by_date()["share"].unstack()
    assert shares.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(shares, expected)


def test_without_times_users_move_in_the_given_order():
    data = tm.Sequences([["a"]] * 5, users=["u", "v", "u", "v", "u"], weights=[1, 1, 3, 1, 1])
    table = migration.migration(data, np.array([0, 0, 1, 0, 1]), 2)
    assert table["share"].tolist() == pytest.approx([0.25, 0.75, 0, 1])
    assert "after_a_break" not in table


def test_dates_follow_the_local_clock():
    late = pd.Timestamp("2024-01-31 23:00", tz="America/New_York")
    data = tm.Sequences([["a"], [], ["a"]], times=[[late], [], [late + pd.Timedelta(hours=2)]])
    table = migration.shares_by_date(data, np.array([0, 0, 1]), 2, "month")
    assert table["count"].unstack().to_numpy().tolist() == [[1, 0], [0, 1]]
    assert table.index.unique("date").astype(str).tolist() == ["2024-01-01", "2024-02-01"]


def test_intervals_cover_the_truth_when_a_users_sequences_are_alike():
    rng, n_users, each = np.random.default_rng(0), 60, 12
    user = np.repeat(np.arange(n_users), each)
    covered = []
    for _ in range(100):
        # Half of the users hardly ever switch, and half nearly always do.
        switches = rng.random(len(user)) < rng.choice([0.1, 0.9], n_users)[user]
        first = rng.integers(0, 2, (n_users, 1))
        cluster = ((first + switches.reshape(n_users, each).cumsum(axis=1)) % 2).ravel()
        about = {"rich": (rng.random(n_users) < 0.3)[user], "age": rng.normal(40, 9, n_users)[user]}
        data = tm.Sequences.from_codes([], np.zeros(len(user) + 1, int), [], user, None, about)
        truths = [
            (attribute_profiles.profile(data, cluster, TWO, "rich").iloc[1], 0.3),
            (attribute_profiles.profile(data, cluster, TWO, "age").iloc[0], 40),
            (migration.migration(data, cluster, 2).loc[0, 1], 0.5),
        ]
        covered.append([row["low"] <= truth <= row["high"] for row, truth in truths])
    assert np.mean(covered, axis=0).min() >= 0.9


def test_what_the_data_cannot_support_is_refused_and_left_out(clusters):
    bare = clusters_of(tm.Sequences([["a", "b"], ["b", "b"]]), 1)
    calls = {
        "no times": lambda: bare.waits,
        "no users": lambda: bare.migration,
        "no dates": bare.shares_by_date,
        "no attribute 'age'; these sequences have none": lambda: bare.profile_by("age"),
        "period": lambda: clusters.shares_by_date("fortnight"),
        "by='sequence'": lambda: clusters_of(clusters.sequences, by="user").migration,
        "more than one": lambda: (
            clusters_of(tm.Sequences([["a"], ["b"]], users=[1, 2]), 1).migration
        ),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
    names = {"waits", "migration", "shares_by_date", "profile_levels", "profile_numbers"}
    assert names.isdisjoint(bare.tables())
    assert names <= clusters.tables().keys()


def test_pictures_show_the_tables(clusters):
    ax = tm.plot.shares_by_date(clusters).axes[0]
    first_date = clusters.memberships["date"].min()
    assert ax.get_xticklabels()[0].get_text() == f"{first_date:%Y-%m-%d}"
    means = tm.plot.profile(clusters, "spend").axes[0].lines[0].get_xdata()
    np.testing.assert_allclose(means, clusters.profile_by("spend")["mean"])
    cells = tm.plot.migration(clusters).axes[0].images[0].get_array()
    np.testing.assert_allclose(cells, clusters.migration["share"].unstack())
    figure = tm.plot.waits(clusters, only=[1], n=1)
    median = clusters.waits.loc[1, "median"].iloc[0].total_seconds()
    assert 10 ** figure.axes[0].lines[0].get_xdata()[0] == pytest.approx(median)
    figure.savefig(io.BytesIO(), format="png")


def test_the_command_profiles_a_column_that_the_fit_does_not_use(log, tmp_path, capsys):
    log.to_csv(tmp_path / "log.csv", index=False)
    options = "--user user --time time --state category --period week -k 2 --n-init 1"
    options += " --profile-by email spend date"
    main(["cluster", str(tmp_path / "log.csv"), *options.split(), "-o", str(tmp_path / "out")])
    assert "By spend, with 95% limits" in capsys.readouterr().out
    levels = pd.read_csv(tmp_path / "out/profile_levels.csv")
    assert levels["attribute"].unique().tolist() == ["email", "date"]
    assert pd.read_csv(tmp_path / "out/waits.csv")["median_seconds"].min() > 0
    assert "Change over time" in (tmp_path / "out/report.html").read_text()


def test_copies_count_as_repeated_sequences():
    start = np.datetime64("2024-01-01T00")
    times = [[start, start + np.timedelta64(hours, "h")] for hours in (1, 5, 9)]
    data = tm.Sequences([["a", "b"]] * 3, times=times, counts=[4, 1, 1])
    found = clusters_of(data, 1)
    assert found.waits[["count", "median"]].to_numpy().tolist() == [[6, pd.Timedelta(hours=1)]]
    assert found.sizes["median_duration"][0] == pd.Timedelta(hours=1)


def test_an_attribute_of_lists_is_profiled_by_its_text():
    data = tm.Sequences([["a"]] * 3, attributes={"tags": [["x"], ["x", "y"], ["x"]]})
    table = attribute_profiles.profile(data, np.zeros(3, int), TWO, "tags").loc[0]
    assert table[["level", "count"]].to_numpy().tolist() == [["['x']", 2], ["['x', 'y']", 1]]
