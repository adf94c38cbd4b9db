"""BOOST: the likelihood-ratio test of codominant main effects against the saturated model."""

import numpy as np

from gxi_gpu.native.bits import Array
from gxi_gpu.native.compiled import inner
from gxi_gpu.native.simd import Lanes
from gxi_gpu.native.tables import K, N
from gxi_gpu.stats.evidence import cell_evidence, departure, unexplained
from gxi_gpu.stats.fit import fit, orthonormalise, set_response
from gxi_gpu.stats.plan import Plan
from gxi_gpu.stats.table import PREDICTOR, RESIDUAL, TRIALS, WEIGHT, Table, row_sum, zero


@inner
def boost(table: Table, plan: Plan) -> Lanes:
    return deviance(table, plan.design, plan)


@inner
def deviance(table: Table, design: Array, plan: Plan) -> Lanes:
    """What a fit of this design leaves in the cells."""
    set_response(table, plan)
    _, explained = fit(table, design, plan.binary)
    total = zero()
    if plan.binary:
        for cell in range(table.shape[1]):
            k, n, odds = table[K, cell], table[N, cell], np.exp(table[PREDICTOR, cell])
            term = cell_evidence(k, n, n / (1 + 1 / odds), n / (1 + odds), table[TRIALS, cell] / n)
            total += np.where(table[TRIALS, cell] > 0, term, 0.0)
    elif plan.skew != 0:
        for cell in range(table.shape[1]):
            total += _skewed_evidence(table[RESIDUAL, cell], table[N, cell], plan.skew)
        # The scores have a variance of 1, of which the fit has explained a part.
        total = total * row_sum(table, N) / np.maximum(row_sum(table, N) - explained, 1e-9)
    else:
        size, whole = row_sum(table, N), len(plan.margins) - 1
        between_cells = departure(table, plan.margins, whole, plan.binary)
        total = size * np.log(unexplained(size, explained) / unexplained(size, between_cells))
    return np.maximum(total, 0.0)


@inner
def _skewed_evidence(residual: Lanes, n: Lanes, skew: float) -> Lanes:
    """The deviance of a Poisson count that has the mean, the variance and the skewness of a cell's sum.

    In a large cell it is residual² / n. In a small one it is less, on the side of the long tail.
    """
    size = np.maximum(n, 1)
    ratio = np.maximum(1 + skew * residual / size, 1)
    return np.where(
        ratio > 1, 2 * n / (skew * skew) * (ratio * np.log(ratio) - ratio + 1), residual * residual / size
    )


@inner
def degrees_of_freedom(table: Table, plan: Plan) -> Lanes:
    """The occupied cells, less the rank of the design on them."""
    for cell in range(table.shape[1]):
        table[WEIGHT, cell] = np.minimum(table[N, cell], 1)
    return row_sum(table, WEIGHT) - orthonormalise(table, plan.design)
