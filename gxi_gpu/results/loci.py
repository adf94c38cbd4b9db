"""Grouping listed pairs into locus pairs, as PLINK's --clump groups variants.

Each signal takes the pairs that it explains. Then the best pair that is in no group yet leads a new one.
Every lead takes each remaining pair whose variants lie within the LD spans of its own.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gxi_gpu.engine.linkage import is_placed
from gxi_gpu.native.bits import Array
from gxi_gpu.native.compiled import compiled, inner

_POSITION_BITS = 40


class Grouping(NamedTuple):
    locus: Array  # (pairs,): each listed pair's locus pair, from 0
    leads: Array  # (locus pairs,): the rank of each one's best pair, rising
    start: Array  # (locus pairs, order): the least position of its variants, in the order of the lead's
    end: Array


def group_pairs(members: Array, variants: pd.DataFrame, owners: Array | None = None) -> Grouping:
    """`members` is (pairs, order), best first, and names rows of the index of `variants`.

    `owners` has the rank of the signal that explains each pair, or −1.
    """
    placed, position = is_placed(variants), variants["pos"].to_numpy(np.int64, na_value=0)
    ld_start, ld_end = variants["ld_start"].to_numpy(np.int64), variants["ld_end"].to_numpy(np.int64)
    chromosome = np.where(placed, pd.factorize(variants["chrom"])[0] + 1, 0) << _POSITION_BITS
    places, site = np.unique(chromosome + np.where(placed, position, ld_start), return_inverse=True)
    first = np.searchsorted(places, chromosome + ld_start)
    stop = np.searchsorted(places, chromosome + ld_end, side="right")

    # Along the genome, so that the order of the file plays no part.
    held = np.searchsorted(variants.index.to_numpy(), members)
    along = np.argsort(site[held], axis=1, kind="stable")
    held = np.take_along_axis(held, along, axis=1)
    sites = site[held]
    by_site = np.argsort(sites[:, 0] * len(places) + sites[:, 1], kind="stable")
    edges = np.searchsorted(sites[by_site, 0], np.arange(len(places) + 1))
    locus = np.full(len(members), -1)
    if owners is not None:
        locus[owners >= 0] = np.unique(owners[owners >= 0], return_inverse=True)[1]
    _clump(held, first, stop, sites[by_site], by_site, edges, locus)

    leads = np.flatnonzero(np.diff(np.maximum.accumulate(locus), prepend=-1))
    start, end = position[held[leads]], position[held[leads]]
    for column in range(members.shape[1]):
        own = held[:, column]
        beside = chromosome[own] == chromosome[own[leads[locus]]]  # a signal can cast a shadow anywhere
        np.minimum.at(start[:, column], locus[beside], position[own[beside]])
        np.maximum.at(end[:, column], locus[beside], position[own[beside]])
    back = np.argsort(along[leads], axis=1)
    return Grouping(locus, leads, *(np.take_along_axis(ends, back, axis=1) for ends in (start, end)))


@compiled
def _clump(
    held: Array, first: Array, stop: Array, sites: Array, ranks: Array, edges: Array, locus: Array
) -> None:
    """`sites` is sorted, `ranks` says whose they are, and `edges` where each first site begins."""
    n_loci, last = 0, held.shape[1] - 1
    for lead in range(len(held)):
        if 0 <= locus[lead] < n_loci:
            continue
        one, two, three = held[lead, 0], held[lead, 1], held[lead, last]
        for site in range(first[one], stop[one]):
            for at in range(_bisect(sites, edges[site], edges[site + 1], first[two]), edges[site + 1]):
                if sites[at, 1] >= stop[two]:
                    break
                if locus[ranks[at]] < 0 and first[three] <= sites[at, last] < stop[three]:
                    locus[ranks[at]] = n_loci
        n_loci += 1


@inner
def _bisect(sites: Array, low: int, high: int, least: int) -> int:
    """As `np.searchsorted` on the second sites, which takes Numba far longer to compile."""
    while low < high:
        middle = (low + high) // 2
        if sites[middle, 1] < least:
            low = middle + 1
        else:
            high = middle
    return low
