"""Family-wise p-values from a sample of tiles. docs/statistics.md gives the method.

A peak is a tile's largest statistic in one permutation. Its key is the tile × PERMUTATIONS + the permutation.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from gxi_gpu.engine.maxt import Ranking, Records, best_of, null_maxima
from gxi_gpu.native.bits import Array
from gxi_gpu.options import SAMPLED_PERMUTATIONS

PERMUTATIONS = SAMPLED_PERMUTATIONS
LEAST_SAMPLED_P = 1e-4
LOWEST = 4.0  # of a peak that is kept. In tight LD many are 0, and a threshold of 0 would keep every table
_KEPT, _LARGE_SAMPLE = 8192, 1 / 128
_GROUPS = 8
_FEWEST_VALUES = 200  # distinct ones, among the fitted peaks


def n_kept(sampled: float) -> int:
    """From a large share of the pairs, fewer peaks are precise enough and follow the far tail better."""
    return _KEPT // 2 if sampled >= _LARGE_SAMPLE else _KEPT


def joined(parts: Sequence[Ranking], sampled: float) -> Ranking:
    """The highest peaks of the parts, which may each have seen some of the same tile."""
    both, _ = best_of(parts, sum(len(part.key) for part in parts))
    first = np.sort(np.unique(both.key, return_index=True)[1])[: n_kept(sampled)]
    return Ranking(both.stat[first], both.key[first])


Scale = Literal["chi-square", "Student", "plain"]


class Gumbel(NamedTuple):
    """In a permutation of the scan, exp(log_count − slope · (x − start)) peaks are expected to pass x."""

    start: float
    log_count: float
    slope: float
    covariance: list[float]  # of log_count with itself, with slope, and of slope with itself

    def passing(self, x: Array) -> Array:
        return np.exp(np.minimum(self.log_count - self.slope * (x - self.start), 50))

    def variance(self, x: Array) -> Array:
        """Of the number that pass."""
        (of_count, both, of_slope), excess = self.covariance, x - self.start
        return self.passing(x) ** 2 * (of_count - 2 * both * excess + of_slope * excess**2)


class Tail(NamedTuple):
    """The distribution of a scan's largest statistic, as a mixture over groups of permutations."""

    scale: Scale  # gives the x of a statistic
    n_samples: int
    shares: list[float]  # of the permutations, in each group
    tiles: list[Gumbel]  # for each group
    neighbours: Gumbel

    @classmethod
    def from_json(cls, tiles: list[Any], neighbours: list[Any], **others: Any) -> "Tail":
        return cls(tiles=[Gumbel(*fit) for fit in tiles], neighbours=Gumbel(*neighbours), **others)

    def p(self, stat: Array | float) -> Array:
        return np.minimum((self._by_group(stat) * self.shares).sum(axis=-1), 1)

    def error(self, stat: Array | float) -> Array:
        """From each fit, and from which permutations happened to be drawn."""
        x, by_group, p = _evened(stat, self.scale, self.n_samples), self._by_group(stat), self.p(stat)
        fitting = (
            np.stack([fit.variance(x) for fit in self.tiles], axis=-1) * ((1 - by_group) * self.shares) ** 2
        )
        drawing = (by_group - p[..., None]) ** 2 * self.shares / PERMUTATIONS
        return np.sqrt((fitting + drawing).sum(axis=-1) + (1 - p) ** 2 * self.neighbours.variance(x))

    def threshold(self, p: Array | float) -> Array:
        """The statistics that have these p-values."""
        return np.expm1(_root(lambda logarithm: self.p(np.expm1(logarithm)) - p, 0, 50))

    def _by_group(self, stat: Array | float) -> Array:
        x = _evened(stat, self.scale, self.n_samples)
        return -np.expm1(
            -np.stack([fit.passing(x) + self.neighbours.passing(x) for fit in self.tiles], axis=-1)
        )


def scale_of(binary: bool, model: str) -> Scale:
    return "Student" if not binary else "plain" if model == "product" else "chi-square"


