"""The package as a whole: what importing it does, and how it is built."""

import os
import re
import sys
from pathlib import Path

import pytest

import trailmix as tm
from trailmix import _core

PACKAGE = Path(tm.__file__).parent
HEAVY = {"pandas", "scipy", "duckdb", "matplotlib", "jinja2", "tqdm", "sklearn"}
threaded = pytest.mark.skipif(not _core.has_openmp(), reason="built without OpenMP")


def test_only_numpy_is_imported_at_first(python):
    loaded = python("import sys, trailmix; trailmix.MarkovMixture; print(*sys.modules)").split()
    assert not HEAVY & set(loaded)


def test_the_commands_help_needs_only_numpy(python):
    code = "import sys, trailmix.cli; trailmix.cli._parser(['--help']); print(*sys.modules)"
    assert not HEAVY & set(python(code).split())


def test_every_public_name_loads():
    assert all(getattr(tm, name) for name in tm.__all__)
    assert (PACKAGE / "py.typed").exists()


def test_the_stubs_name_what_the_core_has():
    stubs = (PACKAGE / "_core.pyi").read_text()
    named = set(re.findall(r"^(?<!only\n)(?:def |class )?([a-zA-Z]\w*)[(:]", stubs, re.MULTILINE))
    assert named == {name for name in vars(_core) if not name.startswith("_")}


def test_a_lower_instruction_set_can_be_forced(python):
    code = "import trailmix; print(trailmix.build_info()['isa'])"
    assert python(code, TRAILMIX_ISA="baseline") == "baseline"
    with pytest.raises(RuntimeError, match="baseline"):
        python(code, TRAILMIX_ISA="z80")


@threaded
def test_threads_follow_the_environment_and_threadpoolctl(python):
    code = """
import threadpoolctl, trailmix
with threadpoolctl.threadpool_limits(5):
    print(trailmix.build_info()["threads"])
print(trailmix.build_info()["threads"])
"""
    assert python(code, OMP_NUM_THREADS="3").split() == ["5", "3"]


@threaded
@pytest.mark.skipif(sys.platform != "linux" or "OMP_NUM_THREADS" in os.environ, reason="affinity")
def test_threads_follow_cpu_affinity(python):
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert python(f"{pin}; import trailmix; print(trailmix.build_info()['threads'])") == "1"


@threaded
def test_a_team_smaller_than_asked_for_gives_the_same_fit(python):
    code = """
import numpy as np, trailmix as tm
codes = np.random.default_rng(0).integers(6, size=150_000)
days = tm.Sequences.from_codes(codes, np.arange(3001) * 50, range(6))
print(tm.DNTM(3, n_sweeps=20, n_threads=4, random_state=0).fit(days).doc_topic_[:3].tolist())
"""
    assert {python(code, OMP_THREAD_LIMIT=limit) for limit in "13"} == {python(code)}
