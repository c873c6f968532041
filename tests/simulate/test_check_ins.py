import numpy as np
import pytest

import trailmix as tm


def test_each_kind_follows_its_planted_chain():
    simulated = tm.simulate.check_ins(600, random_state=0)
    data = tm.read_events(simulated.log, user="user", time="time", state="category", period="week")
    assert len(data) == 600 * 6
    kind = simulated.users.set_index("user")["kind"].cat.codes[data.users].to_numpy()
    assert (simulated.model.predict(data) == kind).mean() > 0.99
    np.testing.assert_allclose(np.bincount(kind) / len(kind), simulated.model.weights_, atol=0.05)


def test_a_seed_gives_one_log():
    first, second = (tm.simulate.check_ins(1, 2, random_state=3).log for _ in range(2))
    assert first.equals(second)
    assert first["time"].is_monotonic_increasing


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="noise"):
        tm.simulate.check_ins(noise=2)
    with pytest.raises(tm.LimitError):
        tm.simulate.check_ins(10**12)
