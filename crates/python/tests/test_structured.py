import numpy as np
import pytest

import sinkbridge as sb

RNG = np.random.default_rng(0)
IMAGES = RNG.random((2, 5, 7)).round(0) + np.eye(5, 7)
COSTS = RNG.random((6, 8, 9))


def cell_costs(axes):
    points = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))
    return ((points[:, None] - points) ** 2).sum(2)


@pytest.mark.parametrize("axes", [None, [np.arange(5)[::-1], np.arange(7) ** 2 / 10]])
def test_a_grid_is_its_matrix_with_a_shape(axes):
    options = {"epsilon": 0.05, "tol": 1e-10, "normalize": True}
    grid = sb.solve_grid(np.asfortranarray(IMAGES[0]), IMAGES[1], axes, **options)
    cost = cell_costs(axes or [np.linspace(0, 1, 5), np.linspace(0, 1, 7)])
    dense = sb.solve(cost, *IMAGES.reshape(2, -1), **options)
    assert grid.f.shape == grid.g.shape == grid.bridge_potentials()[0].shape == (5, 7)
    assert grid.value == pytest.approx(dense.value)
    np.testing.assert_allclose(grid.plan(), dense.plan(), atol=1e-9)
    np.testing.assert_allclose(grid.apply(np.ones((5, 7))), IMAGES[0] / IMAGES[0].sum(), atol=1e-9)
    colours = RNG.normal(size=(5, 7, 3))
    want = dense.apply_transpose(colours.reshape(35, 3))
    np.testing.assert_allclose(grid.apply_transpose(colours), want.reshape(5, 7, 3), atol=1e-9)


def test_a_grid_that_fails_resumes():
    with pytest.raises(sb.ConvergenceError) as raised:
        sb.solve_grid(*IMAGES, normalize=True, max_iter=2)
    last = raised.value.solution
    assert last.g.shape == (5, 7)
    for init in last, (last.f, last.g):
        assert sb.solve_grid(*IMAGES, normalize=True, init=init).marginal_error <= 1e-6


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((IMAGES[0], IMAGES[0].T), "must agree"),
        ((IMAGES[0], IMAGES[0], [range(5)]), "lengths"),
        ((IMAGES[0], IMAGES[0], [range(5), [np.nan] * 7]), r"axes\[1, 0\] is NaN"),
        ((IMAGES[0], IMAGES[0], [[0, 1, 3, 2, 4], range(7)]), "in order"),
        ((1.0, 1.0), "dimensional"),
    ],
)
def test_a_bad_grid_is_named(arguments, words):
    with pytest.raises(ValueError, match=words):
        sb.solve_grid(*arguments)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_batch_is_its_problems_stacked(dtype):
    costs, a, v = COSTS.astype(dtype), RNG.dirichlet(np.ones(8), 6), RNG.random((6, 9))
    batch = sb.solve_batch(np.asfortranarray(costs), a, np.full(9, 1 / 9))
    assert batch.f.shape == (6, 8)
    assert batch.sample_pairs(4)[1].shape == (6, 4)
    for k, solution in enumerate(batch):
        alone = sb.solve(costs[k], a[k], np.full(9, 1 / 9))
        assert (batch.epsilon[k], batch.value[k]) == (alone.epsilon, solution.value)
        assert (batch.g[k] == alone.g).all()
        assert (batch.plan()[k] == alone.plan()).all()
        assert (batch.apply(v)[k] == alone.apply(v[k])).all()
    assert (sb.solve_batch(costs, a, init=batch, tol=2e-6).iterations == 1).all()


def test_a_batch_names_its_failures_and_keeps_the_rest():
    costs = COSTS.copy()
    costs[1] *= 1000
    with pytest.raises(sb.ConvergenceError, match=r"1 of 6 problems failed \(1\)") as raised:
        sb.solve_batch(costs, epsilon=1, max_iter=10)
    assert raised.value.failed == [1]
    assert sb.solve_batch(costs, epsilon=1, init=raised.value.solution).marginal_error.max() <= 1e-6

    costs[4, 2, 3] = np.nan
    with pytest.raises(ValueError, match=r"problem 4: cost\[2, 3\] is NaN") as raised:
        sb.solve_batch(costs)
    assert list(np.isnan(raised.value.solution.value)) == [k == 4 for k in range(6)]
    with pytest.raises(ValueError, match=r"a has the shape \(8, 6\)"):
        sb.solve_batch(COSTS, np.ones((8, 6)))
