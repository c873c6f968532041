"""Threads, forks, signals and memory, each in a process of its own where need be."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import trailmix as tm
from mixture_twins import planted

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or /proc")
DATA = """
import numpy as np, trailmix as tm
def noise(n, length, n_states):
    codes = np.random.default_rng(0).integers(n_states, size=n * length)
    return tm.Sequences.from_codes(codes, np.arange(n + 1) * length, list(range(n_states)))
"""


def test_two_python_threads_fit_at_once():
    sequences = planted(3, 6).sample(500, 10, random_state=0)

    def fit(_):
        return tm.MarkovMixture(3, random_state=0).fit(sequences).log_likelihood_

    with ThreadPoolExecutor(2) as pool:
        assert [*pool.map(fit, range(2))] == [fit(0)] * 2


@linux
def test_a_forked_pool_after_a_threaded_fit(python):
    assert (
        python(f"""{DATA}
import multiprocessing
def fit(_):
    model = tm.MarkovMixture(2, n_init=2, n_threads=2, random_state=0)
    return model.fit(noise(300, 9, 4)).log_likelihood_
first = fit(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(fit, range(2)) == [first] * 2)
""")
        == "True"
    )


@linux
@pytest.mark.skipif(not tm.build_info()["openmp"], reason="built without OpenMP")
@pytest.mark.parametrize("imported_before", ["import trailmix", ""])
def test_a_fork_after_another_library_has_used_libgomp(python, imported_before):
    code = f"""
import ctypes, os, signal
{imported_before}
nothing = ctypes.CDLL(None).getpid
ctypes.CDLL("libgomp.so.1").GOMP_parallel(nothing, None, 2, 0)
if os.fork() == 0:
    signal.alarm(60)
    exec({DATA!r})
    tm.MarkovMixture(2, n_init=2, n_threads=2, random_state=0).fit(noise(300, 9, 4))
    os._exit(0)
print(os.wait()[1])
"""
    assert python(code) == "0"


@linux
@pytest.mark.parametrize("imported_before", ["import trailmix", ""])
def test_a_forked_child_keeps_its_threads(python, imported_before):
    code = f"""
import os
{imported_before}
if os.fork() == 0:
    import trailmix
    print(trailmix.build_info()["threads"], flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code, OMP_NUM_THREADS="3") == ("3" if tm.build_info()["openmp"] else "1")


@linux
@pytest.mark.parametrize("method", ["em", "search"])
def test_ctrl_c_ends_an_endless_fit(python, method):
    assert (
        python(f"""{DATA}
import os, signal, threading
model = tm.MarkovMixture(9, method="{method}", n_init=100_000, max_iter=10**9, tol=0)
sequences = noise(5000, 20, 9)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    model.fit(sequences)
except KeyboardInterrupt:
    print("stopped", hasattr(model, "weights_"))
""")
        == "stopped False"
    )


@linux
@pytest.mark.memory
@pytest.mark.parametrize(("n_states", "order"), [(5000, 1), (1000, 2)])
def test_memory_follows_the_observed_transitions(python, n_states, order):
    peak_kb = python(f"""{DATA}
import re
sequences = noise(32_000, 20, {n_states})
model = tm.MarkovMixture(8, order={order}, n_init=2, max_iter=6, random_state=0).fit(sequences)
model.predict(sequences)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
""")
    assert int(peak_kb) * 1024 < 1e9


@linux
@pytest.mark.memory
def test_refusals_under_a_memory_cap(python):
    lines = python(f"""{DATA}
import resource, psutil
sequences = noise(20_000, 20, 20_000)
model = tm.MarkovMixture(2, method="em", max_iter=1, n_threads=1).fit(sequences)
cap = psutil.Process().memory_info().vms + 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for job in (
    lambda: model.transitions_,
    lambda: model.forecast(sequences),
    lambda: model.sample(10**6, 10**4),
    lambda: tm.MarkovMixture(1000, n_threads=1).fit(sequences),
):
    try:
        job()
    except tm.LimitError as error:
        print(error)
""").splitlines()
    assert len(lines) == 4
    assert all("GB is free" in line for line in lines)
    assert "transition_table()" in lines[0]
