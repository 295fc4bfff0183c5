"""The PyTorch loss, and tensors as input. Without PyTorch they skip, or fail under `--torch`."""

import importlib

import pytest

import sinkbridge as sb

torch = pytest.importorskip("torch")
divergence = importlib.import_module("sinkbridge.torch").divergence
plan = importlib.import_module("sinkbridge.torch").plan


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
    (gradient,) = torch.autograd.grad(loss, x, create_graph=True)
    with pytest.raises(RuntimeError, match="only once"):
        (gradient + x).sum().backward()
    first = torch.func.grad(lambda x: divergence(x, y, epsilon=1))
    with pytest.raises(RuntimeError, match="only once"):
        torch.func.grad(lambda x: (first(x) + x).sum())(x)


@pytest.mark.parametrize("transform", [torch.func.grad, torch.func.jacrev])
def test_functional_transforms_give_the_gradient_of_a_shift(transform):
    x, shift = clouds(torch.float64)[0], torch.tensor([1.0, -2.0], dtype=torch.float64)
    # The divergence between a cloud and its shift is the square of that shift.
    gradient = transform(lambda shift: divergence(x + shift, x, epsilon=1, tol=1e-10))(shift)
    torch.testing.assert_close(gradient, 2 * shift)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_model_under_autocast_has_the_gradients_of_full_precision(dtype):
    x, y = clouds(torch.float32)

    def gradient(is_mixed):
        matrix = torch.tensor([[1.0, 0.3, 0.2], [-0.2, 0.5, 0.4]], requires_grad=True)
        with torch.autocast("cpu", dtype, enabled=is_mixed):
            output = x @ matrix
            loss = divergence(output[:, :2], y, output[:, 2].softmax(0), epsilon=1)
        loss.backward()
        return matrix.grad

    torch.testing.assert_close(gradient(True), gradient(False), rtol=0, atol=0.02)


@pytest.mark.parametrize(("shift", "scale"), [(512.0, 1.0), (2.0**-20, 2.0**24)])
def test_the_range_of_float16_limits_neither_the_loss_nor_its_scale(shift, scale):
    x = torch.full((100, 1), shift, dtype=torch.float16, requires_grad=True)
    loss = divergence(x, torch.zeros(1, 1), epsilon=shift**2)
    (scale * loss).backward()
    assert loss.item() == pytest.approx(shift**2, rel=1e-6, abs=0)
    torch.testing.assert_close(x.grad, torch.full_like(x, scale * 2 * shift / 100))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_totals_may_differ_only_by_the_rounding_of_the_weights(dtype):
    x, y = clouds(torch.float64)
    a, b = torch.full((40,), 1 / 40, dtype=dtype), torch.full((7,), 1 / 7, dtype=dtype)
    expected = divergence(x, y[:7], epsilon=1).item()
    for weights in (a, None), (None, b), (a, b):
        found = divergence(x, y[:7], *weights, epsilon=1).item()
        assert found == pytest.approx(expected, rel=torch.finfo(dtype).eps)
    with pytest.raises(ValueError, match="totals differ"):
        divergence(x, y[:7], 1.05 * a, b, epsilon=1)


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


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_a_batch_of_different_sizes_has_the_loss_and_the_gradient_of_each(epsilon):
    x, y = clouds(torch.float64)
    parts = [x[:10].clone().requires_grad_(), x[10:].clone().requires_grad_()]
    losses = divergence(parts, y, epsilon=epsilon)
    losses.sum().backward()
    for part, loss in zip(parts, losses, strict=True):
        alone = sb.divergence(part, y, epsilon=epsilon)
        assert loss.item() == alone.value
        assert torch.equal(part.grad, torch.tensor(alone.grad_x))
    stacked = divergence(x.reshape(2, 20, 2), [y[:5], y], epsilon=epsilon)
    assert stacked[1].item() == sb.divergence(x[20:], y, epsilon=epsilon).value


@pytest.mark.parametrize("options", [{"normalize": True}, {"unbalanced": 1.5}])
def test_the_plan_has_the_gradients_of_finite_differences(options):
    generator = torch.Generator().manual_seed(0)
    x, y, a, b = (
        (0.2 + torch.rand(shape, generator=generator, dtype=torch.float64)).requires_grad_()
        for shape in ((2, 4, 2), (2, 3, 2), (4,), (3,))
    )

    def plans(x, y, a, b):
        return plan(torch.cdist(x, y) ** 2, a, b, epsilon=0.2, tol=1e-13, **options)

    assert plans(x, y, a, b).shape == (2, 4, 3)
    assert torch.autograd.gradcheck(plans, (x, y, a, b))
    by_transform = torch.func.grad(lambda x: plans(x, y, a, b)[0, 0, 0])(x)
    torch.testing.assert_close(by_transform, torch.autograd.grad(plans(x, y, a, b)[0, 0, 0], x)[0])
