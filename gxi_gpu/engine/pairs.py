"""Which pairs or triples the options ask for."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxi_gpu.engine.combinations import in_parts
from gxi_gpu.engine.grid import Grid, ListRegion, PairRegion, Region, Side, TripleRegion
from gxi_gpu.engine.resources import blocks_a_side, listed_rows
from gxi_gpu.errors import InputError
from gxi_gpu.io import log
from gxi_gpu.native.bits import Array
from gxi_gpu.options import ScanOptions
from gxi_gpu.study import Study, read_pair_list, read_variant_list

MAX_TRIPLE_VARIANTS = 20_000
_BLOCKS_SORTED_TOGETHER = 8
_ALIKE = 0.01


@dataclass(frozen=True, eq=False)
class Pairs:
    order: int
    n_variants: int
    grid: Grid
    n_tested: int  # the grid's size, less the pairs that are too near
    places: Array | None  # with --min-distance: positions along the whole genome
    least_distance: int
    fingerprint: str
    draw: Callable[[Array], Array]  # (4, count) of large random numbers → as many rows of variants
    groups: Sequence[tuple[Array, Array]]  # sets of variants that meet; none for triples and listed pairs
    alleles: dict[str, str]  # those that --pairs names, by the variant

    def sample(self, count: int) -> Array:
        """Up to this many of the tested ones, at random, and always the same."""
        members = np.sort(
            self.draw((np.random.PCG64(0).random_raw((4, count)) >> 2).astype(np.int64)), axis=1
        )
        return np.unique(members[np.diff(members, axis=1).all(axis=1) & self.far_enough(members)], axis=0)

    def keys(self, members: Array) -> Array:
        """One integer for each row of variants, which sorts in variant order."""
        first, last = functools.reduce(np.minimum, members.T), functools.reduce(np.maximum, members.T)
        if self.order == 3:
            first = first * self.n_variants + (sum(members.T) - first - last)
        return first * self.n_variants + last

    def members(self, keys: Array) -> Array:
        return np.column_stack(np.unravel_index(keys, (self.n_variants,) * self.order))

    def far_enough(self, members: Array) -> Array:
        if self.places is None:
            return np.ones(len(members), bool)
        return np.diff(np.sort(self.places[members], axis=1), axis=1).min(axis=1) >= self.least_distance


def choose_pairs(study: Study, options: ScanOptions, block_rows: int) -> Pairs:
    distance = int(np.ceil(min(options.min_distance, 1e7) * 1000 - 1e-6))
    places = _genome_places(study, distance) if distance > 0 else None
    listed_at_once = min(block_rows, listed_rows(study.n_samples))
    chosen: Sequence[Array] = ()
    groups: list[tuple[Array, Array]] = []
    regions: list[Region] = []
    alleles: dict[str, str] = {}
    n_blocks, draw = 0, lambda numbers: numbers[:3].T % study.n_variants
    if options.order == 3:
        regions, n_tested = _triples(study.n_variants, listed_at_once, places, distance)
    elif options.pairs is not None:
        named, alleles = read_pair_list(options.pairs)
        chosen = [listed := _listed_pairs(study, named)]
        draw = functools.partial(_drawn_from_list, listed)
        regions = [ListRegion(some) for some in in_parts(listed, listed_at_once)]
        n_tested = len(listed) if places is None else int((np.ptp(places[listed], axis=1) >= distance).sum())
    else:
        n_tested, groups = 0, _groups(study, options)
        chosen = [group for both in groups for group in both]
        draw = functools.partial(_drawn_from_groups, groups)
        for first, second in groups:
            regions.append(region := pair_region(study, first, second, block_rows))
            n_blocks += sum(len(side.blocks) for side in region.partners)
            n_tested += count_far(first, second, places, distance)
    if not n_tested:
        raise InputError(
            f"There is no {options.noun} to test among the {study.n_variants:,} "
            f"variants left of {study.source}. Check the filters, and the options that choose pairs."
        )
    digest = hashlib.sha256(
        repr((options.order, block_rows, distance, [len(rows) for rows in chosen])).encode()
    )
    for array in (*chosen, *([] if places is None else [places])):
        digest.update(array.astype(np.int64).tobytes())
    grid = Grid(regions, n_blocks or len(regions))
    how = digest.hexdigest(), draw, groups, alleles
    return Pairs(options.order, study.n_variants, grid, n_tested, places, distance, *how)


def _drawn_from_list(listed: Array, numbers: Array) -> Array:
    return listed[numbers[0] % len(listed)]


def _drawn_from_groups(groups: list[tuple[Array, Array]], numbers: Array) -> Array:
    ends = np.cumsum([len(first) * len(second) * (2 - (first is second)) for first, second in groups])
    chosen = np.searchsorted(ends, numbers[2] % ends[-1], side="right")
    return np.concatenate(
        [
            np.column_stack(
                [
                    rows[own % len(rows)]
                    for rows, own in zip(groups[group], numbers[:2, chosen == group], strict=True)
                ]
            )
            for group in np.unique(chosen)
        ]
    )


def _groups(study: Study, options: ScanOptions) -> list[tuple[Array, Array]]:
    """Sets of variants that meet. The two of a tuple are the same array, or else share no variant."""
    everything = np.arange(study.n_variants)
    first = None if options.set_a is None else _named_set(study, options.set_a, "--set-a")
    if study.n_factors:
        variants, factors = np.split(everything, [study.n_variants - study.n_factors])
        return [(factors, variants if first is None else np.intersect1d(first, variants))]
    if first is None:
        return [(everything, everything)]
    second = everything if options.set_b is None else _named_set(study, options.set_b, "--set-b")
    both = np.intersect1d(first, second)
    only_first, only_second = np.setdiff1d(first, both), np.setdiff1d(second, both)
    return [(both, both), (both, only_first), (first, only_second)]


def _named_set(study: Study, source: object, flag: str) -> Array:
    """A set is commonly drawn up before the filters, so its absent variants are counted and left out."""
    names = list(dict.fromkeys(read_variant_list(source)))
    rows = study.find(names)
    if not (rows >= 0).any():
        study.locate(names, flag)
    if (rows < 0).any():
        example = names[int(np.argmax(rows < 0))]
        log.warning(
            f"{flag}: {(rows < 0).sum():,} of {len(rows):,} variants, such as {example!r}, are not analysed."
        )
    return np.unique(rows[rows >= 0])


def _listed_pairs(study: Study, named: list[tuple[str, str]]) -> Array:
    names = [name for pair in named for name in pair]
    rows = study.find(names).reshape(-1, 2)
    present = (rows >= 0).all(axis=1)
    if not present.any():
        study.locate(names, "--pairs")
    if not present.all():
        example = names[int(np.argmax(rows.ravel() < 0))]
        log.warning(
            f"--pairs: {(~present).sum():,} of {len(rows):,} pairs are left out, as they have a variant, "
            f"such as {example!r}, that is not analysed."
        )
    twice = present & (rows[:, 0] == rows[:, 1])
    if twice.any():
        raise InputError(f"--pairs pairs {names[2 * int(np.argmax(twice))]!r} with itself. Remove that line.")
    return np.unique(np.sort(rows[present], axis=1), axis=0)


def pair_region(study: Study, first: Array, second: Array, block_rows: int) -> PairRegion:
    def sides(variants: Array) -> list[Side]:
        blocks, step = _blocks(study, variants, block_rows), blocks_a_side(study.n_samples)
        some = (blocks[at : at + step] for at in range(0, len(blocks), step))
        return [Side(own, np.concatenate(own)) for own in some]

    fewer, more = sorted((first, second), key=len)
    anchors = sides(fewer)
    return PairRegion(anchors, anchors if first is second else sides(more))


def _blocks(study: Study, variants: Array, block_rows: int) -> list[Array]:
    """Commonest first, as those give the largest statistics, and so raise the thresholds soonest.

    A pair's anchor is then its rarer variant, whose carriers are what counting costs. Complete variants share
    blocks; but only nearby ones, so that a block is read from one part of the file.

    Where neighbours have nearly the same number of carriers, they stay in order: sorting would gain little,
    and in tight LD a pair can be counted from the one before it.
    """
    carriers = study.n_samples - study.counts[:, :3].max(axis=1)
    if len(variants) > 1 and np.median(np.abs(np.diff(carriers[variants])) / carriers[variants[1:]]) < _ALIKE:
        carriers = np.zeros_like(carriers)
    window, blocks = block_rows * _BLOCKS_SORTED_TOGETHER, []
    for start in range(0, len(variants), window):
        near = variants[start : start + window]
        near = near[np.lexsort((-carriers[near], study.counts[near, 3] > 0))]
        blocks += [near[at : at + block_rows] for at in range(0, len(near), block_rows)]
    blocks = [block[np.argsort(-carriers[block], kind="stable")] for block in blocks]
    return sorted(blocks, key=lambda block: -carriers[block].mean())


def check_triples(n_variants: int) -> None:
    if n_variants > MAX_TRIPLE_VARIANTS:
        raise InputError(
            f"--order 3 takes at most {MAX_TRIPLE_VARIANTS:,} variants, and there are {n_variants:,}. "
            "Choose a panel with --extract."
        )


def _triples(
    n_variants: int, block_rows: int, places: Array | None, distance: int
) -> tuple[list[Region], int]:
    check_triples(n_variants)
    starts = range(0, n_variants, block_rows)
    regions: list[Region] = [
        TripleRegion(range(at, min(at + block_rows, n_variants)), block_rows) for at in starts
    ]
    places, distance = (np.arange(n_variants), 1) if places is None else (np.sort(places), distance)
    before = np.searchsorted(places, places - distance, side="right")
    return regions, int(before @ (n_variants - np.searchsorted(places, places + distance)))


def _genome_places(study: Study, distance: int) -> Array:
    """Chromosomes end to end, with wide gaps. A variant with no known place is near nothing."""
    chrom, pos = study.variants["chrom"], study.variants["pos"].to_numpy(np.int64, na_value=0)
    placed = (chrom.notna() & (chrom != "0")).to_numpy(bool, na_value=False) & (pos > 0)
    if not placed.any():
        raise InputError(f"--min-distance needs chromosomes and positions, and {study.source} has none.")
    stretch = np.where(placed, pd.factorize(chrom)[0], len(pos) + np.arange(len(pos)))
    return stretch * (int(pos.max()) + distance) + np.where(placed, pos, 0)


def count_far(first: Array, second: Array, places: Array | None, distance: int) -> int:
    if places is None:
        near = len(first) if first is second else 0
    else:
        ours, theirs = places[first], np.sort(places[second])
        ends = (
            np.searchsorted(theirs, ours + distance),
            np.searchsorted(theirs, ours - distance, side="right"),
        )
        near = int((ends[0] - ends[1]).sum())
    return (len(first) * len(second) - near) // (2 if first is second else 1)
