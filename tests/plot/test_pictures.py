import io
import subprocess
import sys
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex, to_rgb
from matplotlib.text import Text
from numpy.testing import assert_allclose

import trailmix as tm
from planted_results import HOSTILE, clusters, days, fit, hostile, routines, weeks
from trailmix.plot.colors import PALETTE

OF_CLUSTERS = ["initial", "transitions", "journeys", "members", "shares"]


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


def assert_readable(figure):
    """Nothing is cut off, and no upright labels overlap."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    box, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(box.x0, box.y0, width - box.x1, height - box.y1) > -0.01
    assert width < 11
    labels = [*figure.texts, *(t for key in figure.legends for t in key.get_texts())]
    labels += [
        t
        for ax in figure.axes
        if not ax.get_yticklabels()[24:]
        for t in ax.get_yticklabels()
        if ax.images
    ]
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
    import pandas as pd

    tm.write_results(large, tmp_path)
    exported = pd.read_csv(tmp_path / "transitions.csv").set_index(["cluster", "from", "to"])
    states, figure = [*tm.plot.state_colors(large)], tm.plot.transitions(large)
    for k, ax in enumerate(figure.axes[:3]):
        drawn, table = ax.images[0].get_array(), large.transition_matrix(k).loc[states, states]
        assert_allclose(drawn[~drawn.mask], table.to_numpy()[~drawn.mask])
        both = exported["probability"][k].align(table.stack(), join="inner")
        assert len(both[0]) > 10
        assert_allclose(*both, atol=1e-12)
    assert len({ax.images[0].get_clim() for ax in figure.axes[:3]}) == 1
    starts = pd.read_csv(tmp_path / "states.csv").set_index(["cluster", "state"])["initial"]
    for k, ax in enumerate(tm.plot.initial(large).axes):
        assert_allclose([bar.get_width() for bar in ax.patches], starts[k][states], atol=1e-12)


def test_shares_are_stacked_as_in_the_table():
    table = clusters().shares_by_step(20).loc[2][clusters().states]
    (areas,) = tm.plot.shares(clusters(), only=[2], steps=20).axes[0].collections
    edges = [outline.vertices[1:-2:2, 1] for outline in areas.get_paths()[::-1]]
    assert_allclose(edges, table.cumsum(axis=1).T)


def test_a_state_has_one_colour_everywhere():
    found, colors = clusters(), tm.plot.state_colors(clusters())
    assert tm.plot.state_colors(fit(weeks()[:100], 2)) == colors
    bars = tm.plot.initial(found).axes[0].patches
    assert [to_hex(bar.get_facecolor()) for bar in bars] == [*colors.values()]
    for draw in (tm.plot.journeys, tm.plot.members, tm.plot.shares):
        (key,) = draw(found).legends
        pairs = zip(key.get_texts(), key.get_patches(), strict=True)
        assert {t.get_text(): to_hex(p.get_facecolor()) for t, p in pairs} == colors
    image = tm.plot.members(found, only=[0], n=1, steps=6).axes[0].images[0].get_array()
    assert [*map(to_hex, image[0])] == [colors[s] for s in found.members(1)["states"].iloc[0][:6]]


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
    assert figure.axes[0].images[0].get_array().shape[1] == 48
    colors = tm.plot.state_colors(found) | {None: "#ffffff"}
    best = found.top_days.query("routine == 1")["sequence"].iloc[0]
    assert [*map(to_hex, figure.axes[1].images[0].get_array()[0])] == [
        colors[s] for s in data[best]
    ]


def test_the_choice_rings_the_best():
    choice = tm.select_clusters(
        weeks(), range(2, 6), order=[1, 2], criterion="bic", n_init=2, random_state=0
    )
    figure = tm.plot.choice(choice)
    assert_readable(figure)
    first, _, ring = figure.axes[0].lines
    assert_allclose(first.get_ydata(), choice.table.query("order == 1")["bic"])
    assert [*ring.get_xdata()] == [4]
    topics = tm.select_topics(days(), [1, 4], n_sweeps=20, random_state=0)
    assert [*tm.plot.choice(topics).axes[0].lines[-1].get_xdata()] == [4]


def test_convergence_draws_the_trace():
    for found, trace in (
        (clusters(), clusters().model.trace_),
        (routines(), routines().trace["log_joint"]),
    ):
        figure = tm.plot.convergence(found)
        assert_readable(figure)
        assert_allclose(figure.axes[0].lines[0].get_ydata(), trace)


def test_odds_ratios_are_those_of_the_table():
    found = fit(weeks(), covariates=["young", "x"])
    figure = tm.plot.coefficients(found)
    assert_readable(figure)
    expected = found.coefficients.loc[2, "odds_ratio"].iloc[1:]
    assert_allclose(figure.axes[1].lines[1].get_xdata(), expected)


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
