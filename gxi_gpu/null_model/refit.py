"""Tests of listed combinations, refitted with the null model's terms on the samples that have the calls."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gxi_gpu.native import bits
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model.cox_refit import CoxBatch
from gxi_gpu.null_model.design import BLOCK_SAMPLES, NUMBERS_AT_ONCE, spans
from gxi_gpu.null_model.losses import Loss, Squares
from gxi_gpu.null_model.minimise import CellGeometry, Minimum, minimise
from gxi_gpu.null_model.mixed_refit import MixedBatch
from gxi_gpu.null_model.model import NullModel
from gxi_gpu.null_model.survival import SurvivalTrait
from gxi_gpu.stats.plan import cell_design
from gxi_gpu.study.study import Study

_CALLS_AT_ONCE = 1 << 23
_NUMBERS_AT_ONCE = 1 << 21
_CLOSE_ENOUGH = 1e-8  # of the loss. A test can be off by twenty times this, and is printed to six decimals
_NO_WEIGHT = 1e-6  # a cell with less holds only samples whose labels the terms decide
_UNBOUNDED_ERROR = 1e3


def refit_interaction(
    study: Study, model: NullModel, members: Array, threads: int = 1
) -> tuple[Array, Array]:
    """The likelihood-ratio test of codominant main effects against an effect for every cell, and its df."""
    statistic, df = _in_batches(study, model, members, lambda batch: batch.interaction(), threads)
    return statistic, df.astype(np.int64)


def refit_product(study: Study, model: NullModel, members: Array, threads: int = 1) -> tuple[Array, Array]:
    """The coefficient of the product of all the dosages, and its standard error; NaN if it has none."""
    return _in_batches(study, model, members, lambda batch: batch.product(), threads)


def _in_batches(
    study: Study,
    model: NullModel,
    members: Array,
    test: Callable[["_Batch | MixedBatch | CoxBatch"], tuple[Array, Array]],
    threads: int,
) -> tuple[Array, Array]:
    design, covariance, order = model.exact_fit.design, model.fitted.covariance, members.shape[1]
    widest = max(len(block.samples) for block in covariance.blocks) if covariance else 0
    per_row = 3**order * (design.n_parameters + widest)
    size = max(1, min(256, _CALLS_AT_ONCE // study.n_samples, _NUMBERS_AT_ONCE // per_row))
    # Memory limits the threads, not a batch's size, which the last bits of a result may depend on.
    in_tiles = 16 * (NUMBERS_AT_ONCE + design.n_dense * min(study.n_samples, BLOCK_SAMPLES))
    batch_bytes = size * (10 * study.n_samples + 40 * per_row) + in_tiles
    threads = max(1, min(threads, model.memory // batch_bytes))
    results = np.empty((2, len(members)))

    def batch(some: Array) -> _Batch | MixedBatch | CoxBatch:
        if isinstance(model.trait, SurvivalTrait):
            return CoxBatch(model.trait, design, study.cells(some), order)
        if covariance:
            return MixedBatch(model.exact_fit, covariance, model.fitted.spreads, study.cells(some), order)
        return _Batch(study, model, some)

    def refit(some: slice) -> None:
        results[:, some] = test(batch(members[some]))

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(refit, spans(len(members), size)))
    return results[0], results[1]


class _Batch:
    def __init__(self, study: Study, model: NullModel, members: Array) -> None:
        self.fit = fit = model.exact_fit
        self.already_terms = np.isin(members, model.fitted.conditioned).sum(axis=1)
        self.order, n_cells = members.shape[1], 3 ** members.shape[1]
        self.cell_of = study.cells(members)
        planes = np.stack([bits.pack(self.cell_of == cell) for cell in range(n_cells + 1)], axis=1)
        self.sizes, self.loss = bits.popcount(planes[:, :-1]), model.trait.loss(fit, self.cell_of)
        self.separated = self.loss.separated(planes[:, :-1], self.sizes)

        sums = fit.plane_sums(planes.reshape(-1, planes.shape[-1])).reshape(len(members), n_cells + 1, -1)
        weights = sums[..., : fit.design.n_strata].sum(axis=-1)
        means = fit.basis.from_sums(sums[..., :-1]) / np.maximum(weights, 1e-30)[..., None]
        self.cells = CellGeometry(weights, means, means @ means.mT)

    def interaction(self) -> tuple[Array, Array]:
        main_design, full_design = self._design_of("codominant"), _with_uncalled(np.eye(3**self.order))
        main = self._minimise(self.loss, main_design, _CLOSE_ENOUGH)
        start = main.coefficients @ main_design.T
        start[:, :-1] += self.separated
        full = minimise(self.loss, self.cells, full_design, start, main.change, _CLOSE_ENOUGH)
        statistic = self.loss.likelihood_ratio(main.loss, full.loss, self.sizes.sum(axis=1))
        df = self._rank(full_design) - self._rank(main_design)
        return np.where(df > 0, np.maximum(statistic, 0), 0) / self.fit.matching, df

    def product(self) -> tuple[Array, Array]:
        design = self._design_of("product")
        fitted = self._minimise(self.loss, design, 1e-10)
        rank = np.linalg.matrix_rank((self.sizes > 0)[..., None] * design[:-1])
        df = self.sizes.sum(axis=1) - (self.fit.basis.size + rank - 1 - self.already_terms)
        weights, shrink, noise = self.loss.precision(
            fitted.coefficients @ design.T, fitted.change, fitted.loss, df
        )
        # A coefficient's precision is the weighted sum of squares that the other terms leave of its column.
        squares = Squares(self.fit, self.cell_of, np.zeros(self.cell_of.shape[1]), weights)
        precision = 2 * self._minimise(squares, design[:, :-1], 1e-9, design[:, -1]).loss
        precision[precision < _UNBOUNDED_ERROR**-2] = np.nan
        effect = np.where(np.isnan(precision * noise), np.nan, fitted.coefficients[:, -1])
        return self.loss.unit * effect / shrink, self.loss.unit * np.sqrt(noise / precision)

    def _design_of(self, model: str) -> Array:
        return _with_uncalled(cell_design(model, self.order).T)

    def _minimise(self, loss: Loss, design: Array, tolerance: float, offsets: Array | float = 0.0) -> Minimum:
        offsets = np.broadcast_to(offsets, self.cells.weights.shape)
        change = np.zeros((len(offsets), self.fit.basis.size))
        return minimise(loss, self.cells, design, offsets, change, tolerance)

    def _rank(self, design: Array) -> Array:
        """How many columns this design adds to the null model's terms and a term for a missing call."""
        weights = self.cells.weights
        roots = np.sqrt(weights * (weights > _NO_WEIGHT))
        design = np.column_stack([design, np.arange(len(design)) == len(design) - 1])
        vectors, lengths, _ = np.linalg.svd((roots > 0)[..., None] * design, full_matrices=False)
        span = vectors * (lengths > 1e-6)[:, None]
        # The span's directions that the terms hold already are those with a canonical correlation of 1.
        vectors, lengths, _ = np.linalg.svd(roots[..., None] * span, full_matrices=False)
        weighted = roots[..., None] * vectors * (lengths > np.sqrt(_NO_WEIGHT) / 2)[:, None]
        held = np.linalg.eigvalsh(weighted.mT @ self.cells.overlap @ weighted) > 1 - 1e-7
        return span.any(axis=1).sum(axis=1) - held.sum(axis=1)


def _with_uncalled(design: Array) -> Array:
    """Add the row of the cell that holds the samples with a missing call."""
    return np.vstack([design, np.zeros(design.shape[1])])
