"""A time to an event. The null model is Cox's, and backends sum its martingale residuals as scores."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from gxi_gpu.backends.protocol import Response
from gxi_gpu.native.bits import Array
from gxi_gpu.native.tables import Tables
from gxi_gpu.null_model.binary import BinaryTrait, ratio_columns
from gxi_gpu.null_model.covariance import Kin
from gxi_gpu.null_model.design import Design
from gxi_gpu.null_model.quantitative import MeanCells, QuantitativeTrait
from gxi_gpu.null_model.regression import RIDGE, Fit, linear_fit, logistic_fit
from gxi_gpu.null_model.strong import Residuals
from gxi_gpu.null_model.trait import Adjusted, CellsOf, Columns, with_earlier_relatives
from gxi_gpu.stats.entropy import Information
from gxi_gpu.study import Study
from gxi_gpu.study.cox import CoxFit, RiskSets

UNBOUNDED_ERROR = 100.0  # of a log hazard ratio whose estimate is infinite
_GROUP_WIDTH = 0.2  # in the logarithm of the chance of an event
_LEAST_GROUP_SIZE = 10  # on average
_LEAST_CHANCE = 0.25  # times the average one
_MOST_CELLS = 27


class EventCells(NamedTuple):
    counts: Array
    means: Array  # of the log-rank scores: events less those expected, for each sample
    variance: Array
    events: Array
    log_ratios: Array  # of the hazard, against the first cell that has an event; NaN in one with none
    errors: Array

    def bars(self) -> Columns:
        return {"events": self.events, "censored": self.counts - self.events}

    def columns(self) -> Columns:
        return {"COUNTS": self.counts, "EVENTS": self.events}

    def least_expected(self) -> Array:
        return self.events - self.counts * np.nan_to_num(self.means)

    def estimates(self, table: int) -> Columns:
        return {"EVENTS": self.events[table]} | ratio_columns(
            "HR", self.log_ratios[table], self.errors[table]
        )

    def intervals(self, table: int) -> Array:
        return np.array(list(self.estimates(table).values())[1:])

    def patterns(self) -> Array:
        """In log hazards, to a first approximation. Half an event keeps a sparse cell in bounds."""
        expected = self.least_expected()
        log_ratios = np.log((self.events + 0.5) / (expected + 0.5))
        return MeanCells(expected * (self.counts > 0), log_ratios, self.variance).patterns()

    def information(self) -> Information:
        return MeanCells(self.counts, self.means, self.variance).information()


@dataclass(frozen=True, eq=False)
class SurvivalTrait(QuantitativeTrait):
    """The values are log-rank scores: the martingale residuals of a model with no terms."""

    times: Array = field(kw_only=True)
    events: Array = field(kw_only=True)

    kind, cells_type, regression, level = "survival", EventCells, "Cox", "hazard"
    variation, effect_scale, summary = "randomness", "log hazard", "Hazard ratio"
    estimates, ratios = "Hazard ratios against the first cell", True
    entropy_scale = "on the chi-square scale, with Gaussian entropy of the martingale residuals"
    null_model_use = (
        " (with Efron's rule for ties), and its martingale residuals were scanned, each divided by the "
        "root of the chance of an event that the model's variants gave"
    )
    refits_with_kinship, mixed_model_use, always_refits = False, BinaryTrait.mixed_model_use, True

    def observed(self, fit: Fit | None = None) -> Response:
        return replace(super().observed(fit), skew=self._skew(fit))

    def permuted(self, seed: int, permutations: range, groups: Array, fit: Fit | None = None) -> Response:
        return replace(super().permuted(seed, permutations, groups, fit), skew=self._skew(fit))

    def _skew(self, fit: Fit | None) -> float:
        """Rounded, so that every processor agrees on it."""
        scores = fit.residuals if fit else self.values
        return round(float(np.mean(((scores - scores.mean()) / (scores.std() or 1)) ** 3)), 3)

    def among(self, chosen: Array) -> "SurvivalTrait":
        return replace(self, values=self.values[chosen], times=self.times[chosen], events=self.events[chosen])

    def cox(self, design: Design, ridge: float = 0.0) -> CoxFit:
        return RiskSets(self.times, self.events, design.strata).fit(design.columns(), ridge=ridge)

    def fit(self, design: Design, start: Fit | None = None) -> Fit:
        """A linear fit that leaves the Cox model's residuals as they are, being orthogonal to its terms."""
        return linear_fit(design, self.events - self.cox(design, RIDGE).hazards.expected, None)

    def adjusted(self, fit: Fit, blocks: list[Kin] | None, spread: Design | None) -> Adjusted:
        """A residual's variance is its sample's chance of an event. A strong variant changes that."""
        fit, related = with_earlier_relatives(self, fit, blocks)
        variants = Design(
            np.zeros_like(fit.design.strata), [own for own in fit.design.terms if own.n_variants]
        )
        chances = np.maximum(self._chances(variants), _LEAST_CHANCE * self.events.mean())
        return Adjusted(fit.again(fit.values / np.sqrt(chances)), related)

    def _chances(self, design: Design) -> Array:
        return expit(logistic_fit(design, self.events, None, RIDGE).predicted)

    def widened(self, fit: Fit, design: Design) -> Fit:
        return self.adjusted(self.fit(design), None, None).fit

    def last_effect(self, design: Design, spreads: Array | None) -> tuple[float, float]:
        return last_of(self.cox(design))

    def scales(self, fit: Fit) -> dict[str, Residuals]:
        return {"hazard": super().scales(fit)["trait"]}

    def decided_by(self, fit: Fit) -> bool:
        return fit.dispersion < 1e-3 * self.values.var()

    @cached_property
    def n_events(self) -> int:
        return int(self.events.sum())

    @property
    def n_effective(self) -> int:
        return min(self.n_events, len(self.values) // 2)

    def permutation_groups(self, study: Study, design: Design) -> Array:
        """Split by the chance of an event too, which gives a residual its variance and its shape.

        That chance follows the censoring as well as the hazard, so it has a logistic fit of its own. Variants
        are left out of it: within groups that they define, a shuffle would keep their interaction.
        """
        groups = super().permutation_groups(study, design)
        if not (
            design := Design(design.strata, [own for own in design.terms if not own.n_variants])
        ).n_columns:
            return groups
        levels = pd.factorize(np.round(np.log(self._chances(design)) / _GROUP_WIDTH))[0]
        split = pd.factorize(groups * (levels.max() + 1) + levels)[0]
        return split if (split.max() + 1) * _LEAST_GROUP_SIZE <= len(split) else groups

    def cells(self, plain: Tables, scanned: Tables | None, cell_of: CellsOf) -> EventCells:
        scores, whose = self.mean_cells(plain), cell_of()
        n_cells = scores.counts.shape[1]
        events = np.array([np.bincount(own, self.events, n_cells)[:n_cells] for own in whose], np.int32)
        log_ratios, errors = np.full((2, *events.shape), np.nan)
        for table, own in enumerate(whose if n_cells <= _MOST_CELLS else ()):
            # A cell with no event has a hazard of zero, so its samples are in no risk set.
            if len(cells := np.flatnonzero(events[table])):
                kept = np.isin(own, cells)
                risk_sets = RiskSets(self.times[kept], self.events[kept], np.zeros(kept.sum(), np.intp))
                fit = risk_sets.fit(1.0 * (own[kept] == cells[1:, None]))
                log_ratios[table, cells] = np.append(0, fit.coefficients)
                errors[table, cells[1:]] = np.sqrt(fit.covariance.diagonal())
        log_ratios[errors > UNBOUNDED_ERROR] = errors[errors > UNBOUNDED_ERROR] = np.nan
        return EventCells(*scores, events, log_ratios, errors)

    def explained(self, exact: Fit, tables: Callable[[Response], Tables], lrt: Array) -> Array:
        """O'Quigley's explained randomness: Cox and Snell's R², with events in place of samples."""
        return -np.expm1(-lrt / self.n_events)

    def survival_curves(self, cell_of: Array, n_cells: int, at: Array) -> Array:
        """(cells, times): Kaplan and Meier's estimates, and NaN once a cell has no sample left to follow."""
        curves = np.full((n_cells, len(at)), np.nan)
        for cell in np.intersect1d(cell_of, np.arange(n_cells)):
            times, which, leaving = np.unique(
                self.times[cell_of == cell], return_inverse=True, return_counts=True
            )
            dying = np.bincount(which, self.events[cell_of == cell]) / leaving[::-1].cumsum()[::-1]
            shares = np.append(1, np.cumprod(1 - dying))[np.searchsorted(times, at, side="right")]
            curves[cell] = np.where(np.append(0, at[:-1]) <= times[-1], shares, np.nan)
        return curves

    @staticmethod
    def effect_columns(effect: Array, error: Array) -> Columns:
        return ratio_columns("HR", effect, error)

    @staticmethod
    def how_permuted(has_terms: bool, within: str, has_factors: bool) -> str:
        shuffled = QuantitativeTrait.how_permuted(True, within, has_factors)
        return shuffled + ", among samples with a like chance of an event" * has_terms


def last_of(fit: CoxFit) -> tuple[float, float]:
    """The last coefficient and its standard error; NaN if it is infinite."""
    error = float(np.sqrt(fit.covariance[-1, -1]))
    return (float(fit.coefficients[-1]), error) if 0 < error < UNBOUNDED_ERROR else (np.nan, np.nan)
