"""Counting a pair from the one before it, where their partners differ in only a few samples.

In a cross, a marker differs from its neighbour in a handful of recombinants. Its counts are then the
neighbour's, with those samples' values added or taken away.
"""

import numpy as np

from gxi_gpu.backends.cpu.bounds import WIDE
from gxi_gpu.backends.cpu.matrix import STRIP
from gxi_gpu.backends.cpu.pair_counts import PairScratch
from gxi_gpu.native import bits
from gxi_gpu.native.bits import Array, Planes, aligned_zeros
from gxi_gpu.native.compiled import kernel, pop_bit
from gxi_gpu.native.simd import convert, load, store

_MOST_SAMPLES = 8192  # their values then take 16 MB
_ROW_COST = 12  # of adding one sample's values, in additions of one of its bits


def following(classes: Planes, n_samples: int, n_bits: int) -> Array:
    """Which rows of a block are cheaper to count from the row before."""
    follows = np.zeros(len(classes), bool)
    if n_samples <= _MOST_SAMPLES:
        changes, carriers = (
            bits.popcount(own).sum(axis=1) for own in (classes[1:] ^ classes[:-1], classes[1:])
        )
        follows[1:] = _ROW_COST * changes < n_bits * carriers
    return follows


def values_by_sample(planes: Planes, n_samples: int) -> Array:
    """(columns, bits, words) → (samples, whole strips of columns)."""
    values = aligned_zeros((n_samples, len(planes) + -len(planes) % STRIP), np.uint16)
    for start in range(0, len(planes), 64):
        some = planes[start : start + 64]
        values[:, start : start + len(some)] = bits.unpack_integers(some, n_samples).T
    return values


@kernel
def follow(anchor: Planes, partners: Planes, pair: int, values: Array, work: PairScratch) -> None:
    """Fill one pair's counts from those of the pair before it in the group."""
    _, n_strips, n_anchor_classes, n_partner_classes, _ = work.counts.shape
    now, before = work.counts[pair], work.counts[pair - 1]
    for at in range(0, now.size, WIDE):
        store(now, at, load(before, at, WIDE))
    for b in range(n_partner_classes):
        for word in range(partners.shape[2]):
            changed = partners[pair, b, word] ^ partners[pair - 1, b, word]
            for a in range(n_anchor_classes if changed else 0):
                left = int(np.int64(changed & anchor[a, word]))
                while left:
                    place, left = pop_bit(left)
                    joins, row = np.int64(partners[pair, b, word]) >> place & 1, values[64 * word + place]
                    for strip in range(n_strips):
                        counts = now[strip, a, b]
                        for at in range(0, STRIP, WIDE):
                            sums, own = (
                                load(counts, at, WIDE),
                                convert(load(row, strip * STRIP + at, WIDE), counts.dtype),
                            )
                            store(counts, at, sums + own if joins else sums - own)
