import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gxi_gpu as gxi
from gxi_gpu.methods import mdr
from gxi_gpu.study import CodedTrait
from tests.methods.plain import mdr_model, names_of, random_calls
from tests.support import shared


@pytest.mark.parametrize(
    ("n_samples", "missing", "share"), [(61, 0, 0.5), (130, 0.15, 0.25), (4200, 0.05, 0.4)]
)
def test_models_equal_a_plain_cross_validation(n_samples, missing, share):
    calls, rng = random_calls(n_samples, 5 if n_samples < 1000 else 3, missing, seed=n_samples)
    trait = (rng.random(n_samples) < share).astype(int)
    table = gxi.mdr(calls, pheno=trait, orders="1-3", folds=4, permutations=0, seed=3).table
    expected = [
        mdr_model(calls.to_numpy(), trait, mdr.assign_folds(CodedTrait("y", trait, "binary"), 4, 3), order)
        for order in (1, 2, 3)
    ]
    for (_, row), (members, consistency, testing) in zip(table.iterrows(), expected, strict=True):
        assert names_of(row) == tuple(calls.columns[list(members)])
        assert (row["CVC"], row["TESTING"]) == (consistency, pytest.approx(testing))
    assert table["BEST"].argmax() == max(range(3), key=lambda order: expected[order][1:])


def test_folds_share_out_cases_and_controls():
    trait = np.arange(103) < 31
    folds = mdr.assign_folds(CodedTrait("y", trait, "binary"), 10, 0)
    assert all(np.ptp(np.bincount(part)) == 1 for part in (folds, folds[trait], folds[~trait]))


def test_finds_the_published_model_in_the_mdr_sample():
    table = gxi.mdr(shared("planted/mdr_sample/sample.bed"), permutations=19).table
    best = table[table["BEST"] == 1].iloc[0]
    assert (names_of(best), best["P"]) == (("X1", "X6", "X8"), 0.05)
    assert table["ACCURACY"][:3].tolist() == pytest.approx([0.5525, 0.6075, 0.8725])


def test_permutations_do_not_depend_on_threads_or_their_number():
    calls, rng = random_calls(80, 4, 0.05)
    trait = rng.integers(2, size=80)
    one, many = (gxi.mdr(calls, pheno=trait, permutations=n, threads=t) for n, t in ((300, 1), (900, 3)))
    assert_array_equal(one.null_maxima, many.null_maxima[:300])
    best = many.table[many.table["BEST"] == 1].iloc[0]
    assert best["P"] == (1 + (many.null_maxima >= best["TESTING"]).sum()) / 901


def test_p_values_are_uniform_on_null_data():
    table = gxi.power(
        stat="mdr", snps=4, samples=100, orders="1-2", datasets=300, permutations=19, alpha="0.1,0.5"
    )
    assert (
        abs(table["RATE"] - table["ALPHA"]) < 3 * np.sqrt(table["ALPHA"] * (1 - table["ALPHA"]) / 300)
    ).all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"orders": "3-2"}, "`orders` is '3-2'"),
        ({"orders": 8, "permutations": 10**7}, "too much for MDR"),
        ({"folds": 50}, "smaller class has 30"),
    ],
)
def test_refusals(flags, message):
    with pytest.raises(gxi.InputError, match=message):
        gxi.mdr(random_calls(60, 30)[0], **{"pheno": np.arange(60) % 2, "orders": 1} | flags)


def test_files_are_kept_and_names_stay_text(tmp_path):
    calls = random_calls(60, 2)[0].set_axis(["=1+1", "b"], axis=1)
    flags = {"pheno": np.arange(60) % 2, "out": tmp_path / "run", "permutations": 9}
    gxi.mdr(calls, **flags)
    written = (tmp_path / "run.mdr.tsv").read_bytes()
    assert pd.read_csv(tmp_path / "run.mdr.tsv", sep="\t")["SNP1"][1] == "'=1+1"
    assert "The best model is" in (tmp_path / "run.mdr.log").read_text()
    with pytest.raises(gxi.InputError, match="`force=True`"):
        gxi.mdr(calls, seed=1, **flags)
    with pytest.raises(gxi.InputError, match="`folds`"):
        gxi.mdr(calls, folds=99, force=True, **flags)
    assert (tmp_path / "run.mdr.tsv").read_bytes() == written
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "run.mdr.cells.tsv",
        "run.mdr.log",
        "run.mdr.tsv",
    ]


def test_gmdr_equals_mdr_on_balanced_data_and_gives_the_cells_odds_ratios(tmp_path):
    from statsmodels.stats.contingency_tables import Table2x2

    study = gxi.simulate(model="ritchie3", causal="SNP2,SNP5")
    flags = {"pheno": study.trait, "orders": "1-3", "permutations": 0}
    plain, general = (
        gxi.mdr(study.genotypes, out=tmp_path / "r", **flags),
        gxi.mdr(study.genotypes, quantitative=True, **flags),
    )
    pd.testing.assert_frame_equal(general.table, plain.table)
    inside = ((study.genotypes.SNP2 == 0) & (study.genotypes.SNP5 == 1)).to_numpy()
    expected = Table2x2(pd.crosstab(inside, study.trait).to_numpy())
    cell = pd.read_csv(tmp_path / "r.mdr.cells.tsv", sep="\t").iloc[1]
    assert pytest.approx((expected.oddsratio, *expected.oddsratio_confint())) == (
        cell.OR,
        cell.OR_L95,
        cell.OR_U95,
    )
    assert cell.HL == "H" and "MEAN_L95" in general.cells


@pytest.mark.parametrize("binary", [True, False])
def test_gmdr_is_not_misled_by_a_confounder(binary):
    rng, found = np.random.default_rng(5), []
    for _ in range(20):
        group = rng.integers(0, 2, 400)
        calls, y = rng.binomial(2, 0.2 + 0.3 * group[:, None], (400, 4)), 1.5 * group + rng.normal(size=400)
        flags = {
            "pheno": (y > 0.8).astype(int) if binary else y,
            "orders": "1-2",
            "permutations": 19,
            "threads": 1,
        }
        found.append([gxi.mdr(calls, **flags, **own).table.P.min() <= 0.05 for own in ({}, {"covar": group})])
    unadjusted, adjusted = np.sum(found, axis=0)
    assert unadjusted >= 15 and adjusted <= 3
