"""Refitting listed combinations by Cox regression, on the samples that have their calls."""

from collections.abc import Iterator

import numpy as np

from gxi_gpu.native.bits import Array
from gxi_gpu.null_model.design import Design
from gxi_gpu.null_model.regression import RIDGE
from gxi_gpu.null_model.survival import SurvivalTrait, last_of
from gxi_gpu.stats.plan import cell_design
from gxi_gpu.study.cox import CoxFit, RiskSets


class CoxBatch:
    def __init__(self, trait: SurvivalTrait, design: Design, cell_of: Array, order: int) -> None:
        """`cell_of` is (combinations, samples)."""
        self._trait, self._design, self._cell_of, self._order = trait, design, cell_of, order

    def interaction(self) -> tuple[Array, Array]:
        main = cell_design("codominant", self._order)[1:]
        fits = list(self._fits(main, np.vstack([main, np.eye(3**self._order)])))
        df = np.array([full.rank - lesser.rank for lesser, full in fits])
        gains = np.array([lesser.hazards.deviance - full.hazards.deviance for lesser, full in fits])
        return np.where(df > 0, np.maximum(gains, 0), 0), df

    def product(self) -> tuple[Array, Array]:
        design = cell_design("product", self._order)[1:]
        found = [
            last_of(full) if full.rank > lesser.rank else (np.nan, np.nan)
            for lesser, full in self._fits(design[:-1], design, steps=1)
        ]
        effect, error = np.transpose(found)
        return effect, error

    def _fits(self, lesser: Array, fuller: Array, **of_lesser: int) -> Iterator[tuple[CoxFit, CoxFit]]:
        """Of two designs of the cells, each (terms, cells). The fuller begins with the lesser."""
        trait, columns, start = (
            self._trait,
            self._design.columns(),
            self._trait.cox(self._design, RIDGE).coefficients,
        )
        for cells in self._cell_of:
            # With no call in any sample, the table is empty, and so is taken as one cell.
            called = cells < 3**self._order if (cells < 3**self._order).any() else np.ones(len(cells), bool)
            risk_sets = RiskSets(trait.times[called], trait.events[called], self._design.strata[called])
            both = np.vstack([columns[:, called], fuller.take(cells[called], axis=1, mode="clip")])
            first = risk_sets.fit(both[: len(columns) + len(lesser)], start, **of_lesser)
            # From the null model again, if the first has gone to infinity and so would hide some columns.
            finite = np.abs(first.coefficients).max() < 10
            yield first, risk_sets.fit(both, first.coefficients if finite else start)
