import subprocess

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom, chisquare

import gxi_gpu as gxi
from gxi_gpu.formats import genotypes
from gxi_gpu.simulation.models import published_model
from tests.support import program

OWN = np.array([[0.1, 0.2, 0.5], [0.3, 0.05, 0.4], [0.6, 0.7, 0.9]])


def table_of(calls, rows):
    return np.bincount(3 * calls[:, rows[0]] + calls[:, rows[1]], minlength=9)


def assert_drawn_from(counts, weights):
    weights = np.ravel(weights)
    assert not counts[weights == 0].any()
    assert chisquare(counts[weights > 0], counts.sum() * weights[weights > 0] / weights.sum()).pvalue > 1e-3


def shares(p, q):
    return np.outer(binom.pmf(range(3), 2, p), binom.pmf(range(3), 2, q))


@pytest.mark.parametrize(
    ("name", "prevalence", "heritability"),
    [
        *zip([f"culverhouse5{x}" for x in "abc"], [0.3] * 3, [0.62, 0.3, 0.15], strict=True),
        *zip([f"culverhouse6{x}" for x in "abc"], [0.1] * 3, [0.22, 0.11, 0.056], strict=True),
        *zip([f"culverhouse7{x}" for x in "abc"], [0.01] * 3, [0.02, 0.01, 0.005], strict=True),
    ],
)
def test_culverhouses_models_have_their_published_figures(name, prevalence, heritability):
    model = published_model(name)
    assert (model.prevalence, model.heritability) == pytest.approx((prevalence, heritability), rel=0.04)
    assert model.main_effect_heritability == 0


@pytest.mark.parametrize("number", range(1, 7))
def test_ritchies_models_have_next_to_no_main_effects(number):
    model = published_model(f"Ritchie-{number}")
    assert model.main_effect_heritability < 0.04 * model.heritability


@pytest.mark.parametrize(("phenocopy", "copies"), [(0, 1), (0.5, 1), (0, 2), (0.4, 3)])
def test_cases_and_controls_follow_bayes_rule(phenocopy, copies):
    flags = {"penetrance": OWN, "causal_maf": "0.2,0.4", "phenocopy": phenocopy, "heterogeneity": copies}
    study = gxi.simulate(cases=30_000, controls=20_000, **flags)
    calls, population, genetic = study.genotypes.to_numpy(), shares(0.2, 0.4), (1 - phenocopy) / copies
    assert (study.trait.sum(), len(study.causal)) == (30_000, copies)
    affected = population * OWN / (population * OWN).sum()
    unaffected = population * (1 - OWN) / (population * (1 - OWN)).sum()
    for rows in study.causal:
        assert_drawn_from(
            table_of(calls[study.trait == 1], rows), genetic * affected + (1 - genetic) * population
        )
        assert_drawn_from(
            table_of(calls[study.trait == 0], rows), unaffected / copies + (1 - 1 / copies) * population
        )


def test_heterogeneity_has_the_kwii_papers_heritability():
    # Its Table 1 gives model 1-GH a prevalence of 0.05 and a heritability of 0.013.
    study = gxi.simulate(model="ritchie1", noise="GH", cases=20_000, controls=380_000, snps=4)
    calls, (one, other) = study.genotypes.to_numpy(), study.causal[0]
    risks = pd.Series(study.trait).groupby(3 * calls[:, one] + calls[:, other]).transform("mean")
    assert risks.var() / (0.05 * 0.95) == pytest.approx(0.013, abs=0.001)


@pytest.mark.parametrize("maf", [0.003, 0.3, 0.5])
def test_null_snps_are_independent_and_in_equilibrium(maf):
    calls = gxi.simulate(samples=200_001, snps=2, maf=maf).genotypes.to_numpy()
    assert_drawn_from(table_of(calls, [0, 1]), shares(maf, maf))


def test_a_range_of_frequencies_is_uniform():
    frequencies = gxi.simulate(samples=4000, snps=2000, maf="0.1-0.3").genotypes.mean() / 2
    assert_allclose(frequencies.quantile([0.1, 0.5, 0.9]), [0.12, 0.2, 0.28], atol=0.008)


def test_errors_change_only_what_they_should():
    flags = {"model": "ritchie3", "samples": 200_000}
    clean, moved, both = (gxi.simulate(noise=n, **flags).genotypes.to_numpy() for n in (None, "GE", "ge+MS"))
    assert np.isin(clean - moved, [0, 1]).all() and moved.min() == 0
    assert_allclose([(moved < clean)[clean == g].mean() for g in (1, 2)], 0.05, atol=0.003)
    assert_array_equal(both[both >= 0], moved[both >= 0])
    assert (both < 0).mean() == pytest.approx(0.05, abs=0.002)


@pytest.mark.parametrize("samples", [2, 63, 514])
def test_bed_reader_reads_what_was_drawn(tmp_path, monkeypatch, samples):
    monkeypatch.setattr(genotypes, "BLOCK_BYTES", 1000)
    study = gxi.simulate(out=tmp_path / "a", model="ritchie2", samples=samples, snps=50, noise="MS")
    with open_bed(tmp_path / "a.bed") as bed:
        assert_array_equal(np.nan_to_num(bed.read(), nan=-1), study.genotypes)
        assert_array_equal(bed.pheno.astype(int), study.trait + 1)
        assert len(set(zip(bed.chromosome, bed.bp_position, strict=True))) == 50


