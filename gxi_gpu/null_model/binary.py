"""Cases and controls. The null model is logistic, and backends sum the labels beside its risks."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr, expit, logit, rel_entr

from gxi_gpu.backends.protocol import Response
from gxi_gpu.backends.responses import fixed_risks, label_response, weight_planes
from gxi_gpu.io import log
from gxi_gpu.native import bits
from gxi_gpu.native.bits import Array, Planes
from gxi_gpu.native.tables import WEIGHT_BITS, E, K, N, Tables
from gxi_gpu.null_model.covariance import Kin
from gxi_gpu.null_model.design import Design
from gxi_gpu.null_model.losses import Logistic
from gxi_gpu.null_model.permutations import drawn_cases
from gxi_gpu.null_model.regression import LEAST_VARIANCE, RIDGE, TINY, Fit, linear_fit, logistic_fit
from gxi_gpu.null_model.single_variants import GenotypeSums
from gxi_gpu.null_model.strong import Residuals
from gxi_gpu.null_model.trait import Adjusted, CellsOf, Columns, RegressedTrait, with_earlier_relatives
from gxi_gpu.stats.entropy import Information
from gxi_gpu.stats.plan import main_effects_fit
from gxi_gpu.stats.tails import Z_95
from gxi_gpu.study import Study

_PATTERN_STEPS = 25


class CaseCells(NamedTuple):
    """What a result keeps of some tables: (tables, cells) each. Every kind's record has these methods."""

    counts: Array
    cases: Array
    expected: Array | None = None  # by a null model

    @property
    def means(self) -> Array:
        return np.where(self.counts, self.cases / np.maximum(self.counts, 1), np.nan)

    def bars(self) -> Columns:
        """Counts that a figure draws as bars; with none, it prints the mean."""
        return {"cases": self.cases, "controls": self.counts - self.cases}

    def columns(self) -> Columns:
        """Those of pairs.tsv that spell out the table."""
        return {name.upper(): counts for name, counts in self.bars().items()}

    def least_expected(self) -> Array:
        """The smallest count that each cell's evidence rests on."""
        if self.expected is not None:
            return np.minimum(self.expected, self.counts.astype(np.float64) - self.expected)
        return self.counts * np.minimum(share := self._share(), 1 - share)

    def estimates(self, table: int) -> Columns:
        """One table's counts, and each cell's odds ratio against the other cells and against the first."""
        cases, controls = (counts[table].astype(np.int64) for counts in self.bars().values())
        columns, first = {"CASES": cases, "CONTROLS": controls}, np.argmax(self.counts[table] > 0)
        columns |= _woolf("OR", cases, controls, cases.sum() - cases, controls.sum() - controls)
        columns |= _woolf("OR_REF", cases, controls, cases[first], controls[first])
        columns["OR_REF_L95"][first] = columns["OR_REF_U95"][first] = np.nan
        return columns

    def intervals(self, table: int) -> Array:
        """(3, cells): what an effect plot shows of one table, and the ends of its 95% intervals."""
        columns = self.estimates(table)
        return np.array([columns[f"OR_REF{end}"] for end in ("", "_L95", "_U95")])

    def patterns(self) -> Array:
        """How far each cell lies from what the main effects give: here, in log odds."""
        counts, cases = self.counts.astype(np.float64), self.cases
        expected = counts / 2 if self.expected is None else self.expected
        log_odds = logit((expected + 0.5) / (counts + 1))
        for _ in range(_PATTERN_STEPS):
            risks = expit(log_odds)
            residuals = (cases - counts * risks) / np.maximum(weights := counts * risks * (1 - risks), TINY)
            step = main_effects_fit(residuals, weights)
            log_odds = log_odds + step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        return residuals

    def information(self) -> Information:
        return Information.of_cases(self.counts.T, self.cases.T)

    def _share(self) -> Array:
        return (self.cases.sum(axis=1) / np.maximum(self.counts.sum(axis=1), 1))[:, None]


