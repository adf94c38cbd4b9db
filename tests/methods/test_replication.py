import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from bed_reader import to_bed
from scipy import stats

import gxi_gpu as gxi
from tests import support
from tests.released.test_formats import OLD
from tests.results import browser

FREQUENCIES = [0.46, 0.3, 0.48, 0.47]
ALLELES = ["AG", "CT", "AC", "TG"]  # the counted allele, and the other


def cohort(folder, name, seed, frequencies=FREQUENCIES, sign=1, change=lambda calls, bim: (calls, bim)):
    """v0 × v1 is a product, and v2 × v3 is XOR. `change` rewrites the file, not the truth."""
    rng = np.random.default_rng(seed)
    calls = rng.binomial(2, frequencies, (2000, 4))
    xor = (calls[:, 2] == 1) ^ (calls[:, 3] == 1)
    log_odds = sign * (0.9 * (calls[:, 0] - 1) * (calls[:, 1] - 0.6) + 1.1 * (xor - 0.5))
    status = 1 + (rng.random(2000) < stats.logistic.cdf(log_odds))
    bim = {"sid": ["v0", "v1", "v2", "v3"], "chromosome": list("1234"), "bp_position": [100, 200, 300, 400]}
    bim |= {f"allele_{n + 1}": [own[n] for own in ALLELES] for n in (0, 1)}
    calls, bim = change(calls.astype(float), pd.DataFrame(bim))
    to_bed(folder / f"{name}.bed", calls, bim.to_dict("list") | {"pheno": status.astype(str)}, num_threads=1)
    return folder / f"{name}.bed"


def relettered(letters):
    return lambda calls, bim: (
        calls,
        bim.assign(**{f"allele_{n + 1}": [own[n] for own in letters] for n in (0, 1)}),
    )


@pytest.fixture(scope="module")
def discovery(tmp_path_factory):
    result = gxi.scan(cohort(tmp_path_factory.mktemp("first"), "first", 0), permutations=99)
    assert result.n_significant == 2
    return result


def by_pair(found):
    return found.table.set_index("SNP1").sort_index()


CHANGES = {
    "swapped alleles": lambda calls, bim: (
        2 - calls,
        bim.assign(allele_1=bim.allele_2, allele_2=bim.allele_1),
    ),
    "the other strand": relettered(["TC", "GA", "TG", "AC"]),
    "lower case": relettered([own.lower() for own in ALLELES]),
    "other names": lambda calls, bim: (calls, bim.assign(sid=list("wxyz"))),
    "a prefix": lambda calls, bim: (calls, bim.assign(sid=list("wxyz"), chromosome="chr" + bim.chromosome)),
    "another order": lambda calls, bim: (calls[:, ::-1].copy(), bim[::-1]),
    "exchanged names": lambda calls, bim: (calls, bim.assign(sid=["v1", "v0", "v3", "v2"])),
}


@pytest.mark.parametrize("change", CHANGES)
def test_how_the_cohort_is_written_changes_nothing(tmp_path, discovery, change):
    frequencies = [0.55, 0.3, 0.53, 0.47]  # two minor alleles change too
    plain = by_pair(gxi.replicate(discovery, cohort(tmp_path, "plain", 1, frequencies)))
    other = by_pair(
        gxi.replicate(discovery, cohort(tmp_path, "other", 1, frequencies, change=CHANGES[change]))
    )
    pd.testing.assert_frame_equal(other.drop(columns="NOTE"), plain.drop(columns="NOTE"))
    assert plain.STATUS.tolist() == ["replicated"] * 2 and "v0 has the other minor allele" in plain.NOTE["v0"]
    assert plain.BETA_REPLICATION["v0"] == pytest.approx(0.9, abs=0.25) == plain.BETA_DISCOVERY["v0"]
    assert abs(plain.BETA_REPLICATION["v2"]) < 2.5 * plain.SE_REPLICATION["v2"]  # XOR has no product term


