"""SciPy's sparse matrices as costs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import sinkbridge as sb

# The pair (0, 0) is allowed at no cost, and (0, 1) is forbidden.
PAIRS = ([0.0, 3.0, 2.0], ([0, 1, 1], [0, 0, 1]))


@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
def test_stored_entries_are_the_allowed_pairs(kind, dtype):
    s = sb.solve(kind(PAIRS, dtype=dtype), [0.3, 0.7], [0.6, 0.4], tol=1e-12)
    assert_allclose(s.plan(), [[0.3, 0], [0.3, 0.4]], atol=1e-12)
    assert_allclose(s.largest(2).toarray(), s.plan())
    assert s.transport_cost == pytest.approx(1.7)


def test_unsorted_and_repeated_entries_mean_what_they_do_to_scipy():
    indices, starts = np.array([0, 1, 0, 1], np.int64), np.array([0, 1, 4], np.int64)
    cost = sparse.csr_array(([0.0, 1.5, 3.0, 0.5], indices, starts))
    assert sb.solve(cost, [0.3, 0.7], [0.6, 0.4]).transport_cost == pytest.approx(1.7, rel=1e-5)
    assert cost.nnz == 4


def test_infeasible_weights_are_named():
    with pytest.raises(sb.InfeasibleError, match=r"\[0\] hold 0.6, .*\[0\], which hold 0.3"):
        sb.solve(sparse.csr_array(PAIRS), [0.6, 0.4], [0.3, 0.7])


def test_bad_matrices_are_named():
    with pytest.raises(ValueError, match="pads with zeros"):
        sb.solve(sparse.csr_array(PAIRS).tobsr())
    with pytest.raises(ValueError, match="NaN"):
        sb.solve(sparse.csr_array([[np.nan]]))
