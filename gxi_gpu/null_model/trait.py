"""What each kind of trait must know: how to be summed, permuted, fitted, refitted and described."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gxi_gpu.backends.protocol import Response
from gxi_gpu.native import bits
from gxi_gpu.native.bits import Array, Planes
from gxi_gpu.native.tables import Tables
from gxi_gpu.null_model.covariance import Kin, fit_covariance
from gxi_gpu.null_model.design import Design, numeric_term
from gxi_gpu.null_model.losses import Loss
from gxi_gpu.null_model.regression import Fit, linear_fit
from gxi_gpu.null_model.single_variants import GenotypeSums
from gxi_gpu.null_model.strong import Residuals
from gxi_gpu.stats.entropy import Information
from gxi_gpu.study import Study

Columns = dict[str, Array]
CellsOf = Callable[
    [], Array
]  # each sample's cell in some tables, for a trait that needs more than their sums


class Adjusted(NamedTuple):
    """A fit that allows for relatives and, in a measurement, for its spread and its shape."""

    fit: Fit  # of what is scanned
    related: bool = False  # whether relatives are alike in it
    spreads: Array | None = None
    scanned: str = ""  # what became of a measurement's residuals, in words; the fit's values are those


@dataclass(frozen=True, eq=False)
class Trait(ABC):
    name: str
    values: Array  # (samples,)
    classes: Sequence[str] = ()  # their names, if the values index more than two

    kind: ClassVar[str]

    @abstractmethod
    def observed(self, fit: Fit | None = None) -> Response:
        """What a backend sums for this trait, given a null model's fit or none."""

    @abstractmethod
    def permuted(self, seed: int, permutations: range, groups: Array, fit: Fit | None = None) -> Response:
        """A column for each of these permutations within `groups`. Each depends on its seed and number."""

    @abstractmethod
    def information(self, tables: Tables) -> Information:
        """From the tables of a response with no fit."""

    @abstractmethod
    def cell_table(self, tables: Tables, cell_of: CellsOf) -> Columns:
        """The columns of `gxi pair`'s cells, from one combination's tables."""


