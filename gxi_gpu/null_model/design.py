"""A model's terms, expanded to a design matrix one block of samples at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import helmert

from gxi_gpu.native import bits
from gxi_gpu.native.bits import Array, Planes

BLOCK_SAMPLES = 8192  # a multiple of 64, and fixed, so that sums are in the same order under any --memory
NUMBERS_AT_ONCE = 1 << 19  # in a temporary that should stay in cache
KEPT_NUMBERS = 1 << 23  # a design of up to this size is expanded only once
_DENSE_STRATA = 32


class Term(NamedTuple):
    name: str
    values: Array  # (columns, samples) of numbers, or (samples,) of levels if there is a `coding`
    coding: Array | None = None  # (columns, levels)
    n_variants: int = 0  # whose genotypes its levels are

    @property
    def width(self) -> int:
        return len(self.values if self.coding is None else self.coding)

    def columns(self, samples: Array | slice) -> Array:
        return self.values[:, samples] if self.coding is None else self.coding.take(self.values[samples], 1)


def numeric_term(name: str, values: Array) -> Term:
    """Standardised, so that the ridge and the tolerances do not depend on units. A constant has no column."""
    values = np.atleast_2d(values)
    values = values[np.ptp(values, axis=1) > 1e-14 * np.abs(values).max(axis=1)]
    centred = values - values.mean(axis=1, keepdims=True)
    centred /= np.abs(centred).max(axis=1, keepdims=True)
    return Term(name, centred / centred.std(axis=1, keepdims=True))


def categorical_term(name: str, levels: Array, missing: int | None = None) -> Term:
    """Orthonormal contrasts, under which the ridge favours no level. The `missing` level gets their mean."""
    counts = np.bincount(levels, minlength=(missing or 0) + 1)
    present = [level for level in np.flatnonzero(counts) if level != missing]
    coding = np.zeros((max(len(present) - 1, 0), len(counts)))
    if len(coding):
        contrasts = helmert(len(present))
        coding[:, present] = contrasts - np.average(contrasts, axis=1, weights=counts[present])[:, None]
    return Term(name, levels, coding)


def variant_term(name: str, calls: Planes, n_samples: int) -> Term:
    return categorical_term(name, bits.unpack_integers(calls, n_samples), bits.MISSING)._replace(n_variants=1)


def words_of(samples: slice) -> slice:
    """The words of a plane that hold a block's samples."""
    return slice(samples.start // 64, -(-samples.stop // 64))


def spans(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


class SampleBlock(NamedTuple):
    """Some samples' part of the design: one row for each stratum, then one for each column of a term."""

    samples: slice
    sparse: Any  # the strata's rows, if they are too many to be dense; else None
    dense: Array  # (the other rows, samples)

    def sums(self, values: Array) -> Array:
        """(..., samples) → (..., parameters)."""
        sums = values @ self.dense.T
        return sums if self.sparse is None else np.concatenate([values @ self.sparse.T, sums], axis=-1)

    def predict(self, coefficients: Array) -> Array:
        """(..., parameters) → (..., samples)."""
        n_sparse = coefficients.shape[-1] - len(self.dense)
        predicted = coefficients[..., n_sparse:] @ self.dense
        if n_sparse:
            predicted += coefficients[..., :n_sparse] @ self.sparse
        return predicted


class Design:
    """An intercept for each stratum, and the terms' columns."""

    def __init__(self, strata: Array, terms: Sequence[Term] = ()) -> None:
        self.strata = strata
        self.terms = tuple(terms)
        self.n_samples = len(strata)
        self.n_strata = int(strata.max()) + 1
        self.n_columns = sum(term.width for term in terms)
        self.n_parameters = self.n_strata + self.n_columns
        self.n_dense = self.n_parameters if self.n_strata <= _DENSE_STRATA else self.n_columns

    def plus(self, terms: Sequence[Term]) -> "Design":
        return Design(self.strata, (*self.terms, *terms))

    def among(self, chosen: Array) -> "Design":
        terms = [term._replace(values=term.values[..., chosen]) for term in self.terms]
        return Design(np.unique(self.strata[chosen], return_inverse=True)[1], terms)

    def blocks(self) -> Iterator[SampleBlock]:
        small = self.n_samples * self.n_dense <= KEPT_NUMBERS
        return iter(self._kept_blocks) if small else map(self._block, spans(self.n_samples, BLOCK_SAMPLES))

    def predict(self, coefficients: Array) -> Array:
        return np.concatenate([block.predict(coefficients) for block in self.blocks()])

    def columns(self) -> Array:
        """(columns, samples): the terms alone."""
        return np.concatenate(
            [np.zeros((0, self.n_samples)), *(term.columns(slice(None)) for term in self.terms)]
        )

    def rows(self, samples: Array | slice) -> Array:
        """(parameters, samples), however many the strata are."""
        indicators = self.strata[samples] == np.arange(self.n_strata)[:, None]
        return np.concatenate([indicators, *(term.columns(samples) for term in self.terms)], dtype=np.float64)

    @cached_property
    def _kept_blocks(self) -> list[SampleBlock]:
        return [self._block(samples) for samples in spans(self.n_samples, BLOCK_SAMPLES)]

    def _block(self, samples: slice) -> SampleBlock:
        if self.n_strata <= _DENSE_STRATA:
            return SampleBlock(samples, None, self.rows(samples))
        from scipy.sparse import csr_array

        strata, rows = self.strata[samples], [term.columns(samples) for term in self.terms]
        size = len(strata)
        sparse = csr_array((np.ones(size), (strata, np.arange(size))), shape=(self.n_strata, size))
        return SampleBlock(samples, sparse, np.concatenate([np.zeros((0, size)), *rows]))
