"""How a pair's statistic changes as one of its variants moves along the chromosome."""

import numpy as np
import pandas as pd

from gxi_gpu.backends.protocol import Response
from gxi_gpu.engine.combinations import statistics
from gxi_gpu.engine.linkage import MOST_BASES, MOST_VARIANTS, genome_order, is_linked
from gxi_gpu.native.bits import Array
from gxi_gpu.options import StatisticOptions
from gxi_gpu.study import Study
from gxi_gpu.study.ld import r_squared_with

SUPPORT_LOD = 2
_FLANK = 25  # variants beyond the farthest that is in LD, on each side
_TYPES = {"locus": int, "side": int, "row": int, "pos": int, "stat": float, "r2": float, "supported": bool}


def locus_profiles(study: Study, response: Response, options: StatisticOptions, leads: Array) -> pd.DataFrame:
    """A row for each neighbour of each variant of these pairs. docs/result-file.md describes the columns."""
    if not len(leads):
        return pd.DataFrame(columns=list(_TYPES)).astype(_TYPES)
    order, group, position = genome_order(study)
    rank_of, parts = np.argsort(order), []
    for (locus, side), row in np.ndenumerate(leads):
        near = order[max(rank_of[row] - MOST_VARIANTS, 0) : rank_of[row] + MOST_VARIANTS + 1]
        near = near[(group[near] == group[row]) & (np.abs(position[near] - position[row]) <= MOST_BASES)]
        near = near[(near == row) | ~np.isin(near, leads[locus])]
        r2, sizes = r_squared_with(study, row, near)
        linked = is_linked(r2, sizes) | (near == row)
        first, last = np.flatnonzero(linked)[[0, -1]]
        shown = slice(max(first - _FLANK, 0), last + _FLANK + 1)
        parts.append(np.broadcast_arrays(locus, side, near[shown], r2[shown], linked[shown]))

    locus, side, near, r2, linked = map(np.concatenate, zip(*parts, strict=True))
    members, supported = leads[locus], np.zeros(len(near), bool)
    is_lead = leads[locus, side] == near
    members[np.arange(len(near)), side] = near
    ratios = statistics(study, members, response, StatisticOptions(stat="boost"))
    for own in np.split(np.arange(len(near)), np.cumsum([len(part[0]) for part in parts[:-1]], dtype=int)):
        close = np.flatnonzero(
            linked[own] & (ratios[own] >= ratios[own][is_lead[own]] - 2 * np.log(10) * SUPPORT_LOD)
        )
        # One more variant on each side, as the cause may be untyped and lie between two.
        supported[own[max(close[0] - 1, 0) : close[-1] + 2]] = True
    columns = locus, side, near, position[near], statistics(study, members, response, options), r2, supported
    return pd.DataFrame(dict(zip(_TYPES, columns, strict=True)))
