import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import trailmix as tm
from mixture_twins import planted
from trailmix.base import runtime
from trailmix.base.notices import quietly, warn


@pytest.mark.parametrize(
    ("line", "folder", "name"),
    [
        ("0::/jobs/7/step", ".", "memory.max"),
        ("4:memory:/jobs/7/step", "memory", "memory.limit_in_bytes"),
    ],
    ids=["version 2", "version 1"],
)
def test_the_limit_of_an_outer_control_group_counts(tmp_path, monkeypatch, line, folder, name):
    (tmp_path / "own").write_text(f"9:cpu:/other\n{line}\n")
    inner = tmp_path / folder / "jobs/7/step"
    inner.mkdir(parents=True)
    (inner / name).write_text("max\n")
    (inner.parent / name).write_text("1000\n")
    monkeypatch.setattr(runtime, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(runtime, "_CGROUP_ROOT", tmp_path)
    assert runtime.free_memory() == 0
    (inner.parent / name).write_text("max\n")
    assert runtime.free_memory() > 0


def test_quiet_belongs_to_one_thread():
    with quietly(), ThreadPoolExecutor(1) as pool:
        warn("held back")
        with pytest.raises(UserWarning, match="given"):  # tests turn warnings into errors
            pool.submit(warn, "given").result()


def test_results_leave_the_warning_filters_alone(monkeypatch):
    sequences = planted(2, 4).sample(100, 20, random_state=0)
    model = tm.MarkovMixture(2, n_init=1, random_state=0).fit(sequences)
    filters, fit, seen = list(warnings.filters), tm.MarkovMixture.fit, []

    def watched_fit(self, data):
        seen.append(warnings.filters == filters)
        return fit(self, data)

    monkeypatch.setattr(tm.MarkovMixture, "fit", watched_fit)
    tm.Clusters(model, sequences).bootstrap(2, random_state=0)
    tm.evaluate_forecasts(model, sequences, sequences)
    assert seen
    assert all(seen)