class BinaryTrait(RegressedTrait):
    """A value is 1 for a case and 0 for a control."""

    kind, binary_response, cells_type = "binary", True, CaseCells
    regression, level, cell_test = "logistic", "risk", "a score test"
    variation, effect_scale, summary = "deviance", "log odds", "Odds ratio"
    estimates, ratios = "Odds ratios against the first cell", True
    entropy_scale = "on the chi-square scale"
    null_model_use = "; its risks gave each cell's expected number of cases"
    refits_with_kinship = False
    mixed_model_use = (
        "the samples were put in a random order, and each one's best linear prediction from those before it "
        "was a covariate"
    )

    def observed(self, fit: Fit | None = None) -> Response:
        return label_response(self.values, expit(fit.predicted) if fit else None)

    def permuted(self, seed: int, permutations: range, groups: Array, fit: Fit | None = None) -> Response:
        risks, log_odds = expit(fit.predicted) if fit else None, None
        if fit and risks is not None and fit.design.n_columns:  # strata alone give equal odds within each
            log_odds = logit(fixed_risks(risks) / 2**WEIGHT_BITS) / fit.matching
        planes = drawn_cases(self.values, log_odds, groups, seed, permutations)
        return Response(len(self.values), planes, weight_planes(risks, len(self.values)), observed=False)

    def fit(self, design: Design, start: Fit | None = None) -> Fit:
        return logistic_fit(design, self.values, start, RIDGE)

    def adjusted(self, fit: Fit, blocks: list[Kin] | None, spread: Design | None) -> Adjusted:
        return Adjusted(*with_earlier_relatives(self, fit, blocks))

    def exact_fit(self, fit: Fit, spreads: Array | None = None) -> Fit:
        return logistic_fit(fit.design, self.values, fit, 0.0)

    def scales(self, fit: Fit) -> dict[str, Residuals]:
        linear = linear_fit(fit.design, self.values, None)
        risks = linear.predicted.clip(0, 1)
        return {
            "odds": Residuals(fit.residuals, fit.weights, fit.weights),
            "risk": Residuals(linear.residuals, risks * (1 - risks), linear.weights),
        }

    @property
    def enriched(self) -> Array:
        """The cases, unless that would leave few others."""
        return self.values == (self.n_cases <= 0.75 * len(self.values))

    def decided_by(self, fit: Fit) -> bool:
        if fit.weights.sum() > 0.1 * len(self.values) * self.values.var():
            return False
        # Less is left in doubt than in ten samples with even odds. The ridge would hide some such fits.
        return bool(self.exact_fit(fit).weights.sum() < 2.5)

    @cached_property
    def n_cases(self) -> int:
        return int(self.values.sum())

    @property
    def n_effective(self) -> int:
        return min(self.n_cases, len(self.values) - self.n_cases)

    def permutation_groups(self, study: Study, design: Design) -> Array:
        """The strata. Warns of those that a permutation cannot change."""
        sizes, cases = np.bincount(design.strata), np.bincount(design.strata, self.values)
        if study.strata is not None and (one_class := (cases == 0) | (cases == sizes)).any():
            names = [str(name) for name in pd.unique(study.strata)[one_class]]
            more = f" and {len(names) - 5:,} more" * (len(names) > 5)
            log.warning(
                f"Strata with only cases or only controls: {', '.join(names[:5])}{more}. "
                f"Their {sizes[one_class].sum():,} samples are counted, but give no evidence."
            )
        return design.strata

    def genotype_sums(self, fit: Fit, calls: Planes, counts: Array) -> GenotypeSums:
        among_cases = calls & bits.pack(self.values > 0)
        low, high = bits.popcount(among_cases).T
        missing = bits.popcount(among_cases[:, 0] & among_cases[:, 1])
        cases = np.stack([self.values.sum() - low - high + missing, low - missing, high - missing])
        if fit.design.n_parameters > 1:
            return super().genotype_sums(fit, calls, counts)._replace(own=cases)
        expected = counts[:3] * (risk := self.values.mean())
        return GenotypeSums(cases - expected, expected * (1 - risk), np.zeros((*cases.shape, 0)), cases)

    def score_corrections(self, sums: GenotypeSums, samples: Array, scores: Array) -> tuple[Array, Array]:
        """For the share of cases among the called samples; and G² over X², where that is less.

        A score test explodes where a genotype has a few samples and cases are rare; G² does not.
        """
        cases, informative = np.asarray(sums.own), sums.weights > LEAST_VARIANCE
        k, n, e = cases.sum(axis=0), samples.sum(axis=0), (cases - sums.residuals).sum(axis=0)
        called_scale = np.divide(e * (n - e), k * (n - k), out=np.zeros_like(n), where=k * (n - k) > 0)
        size, weights = np.where(informative, samples, 1.0), np.where(informative, sums.weights, np.inf)
        observed, risk = cases / size, np.clip((cases - scores) / size, 1e-9, 1 - 1e-9)
        divergence = np.where(informative, rel_entr(observed, risk) + rel_entr(1 - observed, 1 - risk), 0)
        g_squared = (2 * size**2 * risk * (1 - risk) * divergence / weights).sum(axis=0)
        pearson = (scores**2 / weights).sum(axis=0)
        cap = np.where(pearson > 1, np.minimum(g_squared / (pearson + TINY), 1), 1)
        return np.maximum(called_scale, 0), cap

    def loss(self, fit: Fit, cell_of: Array) -> Logistic:
        return Logistic(fit, cell_of)

    def information(self, tables: Tables) -> Information:
        return Information.of_cases(tables.sums[:, N].T, tables.sums[:, K].T)

    def cells(self, plain: Tables, scanned: Tables | None, cell_of: CellsOf) -> CaseCells:
        expected = scanned and (scanned.sums[:, E] / 2**WEIGHT_BITS).astype(np.float32)
        return CaseCells(plain.sums[:, N].astype(np.int32), plain.sums[:, K].astype(np.int32), expected)

    def explained(self, exact: Fit, tables: Callable[[Response], Tables], lrt: Array) -> Array:
        cases, samples = tables(self.observed()).sums[:, [K, N]].sum(axis=2).T
        share = cases / np.maximum(samples, 1)
        return lrt / np.maximum(2 * samples * (entr(share) + entr(1 - share)), TINY)

    @staticmethod
    def effect_columns(effect: Array, error: Array) -> Columns:
        return ratio_columns("OR", effect, error)

    @staticmethod
    def how_permuted(has_terms: bool, within: str, has_factors: bool) -> str:
        drew = f"drew the same number of cases{within}, with the null model's odds (Epstein et al. 2012)"
        return drew if has_terms else "shuffled the trait"


def ratio_columns(title: str, effect: Array, error: Array) -> Columns:
    """A ratio from its logarithm, and the ends of its 95% interval."""
    ends = {title: effect, f"{title}_L95": effect - Z_95 * error, f"{title}_U95": effect + Z_95 * error}
    with np.errstate(over="ignore"):
        return {name: np.exp(log_ratio) for name, log_ratio in ends.items()}


def _woolf(title: str, *counts: Array) -> Columns:
    """Woolf's interval, with half a sample added to each of the four counts if one of them is zero."""
    four = np.array(np.broadcast_arrays(*counts), np.float64)
    four[:, (four[0] + four[1] == 0) | (four[2] + four[3] == 0)] = np.nan
    a, b, c, d = four + 0.5 * (four == 0).any(axis=0)
    return ratio_columns(title, np.log(a * d / (b * c)), np.sqrt(1 / a + 1 / b + 1 / c + 1 / d))
