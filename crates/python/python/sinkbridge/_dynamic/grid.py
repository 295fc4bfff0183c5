"""Bridges of diffusions between histograms on a grid."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._inputs.arguments import ANY_AXES, Array, Seed, count, floats, native, number, real_array
from .._inputs.labels import matched_axes
from .._transport.costs import grid_costs
from ..sde import LinearSde, Sde
from .chains import ChainBridge, ChainOptions, chain_settings, imposed
from .snapshots import one_reference

if TYPE_CHECKING:
    from typing_extensions import Unpack

# With a greater estimate, a twentieth of the mass may be in the wrong cells.
COARSE_ERROR = 0.1
# The entropy may be off by this share of itself, or of 1 if that is more.
COARSE_ENTROPY = 0.05


class GridBridge:
    """The most likely evolution of a diffusion between histograms. See `bridge_grid`."""

    on_cells: ChainBridge
    """The bridge of the chain whose states are the cells in C order, with its `generator`."""
    entropy: float
    """As that of `on_cells`."""
    marginal_error: float
    """As that of `on_cells`."""
    discretisation_error: float
    """An estimate of the L1 distance of the inner marginals from those of the diffusion itself, for
    a mass of 1. It comes from the same bridge on cells of twice the width."""
    entropy_error: float
    """An estimate of how far `entropy` is from that of the diffusion, from those wider cells."""

    def __init__(self, native: _native.GridBridge, shape: tuple[int, ...]) -> None:
        self._native, self._shape = native, shape
        self.on_cells = ChainBridge(native.on_cells(), True)
        self.entropy, self.marginal_error = self.on_cells.entropy, self.on_cells.marginal_error
        self.discretisation_error = native.discretisation_error()
        self.entropy_error = native.entropy_error()

    def __repr__(self) -> str:
        figures = (
            f"entropy {self.entropy:.6g}, discretisation_error {self.discretisation_error:.1e}"
        )
        return f"<GridBridge on {' × '.join(map(str, self._shape))} cells: {figures}>"

    def marginal(self, t: float) -> Array:
        """The mass in each cell at the time `t`, in the shape of the histograms."""
        return self.on_cells.marginal(t).reshape(self._shape)

    def sample_paths(self, times: ArrayLike, n: int, seed: Seed = None) -> Array:
        """The centres of the cells of `n` independent paths at `times`: (paths, times, axes)."""
        return self._native.sample_paths(floats("times", times, (1,)).tolist(), count("n", n), seed)


def bridge_grid(
    a: ArrayLike,
    b: ArrayLike,
    axes: Sequence[ArrayLike] | None = None,
    reference: Sde | LinearSde | None = None,
    horizon: float = 1.0,
    noise: ArrayLike | None = None,
    *,
    walls: ArrayLike | None = None,
    inner: Mapping[float, ArrayLike] | None = None,
    running_cost: ArrayLike | None = None,
    **options: Unpack[ChainOptions],
) -> GridBridge:
    """The most likely evolution of a diffusion from the histogram `a` at 0 to `b` at `horizon`.

    The grid has up to three `axes`, as for `solve_grid`. Give a `reference`, or the `noise` of a
    Brownian motion. The noise must be constant, and independent along the axes.

    The diffusion is reflected at the edge of the grid, and at the cells in which `walls` is true.
    `inner` has more histograms to meet, by their times. `running_cost` is a rate of killing in each
    cell. It warns if the `discretisation_error` is over 0.1, or the `entropy_error` over 5%. It
    fails as `chain_bridge` does.
    """
    if not isinstance(reference, Sde) or noise is not None:
        reference = one_reference(reference, noise, [], {})
    if reference is None:
        raise ValueError("give a reference, or the noise of a Brownian motion")
    shape = real_array("a", a, ANY_AXES).shape

    def flat(name: str, values: ArrayLike | None) -> NDArray[Any]:
        if values is None:
            return np.empty(0)
        array = real_array(name, matched_axes(name, values, a, [0, 1]), ANY_AXES)
        if array.shape != shape:
            raise ValueError(
                f"a has the shape {shape} and {name} {array.shape}, but they must agree"
            )
        return array.ravel()

    barred, rates = flat("walls", walls), native(flat("running_cost", running_cost))
    if not np.isin(barred, (0, 1)).all():
        raise ValueError("walls must be true or false in each cell")
    times, masses = imposed(a, b, inner, number("horizon", horizon))
    settings = chain_settings({name: flat(name, own) for name, own in masses.items()}, options)
    cells = grid_costs(shape, axes)
    found = _native.bridge_grid(cells, reference, barred.astype(bool), rates, times, settings)
    bridge = GridBridge(found, shape)
    error, of_entropy = bridge.discretisation_error, bridge.entropy_error
    if error > COARSE_ERROR or of_entropy > COARSE_ENTROPY * max(abs(bridge.entropy), 1):
        sizes = f"{error:.2f} in the marginals, and {of_entropy:.2g} in the entropy"
        message = f"the discretisation error is about {sizes}; take finer cells, or more noise"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return bridge
