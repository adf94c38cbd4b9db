"""What a trait's values mean, and columns as covariates, strata and factors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.inputs.writing import calls_of, load, refusal, sheet_rows, text, write


@pytest.fixture
def sheet(tmp_path, data):
    def write_sheet(name="sheet.csv", between=",", **columns):
        rows = [
            ["IID", *columns],
            *zip(data.ids, *(np.resize(np.array(v, object), 61) for v in columns.values()), strict=True),
        ]
        return write(tmp_path / name, text(rows, between))

    return write_sheet


@pytest.mark.parametrize(
    "words",
    ["2 1", "1 0", "1.0 0.0", "2.0 1", "Case Control", "AFFECTED unaffected", "Yes no", "TRUE FALSE", "y N"],
)
def test_every_usual_coding(tmp_path, data, bed, log, words):
    rows = sheet_rows(data, *words.split())
    rows[1][1] = rows[1][1].swapcase()
    trait = load(bed, pheno=write(tmp_path / "a.txt", rows)).trait
    assert (trait.kind == "binary") and trait.values.tolist() == data.trait.tolist()
    assert "is a case and" in log.text and "25 cases and 36 controls" in log.text


def test_traits_in_memory(data):
    words = np.where(data.trait, "case", "control")
    for pheno in (data.trait == 1, list(data.trait + 1), words, pd.Categorical(words), data.trait[:, None]):
        assert_array_equal(load(data.calls, pheno=pheno).trait.values, data.trait)
    assert_array_equal(load(data.calls, pheno=[None, np.nan, *data.trait[2:]]).trait.values, data.trait[2:])
    assert_array_equal(load(data.calls, pheno=data.trait, case=0).trait.values, 1 - data.trait)


@pytest.mark.parametrize("words", [("Ca", "Co"), ("7", "3"), ("1", "-1")])
def test_two_other_values_need_case(tmp_path, data, bed, words):
    path = write(tmp_path / "a.txt", sheet_rows(data, *words))
    assert "--case" in refusal(bed, pheno=path)
    assert_array_equal(load(bed, pheno=path, case=words[0].upper()).trait.values, data.trait)
    assert "--case is '5'" in refusal(bed, pheno=path, case="5")


@pytest.mark.parametrize("words", [("T2D", "control"), ("ALS", "no"), ("case", "base"), ("1", "-1")])
def test_the_suggested_case_is_the_likely_one(tmp_path, data, bed, words):
    path = write(tmp_path / "a.txt", sheet_rows(data, *words))
    assert refusal(bed, pheno=path).endswith(f"--case {words[0]}.")


@pytest.mark.parametrize("missing", ["NA", "", ".", "nan", "-9", "-9.0", "#N/A"])
@pytest.mark.parametrize("values", [[0, 1], [1, 2], ["no", "yes"], [0, 1, 2.5, -3]])
def test_a_missing_trait_is_neither_a_control_nor_a_measurement(bed, data, sheet, missing, values):
    study = load(bed, pheno=sheet(y=[missing] * 5 + values * 28))
    assert study.sample_ids.tolist() == data.ids[5:]
    assert study.trait.values.tolist() == (values * 14 if len(values) == 4 else [0, 1] * 28)


def test_zero_one_and_two(bed, data, sheet):
    path = sheet(y=[0, 1, 2])
    assert "--missing-phenotype 0" in refusal(bed, pheno=path) and "--quantitative" in refusal(
        bed, pheno=path
    )
    assert "--missing-phenotype 0" in refusal(bed, pheno=path, keep=data.ids[:2])
    assert "--missing-phenotype 9" in refusal(bed, pheno=sheet("b.csv", y=[0, 1, 9]))
    assert "--missing-phenotype -1,99" in refusal(bed, pheno=sheet("b.csv", y=[0, 1, -1, 99]))
    assert load(bed, pheno=sheet("b.csv", y=[0, 1, 2, 3])).trait.kind == "quantitative"
    assert load(bed, pheno=path, missing_phenotype="0").trait.values.tolist() == [0, 1] * 20
    assert load(bed, pheno=path, quantitative=True).trait.values[:4].tolist() == [0, 1, 2, 0]
    write(bed.with_suffix(".fam"), [[*row[:5], i % 3] for i, row in enumerate(data.fam_rows())])
    assert load(bed).trait.values.tolist() == [0, 1] * 20
    write(bed.with_suffix(".fam"), [[*row[:5], i % 2] for i, row in enumerate(data.fam_rows())])
    assert "--case 1" in refusal(bed)
    assert load(bed, case="1").trait.values[:3].tolist() == [0, 1, 0]


def test_one_class_or_no_trait_is_refused_unless_none_is_needed(bed, data, sheet):
    for values in ([1], [2, "NA"], ["Case"], [3.5]):
        assert "only one class" in refusal(bed, pheno=sheet(y=values))
    assert "no trait" in refusal(bed, pheno=sheet(y=["NA"]))
    assert "no trait" in refusal(data.calls)
    write(bed.with_suffix(".fam"), [[*row[:5], -9] for row in data.fam_rows()])
    assert "no trait" in refusal(bed)
    for genotypes in (bed, data.calls):
        assert load(genotypes, need_trait=False).trait.values.tolist() == [0] * 61


def test_several_trait_columns_are_listed(bed, sheet):
    path = sheet(asthma=[0, 1], eczema=[1, 1, 0], age=range(61))
    assert "'asthma', 'eczema', 'age'" in refusal(bed, pheno=path)
    assert "'asthma', 'eczema', 'age'" in refusal(bed, pheno=path, pheno_name="astma")
    assert load(bed, pheno=path, covar_name="age,eczema").trait.name == "asthma"


def test_unknown_sex_changes_nothing(bed, data):
    expected = load(bed, maf=0.3, hwe=0.1, mind=0.2).fingerprint
    write(bed.with_suffix(".fam"), [[*row[:4], 0, row[5]] for row in data.fam_rows()])
    assert load(bed, maf=0.3, hwe=0.1, mind=0.2).fingerprint == expected


def test_more_than_two_classes(bed, sheet):
    path = sheet(coat=["black", "white", "Brown", "brown"])
    assert "3 different values" in refusal(bed, pheno=path, case="black")
    trait = load(bed, pheno=path, many_classes=True).trait
    assert (trait.classes, trait.values[:4].tolist()) == (("black", "Brown", "white"), [0, 2, 1, 1])
    assert load(bed, pheno=path, case="black", missing_phenotype="brown").n_samples == 31
    assert "line 9" in refusal(bed, pheno=sheet(y=[0, 1, 0, 1, 0, 1, 0, "unknown"] + [0, 1] * 27))


def test_a_quantitative_trait_its_skew_and_its_ranks(bed, sheet, log):
    values = np.round(np.random.default_rng(0).lognormal(0, 1, 61), 1)
    trait = load(bed, pheno=sheet(y=values)).trait
    assert trait.kind != "binary" and trait.values.tolist() == values.tolist()
    assert f"skewness {stats.skew(values):.1f}" in log.text
    scores = load(bed, pheno=sheet(y=values), rank_transform=True).trait.values
    assert_allclose(scores, stats.norm.ppf((stats.rankdata(values) - 3 / 8) / 61.25))
    assert "--rank-transform is for" in refusal(bed, rank_transform=True)
    assert "line 4: column 'y' holds '<0.1'" in refusal(
        bed, pheno=sheet(y=[*values[:2], "<0.1", *values[3:]])
    )


@pytest.mark.parametrize(
    ("words", "between", "numbers"),
    [
        (["1,234.5", "12.25", "−3", "1e2"], "\t", [1234.5, 12.25, -3, 100]),
        (["1.234,5", "12,25", "1.500", "7"], ";", [1234.5, 12.25, 1500, 7]),
        (["1,234", "2,500", "12", "7"], ";", [1.234, 2.5, 12, 7]),
        (["1,234", "0,125", "12", "7"], "\t", [1.234, 0.125, 12, 7]),
        (["1,234", "2,500", "12", "7"], "\t", None),
        (["1.234", "2.500", "12", "7"], ";", None),
        (["1.234", "2.5", "12", "7"], ";", [1.234, 2.5, 12, 7]),
        (["1,5", "2.5", "12", "7"], "\t", None),
    ],
)
def test_decimal_and_thousands_marks(bed, sheet, words, between, numbers):
    path = sheet(between=between, y=words)
    if numbers is None:
        assert "column 'y' holds" in refusal(bed, pheno=path)
    else:
        assert load(bed, pheno=path).trait.values[:4].tolist() == numbers


def test_covariates_strata_and_the_samples_that_lack_them(bed, data, sheet, log):
    age = ["NA", -9, *range(22, 81)]
    covar = sheet(
        "covar.csv", age=age, diet=["fish", "Meat", "meat"], site=[1, 2, 10] * 20 + [""], smoke=[0, 1]
    )
    study = load(bed, covar=covar, strata="site", env="smoke")
    assert study.sample_ids.tolist() == data.ids[2:60]
    assert study.covariates["age"].dtype == float and study.covariates["age"].tolist() == list(range(22, 80))
    assert list(study.covariates) == ["age", "diet"]
    assert list(study.covariates["diet"].cat.categories) == ["fish", "meat"]
    assert list(study.strata.categories) == ["1", "2", "10"] and list(study.strata[:2]) == ["10", "1"]
    assert "Left out 2 samples with no value of age" in log.text
    assert [step.samples for step in study.steps] == [61, 59, 58]
    assert load(bed, covar={"centred": np.arange(61) - 30}).n_samples == 61


def test_columns_are_found_in_covar_then_pheno_then_the_genotypes(bed, data, sheet):
    pheno, covar = sheet("p.csv", y=[0, 1], a=[1, 2], b=[3, 4]), sheet("c.csv", a=[5, 6])
    study = load(bed, pheno=pheno, pheno_name="y", covar=covar, covar_name="a,B,sex")
    assert study.covariates.iloc[0].tolist() == [5, 3, data.sex[0]]
    assert list(load(bed, pheno=pheno, pheno_name="y", covar=pheno).covariates) == ["a", "b"]
    assert "no such column" in refusal(bed, covar=covar, covar_name="c")
    assert "is the trait" in refusal(bed, pheno=pheno, pheno_name="y", covar_name="y")


def test_covariates_in_memory(data):
    numbers = np.random.default_rng(0).normal(size=(61, 2))
    assert_array_equal(load(data.calls, pheno=data.trait, covar=numbers).covariates, numbers)
    frame = pd.DataFrame({"batch": pd.Categorical(np.arange(61) % 4), "x": numbers[:, 0]})
    study = load(data.calls, pheno=data.trait, covar=frame, strata=np.arange(61) % 2)
    assert study.covariates["batch"].cat.codes.tolist() == (np.arange(61) % 4).tolist()
    assert study.strata.codes.tolist() == (np.arange(61) % 2).tolist()


def test_a_column_of_numbers_never_becomes_many_levels(bed, sheet):
    assert "line 5: column 'age' holds 'old'" in refusal(
        bed, covar=sheet(age=[20, 21, 22, "old", *range(57)])
    )
    assert "too many for a covariate" in refusal(bed, covar=sheet(weight=[f"{kg} kg" for kg in range(40)]))
    assert "little to permute" in refusal(bed, covar=sheet(age=range(61)), strata="age")


def test_factors_follow_the_variants(bed, sheet):
    dose = np.random.default_rng(0).permutation(60)
    covar = sheet(smoke=["yes", "no", "NA"], grade=[30, 10, 20], dose=[*dose, "NA"], town=list("abcd"))
    study = load(bed, covar=covar, covar_name="town", env="smoke,grade,dose")
    assert (study.n_factors, study.n_variants, study.n_samples) == (3, 11, 61)
    expected = [np.resize([1, 0, 3], 61), np.resize([2, 0, 1], 61), [*dose // 20, 3]]
    assert_array_equal(calls_of(study)[:, 8:].T, expected)
    assert study.counts[8:].tolist() == [[20, 21, 0, 20], [20, 20, 21, 0], [20, 20, 20, 1]]
    assert study.variants["alleles"].tolist()[8:] == ["no/yes", "10/20/30", "≤19/≤39/>39"]
    assert study.variants[["chrom", "pos"]][8:].isna().all(axis=None)
    by_town = load(bed, covar=covar, covar_name="dose", env="town")
    assert by_town.n_factors == 4 and (calls_of(by_town)[:, 8:].sum(axis=1) == 1).all()
    assert "has 61 levels" in refusal(
        bed, covar=pd.DataFrame({"name": [f"n{n}" for n in range(61)]}), env="name"
    )
