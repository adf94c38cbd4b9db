"""How far each listed variant's LD reaches. It is saved with the result, which holds no genotypes.

A variant's span depends on the study alone, never on what else is listed, so shards agree on it.
"""

import itertools
from collections.abc import Callable

import numpy as np
import pandas as pd

from gxi_gpu.engine.resources import block_rows
from gxi_gpu.native.bits import Array, Planes
from gxi_gpu.study import Study
from gxi_gpu.study.ld import CORRELATED_CHI_SQUARE, r_squared

LINKED_R_SQUARED = 0.1
MOST_BASES = 20_000_000
MOST_VARIANTS = 512

_STEP = 32
_DENSE_BASES = 250_000  # among dense variants, a whole step can fall between two that are linked


def is_placed(variants: pd.DataFrame) -> Array:
    """Which have a chromosome and a position. PLINK writes 0 for an unknown one."""
    return ((variants["chrom"].astype("string") != "0") & (variants["pos"] > 0)).to_numpy(
        bool, na_value=False
    )


def is_linked(r2: Array, sizes: Array) -> Array:
    """In a few dozen samples, chance alone would reach the r²."""
    return (r2 >= LINKED_R_SQUARED) & (sizes * r2 >= CORRELATED_CHI_SQUARE)


def genome_order(study: Study) -> tuple[Array, Array, Array]:
    """The variants along the genome; then a number for each one's chromosome, and its position or 0."""
    placed = is_placed(study.variants)
    position = np.where(placed, study.variants["pos"].to_numpy(np.int64, na_value=0), 0)
    group = 2 * pd.factorize(study.variants["chrom"])[0] + placed
    group[study.n_variants - study.n_factors :] = -3 - np.arange(study.n_factors)
    return np.lexsort((position, group)), group, position


def ld_spans(study: Study, rows: Array) -> dict[str, Array]:
    """For each of these variants, the first and the last position that is linked to it.

    The file's order may mean nothing for a variant with no position. Both numbers are then the row of
    the first variant that is linked to it, which its proxies share.
    """
    placed, (order, group, position) = is_placed(study.variants), genome_order(study)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))

    by_rank = np.argsort(rank[rows])
    ends = np.empty((2, len(rows)), np.int64)
    ends[:, by_rank] = _farthest_linked(
        rank[rows][by_rank],
        group[order],
        position[order],
        lambda ranks: study.read_calls(order[ranks]),
        study.n_samples,
    )
    first, last = order[ends]
    return {
        "ld_start": np.where(placed[rows], position[first], first),
        "ld_end": np.where(placed[rows], position[last], first),
    }


def _farthest_linked(
    anchors: Array, group: Array, position: Array, read: Callable[[Array], Planes], n_samples: int
) -> Array:
    """(2, anchors), in ranks along the genome. Each side is searched a step at a time, until LD runs out."""
    ends = np.stack([anchors, anchors])
    searching = np.ones(ends.shape, bool)
    for done in range(0, MOST_VARIANTS, _STEP):
        dense = np.zeros(ends.shape, bool)
        for side, direction in enumerate((-1, 1)):
            which = np.flatnonzero(searching[side])
            own = anchors[which]
            wanted = own[:, None] + direction * (done + 1 + np.arange(_STEP))
            others = wanted.clip(0, len(group) - 1)
            distance = np.abs(position[others] - position[own, None])
            within = (others == wanted) & (group[others] == group[own, None]) & (distance <= MOST_BASES)
            linked = _linked(own, np.where(within, others, own[:, None]), read, n_samples)

            found = linked.any(axis=1)
            ends[side, which[found]] = others[found, _STEP - 1 - linked[found, ::-1].argmax(axis=1)]
            searching[side, which] = within[:, -1] & found
            dense[side, which] = within[:, -1] & (distance[:, -1] < _DENSE_BASES)
        searching |= dense & (ends[0] < ends[1])
        if not searching.any():
            break
    return ends


def _linked(anchors: Array, others: Array, read: Callable[[Array], Planes], n_samples: int) -> Array:
    """(anchors, step). The anchors rise, so that neighbours share their reads of at most a block."""
    linked = np.zeros(others.shape, bool)
    needed = np.cumsum(1 + np.minimum(np.diff(anchors, prepend=-_STEP), _STEP))
    starts = np.flatnonzero(np.diff(needed // block_rows(n_samples), prepend=-1))
    for start, stop in itertools.pairwise([*starts, len(anchors)]):
        where, ranks = pd.factorize(np.column_stack([anchors[start:stop], others[start:stop]]).ravel())
        linked[start:stop] = is_linked(*r_squared(read(ranks), where.reshape(stop - start, -1), n_samples))
    return linked
