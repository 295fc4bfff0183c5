import numpy as np
import pytest


@pytest.fixture
def clouds():
    """Two clouds large enough for the solver to use threads."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(600, 3)), rng.normal(size=(500, 3)) + 1


@pytest.fixture
def cost(clouds):
    x, y = clouds
    return ((x[:, None] - y) ** 2).sum(2)
