import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gxi_gpu as gxi
from gxi_gpu.api import traits
from gxi_gpu.engine.peaks import far_p
from gxi_gpu.null_model import ancestry, choosing
from gxi_gpu.store import opening
from tests import support
from tests.results import browser

QUICK = {"permutations": 99, "top": 20, "threads": 1}
NAMES = ["status", "BMI (kg/m2)", "flat", "days"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("traits"), np.random.default_rng(0)
    drawn = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", snps=20, out=folder / "s")
    columns = (
        np.where(drawn.trait, "Ca", "Co"),
        np.where(np.arange(400) % 9, rng.normal(25, 3, 400), np.nan),
        1.5,
    )
    sheet = pd.DataFrame({"IID": drawn.sample_ids, **dict(zip(NAMES, columns, strict=False))})
    sheet.assign(days=rng.exponential(size=400), died=rng.integers(0, 2, 400)).to_csv(
        folder / "y.csv", index=False
    )
    return folder / "s", folder / "y.csv"


def test_each_trait_has_what_it_has_alone_and_one_bad_trait_stops_nothing(study, tmp_path):
    sheet = pd.read_csv(study[1]).replace({"status": {"Ca": "case", "Co": "control"}})
    flags = {"pheno": sheet, **QUICK}
    with pytest.warns(gxi.GxiWarning, match="flat, is left out.*only one class"):
        found = gxi.scan_traits(
            study[0], pheno_name=NAMES, event_name="none,none,none,died", out=tmp_path / "r", **flags
        )
    assert list(found.skipped) == ["flat"] and found.overview.KIND.nunique() == 3
    table = pd.read_csv(tmp_path / "r.traits.tsv", sep="\t")
    for name, stem, event in (
        ("status", "status", None),
        (NAMES[1], "BMI_kg_m2_", None),
        ("days", "days", "died"),
    ):
        alone = gxi.scan(study[0], pheno_name=name, event_name=event, **flags)
        assert gxi.load_result(tmp_path / f"r.{stem}").pairs.equals(alone.pairs)
        assert found.results[name].loci.equals(alone.loci)
        own = table[name == table.TRAIT]
        assert own.SNP1.tolist() == alone.loci.SNP1.tolist()
        assert own.P_STUDY.tolist() == pytest.approx(np.minimum(3 * alone.loci.P_FWER, 1).tolist())
    assert found.verdict.startswith("Adjusted for all pairs and 3 traits, 1 signal is")
    with browser.chromium() as driver:
        assert browser.open_page(driver, tmp_path / "r.traits.html")[0] == []
        assert browser.column(driver, "findings", "TRAIT") == ["status"]
        assert "only one class" in driver.find_element("id", "skipped").text
        driver.find_element("link text", NAMES[1]).click()
        assert driver.title.endswith(NAMES[1])


def test_the_genotypes_components_and_kinship_are_prepared_once(monkeypatch):
    calls = []
    for module, name in ((ancestry, "principal_components"), (choosing, "make_kinship"), (opening, "_parts")):
        real = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *given, real=real: calls.append(real.__name__) or real(*given)
        )
    rng = np.random.default_rng(1)
    genotypes, sheet = (
        rng.binomial(2, 0.4, (120, 30)),
        pd.DataFrame(rng.normal(size=(120, 3)), columns=list("xyz")),
    )
    flags = {"pheno": sheet, "pcs": 2, "kinship": np.kron(np.eye(30), 0.5 + np.eye(4) / 2), **QUICK}
    found = gxi.scan_traits(genotypes, all_pheno=True, **flags)
    assert sorted(calls) == ["_parts", "make_kinship", "principal_components"]
    assert found.results["z"].pairs.equals(gxi.scan(genotypes, pheno_name="z", **flags).pairs)


