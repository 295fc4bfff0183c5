import importlib
import os
import signal

import numpy as np
import pytest
from support import squared_distances

import sinkbridge as sb

# A shell starts a background job with Ctrl-C ignored, and the tests of that would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--torch", action="store_true", help="fail if PyTorch is missing")


def pytest_configure(config):
    # Once it is loaded, `importorskip` has no reason to skip.
    if config.getoption("--torch"):
        try:
            importlib.import_module("torch")
        except ImportError as error:
            raise pytest.UsageError(f"--torch needs requirements-torch.txt: {error}") from error


@pytest.fixture
def clouds():
    """Two clouds large enough for the solver to use threads."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(600, 3)), rng.normal(size=(500, 3)) + 1


@pytest.fixture
def cost(clouds):
    return squared_distances(*clouds)


@pytest.fixture(scope="session")
def gpu():
    """Skips a test if the machine has no adapter, unless SINKBRIDGE_REQUIRE_GPU is set."""
    if not sb.gpus() and "SINKBRIDGE_REQUIRE_GPU" not in os.environ:
        pytest.skip("this machine has no GPU adapter")
    return "gpu"
