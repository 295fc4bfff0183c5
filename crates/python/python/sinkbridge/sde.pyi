"""Diffusions: transitions, time reversal, exact paths and dynamic bridges.

A number given for a square matrix means that multiple of the identity. Points are rows, and paths
have the shape (paths, times, coordinates). Labels such as D1 are those of docs/mathematics.md.

Besides the failures that it names, any call raises ValueError on an entry that is not finite,
shapes that do not fit, a negative count or an overflow, and MemoryError if its result would not
fit. What a function of yours raises comes through as it is.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, final

from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from typing_extensions import disjoint_base

from ._inputs.arguments import Array, Seed
from ._transport.solution import Solution
from .gaussian import Gaussian, Kernel, Mixture

__all__ = [
    "DynamicBridge",
    "FittedBridge",
    "FittedCoupling",
    "LearntReference",
    "LinearSde",
    "LinearisedBridge",
    "ReverseDrift",
    "Score",
    "Sde",
    "gaussian_bridge",
    "mixture_bridge",
]

_Coefficient: TypeAlias = ArrayLike | Callable[[float], ArrayLike]
_Field: TypeAlias = Callable[[float, Array], ArrayLike]

@final
class LinearSde:
    """The diffusion dX = (a X + b) dt + noise^½ dW.

    Each coefficient is an array, a number, or a function of t that returns one. With numbers alone,
    it takes the dimension of the points that it is given, or else 1. Raises ValueError unless they
    fit each other, and `noise` is symmetric and positive semi-definite. A function is checked when
    it is called.

    `jumps` lists times at which a function jumps. No step crosses one, so no pulse between two is
    missed, however narrow.
    """
    def __new__(
        cls,
        a: _Coefficient,
        b: _Coefficient,
        noise: _Coefficient,
        *,
        jumps: ArrayLike | None = None,
    ) -> LinearSde: ...
    @staticmethod
    def brownian(noise: float = 1.0, dim: int | None = None) -> LinearSde:
        """dX = √noise dW. Raises ValueError if `noise` is negative, or `dim` is 0."""
    @staticmethod
    def ornstein_uhlenbeck(
        rate: float = 1.0, mean: ArrayLike = 0, noise: float = 1.0, dim: int | None = None
    ) -> LinearSde:
        """dX = −rate (X − mean) dt + √noise dW.

        Fails as `brownian` does, or if a vector `mean` does not have `dim` entries.
        """
    @staticmethod
    def kinetic(friction: float = 0.0, noise: float = 1.0, dim: int | None = None) -> LinearSde:
        """dP = V dt and dV = −friction V dt + √noise dW.

        The state holds the positions, then the velocities, and `dim` counts both. Fails as
        `brownian` does, or if the dimension is odd.
        """
    @staticmethod
    def variance_preserving(
        first: float = 0.1, last: float = 20.0, dim: int | None = None
    ) -> LinearSde:
        """dX = −½ρX dt + √ρ dW, where ρ goes linearly from `first` at time 0 to `last` at 1.

        Raises ValueError if either is negative, or `dim` is 0.
        """
    def transition(self, s: float, t: float) -> Kernel:
        """The kernel from time `s` to time `t` (D1).

        Raises ValueError if t < s, or if the coefficients vary too fast to integrate.
        """
    def marginal(self, initial: Gaussian, t: float) -> Gaussian:
        """The law at time `t`, given the `initial` one at time 0. Fails as `transition` does."""
    def backward_kernel(self, initial: Gaussian, s: float, t: float) -> Kernel:
        """The kernel from time `t` back to time `s`, given the `initial` law at time 0 (D3).

        Raises ValueError unless 0 ≤ s ≤ t, or if the transition's tau is too ill-conditioned.
        """
    def pinned(self, t: float, horizon: float = 1.0) -> tuple[Array, Array, Array, Array]:
        """(c, M, J, Λ), where the state at `t` is N(c + Mx + Jy, Λ) given x and y (D4).

        Those are the states at 0 and at `horizon`. Raises ValueError if `t` is outside that span,
        or if the tau of the transition over it is singular or too ill-conditioned.
        """
    def drift(self, t: float, z: ArrayLike) -> Array:
        """a z + b at time `t`, for each row of `z`. Raises ValueError unless they fit."""
    def sample_paths(self, starts: ArrayLike, times: ArrayLike, seed: Seed = None) -> Array:
        """An exact path from each row of `starts`, which are the states at `times[0]`.

        The shape is (len(starts), len(times), d). Raises ValueError if the times fall.
        """
    def join(
        self, x: ArrayLike, y: ArrayLike, times: ArrayLike, horizon: float = 1.0, seed: Seed = None
    ) -> Array:
        """The exact states at `times` of paths from each row of `x` at 0 to that of `y`.

        They end at `horizon`, and the shape is (len(x), len(times), d). Raises ValueError if the
        times fall, or as `pinned` does.
        """
    def score(
        self, initial: Gaussian | Mixture | ArrayLike, weights: ArrayLike | None = None
    ) -> Score:
        """The exact score, as a function of (t, z), when the law at time 0 is `initial`.

        That is a Gaussian, a Mixture, or points with optional `weights`. Raises ValueError on a bad
        weight, or on weights for a law.
        """
    def reverse(self, score: _Field) -> ReverseDrift:
        """The drift of this diffusion run backwards, given any function `score` of (t, z) (D3).

        Its time is still the forward one, so `integrate` it over falling times. `score` is checked
        only when it is called.
        """
    def integrate(
        self,
        drift: _Field,
        starts: ArrayLike,
        times: ArrayLike,
        steps: int = 200,
        seed: Seed = None,
        *,
        jumps: ArrayLike | None = None,
    ) -> Array:
        """Paths with the function `drift` of (t, z) and the noise of this diffusion.

        The rows of `starts` are the states at `times[0]`, and the shape is (len(starts),
        len(times), d). Falling times run a backward drift.

        It takes at least `steps` steps of Heun's scheme, and as many more as keep the estimated
        error of each under 1e-3 of the distance that it moves. None crosses one of `times`, or of
        the `jumps` of the drift or of this diffusion, or a snapshot if `drift` is a bridge's own.

        Raises ValueError unless the times go one way, and `drift` returns finite values shaped like
        z. With a bridge's drift or a ReverseDrift they must go its way, within any span that it
        has. Also raises it if the drift is too stiff or rough for about a million more steps.
        """

@final
class Score:
    """The exact score of a diffusion, as a function of (t, z). See `LinearSde.score`."""
    def __call__(self, t: float, z: ArrayLike) -> Array:
        """The gradient of the log-density at time `t`, at each row of `z`.

        Raises ValueError if `t` is negative or there is no density then, as for points at time 0.
        """

@final
class ReverseDrift:
    """The drift of a diffusion run backwards, as a function of (t, z). See `LinearSde.reverse`."""
    def __call__(self, t: float, z: ArrayLike) -> Array:
        """−(a z + b) + noise · score(t, z) at the forward time `t`, for each row of `z`.

        Raises ValueError unless the score returns finite values shaped like `z`.
        """

@disjoint_base
class DynamicBridge:
    """A random evolution through given marginals.

    It is a static coupling between each two, joined by the pinned reference. `sinkbridge.bridge`,
    `sinkbridge.bridge_snapshots`, `gaussian_bridge` and `mixture_bridge` make one. Each method
    raises ValueError on a time outside the span of `times`.
    """
    @property
    def reference(self) -> LinearSde:
        """The reference diffusion."""
    @property
    def columns(self) -> list[str] | None:
        """The names of the coordinates, in the order that results have, if the data had any."""
    @property
    def noise(self) -> float | Array:
        """The reference's Σ at the first time: a number, if it is a multiple of the identity."""
    @property
    def times(self) -> Array:
        """The times at which the marginals are given."""
    @property
    def coupling(self) -> Any:
        """The only one of `couplings`. Raises AttributeError if there are several."""
    @property
    def couplings(self) -> list[Any]:
        """The static coupling of each leg: a Solution, a FittedCoupling, or one of `gaussian`."""
    @property
    def entropy(self) -> float:
        """The entropy relative to the reference (D8).

        It is exact for Gaussian ends, the bound G12 for mixtures, and the static entropy for
        clouds.
        """
    def drift(self, t: float, z: ArrayLike) -> Array:
        """The Markov drift at time `t`, at each row of `z`.

        Raises ValueError at the last time if the target has no density, as a cloud has none.
        """
    def backward_drift(self, t: float, z: ArrayLike) -> Array:
        """The drift of the process run backwards, at the forward time `t`, at each row of `z`.

        Raises ValueError at the first time if the source has no density.
        """
    def log_density(self, t: float, z: ArrayLike) -> Array:
        """The logarithm of the density at time `t`, at each row of `z`.

        Raises ValueError where there is none, as at the time of a cloud.
        """
    def marginal(self, t: float) -> Any:
        """The law at time `t`: a Gaussian between Gaussian laws, and else a Mixture.

        Raises ValueError between clouds: use `sample_paths([t], n)` and `log_density` there.
        """
    def sample_paths(self, times: ArrayLike, n: int, seed: Seed = None) -> Array:
        """The exact states of `n` independent paths at `times`, of shape (n, len(times), d).

        Raises ValueError if the times fall.
        """
    def interpolate(self, times: ArrayLike, n: int, seed: Seed = None) -> Array:
        """As `sample_paths`, but between snapshots each path is the mean given its ends."""
    def sample_paths_from(
        self, starts: ArrayLike, times: ArrayLike, seed: Seed = None, start: float | None = None
    ) -> Array:
        """As `sample_paths`, from any `starts` at the time `start`, by default the first."""
    def plot(self, n: int = 100, ax: Axes | None = None, seed: Seed = None) -> Axes:
        """Draws `n` paths on the axes `ax` or on new ones, and returns those.

        In over two dimensions it shows their first two principal components. Raises ImportError
        without matplotlib.
        """

