"""trailmix changes nothing that belongs to the whole process, even for a moment."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib as mpl

import trailmix as tm
from planted_results import fit, hostile, routines, weeks
from trailmix.cli import main


def test_no_source_swaps_a_setting_or_warns_on_its_own():
    calls = "catch_warnings|simplefilter|filterwarnings|rc_context|option_context|to_html|to_string"
    package = Path(tm.__file__).parent
    found = [
        (file.name, call)
        for file in package.rglob("*.py")
        for call in re.findall(rf"\b({calls}|warnings\.warn)\(", file.read_text("utf-8"))
    ]
    assert found == [("notices.py", "warnings.warn")]


def test_pictures_from_threads_are_the_same_and_set_nothing(monkeypatch):
    found = fit(hostile(weeks()), 2)
    jobs = [lambda: tm.plot.initial(found), lambda: tm.plot.routine(routines(), 0)]
    alone = [job()._repr_png_() for job in jobs]
    written = []
    monkeypatch.setattr(mpl.RcParams, "__setitem__", lambda _, key, value: written.append(key))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda job: job()._repr_png_(), jobs * 2))
    assert together == alone * 2
    assert not written


def test_the_users_settings_do_not_restyle_a_picture():
    found = fit(hostile(weeks()), 2)
    theirs = {"font.size": 20, "font.family": "serif", "text.color": "red", "axes.grid": True}
    theirs |= {"text.usetex": True, "axes.facecolor": "black", "figure.autolayout": True}
    with mpl.rc_context(theirs):
        styled = tm.plot.transitions(found)
    assert styled._repr_png_() == tm.plot.transitions(found)._repr_png_()


def test_a_program_can_run_a_command_from_a_thread(tmp_path, capsys):
    tm.MarkovMixture(1).fit([list("abab")]).save(tmp_path / "model.npz")
    (tmp_path / "new.txt").write_text("a b zoo a\n")
    handler = signal.getsignal(signal.SIGTERM)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(main, ["predict", f"{tmp_path}/model.npz", f"{tmp_path}/new.txt"])
    assert running.result() == 0
    assert "note: 1 events" in capsys.readouterr().err
    assert signal.getsignal(signal.SIGTERM) is handler
