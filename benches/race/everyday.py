"""Everyday transport: other costs, unbalanced mass, divergences, gradients, maps and barycenters.

Each entrant returns the numbers that a user wants, in our conventions. The judge compares them with
those of sinkbridge at a far tighter tolerance. `agreement.py` checks that those are the peers' too.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from transport import MANY, Points, Run, float_type, load

SCIPY_NAMES = {"l1": "cityblock"}


def jax_for(entrant: str) -> Any:
    import jax

    jax.config.update("jax_enable_x64", float_type(entrant) is np.float64)
    return jax


def compiled(entrant: str, function: Callable[..., Any], *inputs: np.ndarray) -> Run:
    """`function` of JAX, compiled ahead of the clock."""
    jax = jax_for(entrant)
    arrays = [jax.numpy.asarray(array, float_type(entrant)) for array in inputs]
    ready = jax.jit(function).lower(*arrays).compile()
    return lambda: jax.block_until_ready(ready(*arrays))


def gap(found: Any, expected: Any) -> float:
    """The greatest relative L1 error of any part."""
    parts = zip(found, expected, strict=True)
    return float(
        np.max([np.abs(np.asarray(x, float) - y).sum() / np.abs(y).sum() for x, y in parts])
    )


class Feature:
    """A job whose answer is a list of arrays. Every entrant stops its solver at `self.tol`."""

    PEERS: ClassVar[list[str]] = []
    tol: float

    def ours(self, sb: Any) -> Run:
        raise NotImplementedError

    def pot(self, ot: Any, entrant: str) -> Run:
        raise NotImplementedError

    def ott(self, entrant: str) -> Run:
        raise NotImplementedError

    def entrant(self, name: str) -> Run:
        if name.startswith("ott"):
            jax_for(name)
            return self.ott(name)
        if name.startswith("pot"):
            import ot

            return self.pot(ot, name)
        import sinkbridge

        return self.ours(sinkbridge)

    def error(self, answer: Any) -> float:
        self.tol = 1e-10
        return gap(answer, self.entrant("sinkbridge")())


class CloudFeature(Feature):
    """One on two clouds. Forming the costs is part of the timed work."""

    def __init__(self, case: dict[str, Any], data: list[Path]) -> None:
        from scipy.spatial.distance import cdist

        clouds = Points(case, data)
        self.x, self.y, self.a, self.b = clouds.x, clouds.y, clouds.a, clouds.b
        self.cost, self.tol = case.get("cost", "sqeuclidean"), case["stop"]
        self.metric = SCIPY_NAMES.get(self.cost, self.cost)
        self.unit = float(cdist(self.x[:300], self.y[:300], self.metric).mean())
        self.epsilon = case["epsilon"] * self.unit

    def options(self) -> dict[str, Any]:
        return {"cost": self.cost, "epsilon": self.epsilon, "tol": self.tol}

    def inputs(self, entrant: str) -> list[np.ndarray]:
        return [array.astype(float_type(entrant)) for array in (self.x, self.y, self.a, self.b)]

    def pot_plan(self, ot: Any, costs: Any, a: Any, b: Any) -> Any:
        """The plan, and the scalings u and v of the kernel. POT stops on the Euclidean norm."""
        stop = self.tol / np.sqrt(len(b))
        plan, log = ot.sinkhorn(a, b, costs, self.epsilon, numItermax=MANY, stopThr=stop, log=True)
        return plan, log["u"], log["v"]

    def ott_cost(self) -> Any:
        from ott.geometry import costs

        named = {"euclidean": costs.Euclidean(), "cosine": costs.Cosine(0), "l1": costs.PNormP(1)}
        return named.get(self.cost, costs.SqEuclidean())

    def ott_options(self, entrant: str) -> dict[str, Any]:
        from ott.solvers.linear import acceleration

        options = {"lse_mode": "log" in entrant, "threshold": self.tol, "max_iterations": 200_000}
        return options | (
            {"momentum": acceleration.Momentum(start=20)} if "momentum" in entrant else {}
        )

    def ott_solve(self, entrant: str, x: Any, y: Any, a: Any, b: Any, **more: Any) -> Any:
        from ott.geometry.pointcloud import PointCloud
        from ott.solvers import linear

        geometry = PointCloud(x, y, cost_fn=self.ott_cost(), epsilon=self.epsilon)
        return linear.solve(geometry, a, b, **self.ott_options(entrant), **more)


class Cost(CloudFeature):
    """The transport cost under some `cost`."""

    PEERS: ClassVar = ["pot64", "pot32", "ott64", "ott-momentum64", "ott-momentum32"]

    def ours(self, sb: Any) -> Run:
        return lambda: [sb.solve_points(self.x, self.y, **self.options()).transport_cost]

    def pot(self, ot: Any, entrant: str) -> Run:
        x, y, a, b = self.inputs(entrant)

        def run() -> Any:
            costs = ot.dist(x, y, metric=self.metric).astype(x.dtype, copy=False)
            return [np.einsum("ij,ij->i", self.pot_plan(ot, costs, a, b)[0], costs).sum()]

        return run

    def ott(self, entrant: str) -> Run:
        def run(*inputs: Any) -> Any:
            return [self.ott_solve(entrant, *inputs).primal_cost]

        return compiled(entrant, run, *self.inputs(entrant))


class Unbalanced(CloudFeature):
    """Both marginals, with the penalties `rho` as shares of the mean cost."""

    PEERS: ClassVar = ["pot64", "pot32", "pot-invariant64", "ott64", "ott32"]

    def __init__(self, case: dict[str, Any], data: list[Path]) -> None:
        super().__init__(case, data)
        self.rho, self.b = [share * self.unit for share in case["rho"]], 1.5 * self.b

    def ours(self, sb: Any) -> Run:
        def run() -> Any:
            s = sb.solve_points(
                self.x, self.y, self.a, self.b, unbalanced=self.rho, **self.options()
            )
            return s.source_marginal, s.target_marginal

        return run

    def pot(self, ot: Any, entrant: str) -> Run:
        x, y, a, b = self.inputs(entrant)
        method = "sinkhorn_translation_invariant" if "invariant" in entrant else "sinkhorn"
        options = {"method": method, "reg_type": "kl", "numItermax": MANY, "stopThr": self.tol}

        def run() -> Any:
            plan = ot.sinkhorn_unbalanced(a, b, ot.dist(x, y), self.epsilon, self.rho, **options)
            return plan.sum(1), plan.sum(0)

        return run

    def ott(self, entrant: str) -> Run:
        first, second = (rho / (rho + self.epsilon) for rho in self.rho)

        def run(x: Any, y: Any, a: Any, b: Any) -> Any:
            # Its entropy is not relative to a⊗b, which these powers of the weights make up for.
            weights = a ** (1 / first), b ** (1 / second)
            out = self.ott_solve(entrant, x, y, *weights, tau_a=first, tau_b=second)
            return out.marginal(1), out.marginal(0)

        return compiled(entrant, run, *self.inputs(entrant))


class Divergence(CloudFeature):
    """The divergence, and its gradient by the source points if the case asks for it."""

    PEERS: ClassVar = ["pot64", "pot32", "ott64", "ott32", "ott-momentum64", "ott-momentum32"]

    def __init__(self, case: dict[str, Any], data: list[Path]) -> None:
        super().__init__(case, data)
        self.gradient = case.get("gradient", False)

    def ours(self, sb: Any) -> Run:
        def run() -> Any:
            found = sb.divergence(self.x, self.y, **self.options())
            return [found.value, found.grad_x] if self.gradient else [found.value]

        return run

    def pot(self, ot: Any, entrant: str) -> Run:
        """POT's own divergence leaves out the entropy, so this is made from three of its solves."""
        x, y, a, b = self.inputs(entrant)

        def solve(x: Any, y: Any, a: Any, b: Any) -> Any:
            plan, u, v = self.pot_plan(ot, ot.dist(x, y), a, b)
            value = self.epsilon * (a @ np.log(u / a, dtype=float) + b @ np.log(v / b, dtype=float))
            return value, 2 * (a[:, None] * x - plan @ y) if self.gradient else 0

        def run() -> Any:
            across, source, target = solve(x, y, a, b), solve(x, x, a, a), solve(y, y, b, b)
            value = across[0] - (source[0] + target[0]) / 2
            return [value, across[1] - source[1]] if self.gradient else [value]

        return run

    def ott(self, entrant: str) -> Run:
        from ott.tools.sinkhorn_divergence import sinkdiv

        options = self.ott_options(entrant)

        def value(x: Any, y: Any, a: Any, b: Any) -> Any:
            given = {"cost_fn": self.ott_cost(), "epsilon": self.epsilon, "solve_kwargs": options}
            return sinkdiv(x, y, a=a, b=b, **given)[0]

        run = (
            jax_for(entrant).value_and_grad(value)
            if self.gradient
            else lambda *args: [value(*args)]
        )
        return compiled(entrant, run, *self.inputs(entrant))