def test_an_opposite_effect_is_called_so(tmp_path, discovery):
    table = gxi.replicate(discovery, cohort(tmp_path, "s", 2, [0.55, 0.3, 0.53, 0.47], sign=-1)).table
    assert table.STATUS.tolist() == ["opposite"] * 2 and (table.P_REPLICATION == 1).all()


def test_absent_and_ambiguous_variants_are_not_tested_or_counted(tmp_path, discovery):
    lacking = cohort(tmp_path, "lacking", 3, change=lambda calls, bim: (calls[:, 1:].copy(), bim[1:]))
    table = by_pair(gxi.replicate(discovery, lacking))
    assert table.STATUS.tolist() == ["absent", "replicated"] and table.NOTE["v0"] == "v0 is not in the cohort"
    assert table.P_REPLICATION["v2"] == pytest.approx(stats.norm.sf(table.Z["v2"]))
    foreign = cohort(tmp_path, "foreign", 3, change=relettered(["AC", "CT", "AT", "TG"]))
    found = gxi.replicate(discovery, foreign, out=tmp_path / "none")
    assert found.table.STATUS.tolist() == ["ambiguous"] * 2 and "0 of 2 locus pairs" in found.verdict

    # v1 is decided by its frequency of 0.3, on either strand. v2, at 0.48, is not.
    first = gxi.scan(cohort(tmp_path, "a", 0, change=relettered(["AG", "AT", "CG", "TG"])), permutations=99)
    for name, letters in (("same", "AT"), ("flipped", "TA")):
        table = by_pair(
            gxi.replicate(first, cohort(tmp_path, name, 3, change=relettered(["AG", letters, "CG", "TG"])))
        )
        assert table.STATUS.tolist() == ["replicated", "ambiguous"]


@pytest.mark.parametrize("binary", [True, False])
def test_the_tests_and_the_meta_analysis_equal_statsmodels(binary):
    from statsmodels.stats.meta_analysis import combine_effects

    rng, family = np.random.default_rng(4), sm.families.Binomial() if binary else sm.families.Gaussian()
    calls = rng.binomial(2, 0.35, (2, 1500, 2))
    y = 0.2 * calls.prod(axis=2) + 0.3 * calls[..., 0] + rng.normal(size=(2, 1500))
    y, options = (y > 0.5).astype(int) if binary else y, {"condition": "none", "pcs": 0}
    first = gxi.scan(calls[0], pheno=y[0], permutations=0, **options)
    row = gxi.replicate(first, calls[1], pheno=y[1], loci=1, **options).table.iloc[0]

    cells = 3 * calls[..., 0] + calls[..., 1]
    mains = [np.hstack([np.eye(3)[own[:, 0]], np.eye(3)[own[:, 1]][:, 1:]]) for own in calls]
    there, here = (sm.GLM(y[n], mains[n], family).fit() for n in (0, 1))
    pattern = pd.Series(there.resid_working).groupby(cells[0]).mean().to_numpy()
    assert (
        pytest.approx(here.score_test(exog_extra=pattern[cells[1], None])[0].item(), rel=0.01) == row.Z**2
        and row.Z > 0
    )
    effects, errors = (
        row[[f"{name}_DISCOVERY", f"{name}_REPLICATION"]].to_numpy(float) for name in ("BETA", "SE")
    )
    pooled = combine_effects(effects, errors**2)
    expected = pooled.mean_effect_fe, pooled.sd_eff_w_fe, pooled.test_homogeneity().pvalue
    assert pytest.approx(expected) == (row.BETA_META, row.SE_META, row.P_HET)
    both = [10 ** -first.pairs.LRT_NEG_LOG10_P[0], row.P_REPLICATION]
    assert pytest.approx(stats.combine_pvalues(both, "stouffer").pvalue) == row.P_META


