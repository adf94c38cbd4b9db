"""The permuted scan: each pair's tables for a batch of permutations, and the sieve's first step on them."""

from typing import NamedTuple

import numpy as np
from numpy import maximum

from gxi_gpu.backends.coarse import coarse_scores, square_planes
from gxi_gpu.backends.cpu import bounds
from gxi_gpu.backends.cpu.bounds import FOUND, SLACK, WIDE, Candidates
from gxi_gpu.backends.cpu.followers import follow, following, values_by_sample
from gxi_gpu.backends.cpu.limits import (
    ROUNDING,
    Limits,
    Scale,
    in_natural_units,
    label_limits,
    score_limits,
    unweighted_limits,
)
from gxi_gpu.backends.cpu.matrix import STRIP, bit_matrix
from gxi_gpu.backends.cpu.pair_counts import FIXED, PairScratch, count_pairs, set_partners
from gxi_gpu.backends.cpu.row_sums import GROUP, complete, count_type
from gxi_gpu.backends.once import Once
from gxi_gpu.backends.protocol import Response, Sieve, Survivors, Tile
from gxi_gpu.native import bits, simd
from gxi_gpu.native.bits import Array, Planes, aligned_zeros
from gxi_gpu.native.compiled import inlined, inner, kernel, pop_bit
from gxi_gpu.native.simd import Lanes, broadcast, convert, load
from gxi_gpu.native.tables import WEIGHT_BITS, E, K, N, W

# The rows of `_Cells.terms` that follow the table's own.
_ABOVE, _ABOVE_SHIFT, _BELOW, _BELOW_SHIFT = range(4, 8)


class PermutedMargins(NamedTuple):
    """Sums over each class of each row of a block, the commonest class first and the missing one last."""

    counts: Array  # (rows, strips, classes, STRIP)
    fixed: Array  # (groups, classes, FIXED); for anchors, a row is a whole group
    lost_squares: Array  # (rows or 1, columns): the scores' squares among the missing calls
    follows: Array  # (rows,): which are counted from the row before, as partners


class _Marginal(NamedTuple):
    classes: Planes
    margins: PermutedMargins
    first_row: int  # in the block


class _CellSums(NamedTuple):
    """Whole tables. The first two have room for the cells of the anchor's missing class."""

    counts: Array  # (cells, WIDE), of one pair
    fixed: Array  # (FIXED / WIDE, cells, WIDE), of a group
    terms: Array  # (cells, 8, GROUP): rows N, E and W as counted, then the first step's coefficients