@final
class FittedBridge(DynamicBridge):
    """A DynamicBridge whose paths end on new points, from `fit_bridge` or `fit_snapshots`.

    Its `entropy` is an estimate for the laws behind the samples. With several legs, ask one of
    `couplings` for the moments and the draws.
    """
    @property
    def mismatch(self) -> float:
        """The greatest `mismatch` of its couplings."""
    def moments_given(self, points: ArrayLike) -> tuple[Array, Array]:
        """The mean and the covariance of the end of a path from each row of `points`."""
    def sample_given(self, points: ArrayLike, seed: Seed = None) -> Array:
        """The end of one path from each row of `points`."""

@final
class FittedCoupling:
    """The law of the end of a fitted leg given its start: a mixture of Gaussian laws (F1)."""
    @property
    def components(self) -> list[Kernel]:
        """The kernels that are mixed."""
    @property
    def shape(self) -> str:
        """One of "round", "diagonal" and "full": their covariances, in units of the noise."""
    @property
    def mismatch(self) -> float:
        """The energy distance from the image to the target, over twice their mean distance.

        Each coordinate is in units of its deviation. It runs from 0 for equal laws to 1.
        """
    def shares(self, points: ArrayLike) -> Array:
        """The share of each component, in a row for each row of `points`."""
    def map(self, points: ArrayLike) -> Array:
        """The mean of the end of a path from each row of `points`."""
    def moments_given(self, points: ArrayLike) -> tuple[Array, Array]:
        """The mean and the covariance of the end of a path from each row of `points`."""
    def sample_given(self, points: ArrayLike, seed: Seed = None) -> Array:
        """The end of one path from each row of `points`."""
    def potential(self, points: ArrayLike) -> Array:
        """The potential V at each row of the target `points`, up to a constant."""

