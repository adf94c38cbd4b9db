"""Logistic and linear regression of the trait on a design, with any number of strata."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit, logit

from gxi_gpu.native.bits import Array, Planes
from gxi_gpu.null_model.design import Design
from gxi_gpu.null_model.plane_sums import plane_sums

RIDGE = 1e-3  # keeps the fit finite where a term separates cases from controls
LEAST_VARIANCE = 10 * RIDGE  # the ridge leaves about its own size to a variant that is already a term
TINY = 1e-300
_MAX_STEPS = 60
_CONVERGED = 1e-9  # the fall in deviance that another step would bring
_MATCHED_SIZE = 20  # strata of a smaller mean size are matched sets


class Basis(NamedTuple):
    """Coordinates for a design in which its weighted cross-product is the identity."""

    roots: Array  # (strata,): the square root of each stratum's weight
    means: Array  # (columns, strata): weighted means
    rotation: Array  # (columns, rank)

    @property
    def size(self) -> int:
        return len(self.roots) + self.rotation.shape[1]

    def from_sums(self, sums: Array) -> Array:
        """(..., parameters) of sums over the design's rows → (..., size)."""
        by_stratum, by_column = sums[..., : len(self.roots)], sums[..., len(self.roots) :]
        centred = by_column - by_stratum @ self.means.T
        return np.concatenate([by_stratum / self.roots, centred @ self.rotation], axis=-1)

    def to_coefficients(self, point: Array) -> Array:
        """(..., size) → (..., parameters)."""
        slopes = point[..., len(self.roots) :] @ self.rotation.T
        return np.concatenate([point[..., : len(self.roots)] / self.roots - slopes @ self.means, slopes], -1)


def within_strata(design: Design, weights: Array) -> tuple[Array, Array, Array]:
    """Each stratum's weight, the columns' means in it, and their cross-product about those means."""
    totals = np.maximum(np.bincount(design.strata, weights), 1e-100)
    sums = np.zeros((design.n_columns, design.n_parameters))
    if design.n_columns:
        for block in design.blocks():
            sums += block.sums(block.dense[-design.n_columns :] * weights[block.samples])
    means = sums[:, : design.n_strata] / totals
    return totals, means, sums[:, design.n_strata :] - (means * totals) @ means.T


def weighted_basis(design: Design, weights: Array, ridge: float) -> Basis:
    totals, means, product = within_strata(design, weights)
    values, vectors = np.linalg.eigh(product)
    # What is below the rounding error of the sums is collinear, or has been separated.
    kept = values + ridge > 1e-12 * max(totals.sum(), 1.0)
    return Basis(np.sqrt(totals), means, vectors[:, kept] / np.sqrt(values[kept] + ridge))


@dataclass(frozen=True, eq=False)
class Fit:
    design: Design
    values: Array
    coefficients: Array
    predicted: Array  # log odds, or the trait's expected value
    residuals: Array
    weights: Array  # p·(1−p); in a linear fit, ones unless the spreads differ
    basis: Basis

    @cached_property
    def matching(self) -> float:
        """How much an intercept for each small stratum exaggerates log odds and deviances.

        It is exactly 2 for matched pairs (Breslow and Day 1980), and is taken as 1 for ordinary strata.
        """
        sizes = self._informative_sizes()
        if len(sizes) < _MATCHED_SIZE or sizes.mean() >= _MATCHED_SIZE:
            return 1.0
        return float(sizes.sum() / (sizes - 1).sum())

    @cached_property
    def dispersion(self) -> float:
        """What an unrelated variant's score variance is, as a multiple of the one that the weights give.

        In a linear fit, that is the residual variance.
        """
        return float(self.residuals @ self.residuals / max(self.weights.sum() - self._absorbed(), 1e-6))

    def _informative_sizes(self) -> Array:
        return (sizes := np.bincount(self.design.strata))[sizes > 1]

    def _absorbed(self) -> float:
        """The sum of the samples' weights times their leverages."""
        return float(self.basis.size)

    def last_effect(self) -> tuple[float, float]:
        """The coefficient of the design's last column, and its standard error."""
        noise = self.weights @ self.residuals**2 / max(len(self.values) - self.basis.size, 1)
        return self.coefficients[-1], float(np.sqrt(noise * np.sum(self.basis.rotation[-1] ** 2)))

    def again(self, values: Array) -> "Fit":
        """The linear fit of other values, with the same terms and weights."""
        return _projected(self.design, values, self.coefficients, self.weights, self.basis)

    def plane_sums(self, planes: Planes) -> Array:
        """(planes, parameters + 1): each plane's sums of the weighted design, and then of the residuals."""
        return plane_sums(self.design, self.weights, self.residuals, planes)