class PermutedScan:
    """What all threads share for one batch."""

    def __init__(self, response: Response) -> None:
        self._n_samples, self._dtype = response.n_samples, count_type(response)
        self._squares: tuple[Planes, float] | None = None
        self._weights, planes = np.zeros((0, 0), np.uint16), response.planes
        if not response.binary:
            self._scores = coarse_scores(response)
            planes, self._limits = self._scores.planes, score_limits(self._scores, response.n_samples)
        elif response.weighted:
            self._weights = bits.unpack_integers(response.weights, response.n_samples)
            exact = Scale(step=2**-WEIGHT_BITS)
            risks, variances = self._weights * exact.step
            self._limits = label_limits(risks, variances, exact, exact)
        else:
            self._limits = unweighted_limits(response)
        self._matrix, self._everyone = bit_matrix(planes), bits.everyone(response.n_samples)[None]
        self._planes, self._values = planes, Once()
        self._totals = self._class_sums(self._matrix, self._everyone[None])

    def margins(self, classes: Planes) -> PermutedMargins:
        counts, fixed = self._class_sums(self._matrix, classes)
        counts[:, :, 0] = self._totals[0][:, :, 1] - counts.sum(axis=2, dtype=self._dtype)
        fixed[:, 0] = self._totals[1][0, 1, ::GROUP].repeat(GROUP) - fixed.sum(axis=1)
        lost_squares = np.zeros((1, counts.shape[1] * STRIP), np.float32)
        if not self._limits.binary and classes[:, -1].any():
            if self._squares is None:
                planes, unit = square_planes(self._scores, self._n_samples)
                self._squares = bit_matrix(planes), unit
            squares, _ = self._class_sums(self._squares[0], classes[:, -1:].copy())
            lost_squares = (squares[:, :, 1] * self._squares[1]).astype(np.float32).reshape(len(classes), -1)
        follows = following(classes, self._n_samples, self._planes.shape[1])
        return PermutedMargins(counts, fixed, lost_squares, follows)

    def _class_sums(self, matrix: Planes, classes: Planes) -> tuple[Array, Array]:
        """As in `PermutedMargins`, with zeros for the commonest class."""
        n_rows, n_classes, _ = classes.shape
        counts = aligned_zeros((n_rows, matrix.shape[1], n_classes + 1, STRIP), self._dtype)
        fixed = np.zeros((-(-n_rows // GROUP), n_classes + 1, FIXED), np.int64)
        work = PairScratch.empty(matrix, self._weights, (1, n_classes), self._dtype)
        for start in range(0, n_rows, GROUP):
            group = classes[start : start + GROUP]
            set_partners(group, work)
            count_pairs(self._everyone, 0, len(group), matrix, work)
            counts[start : start + GROUP, :, 1:] = work.counts[: len(group), :, 0]
            fixed[start // GROUP, 1:] = work.fixed[0]
        return counts, fixed

    def sieve(self, tile: Tile, partner_margins: PermutedMargins, sieve: Sieve, out: Survivors) -> int:
        """Fills `out`, and returns the number of survivors; more than it holds if it overflowed."""
        classes = tile.anchors.classes[tile.rows.start : tile.rows.stop]
        n_classes, own = classes.shape[1], self.margins(classes)
        by_row = own.fixed.reshape(-1, 4 * (n_classes + 1), GROUP).mT.reshape(-1, n_classes + 1, 4)
        anchors = _Marginal(classes, own._replace(fixed=by_row.repeat(GROUP, axis=2)), tile.rows.start)
        partners = _Marginal(tile.partners.classes, partner_margins, 0)
        # The kernel loads whole vectors, so it reads past the last threshold. Padding keeps that in bounds.
        thresholds = np.pad(sieve.thresholds, (0, WIDE))[: len(sieve.thresholds)]
        counted = tile.anchors.n_occupied, tile.partners.n_occupied
        work = PairScratch.empty(self._matrix, self._weights, counted, self._dtype)
        cells = _CellSums(
            aligned_zeros((3 * n_classes + 3, WIDE), self._dtype),
            aligned_zeros((FIXED // WIDE, 3 * n_classes + 3, WIDE), np.int64),
            aligned_zeros((3 * n_classes, 8, GROUP), np.float32),
        )
        queue = Candidates.empty(3 * n_classes, self._limits, sieve.less_margin, out)
        values = np.zeros((0, 0), np.uint16)
        if partner_margins.follows.any():
            values = self._values(lambda: values_by_sample(self._planes, self._n_samples))
        _scan(anchors, partners, tile.first, tile.stop, self._matrix, values, thresholds, work, cells, queue)
        return int(queue.sizes[FOUND])


@kernel
def _scan(
    anchors: _Marginal,
    partners: _Marginal,
    first: Array,
    stop: Array,
    matrix: Planes,
    values: Array,
    thresholds: Array,
    work: PairScratch,
    cells: _CellSums,
    queue: Candidates,
) -> None:
    highest = 0.0
    for threshold in thresholds:
        highest = max(highest, threshold)
    # The partners' margins stay in cache while the anchors go by.
    for group in range(0, len(partners.classes), GROUP):
        is_set, members = False, partners.classes[group : group + GROUP]
        for anchor in range(len(first)):
            start, end = max(first[anchor], group), min(stop[anchor], group + GROUP)
            if start >= end:
                continue
            if not is_set:
                set_partners(members, work)
                for pair in range(len(members)):
                    work.follows[pair] = partners.margins.follows[group + pair]
                is_set = True
            count_pairs(anchors.classes[anchor], start - group, end - group, matrix, work)
            margins = anchors.margins.fixed[anchor], partners.margins.fixed[group // GROUP]
            for part in range(len(cells.fixed)):
                complete(work.fixed, *margins, part * WIDE, cells.fixed[part])
            _prepare_terms(cells, highest, queue.limits)
            for partner in range(start, end):
                if partner > start and work.follows[partner - group]:
                    follow(anchors.classes[anchor], members, partner - group, values, work)
                _sieve_pair(anchors, anchor, partners, partner, work.counts, cells, thresholds, queue)
            if queue.sizes[FOUND] > len(queue.out.anchor):
                return
    bounds.drain(queue)


@inlined
def _sieve_pair(
    anchors: _Marginal,
    anchor: int,
    partners: _Marginal,
    partner: int,
    counts: Array,
    cells: _CellSums,
    thresholds: Array,
    queue: Candidates,
) -> None:
    pair, limits = partner & GROUP - 1, queue.limits
    own, other = anchors.margins.lost_squares, partners.margins.lost_squares
    own_lost, other_lost = own[min(anchor, len(own) - 1)], other[min(partner, len(other) - 1)]
    for strip in range(counts.shape[1]):
        own_sums, other_sums = anchors.margins.counts[anchor, strip], partners.margins.counts[partner, strip]
        for start in range(strip * STRIP, min(len(thresholds), (strip + 1) * STRIP), WIDE):
            complete(counts[pair, strip], own_sums, other_sums, start - strip * STRIP, cells.counts)
            needed = load(thresholds, start, WIDE)
            if not limits.binary:
                lost = load(own_lost, start, WIDE) + load(other_lost, start, WIDE)
                needed = bounds.least_between(needed, lost, limits)
            passing = bounds.reaching(_first_step(cells, pair), needed)
            while passing:
                lane, passing = pop_bit(passing)
                column = start + lane
                if column < len(thresholds):
                    _copy_table(cells, pair, lane, queue)
                    name = anchors.first_row + anchor, partner, column
                    bounds.enqueue(queue, name, thresholds[column], own_lost[column] + other_lost[column])


@inlined
def _fixed(cells: _CellSums, row: int, cell: int) -> Lanes:
    part, at = divmod(row * GROUP, WIDE)
    return convert(load(cells.fixed[part, cell], at, GROUP), np.float32)


@inner
def _prepare_terms(cells: _CellSums, highest: float, limits: Limits) -> None:
    """Coefficients with which a cell's G² term is at most max(k·above − shift, shift − k·below)².

    The term is at most ρ·(k − e)²/w, with ρ = 2·√(1 − p) below e and 2·√p above it, and at least 1. A cell
    that strays by more than √(highest·w) passes alone, so ρ need only hold that far: it is then near 1.
    The scores' term is just (k − e)²/n.
    """
    terms = simd.as_vectors(cells.terms, GROUP)
    for cell in range(len(terms)):
        for row in range(N, W + 1):
            terms[cell, row] = _fixed(cells, row, cell)
        n = terms[cell, N]
        e, w = in_natural_units(terms[cell, E], n, E, limits), in_natural_units(terms[cell, W], n, W, limits)
        w, size, doubt = maximum(w, 1e-9), maximum(n, 1), n * ROUNDING
        if limits.binary:
            p, q = e / size + ROUNDING, (n - e) / size + ROUNDING
            reach = np.sqrt(w * highest) / size + 2 * ROUNDING
            above, below = _steepness(p, q, reach, w), _steepness(q, p, reach, w)
        else:
            above = below = np.sqrt((1 + SLACK) / size)
            e = n * -limits.scales[K, 0]
        terms[cell, _ABOVE], terms[cell, _ABOVE_SHIFT] = above, above * (e - doubt)
        terms[cell, _BELOW], terms[cell, _BELOW_SHIFT] = below, below * (e + doubt)


@inlined
def _steepness(p: Lanes, q: Lanes, reach: Lanes, w: Lanes) -> Lanes:
    """√(ρ/w) for a proportion that rises from p by up to `reach`."""
    # ρ is a weighted mean of p·q / (x·(1 − x)) along the way, which is convex and so below its chord.
    nearby = 2 / 3 + p * q / maximum(3 * (p + reach - 4 * ROUNDING) * (q - reach), 1e-30)
    return np.sqrt(maximum(np.minimum(2 * np.sqrt(p), nearby), 1) * (1 + SLACK) / w)


@inlined
def _term(cells: _CellSums, cell: int, row: int, pair: int) -> float:
    return cells.terms.flat[(8 * cell + row) * GROUP + pair]


@inlined
def _first_step(cells: _CellSums, pair: int) -> Lanes:
    """The weighted sums of squares of WIDE columns."""
    total = broadcast(np.float32(0), WIDE)
    for row in range(len(cells.terms) // 3):
        for cell in range(3 * row, 3 * row + 3):
            k = convert(load(cells.counts, cell * WIDE, WIDE), np.float32)
            above = k * _term(cells, cell, _ABOVE, pair) - _term(cells, cell, _ABOVE_SHIFT, pair)
            below = _term(cells, cell, _BELOW_SHIFT, pair) - k * _term(cells, cell, _BELOW, pair)
            root = maximum(above, below)
            total += root * root
    return total


@inlined
def _copy_table(cells: _CellSums, pair: int, lane: int, queue: Candidates) -> None:
    for cell in range(len(cells.terms)):
        bounds.put(queue, cell, K, cells.counts.flat[cell * WIDE + lane])
        bounds.put(queue, cell, N, _term(cells, cell, N, pair))
        if queue.limits.scales[E, 1]:  # with no step, E and W follow from N
            bounds.put(queue, cell, E, _term(cells, cell, E, pair))
            bounds.put(queue, cell, W, _term(cells, cell, W, pair))
