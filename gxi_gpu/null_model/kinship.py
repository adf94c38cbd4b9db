"""The matrices of the mixed model, from the genotypes or from --kinship.

A small study is one block. In a large one, each block holds whole families, and samples of different families
are taken as unrelated.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gxi_gpu.errors import InputError
from gxi_gpu.formats.relationships import Between
from gxi_gpu.io import log
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model.covariance import Kin
from gxi_gpu.null_model.markers import Markers, spread_out, thinned_variants
from gxi_gpu.null_model.relatives import families, has_relatives, shuffled_samples
from gxi_gpu.null_model.single_variants import common_variants
from gxi_gpu.study.study import Study

ONE_BLOCK = 8192  # samples
LEAST_MARKERS = 100
_MOST_MARKERS, _CALLS_HELD = 16_384, 1 << 29
_NUMBERS_HELD = 1 << 25  # in all the eigenvectors of a large study
_SMALL_BLOCK = 128
_DISTANT = 0.05  # a relationship that makes no family
_CLOSE = 0.1, 0.4  # closeness rises from 0 to 1 between these relationships
_FOR_THE_SEARCH = 64 << 20  # bytes a thread


class Kinship(NamedTuple):
    additive: list[Kin]  # the relationships alone
    # Those, and closeness: siblings share a home and dominance, so they are more alike than their genes say.
    # The basis is that of the two matrices' sum, in which each is nearly diagonal.
    shared: list[Kin]


def shows_relatives(study: Study, threads: int = 1) -> bool | None:
    """None if the variants are too few to tell."""
    rows = thinned_variants(study, 2048) if len(common_variants(study)) >= LEAST_MARKERS else np.arange(0)
    if len(rows) < LEAST_MARKERS:
        return None
    return study.n_samples >= 8 and has_relatives(Markers.of(study, rows), study.n_samples, threads)


def make_kinship(study: Study, given: Between | None, memory: int, threads: int) -> Kinship:
    """From the genotypes, unless the relationships are given."""
    n_samples, order = study.n_samples, shuffled_samples(study.n_samples)
    rows = common_variants(study)
    rows = rows[spread_out(len(rows), int(np.clip(_CALLS_HELD // n_samples, 2048, _MOST_MARKERS)))]
    of_markers = 0 if given else len(rows) * n_samples // 4

    def threads_within(held: int, a_thread: int) -> int:
        if (needed := of_markers + held + a_thread) > memory:
            raise InputError(
                f"The mixed model for these {n_samples:,} samples needs about "
                f"{(needed - memory >> 20) + 1:,}M more memory. Raise --memory, or give --kinship none."
            )
        return min(threads, 1 + (memory - needed) // a_thread)

    family = np.zeros(n_samples, np.intp)
    if n_samples > ONE_BLOCK:
        threads_within(8 * n_samples * _SMALL_BLOCK, _FOR_THE_SEARCH)  # the least, known before the search
        largest = max(_NUMBERS_HELD // n_samples, _SMALL_BLOCK)
        family = families(*_for_the_search(study, given), largest, threads_within(0, _FOR_THE_SEARCH))
        sizes = np.bincount(family)
        log.info(
            f"{sizes[sizes > 1].sum():,} samples have relatives, in {(sizes > 1).sum():,} families of up "
            f"to {sizes.max():,}."
        )
    blocks = _packed(order, family)
    squares = [len(samples) ** 2 for samples in blocks]
    threads = threads_within(8 * sum(squares), max(20 * max(squares), 1 << 22))
    between = given or Markers.of(study, rows).between

    def decomposed(samples: Array) -> tuple[Kin, Kin]:
        matrix = between(samples, samples)
        matrix *= family[samples, None] == family[samples]
        unit = matrix.diagonal().mean()
        both = np.clip((matrix - _CLOSE[0] * unit) / np.float32(_CLOSE[1] - _CLOSE[0]), 0, unit)
        both += matrix
        sums, vectors = _eigen(both)
        own = np.vecdot(vectors @ matrix, vectors)
        shared = Kin(samples, np.array([own, sums - own], np.float64), vectors)
        values, vectors = _eigen(matrix)
        return Kin(samples, values[None].astype(np.float64), vectors), shared

    with ThreadPoolExecutor(threads) as pool:
        additive, shared = zip(*pool.map(decomposed, blocks), strict=True)
    if not (unit := sum(block.values.sum() for block in additive) / n_samples) > 0:
        raise InputError("--kinship relates no sample to itself. Its diagonal should be near 1.")
    for block in additive + shared:
        np.maximum(block.values / unit, 0, out=block.values)
    return Kinship(list(additive), list(shared))


def _eigen(matrix: Array) -> tuple[Array, Array]:
    """The values, and a row for each vector. The matrix is used up."""
    values, vectors = linalg.eigh(matrix.T, overwrite_a=True, check_finite=False, driver="evd")
    return values, np.ascontiguousarray(vectors.T)


def _for_the_search(study: Study, given: Between | None) -> tuple[Between, int, float]:
    """Every two samples are compared, so a large study uses fewer variants, and finds only closer kin."""
    n_samples = study.n_samples
    if given:
        some = shuffled_samples(n_samples)[:256]
        return given, n_samples, _DISTANT * float(given(some, some).diagonal().mean())
    rows = thinned_variants(study, 8192)
    rows = rows[spread_out(len(rows), int(np.clip(2**41 // n_samples**2, 1024, 4096)))]
    by_chance = np.sqrt(2 * np.log(n_samples) / len(rows))
    return Markers.of(study, rows).between, n_samples, max(by_chance, _DISTANT)


def _packed(order: Array, family: Array) -> list[Array]:
    """Blocks of whole families, each in this order. Small families share one."""
    by_family = order[np.argsort(family[order], kind="stable")]
    edges = [0]
    ends = np.append(np.flatnonzero(np.diff(family[by_family])) + 1, len(order)).tolist()
    for start, stop in zip([0, *ends], ends, strict=False):
        if start > edges[-1] and stop - edges[-1] > _SMALL_BLOCK:
            edges.append(start)
    return np.split(by_family, edges[1:])
