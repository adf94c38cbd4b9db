"""A measurement. The null model is linear, and backends sum its residuals as integer scores."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from gxi_gpu.backends.protocol import Response
from gxi_gpu.backends.responses import fixed_scores, plain_response, score_response
from gxi_gpu.native import bits
from gxi_gpu.native.bits import Array
from gxi_gpu.native.tables import SCORE_BITS, K, N, Tables
from gxi_gpu.null_model.covariance import Kin, fit_covariance
from gxi_gpu.null_model.design import Design
from gxi_gpu.null_model.evening import CLIPPED_AT, evened, is_tied
from gxi_gpu.null_model.losses import Squares
from gxi_gpu.null_model.permutations import shuffled
from gxi_gpu.null_model.regression import TINY, Fit, linear_fit
from gxi_gpu.null_model.strong import Residuals
from gxi_gpu.null_model.trait import Adjusted, CellsOf, Columns, RegressedTrait
from gxi_gpu.stats.entropy import Information
from gxi_gpu.stats.plan import main_effects_fit
from gxi_gpu.study import Study

_LEAST_GROUP_SIZE = 20


class MeanCells(NamedTuple):
    counts: Array
    means: Array
    variance: Array  # over each table's samples

    def bars(self) -> Columns:
        return {}

    def columns(self) -> Columns:
        return {"COUNTS": self.counts, "MEANS": self.means}

    def least_expected(self) -> Array:
        return self.counts

    def estimates(self, table: int) -> Columns:
        return dict(zip(("MEAN", "MEAN_L95", "MEAN_U95"), self.intervals(table), strict=True))

    def intervals(self, table: int) -> Array:
        """Student's, with the variance pooled over the cells."""
        counts = self.counts[table]
        df = counts.sum() - np.count_nonzero(counts) or np.nan
        half = stdtrit(df, 0.975) * np.sqrt(self.within()[table] / df / np.maximum(counts, 1))
        return self.means[table] + np.array([0 * counts, -half, half])

    def patterns(self) -> Array:
        means = np.nan_to_num(self.means)
        return np.where(self.counts, means - main_effects_fit(means, self.counts), 0)

    def within(self) -> Array:
        """Each table's sum of squares about its cells' means."""
        between = (self._centred_sums() ** 2 / np.maximum(self.counts, 1)).sum(axis=1)
        return np.maximum(self.counts.sum(axis=1) * self.variance - between, 0)

    def information(self) -> Information:
        return Information(self.counts.T, self._centred_sums().T, self.counts.sum(axis=1) * self.variance)

    def _centred_sums(self) -> Array:
        """About each table's mean, since the variance is all that is kept of its squares."""
        means = np.nan_to_num(self.means)
        centre = (self.counts * means).sum(axis=1) / np.maximum(self.counts.sum(axis=1), 1)
        return self.counts * (means - centre[:, None])


