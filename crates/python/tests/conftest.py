import signal

import numpy as np
import pytest

# A shell starts a background job with Ctrl-C ignored, and the tests of that would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def clouds():
    """Two clouds large enough for the solver to use threads."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(600, 3)), rng.normal(size=(500, 3)) + 1


@pytest.fixture
def cost(clouds):
    x, y = clouds
    return ((x[:, None] - y) ** 2).sum(2)
