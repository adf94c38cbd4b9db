"""Family-wise p-values against brute force, and what they must not depend on."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gxi_gpu as gxi
from gxi_gpu.engine.job import prepare
from gxi_gpu.engine.maxt import family_wise_p
from gxi_gpu.engine.scanning import search_shard
from gxi_gpu.native import bits
from gxi_gpu.options import ScanOptions
from tests import plain
from tests.backend_cases import Case, study_of


def test_step_down_equals_brute_force():
    genotypes, keywords = study_of(Case(n_samples=150, n_variants=7, main_effect=1, missing=0.05))
    keywords |= {"stat": "pai", "permutations": 40, "top": 21}
    job = prepare(genotypes, ScanOptions(**keywords))
    permuted = bits.unpack(job.model.permuted(0, range(40)).planes[:, 0], 150)

    def every_pair(response):
        pairs = itertools.combinations(genotypes.T, 2)
        tables = [plain.table_by_looping(a, b, response).reshape(9, 2) for a, b in pairs]
        test = {"correction": False, "lambda_": "log-likelihood"}
        return np.array([stats.chi2_contingency(t[t.sum(axis=1) > 0], **test)[0] for t in tables])

    null = np.array([every_pair(response) for response in permuted])
    expected = plain.step_down(every_pair(keywords["pheno"]), null)
    assert len(set(expected)) > 4
    for top in (21, 8, 1):
        result = gxi.scan(genotypes, **keywords | {"top": top})
        assert_allclose(result.pairs["P_FWER"], expected[:top])
        assert_allclose(result.null_maxima, null.max(axis=1))


def test_output_does_not_depend_on_threads_or_top():
    genotypes, keywords = study_of(
        Case(n_variants=300, duplicates=True, missing=0.02, permutations=99, top=200)
    )
    alone = gxi.scan(genotypes, threads=1, **keywords)
    for change in ({"threads": 2}, {"threads": 7}, {"top": 9}):
        other = gxi.scan(genotypes, **keywords | change)
        pd.testing.assert_frame_equal(other.pairs, alone.pairs.head(len(other.pairs)), check_exact=True)
        assert_array_equal(other.null_maxima, alone.null_maxima)


def test_a_permutation_depends_on_the_seed_and_its_number_alone():
    genotypes, keywords = study_of(Case())
    few, many, other = (
        gxi.scan(genotypes, **keywords | change).null_maxima
        for change in ({"permutations": 30}, {"permutations": 1100}, {"permutations": 30, "seed": 1})
    )
    assert_array_equal(few, many[:30])
    assert not np.array_equal(few, other)


def test_ties_are_listed_in_variant_order_with_one_p_value():
    rng = np.random.default_rng(0)
    a, b = rng.binomial(2, 0.4, (2, 400))
    response = (rng.random(400) < 0.3 + 0.3 * ((a + b) % 2)).astype(int)
    genotypes = pd.DataFrame({"a1": a, "b1": b, "a2": 2 - a, "b2": b})
    best = gxi.scan(genotypes, pheno=response, top=3).pairs
    assert best[["SNP1", "SNP2"]].to_numpy().tolist() == [["a1", "b1"], ["a1", "b2"], ["b1", "a2"]]
    assert best["STAT"].nunique() == best["P_FWER"].nunique() == 1


def test_family_wise_error_rate_is_five_percent():
    rng, rejected = np.random.default_rng(0), 0
    for seed in range(1000):
        genotypes = rng.binomial(2, rng.uniform(0.1, 0.5, 8), (300, 8))
        job = prepare(genotypes, ScanOptions(pheno=np.arange(300) < 120, permutations=19, top=1, seed=seed))
        state = search_shard(job, (1, 1))
        rejected += family_wise_p(state.ranking.stat, state.records, 19)[0] <= 0.05
    assert rejected == pytest.approx(50, abs=2.5 * np.sqrt(1000 * 0.05 * 0.95))