class RegressedTrait(Trait):
    """A trait that has a null model, and so can be scanned."""

    binary_response: ClassVar[bool]
    refits_with_kinship: ClassVar[bool]  # or else the adjusted fit has a term for the relatives
    always_refits: ClassVar[bool] = False  # or else, with no terms, the tables give the tests and the effects
    cells_type: ClassVar[Any]  # what a result keeps of its tables: one of `kinds.Cells`
    # Its words, for the report.
    regression: ClassVar[str]
    level: ClassVar[str]  # what an H cell has more of
    cell_test: ClassVar[str]
    entropy_scale: ClassVar[str]
    null_model_use: ClassVar[str]
    mixed_model_use: ClassVar[str]
    variation: ClassVar[str]  # what an interaction explains a share of
    effect_scale: ClassVar[str]
    summary: ClassVar[str]  # an axis of its cells' `intervals`; {} is its name
    estimates: ClassVar[str]  # the same, for a caption
    ratios: ClassVar[bool]  # whether those need a logarithmic axis

    @abstractmethod
    def fit(self, design: Design, start: Fit | None = None) -> Fit:
        """`start` is a fit of the design's first terms."""

    @abstractmethod
    def adjusted(self, fit: Fit, blocks: list[Kin] | None, spread: Design | None) -> Adjusted:
        """From a plain fit. `blocks` are the mixed model's, and `spread` has the terms of the spread.

        With no `spread`, the spread and the shape are left as they are.
        """

    def widened(self, fit: Fit, design: Design) -> Fit:
        """An adjusted fit again, with more terms."""
        return replace(self, values=fit.values).fit(design, fit)

    def among(self, chosen: Array) -> Self:
        return replace(self, values=self.values[chosen])

    def last_effect(self, design: Design, spreads: Array | None) -> tuple[float, float]:
        """The coefficient of a design's last column on the trait's own scale, and its standard error."""
        return self.exact_fit(self.fit(design), spreads).last_effect()

    @abstractmethod
    def exact_fit(self, fit: Fit, spreads: Array | None) -> Fit:
        """Of the trait itself on an adjusted fit's terms, with no ridge."""

    @abstractmethod
    def scales(self, fit: Fit) -> dict[str, Residuals]:
        """Each scale on which strong pairs are tested, from an adjusted fit."""

    @property
    def enriched(self) -> Array:
        """The samples that a study may have sought out for their trait."""
        return np.zeros(len(self.values), bool)

    @abstractmethod
    def decided_by(self, fit: Fit) -> bool:
        """Whether the terms leave no variation in the trait, or too little to test."""

    @property
    @abstractmethod
    def n_effective(self) -> int:
        """Samples, by the measure that limits a model's terms."""

    @cached_property
    def n_cases(self) -> int | None:
        return None

    @cached_property
    def n_events(self) -> int | None:
        return None

    @abstractmethod
    def permutation_groups(self, study: Study, design: Design) -> Array: ...

    def genotype_sums(self, fit: Fit, calls: Planes, counts: Array) -> GenotypeSums:
        """`counts` is (4, variants): the samples with each genotype, and with no call."""
        low, high, has_missing = calls[:, 0], calls[:, 1], bool(counts[3].any())
        everyone = bits.everyone(len(self.values))[None]
        sums = fit.plane_sums(
            np.concatenate([everyone, low & ~high, high & ~low, *[low & high] * has_missing])
        )
        counted = sums[1:].reshape(2 + has_missing, len(calls), -1)
        sums = np.stack([sums[0] - counted.sum(axis=0), counted[0], counted[1]])
        weights = np.maximum(sums[..., : fit.design.n_strata].sum(axis=-1), 0) * (counts[:3] > 0)
        return GenotypeSums(sums[..., -1], weights, fit.basis.from_sums(sums[..., :-1]))

    def score_corrections(self, sums: GenotypeSums, samples: Array, scores: Array) -> tuple[Array, Array]:
        """Factors for a variant's two tests, and for its 2-df test alone."""
        return np.ones(1), np.ones(1)

    @abstractmethod
    def loss(self, fit: Fit, cell_of: Array) -> Loss:
        """What a refit of some combinations minimises. `cell_of` is (combinations, samples)."""

    @abstractmethod
    def cells(self, plain: Tables, scanned: Tables | None, cell_of: CellsOf) -> Any:
        """`scanned` are the same tables with a null model, if there is one."""

    def cell_table(self, tables: Tables, cell_of: CellsOf) -> Columns:
        return self.cells(tables, None, cell_of).estimates(0)

    def fits_exactly(self, plain: Tables) -> Array:
        """Which tables' own cells leave no noise to test against, so that their likelihood has no maximum."""
        return np.zeros(1, bool)

    @abstractmethod
    def explained(self, exact: Fit, tables: Callable[[Response], Tables], lrt: Array) -> Array:
        """The share of the trait's variance or deviance that each of some interactions adds to a fit's."""

    def effect_unit(self, plain: Tables) -> Array:
        """What turns a table's scored effect into one on the trait's own scale."""
        return np.ones(1)

    @staticmethod
    @abstractmethod
    def effect_columns(effect: Array, error: Array) -> Columns: ...

    @staticmethod
    @abstractmethod
    def how_permuted(has_terms: bool, within: str, has_factors: bool) -> str:
        """For the methods paragraph, after "Each"."""


def with_earlier_relatives(trait: RegressedTrait, fit: Fit, blocks: list[Kin] | None) -> tuple[Fit, bool]:
    """With a prediction from earlier samples as one more term, the residuals are uncorrelated."""
    covariance = blocks and fit_covariance(blocks, linear_fit(fit.design, fit.residuals, None))
    if not covariance or not covariance.matters:
        return fit, False
    term = numeric_term("relatedness", covariance.predicted_from_earlier(fit.residuals))
    return trait.fit(fit.design.plus([term]), fit), True
