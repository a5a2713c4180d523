import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from fastda import _kernels

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(params=_kernels.cpu.supported())
def isa(request):
    """Runs a test on each instruction set that the CPU has."""
    before = _kernels.isa
    _kernels.use(request.param)
    yield request.param
    _kernels.use(before)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def r():
    """Results stored by reference/generate.R."""
    directory = Path(__file__).parent / "reference"
    parts = {path.stem: json.loads(path.read_text()) for path in directory.glob("*.json")}
    results = {"sda": parts.pop("sda")}
    return results | {name: value for part in parts.values() for name, value in part.items()}


@pytest.fixture(scope="session")
def public_data():
    directory = os.environ.get("FASTDA_TEST_DATA")
    if not directory:
        pytest.skip("FASTDA_TEST_DATA is not set")
    return Path(directory)