@final
class LearntReference:
    """The diffusion dX = drift(X) dt + noise^½ dW that `sinkbridge.learn_reference` found."""
    @property
    def family(self) -> str:
        """One of "brownian", "linear", "smooth" and "given"."""
    @property
    def scores(self) -> dict[str, float]:
        """For each family that was tried, its error at held-out times. Less is better.

        It is the root of the mean energy distance, and is empty with only two snapshots.
        """
    @property
    def identified(self) -> bool:
        """False if the snapshots cannot tell this drift from others, as for a cloud at rest."""
    @property
    def columns(self) -> list[str] | None:
        """The names of the coordinates, in the order that results have, if the data had any."""
    @property
    def noise(self) -> Array:
        """The covariance Σ of the noise in unit time."""
    @property
    def basis(self) -> Callable[[Array], ArrayLike] | None:
        """The basis functions that were given, if any."""
    @property
    def coefficients(self) -> Array | None:
        """The W for which the drift is `basis(z) @ W`.

        The basis of a linear drift is 1 and then each coordinate. A smooth drift has none.
        """
    def drift(self, t: float, z: ArrayLike) -> Array:
        """The drift at each row of `z`, which is the same at every time `t`."""
    def sample_paths(self, starts: ArrayLike, times: ArrayLike, seed: Seed = None) -> Array:
        """A path from each row of `starts`, which are the states at the first of `times`."""
    def plot(self, points: ArrayLike, ax: Axes | None = None) -> Axes:
        """Draws the streamlines of the drift over some `points`, on `ax` or on new axes.

        In over two dimensions it shows their first two principal components. Raises ImportError
        without matplotlib.
        """

