"""Refitting listed combinations of a measurement by generalised least squares, with the null's covariance.

The samples with a missing call stay in, as a cell of their own, since the others' covariance involves them.
"""

import numpy as np

from gxi_gpu.native.bits import Array
from gxi_gpu.null_model.covariance import Covariance, standardised
from gxi_gpu.null_model.regression import Fit
from gxi_gpu.stats.plan import cell_design

_REDUNDANT = 1e-6  # a sum of squares, where one sample gives about 1


class MixedBatch:
    def __init__(
        self, fit: Fit, covariance: Covariance, spreads: Array | None, cell_of: Array, order: int
    ) -> None:
        """`cell_of` is (combinations, samples)."""
        self._order, n_cells, size = order, 3**order + 1, fit.basis.size
        own, across = np.zeros((len(cell_of), n_cells, n_cells)), np.zeros((len(cell_of), n_cells, size + 1))
        shared = np.zeros((size + 1, size + 1))
        for block in covariance.blocks:
            samples, roots = block.samples, np.sqrt(block.variances(covariance.shares))
            cells = cell_of[:, None, samples] == np.arange(n_cells)[:, None]
            white, used = np.zeros(cells.shape), cells.any(axis=-1)  # inbred lines fill 4 cells of the 10
            white[used] = block.rotated(cells[used] / (1.0 if spreads is None else spreads[samples])) / roots
            terms = block.rotated(standardised(fit, samples, spreads)) / roots
            own += white @ white.mT
            across += white @ terms.T
            shared += terms @ terms.T
        # The sums of squares and products that the null model's terms leave.
        inverse, on_terms = np.linalg.inv(shared[:-1, :-1]), across[..., :-1]
        self._cells = own - on_terms @ inverse @ on_terms.mT
        self._scores = across[..., -1] - on_terms @ inverse @ shared[:-1, -1]
        self._total = shared[-1, -1] - shared[-1, :-1] @ inverse @ shared[:-1, -1]
        self._n_samples, self._n_terms = cell_of.shape[1], size

    def interaction(self) -> tuple[Array, Array]:
        designs = cell_design("codominant", self._order), np.eye(3**self._order)
        (main, main_rank, _), (full, full_rank, _) = map(self._fit, designs)
        ratio = np.maximum(main, 1e-300) / np.where(full > 1e-9 * self._total, full, np.nan)
        df = full_rank - main_rank
        return np.where(df > 0, np.maximum(self._n_samples * np.log(ratio), 0), 0), df

    def product(self) -> tuple[Array, Array]:
        design = cell_design("product", self._order)
        (_, lesser_rank, _), (left, rank, inverse) = self._fit(design[:-1]), self._fit(design)
        df = self._n_samples - self._n_terms - rank
        noise = np.maximum(left, 0) / np.where((df > 0) & (rank > lesser_rank), df, np.nan)
        effect = np.vecdot(inverse[:, -1], self._scores @ _with_uncalled(design).T)
        return np.where(np.isnan(noise), np.nan, effect), np.sqrt(noise * inverse[:, -1, -1])

    def _fit(self, design: Array) -> tuple[Array, Array, Array]:
        """The squares that are left, the rank, and the inverse of the design's cross-product."""
        design = _with_uncalled(design)
        values, vectors = np.linalg.eigh(design @ self._cells @ design.T)
        kept = values > _REDUNDANT
        inverse = (vectors / np.where(kept, values, np.inf)[:, None]) @ vectors.mT
        scores = self._scores @ design.T
        return self._total - np.einsum("ri,rij,rj->r", scores, inverse, scores), kept.sum(axis=1), inverse


def _with_uncalled(design: Array) -> Array:
    """(terms, cells) → with a first term for the last cell, which holds the missing calls."""
    extended = np.pad(design, ((1, 0), (0, 1)))
    extended[0, -1] = 1
    return extended