def _evened(stat: Array | float, scale: Scale, n_samples: int) -> Array:
    """The tail of χ² with 4 df, or that of a statistic which estimates its variance, becomes exponential."""
    finite = np.clip(stat, 0, 1e100)
    if scale == "Student":
        return n_samples * np.log1p(finite / n_samples)
    return finite - 2 * np.log1p(finite / 2) if scale == "chi-square" else finite


def _root(falling: Callable[[Any], Any], low: Any, high: Any) -> Array:
    """By halving, so that it works on whole arrays."""
    for _ in range(60):
        beyond = falling(middle := (low + high) / 2) > 0
        low, high = np.where(beyond, middle, low), np.where(beyond, high, middle)
    return high


def fit_tail(
    peaks: Ranking, neighbours: Records, n_tiles: int, sampled: float, scale: Scale, n_samples: int
) -> Tail | None:
    """The tiles hold the share `sampled` of the pairs. None if the peaks are too few or too tied for a tail.

    Some null models give a few permutations high statistics throughout, so permutations are grouped by
    how many of the peaks they have, into groups with equally many.
    """
    if len(np.unique(peaks.stat)) < _FEWEST_VALUES:
        return None
    x = _evened(peaks.stat, scale, n_samples)
    permutation, start, x = peaks.key[x > x[-1]] % PERMUTATIONS, x[-1], x[x > x[-1]]
    counts, group = np.bincount(permutation, minlength=PERMUTATIONS), np.empty(PERMUTATIONS, np.int64)
    order = np.argsort(counts, kind="stable")
    group[order] = np.maximum(np.cumsum(counts[order]) - 1, 0) * _GROUPS // len(x)
    group[counts == 0] = group[permutation].min()
    numbers, sizes = np.unique(group, return_counts=True)
    tiles = [
        _gumbel(x[group[permutation] == number], start, size * n_tiles, n_tiles / sampled)
        for number, size in zip(numbers, sizes, strict=True)
    ]
    of_neighbours = _highest_quarter(_evened(null_maxima(neighbours, PERMUTATIONS), scale, n_samples))
    return Tail(scale, n_samples, (sizes / PERMUTATIONS).tolist(), tiles, of_neighbours)


def far_p(stat: Array, maxima: Array, scale: Scale, n_samples: int) -> Array:
    """Beyond the largest of some permutations' maxima: their fitted tail, two standard errors up."""
    if len(np.unique(maxima)) < _FEWEST_VALUES:
        return np.ones(len(stat))
    fit, x = _highest_quarter(_evened(maxima, scale, n_samples)), _evened(stat, scale, n_samples)
    return fit.passing(x) + 2 * np.sqrt(fit.variance(x))


def _highest_quarter(maxima: Array) -> Gumbel:
    highest = np.sort(maxima)[-len(maxima) // 4 :]
    return _gumbel(highest[highest > highest[0]], highest[0], len(maxima), 1)


def _gumbel(x: Array, start: float, count: int, times: float) -> Gumbel:
    """The likeliest exp(−rate · exp(−slope · (x − start))) for `count` values, known only above `start`.

    A permutation of the whole scan has `times` such values.
    """
    if not len(excess := x - start):
        return Gumbel(float(start), -1000.0, 1.0, [0.0] * 3)

    def rate_at(slope: float) -> tuple[float, Array]:
        above = np.exp(-slope * excess)
        return len(excess) / (count - len(excess) + above.sum()), above

    def score(log_slope: float) -> float:
        rate, above = rate_at(slope := np.exp(log_slope))
        return 1 / slope - (excess * (1 - rate * above)).mean()

    flattest = -np.log(excess.mean())
    rate, above = rate_at(slope := float(np.exp(_root(score, flattest, flattest + 4))))
    both = -rate * (excess * above).sum()
    information = [[len(excess), both], [both, len(excess) / slope**2 + rate * (excess**2 * above).sum()]]
    covariance = np.linalg.inv(information)[np.triu_indices(2)].tolist()
    return Gumbel(float(start), float(np.log(rate * times)), slope, covariance)
