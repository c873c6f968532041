import pytest

import trailmix as tm
from topics.twins import simulated_days


@pytest.fixture(scope="session")
def days():
    return simulated_days()[0]


@pytest.fixture(scope="session")
def model(days):
    return tm.DNTM(4, n_sweeps=40, random_state=0).fit(days)
