"""The options that every solve takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypedDict

from numpy.typing import ArrayLike

from . import _native
from ._arguments import Array, count, floats, native, number, real_array
from ._progress import observer
from ._solution import Solution

MOST_THREADS = 1024


class Progress(NamedTuple):
    """The state of a solve after an iteration."""

    iterations: int
    epsilon: float
    stage_epsilon: float
    """The ε now being solved for, which comes down to `epsilon`."""
    marginal_error: float
    """An estimate of the error at `stage_epsilon`."""

    def __str__(self) -> str:
        stage = f"ε {self.stage_epsilon:.2e}, error {self.marginal_error:.1e}"
        return f"iteration {self.iterations}, {stage}"


class Options(TypedDict, total=False):
    """The keyword options of a solve. None stands for the default."""

    epsilon: float | None
    """The regularisation ε, in units of cost. Default: 0.05 × a robust spread of the costs."""
    tol: float | None
    """The bound on `marginal_error`. Default: 1e-6."""
    max_iter: int | None
    """The most iterations to make. Default: 100,000."""
    normalize: bool
    """Scale `a` and `b` to total 1. Otherwise their totals must be equal."""
    init: Solution | tuple[ArrayLike, ArrayLike] | None
    """A warm start: a solution, converged or not, or the potentials (f, g)."""
    threads: int | None
    """The number of threads, which never changes the result. Default: one for each core."""
    memory: int | None
    """The most bytes to spend on a stored kernel, which takes 4 a pair. Default: 1 GiB."""
    progress: bool | Callable[[Progress], bool | None] | None
    """True for lines on standard error, or a function to call after each iteration, which cancels
    the solve by returning False. It may be called from another thread."""


class Settings:
    """Weights and options, in the types that the native module reads."""

    def __init__(self, weights: dict[str, ArrayLike | None], options: Options) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unknown option {min(unknown)!r}; the options are {known}")
        self.single_precision = False
        self.weights = [self._weights(name, side) for name, side in weights.items()]
        self.normalize = bool(options.get("normalize"))
        epsilon, tol = options.get("epsilon"), options.get("tol")
        self.epsilon = None if epsilon is None else number("epsilon", epsilon)
        self.tol = None if tol is None else number("tol", tol)
        limit, memory, threads = (
            options.get("max_iter"),
            options.get("memory"),
            options.get("threads"),
        )
        self.max_iter = None if limit is None else count("max_iter", limit, 1)
        self.memory = None if memory is None else count("memory", memory)
        self.threads = None if threads is None else count("threads", threads, 1, MOST_THREADS)
        self.init = _start(options.get("init"))
        self.progress = observer(options.get("progress"), Progress)

    def _weights(self, name: str, weights: ArrayLike | None) -> Array | None:
        if weights is None:
            return None
        array = real_array(name, weights, (1,))
        self.single_precision |= array.dtype.kind == "f" and array.itemsize < 8
        return native(array)


def _start(init: Solution | tuple[ArrayLike, ArrayLike] | None) -> _native.Solution | Array | None:
    match init:
        case None:
            return None
        case Solution():
            return init._native
        case (_, g):
            return floats("init[1]", g, (1,))
    raise ValueError(f"init is a {type(init).__name__}, but must be a Solution or a pair (f, g)")
