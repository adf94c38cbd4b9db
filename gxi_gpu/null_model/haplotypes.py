"""Pairs in LD with one signal, whose cells tag an untyped variant better than their main effects do."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gxi_gpu.backends.blocks import make_block
from gxi_gpu.backends.choice import host_counter
from gxi_gpu.backends.protocol import Response, Sieve, Tile
from gxi_gpu.native.bits import Array
from gxi_gpu.options import StatisticOptions
from gxi_gpu.stats import details, make_plan, score
from gxi_gpu.stats.tails import chi_square_neg_log10_p
from gxi_gpu.study.ld import r_squared_with
from gxi_gpu.study.study import Study

LEAST_R_SQUARED = 0.03
_LEAST_CHI_SQUARE = 25
_NEARBY = 512  # rows of the file
_LARGEST_REGION = 256


class Haplotype(NamedTuple):
    rows: tuple[int, int]
    stat: float
    p_adjusted: float  # for the pairs of its region


def linked_to(study: Study, lead: int, signals: Array, left_out: Array) -> dict[int, float]:
    """The r² of each variant that is in LD with this one, among its neighbours and the other `signals`.

    Choosing cases correlates two variants that interact, so LD must hold without the samples `left_out` too.
    """
    n_variants = study.n_variants - study.n_factors
    rows = np.union1d(np.arange(max(lead - _NEARBY, 0), lead + _NEARBY), signals)
    rows = rows[rows < n_variants * (lead < n_variants)]
    chromosomes = pd.factorize(study.variants["chrom"].iloc[np.append(lead, rows)])[0]
    rows = rows[chromosomes[1:] == chromosomes[0]]
    r2, sizes = r_squared_with(study, lead, rows)
    r2 = np.minimum(r2, r_squared_with(study, lead, rows, left_out)[0]) if left_out.any() else r2
    linked = (r2 >= LEAST_R_SQUARED) & (r2 * sizes >= _LEAST_CHI_SQUARE)
    return dict(zip(rows[linked].tolist(), r2[linked].tolist(), strict=True)) | {lead: 1.0}


def regions(neighbourhoods: list[dict[int, float]]) -> list[Array]:
    """Those that overlap are one. A large region keeps the variants in the closest LD."""
    joined: list[dict[int, float]] = []
    for own in neighbourhoods:
        for other in [other for other in joined if not own.keys().isdisjoint(other)]:
            joined.remove(other)
            own = {row: max(own.get(row, 0), other.get(row, 0)) for row in own | other}
        joined.append(own)
    closest = (sorted(own, key=lambda row: (-round(own[row], 9), row))[:_LARGEST_REGION] for own in joined)
    return [np.sort(rows) for rows in closest if len(rows) > 1]


def best_haplotype(study: Study, rows: Array, response: Response, least: float) -> Haplotype | None:
    """The pair of these variants that has the largest likelihood ratio, if that is above `least`."""
    block, size = make_block(rows[:, None], [study.read_calls(rows)], study.n_samples), len(rows)
    tile = Tile(
        block, block, range(size), np.arange(1, size + 1, dtype=np.int32), np.full(size, size, np.int32)
    )
    counter, plan = (
        host_counter(),
        make_plan(StatisticOptions(stat="boost"), 2, *response.form),
    )
    survivors = counter.sieve(tile, response, Sieve(np.full(1, 0.999 * least, np.float32), plan.less_margin))
    if survivors is None or not len(survivors.anchor):
        return None
    survivors = survivors.take(np.lexsort((survivors.partner, survivors.anchor)))
    stats = score(counter.count(tile, response, survivors), plan, least)
    if stats.max() <= least:
        return None
    best = survivors.take(stats.argmax(axis=0, keepdims=True))
    found = details(counter.count(tile, response, best), plan)
    p = 10 ** -chi_square_neg_log10_p(found.stat, found.df)[0] * tile.n_pairs
    return Haplotype((int(rows[best.anchor[0]]), int(rows[best.partner[0]])), found.stat[0], min(float(p), 1))
