"""A null model as it grows, and the steps that add to it."""

import numpy as np
from scipy.special import chdtri

from gxi_gpu.native.bits import Array
from gxi_gpu.null_model import haplotypes
from gxi_gpu.null_model.conditioning import cells_term, select_variants, variant_limit, variant_terms
from gxi_gpu.null_model.design import Design, Term
from gxi_gpu.null_model.haplotypes import Haplotype
from gxi_gpu.null_model.kinship import Kinship
from gxi_gpu.null_model.regression import Fit, added_p, linear_fit
from gxi_gpu.null_model.single_variants import VariantTester, VariantTests
from gxi_gpu.null_model.trait import Adjusted, RegressedTrait

ALPHA = 0.05
SPREAD_ALPHA = 0.01  # for each of up to four terms, and shared among more
_SAMPLES_FOR_A_SPREAD = 20  # in the average stratum


class Draft:
    def __init__(
        self, test: VariantTester, trait: RegressedTrait, design: Design, tested: Array, evens: bool
    ) -> None:
        """`tested` are the rows whose pairs the scan tests. `evens` allows a model of the spread."""
        self.test, self.study, self.trait, self._evens = test, test.study, trait, evens
        # A weak signal matters to a small scan, whatever the size of the genome around it.
        self._thresholds = np.full(self.study.n_variants, -np.log10(ALPHA / self.study.n_variants))
        self._thresholds[tested] = -np.log10(ALPHA / len(tested))
        self._least_ratio = float(chdtri(4, ALPHA / len(tested)))
        self.kinship: Kinship | None = None
        self.rows: list[int] = []
        self.haplotypes: list[Haplotype] = []
        self.limit, self.left_out = variant_limit(self.trait), 0
        self.spread = Design(np.zeros(self.study.n_samples, np.intp))
        self._linked: dict[int, dict[int, float]] = {}
        self.plain = self.trait.fit(design)
        self.adjust()

    def adjust(self) -> None:
        """After any change."""
        self.decided = self.plain.design.n_parameters > 1 and self.trait.decided_by(self.plain)
        self.adjusted = Adjusted(self.plain)
        if not self.decided:
            blocks = self.kinship.shared if self.kinship else None
            self.adjusted = self.trait.adjusted(self.plain, blocks, self.spread if self._evens else None)
        self._tests: VariantTests | None = None

    @property
    def tests(self) -> VariantTests:
        """Of every variant, against the model as it stands."""
        if self._tests is None:
            self._tests = self.test(self.adjusted.fit)
        return self._tests

    def add(self, terms: list[Term]) -> None:
        self.plain = self.trait.fit(self.plain.design.plus(terms), self.plain)
        self.adjust()

    def add_if_needed(self, term: Term, fit: Fit, level: float = ALPHA) -> bool:
        """If it adds to this fit, of the trait or of its deviations."""
        if needed := not self.decided and added_p(fit, fit.design.plus([term])) < level:
            self.add([term])
        return needed

    def add_variants(self, rows: list[int]) -> None:
        new = [row for row in rows if row not in self.rows]
        self.rows += new
        self.add(variant_terms(self.study, np.array(new, np.intp)))

    def select_variants(self) -> bool:
        """Whether any entered; and so for the steps below."""

        def add(rows: list[int]) -> Fit | None:
            self.add_variants(rows)
            return None if self.decided else self.adjusted.fit

        room = self.limit - len(self.rows)
        added, self.left_out = select_variants(
            self.test, self.adjusted.fit, self.tests, self._thresholds, self.rows, room, add
        )
        return bool(added)

    def regions(self, main_effects: Array) -> list[Array]:
        """The variants in LD with each of the model's signals."""
        signals = np.flatnonzero(main_effects > self._thresholds)
        for row in set(self.rows) - self._linked.keys():
            self._linked[row] = haplotypes.linked_to(self.study, row, signals, self.trait.enriched)
        return haplotypes.regions([self._linked[row] for row in self.rows])

    def select_haplotypes(self, main_effects: Array) -> bool:
        regions, before = self.regions(main_effects), len(self.haplotypes)
        while regions and not self.decided and len(self.haplotypes) < self.limit // 2:
            response = self.trait.observed(self.adjusted.fit)
            bests = [
                haplotypes.best_haplotype(self.study, own, response, self._least_ratio) for own in regions
            ]
            taken = [own.rows for own in self.haplotypes]
            found = [
                (own, best)
                for own, best in zip(regions, bests, strict=True)
                if best and best.rows not in taken
            ]
            found = sorted(found, key=lambda one: -one[1].stat)[: self.limit // 2 - len(self.haplotypes)]
            regions = [own for own, _ in found]
            if found:
                self.haplotypes += [best for _, best in found]
                self.add([cells_term(self.study, np.array(best.rows), "the haplotypes") for _, best in found])
        return len(self.haplotypes) > before

    def deviations(self) -> Fit | None:
        """A fit of how far each sample strays, if the trait has a spread of its own to model."""
        if not self.adjusted.scanned:
            return None
        return linear_fit(self.spread, np.abs(self.adjusted.fit.values), None)

    def select_spread_terms(self) -> bool:
        """The model's own terms, each where the spread depends on it."""
        design, before = self.plain.design, self.spread
        if (fit := self.deviations()) is None:
            return False
        level = SPREAD_ALPHA / max(len(design.terms) / 4, 1)
        may_enter = self.spread.n_strata < design.n_strata <= design.n_samples / _SAMPLES_FOR_A_SPREAD
        if may_enter and added_p(fit, wider := Design(design.strata, self.spread.terms)) < level:
            fit = linear_fit(wider, fit.values, None)
        held = {(term.name, term.n_variants) for term in before.terms}
        for term in design.terms:
            if (term.name, term.n_variants) not in held and added_p(
                fit, wider := fit.design.plus([term])
            ) < level:
                fit = linear_fit(wider, fit.values, None)
        self.spread = fit.design
        if self.spread is not before:
            self.adjust()
        return self.spread is not before

    def select_spread_variants(self, fit: Fit, tests: VariantTests) -> bool:
        """`fit` is of the `deviations`. A variant that changes the spread enters the mean's model too."""

        def add(rows: list[int]) -> Fit | None:
            self.spread = self.spread.plus(variant_terms(self.study, np.array(rows)))
            self.add_variants(rows)
            return self.deviations()

        room = self.limit - len(self.rows)
        return bool(select_variants(self.test, fit, tests, self._thresholds, self.rows, room, add)[0])
