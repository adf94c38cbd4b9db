"""MDR's inner loops. Columns of labels are innermost, so that permutations use vector instructions.

A cell is high-risk if its share of cases is at least the table's: if k·N − n·K ≥ 0. Balanced accuracy is
then ½ + Σ max(0, k·N − n·K) / (2·K·(N − K)). In GMDR, a sample's score makes it a fraction of a case.

The backends would make a pass over all samples for each cell and each fold. Sorting the samples by cell takes
one pass, whatever the order.
"""

import numpy as np

from gxi_gpu.native.bits import MISSING, Array
from gxi_gpu.native.compiled import compiled, inner

EXACT_IN_FLOAT32 = 4096  # samples, whose square is the largest number met


@compiled
def train(
    genotypes: Array,
    candidates: Array,
    cases: Array,
    folds: Array,
    totals: Array,
    best: Array,
    winners: Array,
) -> None:
    """Keep, for each fold and column, the candidate with the best accuracy outside that fold.

    `genotypes` is (variants, samples), `cases` (samples, columns), and `totals` (folds, columns) the cases
    outside each fold, in the type that sums are taken in. `best` and `winners` are updated in place.
    """
    n_folds, n_columns = totals.shape
    n_cells, zero = 3 ** candidates.shape[1], totals.dtype.type(0)
    cell_of, by_cell = np.empty(len(folds), np.int32), np.empty(len(folds), np.int32)
    ends = np.empty(n_cells + 1, np.int32)
    all_k, all_n = np.empty_like(totals), np.empty(n_folds, totals.dtype)
    in_fold, n_in_fold = np.zeros_like(totals), np.zeros(n_folds, totals.dtype)
    in_cell, gains = np.zeros(n_columns, totals.dtype), np.empty_like(totals)
    for members in candidates:
        _cells(genotypes, members, cell_of)
        _sort_by_cell(cell_of, ends, by_cell)
        _complete_totals(cases, folds, totals, cell_of, n_cells, all_k, all_n)
        gains.fill(0)
        start = 0
        for cell in range(n_cells):
            if ends[cell] == start:
                continue
            for place in range(start, ends[cell]):
                sample = by_cell[place]
                fold = folds[sample]
                n_in_fold[fold] += 1
                for column in range(n_columns):
                    in_fold[fold, column] += cases[sample, column]
                    in_cell[column] += cases[sample, column]
            for fold in range(n_folds):
                n, size = totals.dtype.type(ends[cell] - start) - n_in_fold[fold], all_n[fold]
                for column in range(n_columns):
                    excess = (in_cell[column] - in_fold[fold, column]) * size - n * all_k[fold, column]
                    gains[fold, column] += excess if excess > zero else zero
                    in_fold[fold, column] = zero
                n_in_fold[fold] = zero
            for column in range(n_columns):
                in_cell[column] = zero
            start = ends[cell]
        _keep_best(members, gains, all_k, all_n, best, winners)


@inner
def _cells(genotypes: Array, members: Array, cell_of: Array) -> None:
    """A sample with a missing call gets the number after the last cell."""
    n_cells = 3 ** len(members)
    for sample in range(len(cell_of)):
        cell_of[sample] = 0
    for variant in members:
        for sample in range(len(cell_of)):
            call = genotypes[variant, sample]
            cell_of[sample] = n_cells if call == MISSING else min(3 * cell_of[sample] + call, n_cells)


@inner
def _sort_by_cell(cell_of: Array, ends: Array, by_cell: Array) -> None:
    for cell in range(len(ends)):
        ends[cell] = 0
    for cell in cell_of:
        ends[cell] += 1
    total = 0
    for cell in range(len(ends)):
        ends[cell], total = total, total + ends[cell]
    for sample in range(len(cell_of)):
        by_cell[ends[cell_of[sample]]] = sample
        ends[cell_of[sample]] += 1


@inner
def _complete_totals(
    cases: Array, folds: Array, totals: Array, cell_of: Array, n_cells: int, all_k: Array, all_n: Array
) -> None:
    """The cases and samples outside each fold that have every call."""
    n_folds, n_columns = totals.shape
    for fold in range(n_folds):
        all_n[fold] = 0
        for column in range(n_columns):
            all_k[fold, column] = 0
    complete = 0
    for sample in range(len(folds)):
        fold = folds[sample]
        if cell_of[sample] < n_cells:
            complete += 1
            all_n[fold] -= 1
        else:
            for column in range(n_columns):
                all_k[fold, column] += cases[sample, column]
    for fold in range(n_folds):
        all_n[fold] += complete
    for column in range(n_columns):
        lost = 0.0
        for fold in range(n_folds):
            lost += all_k[fold, column]
        for fold in range(n_folds):
            all_k[fold, column] += totals[fold, column] - lost


@inner
def _keep_best(members: Array, gains: Array, all_k: Array, all_n: Array, best: Array, winners: Array) -> None:
    """A tie goes to the earlier candidate."""
    for fold in range(len(gains)):
        for column in range(gains.shape[1]):
            k = np.float64(all_k[fold, column])
            gain = gains[fold, column] / max(k * (all_n[fold] - k), 1.0)
            if gain > best[fold, column]:
                best[fold, column] = gain
                for place in range(len(members)):
                    winners[fold, column, place] = members[place]


@compiled
def accuracies(genotypes: Array, winners: Array, weights: Array, folds: Array) -> Array:
    """(2, folds, columns): each winner's balanced accuracy outside its own fold, and then inside it.

    `weights` is (columns, samples): how much of a case each is, or if negative how much of a control. A cell
    with no training sample is low-risk. A class that the fold lacks counts as half right.
    """
    n_folds, n_columns, order = winners.shape
    n_cells, accuracy = 3**order, np.zeros((2, n_folds, n_columns))
    cell_of, counts = np.empty(len(folds), np.int32), np.empty((n_cells + 1, 2, 2))
    for fold in range(n_folds):
        for column in range(n_columns):
            _cells(genotypes, winners[fold, column], cell_of)
            counts.fill(0)
            for sample in range(len(folds)):
                weight = weights[column, sample]
                counts[cell_of[sample], int(folds[sample] == fold), int(weight > 0)] += abs(weight)
            for inside in range(2):
                for status in range(2):
                    accuracy[inside, fold, column] += _share_right(counts, inside, status) / 2
    return accuracy


@inner
def _share_right(counts: Array, inside: int, status: int) -> float:
    """`counts` is by cell, by outside or inside the fold, and by control or case."""
    controls = cases = right = tested = 0.0
    for cell in range(len(counts) - 1):
        controls += counts[cell, 0, 0]
        cases += counts[cell, 0, 1]
    for cell in range(len(counts) - 1):
        high = counts[cell, 0, 1] > 0 and counts[cell, 0, 1] * controls >= counts[cell, 0, 0] * cases
        tested += counts[cell, inside, status]
        right += counts[cell, inside, status] * (high == (status == 1))
    return right / tested if tested else 0.5
