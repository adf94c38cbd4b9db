"""Step-down maxT, from the best pairs and a few records of each permutation.

A record says that, in one permutation, the pair of some rank has a larger statistic than every pair
ranked below it. All unlisted pairs share the rank after the last. Partial results join by keeping the best
pairs and the largest records, so threads, checkpoints and shards share one merge.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gxi_gpu.native.bits import Array


class Ranking(NamedTuple):
    """Best first, and ties in variant order."""

    stat: Array
    key: Array

    @classmethod
    def empty(cls) -> "Ranking":
        return cls(np.empty(0), np.empty(0, np.int64))


class Records(NamedTuple):
    """Sorted by permutation and rank, so that values fall within a permutation."""

    permutation: Array
    rank: Array
    value: Array

    @classmethod
    def empty(cls) -> "Records":
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    def take(self, index: Array | slice) -> "Records":
        return Records(*(values[index] for values in self))


def best_of(parts: Sequence[Ranking], top: int) -> tuple[Ranking, Array]:
    """The joint ranking, and where each of its pairs stands among the parts laid end to end."""
    stat, key = (np.concatenate(values) for values in zip(*parts, strict=True))
    contenders = (
        np.flatnonzero(stat >= np.partition(stat, -top)[-top]) if len(stat) > top else np.arange(len(stat))
    )
    chosen = contenders[np.lexsort((key[contenders], -stat[contenders]))[:top]]
    return Ranking(stat[chosen], key[chosen]), chosen


def joined(parts: Sequence[Records]) -> Records:
    """The entries of the parts, in any order, that are records among them all."""
    permutation, rank, value = (np.concatenate(values) for values in zip(*parts, strict=True))
    if not len(value):
        return Records.empty()
    # Going down each permutation's values, a record is an entry ranked lower than all before it.
    order = np.lexsort((-rank, -value, permutation))
    place = permutation[order] * (rank.max() + 1) + rank[order]
    is_record = np.concatenate([[True], place[1:] > np.maximum.accumulate(place)[:-1]])
    return Records(permutation, rank, value).take(order[is_record])


def merged(rankings: Sequence[Ranking], records: Sequence[Records], chosen: Array) -> Records:
    """The records of a list that is `chosen` from these, laid end to end.

    Exact for shards, as each lists its share of the joint list.
    """
    sizes = [len(part.stat) for part in rankings]
    new_rank = np.full(sum(sizes), len(chosen))
    new_rank[chosen] = np.arange(len(chosen))
    reranked = [
        part._replace(rank=np.append(ranks, len(chosen))[part.rank])
        for part, ranks in zip(records, np.split(new_rank, np.cumsum(sizes)[:-1]), strict=True)
    ]
    return joined(reranked)


def floors(records: Records, permutation: Array, rank: Array, n_listed: int) -> Array:
    """What the pair of this rank must exceed, in this permutation, to be a record."""
    places = np.append(records.permutation * (n_listed + 1) + records.rank, np.iinfo(np.int64).max)
    below = np.searchsorted(places, permutation * (n_listed + 1) + rank)
    same = np.append(records.permutation, -1)[below] == permutation
    return np.where(same, np.append(records.value, 0)[below], -np.inf)


def null_maxima(records: Records, n_permutations: int) -> Array:
    maxima = np.full(n_permutations, -np.inf)
    np.maximum.at(maxima, records.permutation, records.value)
    return maxima


def family_wise_p(stat: Array, records: Records, n_permutations: int) -> Array:
    if not n_permutations:
        return np.full(len(stat), np.nan)
    # A record is the running maximum for the ranks from the record before it, down to its own.
    follows = np.diff(records.permutation, prepend=-1) == 0
    start = np.where(follows, np.roll(records.rank, 1) + 1, 0)
    start = np.maximum(start, np.searchsorted(-stat, -records.value))
    stop = np.minimum(records.rank + 1, len(stat))
    starts, stops = (np.bincount(ends[start < stop], minlength=len(stat) + 1) for ends in (start, stop))
    reached = np.cumsum(starts - stops)[:-1]
    return np.maximum.accumulate((1 + reached) / (n_permutations + 1))