class Map(CloudFeature):
    """A solve, and the barycentric map of as many new points."""

    PEERS: ClassVar = ["pot64", "pot32", "ott64", "ott-momentum64", "ott-momentum32"]

    def __init__(self, case: dict[str, Any], data: list[Path]) -> None:
        super().__init__(case, data)
        self.new = self.x + 0.1 * self.x.std(0) * np.random.default_rng(0).normal(size=self.x.shape)

    def ours(self, sb: Any) -> Run:
        return lambda: [sb.solve_points(self.x, self.y, **self.options()).map(self.new)]

    def pot(self, ot: Any, entrant: str) -> Run:
        """POT has no such map, so this is NumPy on its scalings."""
        (x, y, a, b), new = self.inputs(entrant), self.new.astype(float_type(entrant))

        def run() -> Any:
            v, kernel = self.pot_plan(ot, ot.dist(x, y), a, b)[2], ot.dist(new, y)
            kernel *= -1 / self.epsilon
            np.exp(kernel, out=kernel)
            return [kernel @ (v[:, None] * y) / (kernel @ v)[:, None]]

        return run

    def ott(self, entrant: str) -> Run:
        def run(new: Any, *inputs: Any) -> Any:
            return [self.ott_solve(entrant, *inputs).to_dual_potentials().transport(new)]

        return compiled(entrant, run, self.new, *self.inputs(entrant))


