"""A statistic's settings, in the form that compiled code takes."""

import functools
import itertools
import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gxi_gpu.native.bits import Array
from gxi_gpu.options import StatisticOptions
from gxi_gpu.registry import STATISTICS

TABULATED_DF = 4096
_LEAST_CRITICAL = 1e-15  # or, at p = 1, rounding would label a cell that is exactly as expected


class Plan(NamedTuple):
    statistic: int  # its place in the registry
    order: int
    binary: bool  # the response
    within_cap: bool  # by nature, so that the cap changes nothing
    skew: float  # of scores, if the cap allows for it
    capped: bool  # the statistic is cut down to its bound
    bounded: bool  # it never exceeds its bound, by nature or by the cap, so a sieve may be used
    less_margin: bool  # the bound leaves out the strongest single variant
    design: Array  # (terms, cells): the model that the statistic fits
    main_effects: Array  # (terms, cells): the model whose deviance caps it too; no terms if there is none
    codominant: bool  # the design gives every genotype of every variant its own level
    product: bool  # the design's last term is the product of the dosages
    margins: Array  # (2**order, cells): the cells, grouped by the genotypes of each subset of the variants
    arrangements: Array  # (symmetries, cells): the cells under each recoding and reordering of the variants
    against_rest: bool
    high_against_low: bool
    min_cell: int
    critical: Array  # what a cell's test must exceed: by residual df, and last for infinite df


def make_plan(
    options: StatisticOptions, order: int, binary: bool, weighted: bool = False, skew: float = 0
) -> Plan:
    """`weighted` says that the tables come with a null model's sums, and `skew` is as in `Response`."""
    statistic, model = STATISTICS[options.stat], options.cell_model
    within_cap = not binary or (statistic.within_cap and not weighted)
    capped = (binary or skew != 0) and not options.no_cap
    main_effects = cell_design("additive" if model == "product" else model, order)
    return Plan(
        statistic=list(STATISTICS).index(options.stat),
        order=order,
        binary=binary,
        within_cap=within_cap,
        skew=float(skew * capped),
        capped=capped,
        bounded=within_cap or not options.no_cap,
        less_margin=model == "codominant" or (statistic.less_margins and order == 2),
        design=cell_design(model, order),
        main_effects=main_effects[: None if capped and model != "none" and options.stat != "boost" else 0],
        codominant=model == "codominant",
        product=model == "product",
        margins=_margins(order),
        arrangements=_arrangements(order),
        against_rest=options.contrast != "h-l",
        high_against_low=options.contrast != "rest",
        min_cell=int(options.min_cell),
        critical=_critical_values(float(options.cell_p), binary),
    )


def cell_genotypes(order: int) -> Array:
    """(order, cells): each variant's minor allele count in each cell."""
    return np.indices((3,) * order).reshape(order, -1)


def genotype_counts(counts: Array) -> Array:
    """(tables, cells) → (tables, order, 3): each variant's margin."""
    genotypes = cell_genotypes(round(math.log(counts.shape[1], 3)))
    return np.einsum("tc,vcg->tvg", counts, genotypes[..., None] == np.arange(3), dtype=np.int64)


def _subsets(order: int) -> list[list[int]]:
    """Subset `s` holds variant `v` if bit `v` of `s` is set."""
    return [[v for v in range(order) if subset >> v & 1] for subset in range(2**order)]


@functools.cache
def cell_design(model: str, order: int) -> Array:
    genotypes = cell_genotypes(order)
    intercept = np.ones(3**order)
    terms = {
        "none": [intercept],
        "additive": [intercept, *genotypes],
        "codominant": [intercept, *(genotypes == 1), *(genotypes == 2)],
        "product": [genotypes[subset].prod(axis=0) for subset in _subsets(order)],
    }
    return np.array(terms[model], np.float64)


def main_effects_fit(values: Array, weights: Array) -> Array:
    """What weighted least squares on the codominant main effects gives each cell. Both are (..., cells)."""
    design = cell_design("codominant", round(math.log(values.shape[-1], 3)))
    weighted = design * weights[..., None, :]
    # The ridge settles only what the filled cells leave open.
    ridge = (1e-12 * weights.sum(axis=-1) + 1e-100)[..., None, None] * np.eye(len(design))
    return np.linalg.solve(weighted @ design.T + ridge, weighted @ values[..., None])[..., 0] @ design


@functools.cache
def _margins(order: int) -> Array:
    genotypes = cell_genotypes(order)
    groups = [3 ** np.arange(len(subset)) @ genotypes[subset] for subset in _subsets(order)]
    return np.argsort(groups, axis=1, kind="stable").astype(np.uint32)


@functools.cache
def _arrangements(order: int) -> Array:
    cells = np.arange(3**order, dtype=np.uint32).reshape((3,) * order)
    return np.array(
        [
            np.flip(cells, tuple(flipped)).transpose(variants).ravel()
            for variants in itertools.permutations(range(order))
            for flipped in _subsets(order)
        ]
    )


@functools.cache
def _critical_values(p: float, binary: bool) -> Array:
    if p == 0:
        return np.array([np.inf])
    chi_square = max(NormalDist().inv_cdf(p / 2) ** 2, _LEAST_CRITICAL)
    if binary:
        return np.array([chi_square])
    from scipy.special import stdtrit

    by_df = stdtrit(np.arange(1, TABULATED_DF + 1), p / 2) ** 2
    return np.concatenate([[np.inf], by_df.clip(_LEAST_CRITICAL), [chi_square]])
