"""Whatever arrays reach the core, only clear exceptions come out."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixture_twins import planted
from trailmix import _core

MODEL = planted(2, 3)
CHAINS = MODEL._fitted.chains
SEQUENCES = MODEL.sample(12, 30, random_state=0)
KEYS = CHAINS.keys[4:]
GOOD = {
    "space": np.array([3, 1, 0]),
    "timing": np.array([2, 0, 0]),
    "bands": np.full(len(SEQUENCES.codes), -1, np.int16),
    "waits": np.full(len(SEQUENCES.codes), -1, np.int8),
    "codes": SEQUENCES.codes,
    "offsets": SEQUENCES.offsets,
    "runs": np.array([0, 5, 6, 12]),
    "unit_weights": np.ones(3),
    "weights": np.ones(12),
    "keys": KEYS,
    "covariates": np.zeros((3, 0)),
    "logs": np.zeros((len(KEYS), 2)),
    "slopes": np.zeros((0, 2)),
    "intercepts": np.zeros(2),
    "forbidden": np.zeros(0, np.int64),
    "start": np.ones((len(KEYS), 2)),
    "multipliers": np.ones(5),
    "habits": np.ones(5),
    "row_habits": np.ones(4),
    "copies": np.array([1, 5, 0]),
    "unit_of": np.arange(12, dtype=np.int32) % 4 - 1,
    "sizes": np.ones(2),
    "totals": np.ones((len(KEYS), 1)),
    "symbols": np.array([[-2, 0], [1, 2]], np.int32),
    "dense": np.full((2, 4, 3), 1 / 3),
    "mass": np.full((12, 2), 0.5),
    "restarts": np.array([1]),
    "chain_keys": CHAINS.keys,
    "values": CHAINS.values,
    "priors": np.zeros(2),
    "contexts": np.array([1, 3, 4]),
    "posteriors": np.full((3, 2), 0.5),
    "clusters": np.array([0, 1, 1], np.int32),
}


def report(share, best):
    pass


def fit(a, space, units):
    space.observed_cells(units, a["unit_weights"], 2)
    cells = _core.Cells(space, a["keys"])
    counts = _core.Counts(cells, units, a["unit_weights"], a["covariates"], 2)
    logs, start = (a["logs"], a["slopes"], a["intercepts"]), (a["start"], a["slopes"], a["sizes"])
    counts.expect(logs, 2)
    totals = a["totals"], np.zeros((0, 1)), np.ones(1)
    remote = _core.RemoteData(lambda logs: counts.expect(logs, 1), totals, 10**9)
    effort = {
        "accelerate": True,
        "effort": 1,
        "max_steps": 20,
        "tolerance": 1e-6,
        "time_limit": 1,
        "n_threads": 2,
    }
    contexts = _core.Contexts(cells, a["forbidden"])
    prior = _core.Prior(contexts, totals, a["multipliers"], a["multipliers"])
    contexts.learn_back_off([(totals, counts.totals)], True, 2)
    repeats = _core.Repeats(cells, counts, 2)
    contexts.learn_habits(logs, repeats, a["row_habits"], True, 2)
    repeats.draws(prior.pooled_logs(), a["row_habits"], 2)
    personal = _core.PersonalCounts(repeats, a["row_habits"])
    for whole, is_sample in [(remote, True), (personal, False), (counts, False)]:
        data = _core.Dataset(cells, whole, counts, is_sample, None)
        problem = _core.ChainProblem(data, prior, 2, 0)
        outcome = problem.fit([start], search=True, seed=0, report=report, **effort)
    problem.chains(start)
    problem.learn_smoothing(start, counts, True, 2)
    problem.spare_clusters(start)
    problem.lost_information(logs, 2)
    return outcome


def use(a, space, units):
    space.decode(space.encode(a["symbols"]))
    space.count_unscored(units)
    space.sum_by_cell(units, a["keys"], a["mass"])
    _core.chains_from_dense(space, a["dense"])
    space.deal(units, a["copies"], 3, 0, 2)
    personal = _core.Chains(space, a["chain_keys"], a["values"], a["habits"])
    personal.forward(units, a["priors"], True, True, 2)
    personal.forecast_each(units, units, a["unit_of"], a["priors"], 2, 2)
    personal.evaluate(units, a["weights"], a["priors"], 3, 2)
    personal.sample(a["clusters"], np.full(3, 20), 0, 2)
    chains = _core.Chains(space, a["chain_keys"], a["values"], np.zeros(0))
    chains.cell_logs(a["keys"][1:3])
    chains.next_states(a["contexts"], a["posteriors"], 2)
    chains.forecast(units, a["mass"], 2, 2)
    chains.long_run_shares(a["restarts"].tolist(), 2)
    chains.column_sums(2)
    chains.evaluate(units, a["weights"], a["priors"], 3, 2)
    chains.sample(a["clusters"], np.full(3, 20), 0, 2)
    chains.check_probabilities()
    return chains.forward(units, a["priors"], True, True, 2)


def run(job, a):
    n_states, order, end_state = a["space"].ravel().tolist()
    timing = _core.Timing(*a["timing"].ravel().tolist())
    space = _core.StateSpace(n_states, order, bool(end_state), timing)
    return job(
        a, space, _core.Units(a["codes"], a["offsets"], 3, a["runs"], a["bands"], a["waits"])
    )


@st.composite
def spoilt(draw, array):
    array = array.copy()
    how = draw(st.sampled_from(["value", "value", "all", "shorter", "longer", "empty", "flat"]))
    if how in ("value", "all") and array.size:
        odd = [-2, -1, 0, 1, 3, 7, 100]
        if array.dtype == float:
            odd += [np.nan, np.inf, -np.inf, 1e308, 1e-320]
        else:
            odd += [np.iinfo(array.dtype).max, np.iinfo(array.dtype).min]
        at = draw(st.integers(0, array.size - 1)) if how == "value" else slice(None)
        array.flat[at] = draw(st.sampled_from(odd))
    shapes = {"shorter": array[:-1], "longer": np.concatenate([array, array]), "empty": array[:0]}
    return array.ravel() if how == "flat" else shapes.get(how, array)


def test_the_unspoilt_arrays_work():
    assert np.isfinite(run(fit, GOOD).log_likelihood)
    assert np.isfinite(run(use, GOOD)[1]).all()


@settings(max_examples=1200)
@given(st.data())
def test_spoilt_arrays(data):
    name = data.draw(st.sampled_from(sorted(GOOD)))
    arrays = GOOD | {name: data.draw(spoilt(GOOD[name]))}
    for job in (fit, use):
        try:
            run(job, arrays)
        except (ValueError, TypeError) as error:
            message = str(error)
        else:
            continue
        assert "std::" not in message
        assert "vector" not in message


def shifted(buffer):
    return memoryview(bytearray(b"?" + bytes(buffer)))[1:]


def test_arrays_may_start_at_any_byte():
    buffers = []
    message = pickle.dumps((MODEL, SEQUENCES), protocol=5, buffer_callback=buffers.append)
    model, sequences = pickle.loads(message, buffers=map(shifted, buffers))
    assert not model._fitted.chains.values.flags.aligned
    np.testing.assert_array_equal(model.predict_proba(sequences), MODEL.predict_proba(SEQUENCES))
    codes = np.frombuffer(shifted(SEQUENCES.codes), np.int32)
    with pytest.raises(ValueError, match="must be aligned"):
        _core.Units(codes, SEQUENCES.offsets, 3, GOOD["runs"], GOOD["bands"], GOOD["waits"])