class Largest(CloudFeature):
    """A solve, and the mass of the 10 largest entries of each row."""

    PEERS: ClassVar = ["pot64", "pot32", "ott-momentum64", "ott-momentum32"]

    def ours(self, sb: Any) -> Run:
        return lambda: [sb.solve_points(self.x, self.y, **self.options()).largest(10).sum(1)]

    def pot(self, ot: Any, entrant: str) -> Run:
        x, y, a, b = self.inputs(entrant)

        def run() -> Any:
            plan = self.pot_plan(ot, ot.dist(x, y), a, b)[0]
            return [np.take_along_axis(plan, np.argpartition(plan, -10)[:, -10:], 1).sum(1)]

        return run

    def ott(self, entrant: str) -> Run:
        top_k = jax_for(entrant).lax.top_k

        def run(*inputs: Any) -> Any:
            return [top_k(self.ott_solve(entrant, *inputs).matrix, 10)[0].sum(1)]

        return compiled(entrant, run, *self.inputs(entrant))


class Barycenter(Feature):
    """That of some pictures, on their grid or, if it is `dense`, with a cost matrix.

    Solvers stop by unlike measures, so a peer is given the fewest iterations, to within a tenth,
    that bring it within the tolerance of the case.
    """

    PEERS: ClassVar = ["pot64", "pot32", "ott64", "ott32"]

    def __init__(self, case: dict[str, Any], data: list[Path]) -> None:
        step = case.get("step", 1)
        pictures = [load(name, data)[::step, ::step] for name in case["pictures"]]
        self.inputs = np.array([picture / picture.sum() for picture in pictures])
        self.epsilon, self.tol, self.accuracy = case["epsilon"], case["stop"], case["tol"]
        self.debias, self.costs = case.get("debias", False), None
        if case.get("dense"):
            line = np.linspace(0, 1, len(pictures[0]))
            squares = (line[:, None] - line) ** 2
            self.inputs = self.inputs.reshape(len(pictures), -1)
            sums = squares[:, None, :, None] + squares[None, :, None, :]
            self.costs = sums.reshape(len(line) ** 2, -1)

    def ours(self, sb: Any) -> Run:
        def run() -> Any:
            options = {"epsilon": self.epsilon, "tol": self.tol, "debias": self.debias}
            if self.costs is None:
                return [sb.barycenter_grid(self.inputs, **options).histogram]
            return [sb.barycenter(self.costs, self.inputs, **options).histogram]

        return run

    def shortest(self, run_for: Callable[[int], Run]) -> Run:
        self.tol = 1e-10
        expected, enough = self.entrant("sinkbridge")(), 8
        while not gap(run_for(enough)(), expected) <= self.accuracy and enough < 20_000:
            enough *= 2
        short = enough // 2
        while enough > 1.1 * short + 1:
            middle = (short + enough) // 2
            if gap(run_for(middle)(), expected) <= self.accuracy:
                enough = middle
            else:
                short = middle
        return run_for(enough)

    def pot(self, ot: Any, entrant: str) -> Run:
        inputs = self.inputs.astype(float_type(entrant))
        name = "convolutional_barycenter2d" if self.costs is None else "barycenter"
        solve = getattr(ot.bregman, name + ("_debiased" if self.debias else ""))
        given = [inputs] if self.costs is None else [inputs.T, self.costs.astype(inputs.dtype)]
        options = {"stopThr": 0, "stabThr": 1e-300} if self.costs is None else {"stopThr": 0}
        return self.shortest(
            lambda count: lambda: [solve(*given, self.epsilon, numItermax=count, **options)]
        )

    def ott(self, entrant: str) -> Run:
        from ott.geometry import geometry, grid
        from ott.problems.linear.barycenter_problem import FixedBarycenterProblem
        from ott.solvers.linear.discrete_barycenter import FixedBarycenter

        @jax_for(entrant).tree_util.register_pytree_node_class
        class Symmetric(geometry.Geometry):  # type: ignore[misc]
            is_symmetric = True  # its own test cannot be compiled

        def run_for(count: int) -> Run:
            def run(inputs: Any, *costs: Any) -> Any:
                if costs:
                    ground = Symmetric(costs[0], epsilon=self.epsilon)
                else:
                    ground = grid.Grid(grid_size=inputs.shape[1:], epsilon=self.epsilon)
                limits = {
                    "min_iterations": count,
                    "max_iterations": count,
                    "inner_iterations": count,
                }
                solver = FixedBarycenter(lse_mode=False, debiased=self.debias, **limits)
                found = solver(FixedBarycenterProblem(ground, inputs.reshape(len(inputs), -1)))
                return [found.histogram.reshape(inputs.shape[1:])]

            return compiled(
                entrant, run, self.inputs, *([] if self.costs is None else [self.costs])
            )

        return self.shortest(run_for)


KINDS: dict[str, Any] = {
    "cost": Cost,
    "unbalanced": Unbalanced,
    "divergence": Divergence,
    "map": Map,
    "largest": Largest,
    "barycenter": Barycenter,
}