def test_a_stopped_run_resumes_trait_by_trait(study, tmp_path, monkeypatch):
    flags, scanned = (
        {"pheno": study[1], "pheno_name": "status,days", "case": "Ca", "no_report": True, **QUICK},
        [],
    )

    def search(job, *others, real=traits.search_shard):
        scanned.append(job.study.trait.name)
        if scanned == ["status", "days"]:
            raise KeyboardInterrupt
        return real(job, *others)

    monkeypatch.setattr(traits, "search_shard", search)
    with pytest.raises(KeyboardInterrupt):
        gxi.scan_traits(study[0], out=tmp_path / "r", **flags)
    with pytest.raises(gxi.InputError, match=r"r.status.pairs.tsv exists"):
        gxi.scan_traits(study[0], out=tmp_path / "r", **flags | {"seed": 1})
    resumed = gxi.scan_traits(study[0], out=tmp_path / "r", **flags)
    assert scanned == ["status", "days", "days"]
    pd.testing.assert_frame_equal(resumed.table, gxi.scan_traits(study[0], **flags).table)


def test_the_command_takes_several_traits_or_one_with_a_comma(study, tmp_path):
    pd.read_csv(study[1])[["IID", "days", "died"]].rename(columns={"days": "a,b"}).to_csv(
        tmp_path / "y.csv", index=False
    )
    command = "scan", study[0], "--pheno", tmp_path / "y.csv", "--permutations", 39, "--no-report", "--out"
    assert "P_STUDY" in support.gxi(*command, tmp_path / "all", "--all-pheno").stdout
    support.gxi(*command, tmp_path / "one", "--pheno-name", "a,b")
    assert {path.name for path in tmp_path.glob("*.h5")} == {"all.a_b.h5", "all.died.h5", "one.h5"}
    assert traits.file_stems(["A b", "a/b", "traits", "../x"]) == {
        "A b": "A_b",
        "a/b": "a_b_2",
        "traits": "traits_2",
        "../x": "_x",
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "Name the traits"),
        ({"pheno_name": "days,dais"}, "names 'dais'"),
        ({"pheno_name": "days,status", "event_name": "died"}, "a column for each"),
        ({"pheno_name": "flat"}, "No trait could be scanned.*only one class"),
        ({"all_pheno": True, "model": "m"}, "of one trait"),
    ],
)
def test_refusals(study, flags, message):
    with pytest.raises(gxi.InputError, match=message):
        gxi.scan_traits(study[0], pheno=study[1], **flags)


def test_the_tail_beyond_the_permutations_errs_a_little_on_the_safe_side():
    """The largest of 5,000 chi-squares has a known distribution."""
    rng, stat = np.random.default_rng(2), stats.chi2.isf(5e-5 / 5000, 4)
    maxima = stats.chi2.isf(1 - rng.random((40, 999)) ** (1 / 5000), 4)
    p = np.array([far_p(np.array([stat]), own, "chi-square", 1000)[0] for own in maxima])
    assert (p >= 5e-5).mean() > 0.85 and np.median(p) < 3 * 5e-5


@pytest.mark.parametrize("covariates_from_it_too", [False, True])
def test_a_wide_sheet_needs_no_trait_named(study, tmp_path, covariates_from_it_too):
    sheet = pd.DataFrame(np.random.default_rng(1).normal(size=(400, 40))).add_prefix("c")
    sheet.insert(0, "IID", pd.read_csv(study[1]).IID)
    sheet.to_csv(path := tmp_path / "wide.csv", index=False)
    flags = {"pheno": path, "covar": path if covariates_from_it_too else None, "permutations": 0}
    covariates = list(sheet.columns[1:])
    found = gxi.scan_traits(study[0], all_pheno=True, covar_name=covariates[:-2], **flags)
    assert sorted(found.overview.TRAIT) == ["c38", "c39"]
    lone = gxi.scan(study[0], covar_name=covariates[:-1], **flags)
    assert lone.pairs.equals(gxi.scan(study[0], pheno_name="c39", covar_name=covariates[:-1], **flags).pairs)