class QuantitativeTrait(RegressedTrait):
    kind, binary_response = "quantitative", False
    cells_type: ClassVar[Any] = MeanCells
    regression, level, cell_test = "linear", "mean", "an F test"
    variation, effect_scale, summary = "variance", "the trait's units", "Mean {}"
    estimates, ratios = "The cells' means", False
    entropy_scale = "on the chi-square scale, with Gaussian entropy within cells"
    null_model_use = ", and its residuals were scanned"
    refits_with_kinship = True
    mixed_model_use = "the residuals were whitened by the symmetric root of their fitted covariance"

    def observed(self, fit: Fit | None = None) -> Response:
        return score_response(fit.residuals if fit else self.values)

    def permuted(self, seed: int, permutations: range, groups: Array, fit: Fit | None = None) -> Response:
        scores = fixed_scores(fit.residuals if fit else self.values)
        planes = shuffled(scores, SCORE_BITS, groups, seed, permutations)
        return plain_response(planes, len(scores))

    def fit(self, design: Design, start: Fit | None = None) -> Fit:
        return linear_fit(design, self.values, start)

    def adjusted(self, fit: Fit, blocks: list[Kin] | None, spread: Design | None) -> Adjusted:
        spreads, scanned = None, ""
        if spread:
            # Ranks turn a skewed cell's spread into its mean, and two variants' spreads need not multiply.
            ranked = not self._tied and sum(term.n_variants for term in spread.terms) < 2
            scores, spreads = evened(fit, linear_fit(spread, self.values, None), ranked)
            scanned = (
                "replaced by normal scores" if ranked else f"clipped at {CLIPPED_AT} standard deviations"
            )
            fit = linear_fit(fit.design, scores, None)
        covariance, related = blocks and fit_covariance(blocks, fit), False
        if covariance and covariance.matters:
            fit, related = fit.again(covariance.with_margin().whitened(fit.residuals)), True
        return Adjusted(fit, related, spreads, scanned)

    @cached_property
    def _tied(self) -> bool:
        return is_tied(self.values)

    def exact_fit(self, fit: Fit, spreads: Array | None) -> Fit:
        return linear_fit(fit.design, self.values, None, None if spreads is None else spreads**-2)

    def scales(self, fit: Fit) -> dict[str, Residuals]:
        unit = np.sqrt(fit.dispersion) or 1.0
        residuals = np.zeros_like(fit.residuals) if unit < 1e-5 * fit.values.std() else fit.residuals / unit
        return {"trait": Residuals(residuals, fit.weights, fit.weights)}

    def decided_by(self, fit: Fit) -> bool:
        return fit.dispersion < 1e-10 * self.values.var()

    @property
    def n_effective(self) -> int:
        return len(self.values) // 2

    def permutation_groups(self, study: Study, design: Design) -> Array:
        """The strata, split by each --env factor while the groups stay large.

        A trait whose variance differs between a factor's levels fakes interactions with that factor, unless
        the permuted traits have the same difference.
        """
        groups = design.strata
        for row in range(study.n_variants - study.n_factors, study.n_variants):
            levels = bits.unpack_integers(study.read_calls(np.array([row]))[0], study.n_samples)
            split = pd.factorize(4 * groups + levels)[0]
            groups = split if (split.max() + 1) * _LEAST_GROUP_SIZE <= study.n_samples else groups
        return groups

    def loss(self, fit: Fit, cell_of: Array) -> Squares:
        """Scaled, so that tolerances are in units of chi-square."""
        unit = np.sqrt(fit.weights @ fit.residuals**2 / len(fit.weights)) or 1.0
        return Squares(fit, cell_of, fit.residuals / unit, unit=unit)

    def information(self, tables: Tables) -> Information:
        return Information(tables.sums[:, N].T, tables.sums[:, K].T, tables.squares)

    def cells(self, plain: Tables, scanned: Tables | None, cell_of: CellsOf) -> Any:
        return self.mean_cells(plain)

    def mean_cells(self, plain: Tables) -> MeanCells:
        counts = plain.sums[:, N]
        means = self.values.min() + self._step * plain.sums[:, K] / np.maximum(counts, 1)
        return MeanCells(
            counts.astype(np.int32), np.where(counts, means, np.nan), self.effect_unit(plain) ** 2
        )

    def fits_exactly(self, plain: Tables) -> Array:
        between = (plain.sums[:, K] / np.maximum(plain.sums[:, N], 1) * plain.sums[:, K]).sum(axis=1)
        return plain.squares - between <= 1e-12 * plain.squares

    def explained(self, exact: Fit, tables: Callable[[Response], Tables], lrt: Array) -> Array:
        """From the cells of the fit's residuals, since `lrt` may be of a weighted or a mixed model."""
        left = replace(self, values=exact.residuals)
        cells, whole = left.mean_cells(tables(left.observed())), self.mean_cells(tables(self.observed()))
        added = np.vecdot(cells.counts, cells.patterns() ** 2)
        return added / np.maximum(whole.counts.sum(axis=1) * whole.variance, TINY)

    def effect_unit(self, plain: Tables) -> Array:
        """The standard deviation over each table's samples."""
        sizes = np.maximum(plain.sums[:, N].sum(axis=1), 1)
        variances = plain.squares / sizes - (plain.sums[:, K].sum(axis=1) / sizes) ** 2
        return self._step * np.sqrt(np.maximum(variances, 0))

    @property
    def _step(self) -> float:
        return float(np.ptp(self.values)) / (2**SCORE_BITS - 1)

    @staticmethod
    def effect_columns(effect: Array, error: Array) -> Columns:
        return {"BETA": effect, "SE": error}

    @staticmethod
    def how_permuted(has_terms: bool, within: str, has_factors: bool) -> str:
        levels = ", keeping to each factor's levels where those groups averaged at least {} samples"
        within += levels.format(_LEAST_GROUP_SIZE) * has_factors
        return f"shuffled the {'residuals' if has_terms else 'trait'}{within}"
