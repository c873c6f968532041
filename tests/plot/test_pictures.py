import io
import subprocess
import sys
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose

import trailmix as tm
from planted_results import HOSTILE, clusters, days, fit, hostile, routines, weeks
from seeing import WHITE, Seen, texts
from trailmix.plot.colors import ACCENT, INK, OTHERS, PALETTE

OF_CLUSTERS = ["initial", "transitions", "journeys", "members", "shares"]


def assert_readable(figure):
    """Nothing is cut off, and no upright labels overlap."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    box, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(box.x0, box.y0, width - box.x1, height - box.y1) > -0.01
    assert width < 11
    labels = [*figure.texts, *(t for key in figure.legends for t in key.get_texts())]
    for ax in figure.axes:
        if ax.yaxis_inverted():  # its rows are named, from the top down
            labels += ax.get_yticklabels()
    boxes = [t.get_window_extent().padded(-1) for t in labels if t.get_text()]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.fixture(scope="module")
def large():
    """50,000 sequences over 300 states with long names."""
    rng = np.random.default_rng(0)
    rows = rng.dirichlet(np.full(300, 0.02), (3, 301))
    states = [f"/shop/department/a-rather-long-page-name-{i}" for i in range(300)]
    model = tm.MarkovMixture.from_parameters([0.5, 0.3, 0.2], rows[:, 0], rows[:, 1:], states)
    return tm.Clusters(model, model.sample(50_000, 6, random_state=0))


@pytest.mark.parametrize("name", OF_CLUSTERS)
def test_many_sequences_and_states_stay_readable(large, name):
    figure = getattr(tm.plot, name)(large)
    assert_readable(figure)
    assert len(figure.findobj()) < 3000
    assert any("of 300" in text or "282 other states" in text for text in texts(figure))


def test_plot_table_and_export_agree(large, tmp_path):
    tm.write_results(large, tmp_path)
    exported = pd.read_csv(tmp_path / "transitions.csv").set_index(["cluster", "from", "to"])
    colors, figure = tm.plot.state_colors(large), tm.plot.transitions(large)
    states, seen = [*colors], Seen(figure)
    *panels, scale = figure.axes
    for k, ax in enumerate(panels):
        table = large.transition_matrix(k).loc[states, states]
        both = exported["probability"][k].align(table.stack(), join="inner")
        assert len(both[0]) > 10
        assert_allclose(*both, atol=1e-12)

        has_data = ~large.empty_rows.loc[k, states].to_numpy()
        rows, columns = np.nonzero((table.to_numpy() > 0.001) & has_data[:, None])
        on_the_scale = seen.rgb(scale, 0.5, table.to_numpy()[rows, columns])
        assert_allclose(seen.rgb(ax, columns, rows), on_the_scale, atol=0.02)
        assert {*seen.colors(ax, 0, np.flatnonzero(~has_data))} <= {OTHERS}

    starts = pd.read_csv(tmp_path / "states.csv").set_index(["cluster", "state"])["initial"]
    seen = Seen(tm.plot.initial(large))
    for k, ax in enumerate(seen.figure.axes):
        margin = ax.get_xlim()[1] / 100
        for row, state in enumerate(states):
            length = starts[k][state]
            assert seen.colors(ax, length + margin, row) != [colors[state]]
            if length > 2 * margin:
                assert seen.colors(ax, length - margin, row) == [colors[state]]


def test_shares_are_stacked_as_in_the_table():
    colors = tm.plot.state_colors(clusters())
    table = clusters().shares_by_step(20).loc[2][[*colors]]
    tops, margin = table.cumsum(axis=1), 0.01
    seen = Seen(tm.plot.shares(clusters(), only=[2], steps=20))
    thick = table.stack()[lambda shares: shares > 3 * margin]
    assert len(thick) > 20
    for (step, state), share in thick.items():
        top = tops.loc[step, state]
        edges = [top - share + margin, top - margin]
        assert seen.colors(seen.figure.axes[0], step, edges) == [colors[state]] * 2


def test_a_state_has_one_colour_everywhere():
    found, colors = clusters(), tm.plot.state_colors(clusters())
    assert tm.plot.state_colors(fit(weeks()[:100], 2)) == colors
    for draw in (tm.plot.journeys, tm.plot.members, tm.plot.shares):
        assert Seen(draw(found)).key() == colors
    seen = Seen(tm.plot.members(found, only=[0], n=1, steps=6))
    member = found.members(1)["states"].iloc[0][:6]
    assert seen.colors(seen.figure.axes[0], range(1, 7), 0.5) == [colors[s] for s in member]


@pytest.mark.parametrize(
    "vision",
    [  # Machado, Oliveira and Fernandes (2009), on linear RGB
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    ],
)
def test_colours_differ_for_colour_blind_readers(vision):
    seen = (np.array([*map(to_rgb, PALETTE)]) ** 2.2 @ np.transpose(vision)).clip(0, 1) ** (1 / 2.2)
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 0.08


@pytest.mark.parametrize("name", OF_CLUSTERS)
def test_labels_stay_text(name):
    """As mathematics, `$x^$` raises; a missing glyph warns."""
    figure = getattr(tm.plot, name)(fit(hostile(weeks()), 2))
    assert_readable(figure)
    assert {*HOSTILE[1:3], "_a"} <= {*texts(figure)}
    assert {"東京", r"\u6771\u4eac"} & {*texts(figure)}
    figure.savefig(io.BytesIO(), format="svg")


def test_routines_show_their_profile_and_top_days():
    data = hostile(days())
    found = tm.Routines(tm.DNTM(3, n_sweeps=30, random_state=0).fit(data), data)
    assert_readable(tm.plot.routines(found))
    figure = tm.plot.routine(found, found.names[1])
    assert_readable(figure)
    profile, top_days = figure.axes
    assert profile.get_xlim() == (0, 48)
    colors = tm.plot.state_colors(found) | {None: WHITE}
    best = found.top_days.query("routine == 1")["sequence"].iloc[0]
    assert Seen(figure).colors(top_days, np.arange(48) + 0.5, 0) == [colors[s] for s in data[best]]


def test_the_choice_rings_the_best():
    choice = tm.select_clusters(
        weeks(), range(2, 6), order=[1, 2], criterion="bic", n_init=2, random_state=0
    )
    figure = tm.plot.choice(choice)
    assert_readable(figure)
    seen, ax = Seen(figure), figure.axes[0]
    for row in choice.table.itertuples():
        assert seen.colors(ax, row.n_clusters, row.bic) == [seen.key()[f"order {row.order}"]]
        is_best = (row.n_clusters, row.order) == (4, 1)
        assert seen.is_ringed(ax, row.n_clusters, row.bic, INK) == is_best

    topics = tm.select_topics(days(), [1, 4], n_sweeps=20, random_state=0)
    seen = Seen(tm.plot.choice(topics))
    scores = topics.table["score"].items()
    assert [k for k, score in scores if seen.is_ringed(seen.figure.axes[0], k, score, INK)] == [4]


def test_convergence_draws_the_trace():
    steps = pd.Series(clusters().model.trace_).rename(lambda step: step + 1)
    for found, trace in ((clusters(), steps), (routines(), routines().trace["log_joint"])):
        figure = tm.plot.convergence(found)
        assert_readable(figure)
        assert {*Seen(figure).colors(figure.axes[0], trace.index, trace)} == {ACCENT}


def test_odds_ratios_are_those_of_the_table():
    found = fit(weeks(), covariates=["young", "x"])
    figure = tm.plot.coefficients(found)
    assert_readable(figure)
    seen, ax = Seen(figure), figure.axes[1]
    for row, term in enumerate(found.coefficients.loc[2].iloc[1:].itertuples()):
        just_off_the_line = row + 0.06  # where only the dot reaches
        assert seen.colors(ax, term.odds_ratio, just_off_the_line) == [ACCENT]
        inside = [term.odds_ratio_low * 1.05, term.odds_ratio_high / 1.05]
        assert seen.colors(ax, inside, row) == [ACCENT] * 2
        assert ACCENT not in seen.colors(ax, inside, just_off_the_line)


def test_the_largest_twelve_clusters_are_drawn_and_any_can_be():
    found = fit(weeks(), 14)
    figure = tm.plot.members(found)
    assert len(figure.axes) == 12
    assert any("12 largest of 14" in text for text in texts(figure))
    assert any("cluster 13" in text for text in texts(tm.plot.members(found, only=[13])))


def test_matplotlib_is_left_as_it_was():
    before = dict(mpl.rcParams.copy())
    assert tm.plot.initial(clusters())._repr_png_().startswith(b"\x89PNG")
    assert dict(mpl.rcParams.copy()) == before
    code = "import sys, trailmix.report; sys.exit('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tm.plot.transitions(clusters().model), "pass Clusters"),
        (lambda: tm.plot.routines(clusters()), "pass Routines"),
        (lambda: tm.plot.convergence(weeks()), "pass a fitted model"),
        (lambda: tm.plot.choice(clusters().model), "select_clusters"),
        (lambda: tm.plot.initial(clusters(), only=[9]), "from 0 to 3"),
        (lambda: tm.plot.initial(clusters(), only=0), "only must list"),
        (lambda: tm.plot.transitions(clusters(), states=["zoo"]), "'zoo' is not one"),
        (lambda: tm.plot.coefficients(clusters()), "without covariates"),
        (lambda: tm.plot.routine(routines(), "nap"), "no routine is named"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
