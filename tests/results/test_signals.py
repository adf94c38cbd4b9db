"""One row for each independent signal, whatever --top and the shards; and its effects."""

import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import gxi_gpu as gxi
from gxi_gpu.engine.job import prepare
from gxi_gpu.engine.quota import Quota
from gxi_gpu.engine.scanning import search_shard
from gxi_gpu.options import ScanOptions
from tests import support
from tests.results.studies import write_bed

QUICK = {"permutations": 39, "threads": 1}
PLAIN = {"condition": "none", "pcs": 0, "permutations": 0, "threads": 1}


def cross(n_samples=600, n_chromosomes=4, width=50, seed=0):
    """Inbred lines, in which LD falls slowly along each chromosome."""
    switches = np.random.default_rng(seed).random((n_samples, n_chromosomes, width)) < [0.5] + [0.02] * (
        width - 1
    )
    return 2 * (switches.cumsum(axis=2) % 2).reshape(n_samples, -1)


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """A very strong pair, and two weaker ones, of which one shares a locus with it."""
    calls = cross()
    signs = calls - 1
    y = (
        1.6 * signs[:, 25] * signs[:, 75]
        + 0.6 * signs[:, 25] * signs[:, 125]
        + 0.6 * signs[:, 110] * signs[:, 175]
    )
    y += np.random.default_rng(1).normal(size=600)
    folder = tmp_path_factory.mktemp("three")
    pd.DataFrame({"IID": [f"s{n}" for n in range(600)], "y": y}).to_csv(folder / "y.csv", index=False)
    return write_bed(folder / "s", calls, np.zeros(600, int), 1 + np.arange(200) // 50), folder / "y.csv"


def signals(result):
    return result.loci.head(result.n_significant)


def test_a_strong_signal_neither_repeats_nor_crowds_out_the_others(three):
    every = gxi.scan(three[0], pheno=three[1], top=19_900, **QUICK)
    assert sorted(signals(every)[["CHR1", "CHR2"]].to_numpy(int).tolist()) == [[1, 2], [1, 3], [3, 4]]
    assert every.verdict.startswith("3 independent signals among")
    assert (every.grouping.locus[:800] == 0).all()

    few = gxi.scan(three[0], pheno=three[1], top=800, **QUICK)
    columns = ["SNP1", "SNP2", "STAT", "BETA", "SE", "EXPLAINED", "SUPPORT_START1", "SUPPORT_END2"]
    pd.testing.assert_frame_equal(signals(few)[columns], signals(every)[columns])
    assert (few.pairs.P_FWER[800:] <= 0.05).all() and "raise --top" not in few.verdict
    assert "raise --top" in gxi.scan(three[0], pheno=three[1], top=40, **QUICK).verdict
    best = signals(few).iloc[0]
    assert best.SUPPORT_START1 < 20_000 * 26 < best.SUPPORT_END1 <= best.SUPPORT_START1 + 80_000


def test_the_list_is_the_best_pairs_and_the_best_of_the_best_regions(three):
    options = ScanOptions(pheno=three[1], top=19_900, **PLAIN)
    job = prepare(three[0], options)
    every = search_shard(job, (1, 1)).ranking
    frame = pd.DataFrame(job.quota.bins[job.pairs.members(every.key)])[every.stat >= job.quota.floor]
    assert job.quota.bins.tolist() == [n * 48 // 200 for n in range(200)]
    expected = np.union1d(np.arange(300), frame.drop_duplicates().index[:75])
    job = prepare(three[0], ScanOptions(pheno=three[1], top=300, **PLAIN | {"threads": 2}))
    assert (
        len(expected) > 320 and search_shard(job, (1, 1)).ranking.key.tolist() == every.key[expected].tolist()
    )
    assert Quota(1000, 2, 67_000_000, job.quota.bins).floor == pytest.approx(20.07, abs=0.01)


def test_shards_give_the_same_signals_or_say_that_the_study_is_gone(three, tmp_path, monkeypatch):
    shutil.copytree(three[1].parent, tmp_path / "data")
    monkeypatch.chdir(tmp_path / "data")
    options = {"pheno": "y.csv", "top": 800, "no_report": True, **QUICK}
    whole = gxi.scan("s", out=tmp_path / "whole", **options)
    shards = [gxi.scan("s", shard=(k, 3), out=tmp_path / f"part{k}", **options) for k in (1, 2, 3)]
    monkeypatch.chdir(tmp_path)
    files = ["part1", "part2", "part3"]
    gxi.merge(files, out="merged", no_report=True)
    for table in ("pairs", "loci"):
        assert (tmp_path / f"merged.{table}.tsv").read_bytes() == (
            tmp_path / f"whole.{table}.tsv"
        ).read_bytes()
    assert gxi.load_result("merged").loci.equals(whole.loci) and gxi.merge(shards).loci.equals(whole.loci)

    sheet = pd.read_csv("data/y.csv")
    sheet.assign(y=sheet.y[::-1].to_numpy()).to_csv("data/y.csv", index=False)
    for cause in ("files have changed", "does not exist"):
        with pytest.warns(gxi.GxiWarning, match=f"could not be read again.*{cause}"):
            merged = gxi.merge(files)
        assert merged.pairs.equals(whole.pairs) and "BETA" not in merged.loci
        assert "locus pairs among" in merged.verdict
        (tmp_path / "data/y.csv").unlink(missing_ok=True)


def test_shards_of_data_in_memory_merge_in_full():
    study = gxi.simulate(model="ritchie2")
    whole, *halves = (
        gxi.scan(study.genotypes, pheno=study.trait, shard=k, **QUICK) for k in (None, "1/2", "2/2")
    )
    assert gxi.merge(halves).loci.equals(whole.loci) and halves[0].about.paths is None


def test_conditioning_on_pairs_takes_their_signals_out(three):
    first = gxi.scan(three[0], pheno=three[1], top=800, **QUICK)
    given = gxi.scan(three[0], pheno=three[1], condition_pairs=first.loci.head(2), **QUICK)
    assert signals(given)[["CHR1", "CHR2"]].to_numpy().tolist() == [
        first.loci.loc[2, ["CHR1", "CHR2"]].tolist()
    ]
    assert "the interaction of v25 × v75" in given.about.model.terms
    for pairs, message in (([("v1", "nothing")], "names 'nothing'"), (first.pairs, "the limit is 50")):
        with pytest.raises(gxi.InputError, match=message):
            gxi.scan(three[0], pheno=three[1], condition_pairs=pairs, **QUICK)


@pytest.mark.parametrize("covariates", ["", "+ age"])
@pytest.mark.parametrize("binary", [True, False])
def test_effects_equal_statsmodels(binary, covariates):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        {"a": rng.binomial(2, 0.3, 900), "b": 2 * rng.binomial(1, 0.4, 900), "age": rng.normal(size=900)}
    )
    y = 0.3 * frame.a * frame.b + 0.5 * frame.age + rng.normal(size=900)
    frame = frame.assign(y=(y > 0.5).astype(int) if binary else y, a=frame.a.mask(rng.random(900) < 0.05))
    covar = {"covar": frame[["age"]]} if covariates else {}
    result = gxi.scan(frame[["a", "b"]], pheno=frame.y, **covar, **PLAIN)
    row, known = result.loci.iloc[0], frame.dropna()

    def fit(terms):
        return smf.glm(f"y ~ {terms}", known, family=sm.families.Binomial() if binary else None).fit()

    product = fit(f"a * I(b / 2) {covariates}")
    assert pytest.approx([product.params["a:I(b / 2)"], product.bse["a:I(b / 2)"]], rel=1e-4) == [
        row.BETA,
        row.SE,
    ]
    assert (row.UNIT1, row.UNIT2) == ("per B", "B/B vs A/A")
    gain = fit(f"C(a) + C(b) {covariates}").deviance - fit(f"C(a) * C(b) {covariates}").deviance
    assert (
        pytest.approx(gain / fit("1").deviance, rel=0.02 if covariates and not binary else 1e-4)
        == row.EXPLAINED
    )

    cells = fit("C(3 * a + b)" + " - 1" * (not binary))
    if binary:
        expected = np.exp(np.column_stack([cells.params, cells.conf_int()]))[1:]
        assert result.cells[["OR_REF", "OR_REF_L95", "OR_REF_U95"]][1:].to_numpy() == pytest.approx(
            expected, rel=1e-5
        )
    else:
        cells = smf.ols("y ~ C(3 * a + b) - 1", known).fit()
        expected = np.column_stack([cells.params, cells.conf_int()])
        assert result.cells[["MEAN", "MEAN_L95", "MEAN_U95"]].to_numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("binary", [True, False])
def test_an_exposure_has_an_effect_per_unit_and_a_factor_may_have_many_levels(binary):
    rng = np.random.default_rng(3)
    calls = pd.DataFrame(rng.binomial(2, 0.4, (1500, 3)), columns=list("abc"))
    sheet = pd.DataFrame({"bmi": rng.normal(25, 4, 1500), "site": rng.choice(list("NESW"), 1500)})
    y = (
        (calls.a - 0.8) * (sheet.bmi - 25) / 6
        + (calls.b - 0.8) * (sheet.site == "S") * 1.5
        + rng.normal(size=1500)
    )
    sheet = sheet.assign(y=(y > 0).astype(int) if binary else y, bmi=sheet.bmi.mask(rng.random(1500) < 0.05))
    options = {"pheno": sheet, "pheno_name": "y", "env": "bmi,site", **PLAIN}
    result = gxi.scan(calls, **options)
    loci = result.loci.set_index(["SNP1", "SNP2"])
    assert result.about.n_tested == 3 * 5 and set(loci.index[:2]) == {("a", "bmi"), ("b", "site=S")}
    assert loci.UNIT2["b", "site=S"] == "S vs others" and np.isnan(loci.BETA_PER_UNIT["b", "site=S"])
    fit = smf.glm("y ~ a * bmi", calls.join(sheet), family=sm.families.Binomial() if binary else None).fit()
    expected = pytest.approx([fit.params["a:bmi"], fit.bse["a:bmi"]], rel=1e-4)
    assert loci.loc[("a", "bmi"), ["BETA_PER_UNIT", "SE_PER_UNIT"]].tolist() == expected
    own = gxi.pair(calls, "bmi", "a", **options).statistics.set_index("STATISTIC")
    assert own.STAT["product_per_unit"] == pytest.approx(fit.tvalues["a:bmi"] ** 2, rel=1e-3)


@pytest.mark.parametrize("placed", [True, False])
def test_maltose_is_one_signal_with_the_effect_of_a_mixed_model(placed):
    from bed_reader import open_bed

    bed = open_bed(support.shared("real/yeast_cross/yeast.bed"))
    y = pd.read_csv(support.shared("real/yeast_cross/traits.tsv"), sep="\t").Maltose
    kept = np.isin(bed.chromosome, ["7", "11"]) | (np.arange(bed.sid_count) % 20 == 0)
    calls = pd.DataFrame(bed.read()[:, kept], columns=bed.sid[kept])
    places = pd.DataFrame({"SNP": bed.sid, "CHR": bed.chromosome, "POS": bed.bp_position}) if placed else None
    options = {"pheno": y, "map": places, "permutations": 0}
    result = gxi.scan(calls, **options)
    (row,) = result.loci[result.loci.STAT > 28].itertuples()
    assert (row.SNP1[:3], row.SNP2[:4], row.FLAGS) == ("c7_", "c11_", "") and 0.14 < row.EXPLAINED < 0.17

    job = prepare(calls, ScanOptions(**options))
    fitted, size = job.model.fitted, job.study.n_samples
    a, b = job.study.cells(job.study.find([row.SNP1, row.SNP2])[:, None]) / 2
    sigma, spreads = np.eye(size), np.ones(size) if fitted.spreads is None else fitted.spreads
    for block in fitted.covariance.blocks if fitted.covariance else ():
        vectors = block.vectors.astype(float)
        sigma[np.ix_(block.samples, block.samples)] = (
            vectors.T * block.variances(fitted.covariance.shares) @ vectors
        )
    design = np.column_stack([fitted.fit.design.rows(slice(None)).T, a, b, a * b])
    expected = sm.GLS(y.dropna().to_numpy(), design, sigma * np.outer(spreads, spreads)).fit()
    assert pytest.approx([expected.params[-1], expected.bse[-1]], rel=2e-3) == [row.BETA, row.SE]