class LogisticFit(Fit):
    def last_effect(self) -> tuple[float, float]:
        variance = np.sum(self.basis.rotation[-1] ** 2) / self.matching
        return self.coefficients[-1] / self.matching, float(np.sqrt(variance))

    @cached_property
    def dispersion(self) -> float:
        """Near 1, unless the terms are many for the samples: the fit then inflates a score test."""
        return 1.0 if self.design.n_parameters == 1 else super().dispersion

    def _informative_sizes(self) -> Array:
        sizes, cases = np.bincount(self.design.strata), np.bincount(self.design.strata, self.values)
        return sizes[(cases > 0) & (cases < sizes)]

    def _absorbed(self) -> float:
        roots, means, rotation = self.basis
        totals, squared_means, product = within_strata(self.design, self.weights**2)
        product += (squared_means - means) * totals @ (squared_means - means).T
        return np.sum(totals / roots**2) + np.sum(rotation * (product @ rotation))


def _first_guess(design: Design, values: Array, start: Fit | None, link: Callable[[Array], Array]) -> Array:
    means = np.bincount(design.strata, values) / np.bincount(design.strata)
    first = start.coefficients if start else link(means)
    return np.concatenate([first, np.zeros(design.n_parameters - len(first))])


def linear_fit(design: Design, values: Array, start: Fit | None, weights: Array | None = None) -> Fit:
    weights = np.ones(design.n_samples) if weights is None else weights
    first = _first_guess(design, values, start, np.asarray)
    return _projected(design, values, first, weights, weighted_basis(design, weights, 0.0))


def _projected(design: Design, values: Array, first: Array, weights: Array, basis: Basis) -> Fit:
    scores = _scores(design, weights * (values - design.predict(first)))
    coefficients = first + basis.to_coefficients(basis.from_sums(scores))
    predicted = design.predict(coefficients)
    return Fit(design, values, coefficients, predicted, values - predicted, weights, basis)


def added_p(fit: Fit, wider: Design) -> float:
    """The score test of what a wider design adds to a fit's."""
    basis = weighted_basis(wider, fit.weights, RIDGE)
    scores, df = basis.from_sums(_scores(wider, fit.residuals)), wider.n_parameters - fit.design.n_parameters
    return float(chdtrc(df, scores @ scores / max(fit.dispersion, TINY))) if df else 1.0


def added_z(fit: Fit, column: Array) -> float:
    """The score test of one more column, with the sign of its effect. It is 0 if the fit holds it already."""
    loadings, squares = (
        fit.basis.from_sums(_scores(fit.design, fit.weights * column)),
        fit.weights @ column**2,
    )
    variance = squares - loadings @ loadings
    if variance <= 1e-3 * squares:
        return 0.0
    return float(column @ fit.residuals / np.sqrt(variance * max(fit.dispersion, TINY)))


def logistic_fit(design: Design, values: Array, start: Fit | None, ridge: float) -> Fit:
    """Newton's method, with step-halving."""
    # A stratum of one class starts as good as converged: its samples have next to no weight.
    coefficients = _first_guess(design, values, start, lambda means: logit(means.clip(1e-13, 1 - 1e-13)))
    signs = 2 * values - 1
    penalty = ridge * (np.arange(design.n_parameters) >= design.n_strata)

    def deviance(log_odds: Array, coefficients: Array) -> float:
        return float(2 * np.logaddexp(0, -signs * log_odds).sum() + penalty @ coefficients**2)

    log_odds = design.predict(coefficients)
    for _ in range(_MAX_STEPS):
        misses = expit(-signs * log_odds)
        residuals, weights = signs * misses, misses * (1 - misses)
        basis = weighted_basis(design, weights, ridge)
        fit = LogisticFit(design, values, coefficients, log_odds, residuals, weights, basis)
        gradient = basis.from_sums(_scores(design, residuals) - penalty * coefficients)
        if gradient @ gradient < _CONVERGED:
            break
        step = basis.to_coefficients(gradient)
        change, before = design.predict(step), deviance(log_odds, coefficients)
        for length in 0.5 ** np.arange(50):
            if deviance(log_odds + length * change, coefficients + length * step) <= before * (1 + 1e-13):
                break
        log_odds, coefficients = log_odds + length * change, coefficients + length * step
    return fit


def _scores(design: Design, residuals: Array) -> Array:
    return np.sum([block.sums(residuals[block.samples]) for block in design.blocks()], axis=0)
