"""A fitted null model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gxi_gpu.backends.protocol import Response
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model.covariance import Covariance
from gxi_gpu.null_model.design import Term
from gxi_gpu.null_model.regression import Fit
from gxi_gpu.null_model.strong import StrongPair
from gxi_gpu.null_model.trait import RegressedTrait


class Summary(NamedTuple):
    """What a result records of the model. It holds no sample's data."""

    terms: list[str]  # for people to read, the variants last; empty with no model
    n_components: int
    n_conditioned: int
    inflation_before: float | None  # with no model; None if there are too few variants to say
    inflation_after: float | None
    nothing_to_test: bool  # the terms decide the trait
    heritability: float | None = None  # None with no mixed model
    spread_terms: Sequence[str] = ()
    scanned: str = ""  # what became of a measurement's residuals, in words
    strong: Sequence[StrongPair] = ()

    @property
    def adjusts(self) -> bool:
        """Whether what is scanned is anything but the trait itself."""
        return bool(self.terms or self.scanned)

    def split_terms(self) -> tuple[list[str], list[str]]:
        """The other terms, and the variants."""
        n_others = len(self.terms) - self.n_conditioned
        return self.terms[:n_others], self.terms[n_others:]


class Fitted(NamedTuple):
    """All that fitting finds, and so all that a model file holds."""

    summary: Summary
    conditioned: Array  # rows of the study's variants, in the order added; −1 for one that is not tested
    main_effects: Array  # (variants,): −log10 p, given the covariates, ancestry and relatives
    groups: Array  # (samples,): a permutation moves the trait only within these
    fit: Fit  # of what is scanned
    spreads: Array | None  # (samples,), if they differ
    covariance: Covariance | None  # of the trait itself, if refits need it


@dataclass(frozen=True, eq=False)
class NullModel:
    trait: RegressedTrait
    fitted: Fitted
    memory: int  # bytes that the threads of a refit may share; one runs in any case

    @property
    def summary(self) -> Summary:
        return self.fitted.summary

    @property
    def refits(self) -> bool:
        """Whether a listed pair's tests and effects need more than its table."""
        return bool(self.summary.terms) or self.trait.always_refits

    def observed(self) -> Response:
        return self.trait.observed(self.fitted.fit if self.summary.adjusts else None)

    def permuted(self, seed: int, permutations: range) -> Response:
        fit = self.fitted.fit if self.summary.adjusts else None
        return self.trait.permuted(seed, permutations, self.fitted.groups, fit)

    def widened(self, terms: Sequence[Term], fit: Fit) -> Fit:
        """A fit of what is scanned, such as the model's own, with more terms."""
        return self.trait.widened(fit, fit.design.plus(terms))

    @cached_property
    def exact_fit(self) -> Fit:
        """Of the trait itself, with no ridge. Listed combinations are refitted from it."""
        return self.trait.exact_fit(self.fitted.fit, None if self.fitted.covariance else self.fitted.spreads)