def test_a_null_cohort_replicates_one_time_in_twenty(discovery):
    rng, n_replicated = np.random.default_rng(5), 0
    letters = [[own[1] * 2, own, own[0] * 2] for own in ALLELES]
    calls = pd.DataFrame({f"v{n}": rng.choice(letters[n], 400, p=[0.3, 0.5, 0.2]) for n in range(4)})
    for _ in range(120):
        table = gxi.replicate(discovery, calls, pheno=rng.integers(0, 2, 400), threads=1).table
        n_replicated += (table.STATUS == "replicated").any()
    assert table.Z.notna().all() and 1 <= n_replicated <= stats.binom.isf(0.01, 120, 0.05)


def test_the_command_writes_a_table_and_a_report(tmp_path, discovery):
    discovery.save(tmp_path / "run", report=False)
    second = cohort(
        tmp_path, "second", 6, change=lambda calls, bim: (calls, bim.assign(sid=["<b>", "=x", "y", "z"]))
    )
    done = support.gxi("replicate", tmp_path / "run.h5", second, "--loci", 3, "--out", tmp_path / "run")
    table = pd.read_csv(tmp_path / "run.replication.tsv", sep="\t")
    assert table.STATUS.tolist() == ["replicated", "replicated", "not replicated"] and "STATUS" in done.stdout
    with browser.chromium() as driver:
        assert browser.open_page(driver, tmp_path / "run.replication.html")[0] == []
        assert browser.column(driver, "replication", "STATUS") == table.STATUS.tolist()
        assert "v0 is named <b>" in driver.find_element("id", "notes").text
        assert (
            driver.execute_script("return [...document.images].map((i) => i.naturalWidth > 0)") == [True] * 2
        )
    with pytest.raises(gxi.InputError, match="`force=True`"):
        gxi.replicate(tmp_path / "run", second, out=tmp_path / "run")


def test_what_cannot_be_replicated_is_refused(tmp_path, discovery):
    second = cohort(tmp_path, "second", 7)
    for result, genotypes, options, message in (
        (discovery, cohort(tmp_path, "again", 0), {}, "the study that the result came from"),
        (discovery, second, {"pheno": np.linspace(0, 1, 2000)}, "is binary, and .* is quantitative"),
        (gxi.scan(second, permutations=0), second, {}, "no significant pair.*`loci`"),
        (gxi.scan(second, shard="1/2"), second, {}, "merged"),
    ):
        with pytest.raises(gxi.InputError, match=message):
            gxi.replicate(result, genotypes, **options)


def test_a_result_of_format_1_replicates(tmp_path):
    half = np.arange(len((OLD / "study.fam").read_text().splitlines())) % 4 > 0
    row = gxi.replicate(OLD / "binary", OLD / "study", keep=half, loci=1, out=tmp_path / "r").table.iloc[0]
    assert row.STATUS == "replicated" and np.isnan(row.BETA_DISCOVERY) and row.SE_REPLICATION > 0


def test_listed_pairs_keep_the_lists_alleles_or_are_refused(tmp_path, discovery):
    discovery.save(tmp_path / "run", report=False)
    options = {"stat": "logistic", "permutations": 0}
    second = cohort(tmp_path, "second", 8, [0.55, 0.3, 0.5, 0.47], change=CHANGES["the other strand"])
    aligned = gxi.scan(second, pairs=tmp_path / "run.pairs.tsv", **options).pairs.iloc[0]
    by_name = gxi.scan(second, pairs=[("v0", "v1")], **options).pairs.iloc[0]
    assert (aligned.ALLELES1, by_name.ALLELES1) == ("C/T", "T/C") and aligned.OR > 2
    assert pytest.approx(1 / by_name.OR) == aligned.OR
    foreign = cohort(tmp_path, "foreign", 8, change=relettered(["AC", *ALLELES[1:]]))
    with pytest.raises(gxi.InputError, match=r"'v0' the alleles G/A, and .* has C/A"):
        gxi.scan(foreign, pairs=discovery.loci, **options)
