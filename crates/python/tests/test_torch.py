"""The PyTorch loss, and tensors as input. Without PyTorch they skip, or fail under `--torch`."""

import importlib

import pytest

import sinkbridge as sb

torch = pytest.importorskip("torch")
divergence = importlib.import_module("sinkbridge.torch").divergence


def clouds(dtype):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(2, 40, 2, generator=generator, dtype=dtype)


def test_a_gradient_flow_moves_one_cloud_onto_another():
    x, y = clouds(torch.float32)
    x, y = (0.3 * x).requires_grad_(), y + 3
    optimizer = torch.optim.SGD([x], lr=len(x) / 2)
    for _ in range(60):
        optimizer.zero_grad()
        loss = divergence(x, y, epsilon=0.01)
        loss.backward()
        optimizer.step()
    assert loss.dtype == torch.float32
    assert 0 <= loss.item() < 1e-4
    assert torch.cdist(x, y).min(0).values.max() < 0.05


def test_the_gradients_pass_gradcheck():
    x, y = clouds(torch.float64)[:, :5]
    inputs = [given.clone().requires_grad_() for given in (x, y, x[:, 0].exp(), y[:, 0].exp())]
    options = {"epsilon": 0.5, "tol": 1e-12, "unbalanced": 2}
    assert torch.autograd.gradcheck(lambda *given: 3 * divergence(*given, **options), inputs)


def test_a_second_derivative_is_refused():
    x, y = clouds(torch.float64)
    loss = divergence(x.requires_grad_(), y, epsilon=1)
    with pytest.raises(RuntimeError, match="only once"):
        torch.autograd.grad(loss, x, create_graph=True)


@pytest.mark.parametrize("options", [{}, {"epsilon": 1, "unbalanced_relative": 1}])
def test_nothing_may_follow_the_data(options):
    with pytest.raises(ValueError, match="explicit epsilon"):
        divergence(*clouds(torch.float32), **options)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_tensors_work_as_arrays(dtype):
    x, y = clouds(dtype).requires_grad_()
    weights = torch.full((40,), 0.5, dtype=dtype, requires_grad=True)
    calls = [
        lambda x, y, a: sb.solve_points(x, y, a, a).map(y),
        lambda x, y, a: sb.solve_batch_points([x, y], [y, x]).f,
        lambda x, y, a: sb.bridge(x, y).drift(0.5, x),
        lambda x, y, a: sb.gaussian.Gaussian.fit(x, a).log_density(y),
    ]
    arrays = [own.detach().double().numpy() for own in (x, y, weights)]
    for call in calls:
        assert (call(x, y, weights) == call(*arrays)).all()
