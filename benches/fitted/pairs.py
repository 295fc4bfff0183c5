"""Pairs of laws whose bridge for a Brownian reference is known, and a score for an estimate of it.

Choose a source and a potential of the target. The reference, weighed by that potential at its end,
is then the bridge from the source to its image (Gushchin et al., arXiv 2306.10161).
"""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

Array = Any
Moments = tuple[Array, Array]


class Pair(Protocol):
    noise: float

    def source(self, n: int, rng: Generator) -> Array: ...
    def target(self, n: int, rng: Generator) -> Array: ...
    def moments_given(self, x: Array) -> Moments: ...


def choose(shares: Array, rng: Generator) -> Array:
    """An index for each row of `shares`."""
    return (shares.cumsum(1)[:, :-1] < rng.random((len(shares), 1))).sum(1)


def mixed_moments(shares: Array, means: Array, within: Array) -> Moments:
    """The moments of a mixture in each row, from the mean covariance `within` its components."""
    mean = np.einsum("nk,nkd->nd", shares, means)
    spread = (means - mean[:, None]) * np.sqrt(shares)[:, :, None]
    return mean, spread.transpose(0, 2, 1) @ spread + within


class Clusters:
    """The source is N(0, I/4), and the potential has five Gaussian components, 5 from the origin.

    They are round, or `rotated`: with variances from 1/64 to 1 along random axes.
    """

    def __init__(self, dimension: int, noise: float, seed: int, rotated: bool = False) -> None:
        rng, identity = np.random.default_rng(seed), np.eye(dimension)
        centres = rng.normal(size=(5, dimension))
        self.centres = 5 * centres / np.linalg.norm(centres, axis=1, keepdims=True)
        shapes = np.array([identity / 16] * 5)
        for shape in shapes if rotated else ():
            axes = np.linalg.qr(rng.normal(size=identity.shape))[0]
            shape[:] = (axes * np.exp(rng.uniform(np.log(1 / 64), 0, dimension))) @ axes.T
        self.noise, self.precisions = noise, np.linalg.inv(shapes + noise * identity)
        self.gains = shapes @ self.precisions
        self.covariances = noise * (self.gains + self.gains.transpose(0, 2, 1)) / 2

    def source(self, n: int, rng: Generator) -> Array:
        return rng.normal(size=(n, self.centres.shape[1])) / 2

    def target(self, n: int, rng: Generator) -> Array:
        shares, means = self._components_given(self.source(n, rng))
        chosen = choose(shares, rng)
        y = means[np.arange(n), chosen]
        for k, root in enumerate(np.linalg.cholesky(self.covariances)):
            y[chosen == k] += rng.normal(size=y[chosen == k].shape) @ root.T
        return y

    def moments_given(self, x: Array) -> Moments:
        shares, means = self._components_given(x)
        return mixed_moments(shares, means, np.einsum("nk,kde->nde", shares, self.covariances))

    def _components_given(self, x: Array) -> tuple[Array, Array]:
        offsets = x - self.centres[:, None]
        squares = ((offsets @ self.precisions) * offsets).sum(2)
        exponents = np.linalg.slogdet(self.precisions)[1][:, None] - squares
        means = self.centres[:, None] + offsets @ self.gains.transpose(0, 2, 1)
        return softmax(exponents.T / 2, axis=1), means.transpose(1, 0, 2)


class Blocks:
    """A potential that is no small mixture: a product over blocks of coordinates, then rotated.

    The potential of a block is a weighted grid of `nodes`, which is fine beside the noise. The
    source is uniform on a cube with the variance 1.
    """

    def __init__(self, blocks: list[tuple[Array, Array]], noise: float, seed: int) -> None:
        self.blocks, self.noise = blocks, noise
        self.edges = np.cumsum([0, *(nodes.shape[1] for nodes, _ in blocks)])
        square = (self.edges[-1], self.edges[-1])
        self.axes = np.linalg.qr(np.random.default_rng(seed).normal(size=square))[0]

    def source(self, n: int, rng: Generator) -> Array:
        return np.sqrt(3) * rng.uniform(-1, 1, (n, len(self.axes))) @ self.axes.T

    def target(self, n: int, rng: Generator) -> Array:
        laws = self._laws_given(self.source(n, rng))
        return np.hstack([nodes[choose(shares, rng)] for nodes, shares in laws]) @ self.axes.T

    def moments_given(self, x: Array) -> Moments:
        mean, covariance = np.zeros_like(x), np.zeros((len(x), *self.axes.shape))
        for (nodes, shares), first in zip(self._laws_given(x), self.edges, strict=False):
            block = slice(first, first + nodes.shape[1])
            means = np.broadcast_to(nodes, (len(x), *nodes.shape))
            mean[:, block], covariance[:, block, block] = mixed_moments(shares, means, np.zeros(()))
        return mean @ self.axes.T, self.axes @ covariance @ self.axes.T

    def _laws_given(self, x: Array) -> list[tuple[Array, Array]]:
        parts = np.split(x @ self.axes, self.edges[1:-1], axis=1)
        return [
            (nodes, softmax(logs + (part @ nodes.T - (nodes**2).sum(1) / 2) / self.noise, axis=1))
            for part, (nodes, logs) in zip(parts, self.blocks, strict=True)
        ]


def line(name: str) -> tuple[Array, Array]:
    """The nodes of a block of one coordinate, and the logarithm of its potential at them."""
    y = np.linspace(-8, 8, 801)
    logs = {
        "peak": -2 * abs(y - 1),
        "skew": 2 * y - np.exp(y),
        "wall": np.where(y > 0, -y, -np.inf),
        "wells": -((y**2 - 2) ** 2) / 2,
    }
    return y[:, None], logs[name]


def ring() -> tuple[Array, Array]:
    """As `line`, for two coordinates whose potential lies near a circle."""
    angles = np.linspace(0, 2 * np.pi, 160, endpoint=False)
    turns = np.stack([np.cos(angles), np.sin(angles)], 1)
    radii = np.linspace(1.4, 2.6, 21)
    logs = -(((radii - 2) / 0.15) ** 2) / 2
    return (radii[:, None, None] * turns).reshape(-1, 2), np.repeat(logs, len(angles))


def unexplained(true: Moments, estimate: Moments, target: Array) -> float:
    """The mean squared Bures-Wasserstein distance, in per cent of the variance of `target`."""
    (mean, covariance), (other_mean, other_covariance) = true, estimate
    values, axes = np.linalg.eigh(covariance)
    root = (axes * np.sqrt(values.clip(0))[:, None]) @ axes.transpose(0, 2, 1)
    overlap = np.sqrt(np.linalg.eigvalsh(root @ other_covariance @ root).clip(0)).sum(1)
    traces = np.trace(covariance + other_covariance, axis1=1, axis2=2)
    squares = ((mean - other_mean) ** 2).sum(1) + traces - 2 * overlap
    return float(100 * squares.mean() / target.var(0).sum())
