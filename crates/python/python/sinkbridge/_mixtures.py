"""Gaussian mixtures as the ends of a bridge."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from .gaussian import Gaussian, Mixture


class FittedMixture(Protocol):
    """A `GaussianMixture` or `BayesianGaussianMixture` of scikit-learn."""

    covariance_type: str
    weights_: Any
    means_: Any
    covariances_: Any


def as_mixture(name: str, value: object) -> Mixture | None:
    """`value`, if it is a Gaussian law or a mixture of them."""
    if isinstance(value, Mixture | Gaussian):
        return value if isinstance(value, Mixture) else Mixture([1], [value])
    if not hasattr(value, "covariance_type"):
        return None
    if not hasattr(value, "means_"):
        raise ValueError(f"{name} is a mixture that has not been fitted")
    fit: Any = value
    covariances = fit.covariances_
    if fit.covariance_type == "tied":
        covariances = [covariances] * len(fit.means_)
    elif fit.covariance_type == "diag":
        covariances = [np.diag(variances) for variances in covariances]
    return Mixture(
        fit.weights_, [Gaussian(*law) for law in zip(fit.means_, covariances, strict=True)]
    )
