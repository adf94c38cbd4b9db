"""Counting with permutations: a strip's columns are 512 of them, and the rows summed are one cell of a pair.

An anchor meets a group of partners at once. Each sample's 16 bits say which of them it carries. Those bits
are first picked out for the anchor's carriers, so that listing a cell never looks at the other samples.
"""

from typing import NamedTuple

import numpy as np

from gxi_gpu.backends.cpu.matrix import (
    LIST_SLACK,
    LIST_STEP,
    ROW_OFFSETS,
    STRIP,
    WORDS_AT_ONCE,
    append_chosen,
    pad_list,
)
from gxi_gpu.backends.cpu.row_sums import GROUP, count_rows
from gxi_gpu.native import simd
from gxi_gpu.native.bits import Array, Planes, aligned_zeros
from gxi_gpu.native.compiled import inlined, kernel
from gxi_gpu.native.simd import broadcast, load, store
from gxi_gpu.native.tables import E, N

FIXED = 4 * GROUP  # the sums that no permutation changes: rows N, E and W, with a lane for each pair
_LISTED_AT_ONCE = 64 * WORDS_AT_ONCE


class PairScratch(NamedTuple):
    """One thread's room. `counts` and `fixed` get the sums over each anchor class with each partner class."""

    counts: Array  # (GROUP, strips, anchor classes, partner classes, STRIP)
    fixed: Array  # (anchor classes, partner classes, FIXED)
    n_weights: int
    # (values, chunks, rows): a sample's offset; any risk and variance; its bits for each partner class
    values: Array
    picked: Array  # (values, rows): the same, for one class of the anchor in one chunk
    planes: Planes  # (partner classes, GROUP, words): which of the picked samples each partner's class holds
    offsets: Array
    ends: Array  # of the lists in `offsets`, after a zero
    follows: Array  # (GROUP,): the partners that are left to `followers.follow`, unless they come first

    @classmethod
    def empty(cls, matrix: Planes, weights: Array, classes: tuple[int, int], dtype: type) -> "PairScratch":
        """`weights` is (0 or 2, samples), and `classes` are the numbers counted of anchor and partner."""
        _, n_strips, n_chunks, n_rows, _ = matrix.shape
        size, n_lists = n_rows - 1, GROUP * classes[1]
        values = aligned_zeros((1 + len(weights) + classes[1], n_chunks, size), np.uint16)
        values[0] = ROW_OFFSETS[:size]
        values.reshape(len(values), -1)[1 : 1 + len(weights), : weights.shape[1]] = weights
        return cls(
            aligned_zeros((GROUP, n_strips, *classes, STRIP), dtype),
            aligned_zeros((*classes, FIXED), np.int64),
            len(weights),
            values,
            aligned_zeros((len(values), size + _LISTED_AT_ONCE), np.uint16),
            np.zeros((classes[1], GROUP, size // 64), np.uint64),
            np.zeros(GROUP * size + n_lists * LIST_STEP + LIST_SLACK, np.uint16),
            np.zeros(n_lists + 1, np.int64),
            np.zeros(GROUP, bool),
        )


@kernel
def set_partners(partners: Planes, work: PairScratch) -> None:
    """At most GROUP of them."""
    for b in range(len(work.planes)):
        carried = work.values[1 + work.n_weights + b]
        for word in range(partners.shape[2]):
            flags = broadcast(np.uint16(0), 64)
            for pair in range(len(partners)):
                flags = np.where(simd.from_bits(partners[pair, b, word], 64), flags | 1 << pair, flags)
            store(carried, 64 * word, flags)


@kernel
def count_pairs(anchor: Planes, first: int, stop: int, matrix: Planes, work: PairScratch) -> None:
    """Count the anchor's classes with those of the group's partners from `first` up to `stop`."""
    n_bits, n_strips, n_chunks, n_rows, _ = matrix.shape
    n_partner_classes, chunk_words = len(work.planes), n_rows // 64
    for at in range(0, work.fixed.size, GROUP):
        store(work.fixed, at, broadcast(np.int64(0), GROUP))
    for chunk in range(n_chunks):
        for a in range(len(work.fixed)):
            n_words = _pick(anchor[a, chunk * chunk_words : (chunk + 1) * chunk_words], chunk, work)
            _list_cells(first, stop, n_words, n_rows, work.fixed[a], work)
            for bit in range(n_bits):
                for strip in range(n_strips):
                    rows, index = matrix[bit, strip, chunk], 0
                    for pair in range(first, stop):
                        if pair > first and work.follows[pair]:
                            index += n_partner_classes
                            continue
                        for b in range(n_partner_classes):
                            listed = work.offsets[work.ends[index] : work.ends[index + 1]]
                            count_rows(rows, listed, work.counts[pair, strip, a, b], bit, chunk + bit == 0)
                            index += 1


@inlined
def _pick(carriers: Planes, chunk: int, work: PairScratch) -> int:
    """Fill `picked` and `planes`. Returns how many words of each plane are in use."""
    size = 0
    for row in range(len(work.values)):
        size = append_chosen(work.values[row, chunk], carriers, carriers, work.picked[row], 0)
        for at in range(0, _LISTED_AT_ONCE, 64):
            store(work.picked[row], size + at, broadcast(np.uint16(0), 64))
    n_words = (size + _LISTED_AT_ONCE - 1) // _LISTED_AT_ONCE * WORDS_AT_ONCE
    for b in range(len(work.planes)):
        for word in range(n_words):
            flags = load(work.picked[1 + work.n_weights + b], 64 * word, 64)
            for pair in range(GROUP):
                work.planes[b, pair, np.uintp(word)] = simd.to_bits(flags & 1 << pair != 0)
    return n_words


@inlined
def _list_cells(first: int, stop: int, n_words: int, n_rows: int, fixed: Array, work: PairScratch) -> None:
    start = index = 0
    for pair in range(first, stop):
        for b in range(len(work.planes)):
            plane = work.planes[b, pair, :n_words]
            end = append_chosen(work.picked[0], plane, plane, work.offsets, start)
            fixed[b, N * GROUP + pair] += end - start
            for row in range(work.n_weights):
                fixed[b, (E + row) * GROUP + pair] += _sum_chosen(work.picked[1 + row], plane)
            start, index = pad_list(work.offsets, end, n_rows), index + 1
            work.ends[index] = start


@inlined
def _sum_chosen(values: Array, plane: Planes) -> int:
    """Two values share a lane. The high ones are summed apart, and the low ones are what is left."""
    both = high = broadcast(np.uint32(0), 32)
    for word in range(len(plane)):
        chosen = np.where(simd.from_bits(plane[word], 64), load(values, 64 * word, 64), 0)
        in_twos = simd.reinterpret(chosen, np.uint32)
        both, high = both + in_twos, high + (in_twos >> 16)
    return simd.total(both - (high << 16) + high)
