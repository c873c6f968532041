import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import trailmix as tm
from planted_results import HOSTILE, clusters, days, fit, hostile, routines, weeks

# Frames give exact widths. Without the page's own policy, only escaping stands between a label
# and a script.
PROBE = """<!doctype html><meta charset="utf-8"><body>FRAMES<script>
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")]
  .map(({contentDocument: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].map(image => image.naturalWidth),
    active: page.querySelectorAll("script, [onerror]").length,
    fetched: page.defaultView.performance.getEntriesByType("resource").length,
    first: page.querySelector("h2").innerText,
    text: page.body.innerText,
  })));
</script>"""


def page_of(results, folder, **more):
    tm.write_report(results, folder / "report.html", **more)
    return (folder / "report.html").read_text("utf-8")


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
@pytest.mark.parametrize("kind", ["clusters", "routines"])
def test_in_a_browser_wide_and_narrow(kind, tmp_path):
    if kind == "clusters":
        results = fit(hostile(weeks()), end_state=True, covariates=["young"])
    else:
        data = hostile(days())
        results = tm.Routines(tm.DNTM(3, n_sweeps=30, random_state=0).fit(data), data)
    results.names = [HOSTILE[0], "x" * 150, *results.names[2:]]
    page = page_of(results, tmp_path, title="</title>" + HOSTILE[4])
    page = html.escape(re.sub('<meta http-equiv="Content-Security-Policy".*>', "", page))
    frames = "".join(f'<iframe width="{w}" srcdoc="{page}"></iframe>' for w in (1300, 340))
    (tmp_path / "probe.html").write_text(PROBE.replace("FRAMES", frames), "utf-8")
    command = [
        "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom",
        "--disable-background-networking", f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "probe.html").as_uri(),
    ]  # fmt: skip
    plain = os.environ | {"LD_PRELOAD": ""}  # the browser cannot run under a sanitizer
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=plain, timeout=120)
    wide, narrow = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.S)[1]))
    for seen in (wide, narrow):
        assert (seen["overflow"], seen["active"], seen["fetched"]) == (0, 0, 0)
        assert seen["first"] == "Findings"
        assert len(seen["images"]) >= 4
        assert min(seen["images"]) > 300
        assert all(label in seen["text"] for label in HOSTILE)


def test_the_findings_come_first_and_nothing_is_fetched(tmp_path):
    for results in (clusters(), routines()):
        page = page_of(results, tmp_path)
        findings = page[: page.index("<img")]
        assert all(html.escape(name) in findings for name in results.names)
        links = re.findall(r'(?:src|href)="(.{5})', page)
        assert all(link == "data:" or link.startswith("#") for link in links)


def test_every_option_at_once(tmp_path):
    codes, offsets = weeks().codes.copy(), weeks().offsets
    codes[(codes == 0) & (np.roll(codes, 1) == 4)] = 1  # no bar after a hotel
    data = tm.Sequences.from_codes(
        codes, offsets, weeks().states, weeks().users, attributes=weeks().attributes
    )
    choice = tm.select_clusters(
        data, [3, 4], order=2, end_state=True, by="user", covariates=["young"],
        forbidden=[("hotel", "bar")], criterion="aic", n_init=2, random_state=0,
    )  # fmt: skip
    found = tm.Clusters(choice, data, goals=["museum"])
    found.bootstrap(3, random_state=0)
    tm.write_results(found, tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    for words in (
        "Who reaches what",
        "Who is in which",
        "How many clusters",
        "Best by",
        "Stability",
        "rules out",
    ):
        assert words in page
    for name in ("reach", "coefficients", "choice", "stability", "intervals", "users"):
        assert (tmp_path / f"{name}.csv").read_text("utf-8").count("\n") > 2
    assert all(found.transition_matrix(k).loc["hotel", "bar"] == 0 for k in found.sizes.index)


ODD = {
    "one event": ([["a"]], 1, {}),
    "no transitions": ([["a"], ["b"], []] * 5, 2, {}),
    "more clusters than sequences": ([list("ab"), list("ab")], 4, {"smoothing": 0}),
    "mixed and reserved labels": ([[1, "1", "<start>", None], ["<other>", 2, "a\nb"]] * 5, 2, {}),
    "ends at once": ([[1], [2, None]] * 5, 2, {"end_state": True, "order": 3}),
}


@pytest.mark.filterwarnings("ignore:.*nothing to score")
@pytest.mark.parametrize("case", ODD)
def test_odd_clusters_still_give_a_page(case, tmp_path):
    rows, k, params = ODD[case]
    found = fit(tm.Sequences(rows), k, **params)
    tm.write_results(found, tmp_path)
    text = re.sub("<[^>]*>", " ", (tmp_path / "report.html").read_text("utf-8")) + repr(found)
    assert not re.search(r"\b(nan|inf)\b", text)


def test_impossible_sequences_are_reported(tmp_path):
    moves = [[[0, 1], [1, 0]], [[1, 0], [0, 1]]]
    model = tm.MarkovMixture.from_parameters([1, 0], [[1, 0], [1, 0]], moves, ["a", "b"])
    found = tm.Clusters(model, [list("abab"), list("bbb")])
    assert "impossible under this model" in page_of(found, tmp_path)


def test_routines_of_plain_sequences_with_topics_to_spare(tmp_path):
    rows = [list("abcabcabc"), list("abcab")] * 3
    found = tm.Routines(tm.DNTM(8, ngram=3, n_sweeps=20, random_state=0).fit(rows), rows)
    assert "8 routines in 6 sequences" in page_of(found, tmp_path)


def test_a_failure_leaves_the_old_page(tmp_path, monkeypatch):
    (tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(tm.plot, "members", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        page_of(clusters(), tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(TypeError, match="pass Clusters"):
        page_of(clusters().model, tmp_path)
