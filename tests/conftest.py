import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import trailmix as tm
from trailmix import _core

settings.register_profile(
    "trailmix",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("trailmix")


@pytest.fixture(params=_core.available_isas())
def isa(request):
    """Run the test once on each instruction set that this machine has."""
    before = _core.active_isa()
    _core.set_isa(request.param)
    yield request.param
    _core.set_isa(before)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets; `reference/` stands beside it."""
    if not os.environ.get("TRAILMIX_DATA"):
        pytest.skip("TRAILMIX_DATA is not set")
    return Path(os.environ["TRAILMIX_DATA"]).resolve()


@pytest.fixture(scope="session")
def python():
    """Run code in a new interpreter, with extra environment variables, and give its output."""

    def run(code, **variables):
        done = subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout.strip()

    return run


@pytest.fixture
def blank_pictures(monkeypatch):
    """For tests of other things: reports get no pictures, which are most of their cost."""
    pictures = {name: lambda *args, **options: None for name in tm.plot.__all__}
    monkeypatch.setattr(
        "trailmix.report.page._embedded", lambda figure: {"data": "", "width": 1, "height": 1}
    )
    monkeypatch.setattr(
        "trailmix.report.page.plot",
        SimpleNamespace(**pictures | {"state_colors": tm.plot.state_colors}),
    )
