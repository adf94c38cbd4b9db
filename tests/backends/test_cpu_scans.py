"""The CPU backend's sieve loses nothing: whole scans equal those of the NumPy backend, which has none."""

import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings

import gxi_gpu as gxi
from gxi_gpu.backends.cpu import cpu_backend, permuted
from gxi_gpu.engine.job import prepare
from gxi_gpu.native import simd
from gxi_gpu.native.tables import Tables
from gxi_gpu.options import ScanOptions, StatisticOptions
from gxi_gpu.stats import details, make_plan
from tests.backend_cases import STATISTICS, Case, cases, check_backend, result_of
from tests.support import ROOT


@settings(max_examples=200)
@given(cases())
def test_scans_equal_numpy(case):
    check_backend(lambda: cpu_backend(2), case)


@pytest.mark.parametrize("trait", ["binary", "confounded", "normal"])
@pytest.mark.parametrize(
    "shape",
    [
        {"n_samples": 70_001, "n_variants": 9, "missing": 0.02, "permutations": 9},
        {"n_samples": 6_200, "n_variants": 40, "permutations": 3},
        {"n_samples": 130, "n_variants": 600, "missing": 0.01, "permutations": 0, "top": 40},
        {"n_samples": 130, "n_variants": 14, "permutations": 1_100},
    ],
    ids=["many samples", "two chunks", "two strips of partners", "two batches"],
)
def test_scans_equal_numpy_past_each_boundary(shape, trait):
    check_backend(lambda: cpu_backend(2), Case(trait=trait, **shape))


def digest_of_statistics():
    """Shards from unlike processors are merged, so even the effects, which are not rounded, must agree."""
    rng, digest = np.random.default_rng(0), hashlib.sha256()
    n = rng.integers(0, 6, (301, 9)) ** rng.integers(1, 5, (301, 1))
    k = rng.binomial(n, rng.choice([0.1, 0.5], n.shape))
    tables = Tables(np.stack([k, n, 0 * n, 0 * n], axis=1), k.sum(axis=1))
    for flags in STATISTICS:
        for binary in (True, False):
            found = details(tables, make_plan(StatisticOptions(**dict(flags)), 2, binary))
            digest.update(np.nan_to_num(np.column_stack(found)).tobytes())
    return digest.hexdigest()


NARROWER = {
    16: ("x86-64", "+sse2,-avx", "128-bit vectors"),
    32: ("haswell", "+avx,+avx2,+fma,+popcnt", "AVX2"),
}


@pytest.mark.parametrize(
    ("processor", "features", "described"),
    [own for size, own in NARROWER.items() if size < simd.VECTOR_BYTES],
)
def test_narrower_vectors_scan_alike(processor, features, described):
    script = (
        "from tests.backends.test_cpu_scans import *\n"
        "for case in Case(0, 6200, missing=0.05, permutations=600), Case(0, 300, 530, permutations=0):\n"
        "    result = check_backend(lambda: cpu_backend(1), case)\n"
        "print(result.about.provenance.backend, digest_of_statistics())"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.stdout == f"cpu ({described}) {digest_of_statistics()}\n", done.stderr


def test_rare_variants_come_last_and_so_do_not_flood_the_scoring():
    """Their statistics are 0, and a threshold of 0 lets every table through."""
    rng, scored = np.random.default_rng(0), []
    genotypes = rng.binomial(2, rng.permutation(np.repeat([0.003, 0.3], 150)), (400, 300))
    job = prepare(genotypes, ScanOptions(pheno=np.arange(400) % 2, permutations=99, top=5, threads=1))
    counter, count = job.backend.counters[0], job.backend.counters[0].count

    def counting(tile, response, survivors):
        scored.append(len(survivors.anchor))
        return count(tile, response, survivors)

    counter.count = counting
    result_of(job)
    assert sum(scored) < 0.02 * 100 * job.pairs.n_tested


@pytest.mark.parametrize(
    ("binary", "order", "n_samples"), [(True, 2, 700), (False, 2, 4500), (False, 3, 200)]
)
def test_pairs_that_are_counted_from_their_neighbours_equal_numpys(monkeypatch, binary, order, n_samples):
    rng, seen = np.random.default_rng(0), []
    switches = rng.random((2, n_samples, 2, 19 if order == 2 else 5)) < 0.004
    switches[..., 0] = rng.random((2, n_samples, 2)) < 0.4
    calls = (switches.cumsum(axis=-1) % 2).sum(axis=0).reshape(n_samples, -1)
    calls[rng.random(calls.shape) < 0.002] = -1
    y = rng.normal(size=n_samples)
    flags = {"pheno": 1 * (y > 0) if binary else y, "covar": y + rng.normal(size=n_samples), "order": order}
    flags |= {"condition": "none", "pcs": 0, "permutations": 520 if binary else 20, "top": 20, "min_cell": 2}
    real = permuted.following
    monkeypatch.setattr(permuted, "following", lambda *given: seen.append(real(*given)) or seen[-1])
    fast, plain = (gxi.scan(calls, backend=backend, **flags) for backend in ("cpu", "numpy"))
    assert fast.pairs.equals(plain.pairs) and fast.null_maxima.tolist() == plain.null_maxima.tolist()
    assert max(own.mean() for own in seen) > 0.5