def test_plink_and_the_scan_find_the_truth_in_files_and_in_a_store(tmp_path):
    flags = {"model": "culverhouse5a", "snps": 60, "noise": "MS", "seed": 8}
    gxi.simulate(out=tmp_path / "a", **flags)
    gxi.simulate(out=tmp_path / "b.h5", **flags)
    truth = set(pd.read_csv(tmp_path / "a.truth.tsv", sep="\t").iloc[0, :2])
    one, other = (gxi.scan(tmp_path / name, permutations=0, top=5).pairs for name in ("a", "b.h5"))
    assert one.equals(other) and {one["SNP1"][0], one["SNP2"][0]} == truth
    command = [
        program("plink1.9"),
        "--bfile",
        "a",
        "--fast-epistasis",
        "boost",
        "--epi1",
        "1e-20",
        "--out",
        "p",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert set(pd.read_csv(tmp_path / "p.epi.cc", sep=r"\s+").loc[0, ["SNP1", "SNP2"]]) == truth


def test_a_seed_and_a_replicate_name_one_study():
    first, again, *others = (
        gxi.simulate(model="ritchie1", **flags).genotypes for flags in ({}, {}, {"seed": 1}, {"replicate": 2})
    )
    assert first.equals(again) and not any(map(first.equals, others))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_table_is_read_from_text_or_a_file(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("# mine\r\n.1,.2,.5\r\n.3,5e-2,.4\r\n.6,.7,.9\r\n", encoding=encoding)
    for table in (tmp_path / "t.csv", ".1 .2 .5 / .3 .05 .4 / .6 .7 .9"):
        assert (
            gxi.simulate(penetrance=table, maf=0.3).truth["PENETRANCE"][0]
            == "0.1,0.2,0.5|0.3,0.05,0.4|0.6,0.7,0.9"
        )


def test_a_three_way_table_is_found_at_order_three():
    study = gxi.simulate(penetrance=0.1 * (np.indices((3, 3, 3)).sum(axis=0) % 2), causal_maf=0.5)
    best = gxi.scan(study.genotypes, pheno=study.trait, order=3, permutations=0, top=1).pairs
    assert set(best.filter(regex=r"SNP\d").iloc[0]) == set(study.truth.iloc[0, :3])


@pytest.fixture(scope="module")
def real():
    """Half the variants are coded by their major allele."""
    calls = gxi.simulate(samples=6000, snps=20, maf=0.25, missing=0.02).genotypes
    return calls.mask((calls >= 0) & (np.arange(20) % 2 == 1), 2 - calls), calls.to_numpy()


def test_resampled_real_genotypes_follow_the_model(real):
    study = gxi.simulate(genotypes=real[0], penetrance=OWN, causal_maf=0.25, samples=40_000)
    calls, rows = study.genotypes.to_numpy(), study.causal[0]
    assert set(map(bytes, calls)) <= set(map(bytes, real[1]))
    population = table_of(real[1][(real[1][:, rows] >= 0).all(axis=1)], rows)
    for status, weights in ((1, OWN), (0, 1 - OWN)):
        chosen = (study.trait == status) & (calls[:, rows] >= 0).all(axis=1)
        assert_drawn_from(table_of(calls[chosen], rows), population * weights.ravel())


def test_kept_samples_get_the_models_odds_ratios(real):
    table = [[0.1, 0.3, 0.3], [0.3, 0, 0.3], [0.3, 0.3, 0.3]]
    flags = {"penetrance": table, "causal_maf": 0.25, "causal": "SNP2,SNP3", "keep_samples": True}
    study = gxi.simulate(genotypes=real[0], cases=2500, **flags)
    assert_array_equal(study.genotypes, real[1])
    called = (real[1][:, 1:3] >= 0).all(axis=1)
    cases, controls = (table_of(real[1][called & (study.trait == status)], [1, 2]) for status in (1, 0))
    assert (study.trait.sum(), cases[4]) == (2500, 0)
    assert cases[1] / controls[1] / (cases[0] / controls[0]) == pytest.approx(3 / 7 * 9, rel=0.2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"model": "ritchie7"}, "ritchie1, ritchie2"),
        ({"samples": 100, "cases": 60, "controls": 60}, "do not make a study of 100"),
        ({"maf": "0.3-0.1"}, "`maf` is '0.3-0.1'"),
        ({"maf": "low"}, "must be a number"),
        ({"noise": "GE,XX"}, "'XX'"),
        ({"noise": "PC"}, "Choose a `model`"),
        ({"model": "ritchie1", "noise": "GH", "snps": 3}, "needs 4"),
        ({"model": "ritchie1", "causal": "SNP1,SNP99"}, "'SNP99'"),
        ({"penetrance": OWN}, "`causal_maf=0.3`"),
        ({"penetrance": "0,1/1,0", "maf": 0.5}, "holds 4 numbers"),
        ({"penetrance": 100 * OWN, "maf": 0.5}, "holds 10; a penetrance"),
        ({"penetrance": 0 * OWN, "maf": 0.5}, "0 throughout"),
        ({"model": "ritchie5", "genotypes": np.tile([[0], [1], [2]], (9, 4))}, "`maf_tolerance`"),
    ],
)
def test_refusals_write_nothing(tmp_path, flags, message):
    with pytest.raises(gxi.InputError, match=message):
        gxi.simulate(out=tmp_path / "a", **flags)
    assert not list(tmp_path.iterdir())


def test_earlier_files_and_inputs_are_kept(tmp_path):
    gxi.simulate(out=tmp_path / "a")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(gxi.InputError, match="`force=True`"):
        gxi.simulate(out=tmp_path / "a", seed=1)
    with pytest.raises(gxi.InputError, match="is an input"):
        gxi.simulate(out=tmp_path / "a", genotypes=tmp_path / "a", force=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    gxi.simulate(out=tmp_path / "a", seed=1, force=True)
    assert (tmp_path / "a.bed").read_bytes() != before[tmp_path / "a.bed"]