def gaussian_bridge(
    m: ArrayLike,
    sigma: ArrayLike,
    m_bar: ArrayLike,
    sigma_bar: ArrayLike,
    reference: LinearSde | None = None,
    horizon: float = 1.0,
) -> DynamicBridge:
    """The bridge from N(m, sigma) at time 0 to N(m_bar, sigma_bar) at `horizon` (D5).

    The reference defaults to Brownian motion of unit noise. Raises ValueError if a covariance is
    not symmetric and positive semi-definite, if `horizon` is not positive, or if the noise does not
    reach every direction in that time.
    """

def mixture_bridge(
    source: Mixture, target: Mixture, reference: LinearSde | None = None, horizon: float = 1.0
) -> DynamicBridge:
    """The process from the mixture `source` at time 0 to `target` at `horizon`.

    Its coupling is that of `gaussian.couple_mixtures`. Without a reference, the noise is chosen as
    `sinkbridge.bridge` does. Fails as that and `gaussian_bridge` do.
    """

@final
class Sde:
    """The diffusion dX = drift(t, X) dt + noise^½ dW, for `bridge_grid` and `bridge`.

    `drift` takes a time and an array with a point in each row, and returns an array of that shape.
    Raises ValueError unless `noise` is symmetric and positive semi-definite.
    """
    def __new__(cls, drift: _Field, noise: ArrayLike) -> Sde: ...
    @property
    def drift(self) -> _Field:
        """The function of (t, z)."""
    @property
    def noise(self) -> float | Array:
        """The covariance Σ of the noise in unit time."""

@final
class LinearisedBridge:
    """The bridge of an `Sde` between two clouds, in the linear noise approximation (C3)."""
    @property
    def reference(self) -> Sde:
        """The reference diffusion."""
    @property
    def coupling(self) -> Solution:
        """The solution for the costs −log of the density of each transition, at ε = 1."""
    @property
    def linearisation_error(self) -> float:
        """The entropy, in nats, that the approximation loses along its paths. It is at most 0.1."""
    def sample_paths(self, times: ArrayLike, n: int, seed: Seed = None) -> Array:
        """The states of `n` independent paths at `times`."""
