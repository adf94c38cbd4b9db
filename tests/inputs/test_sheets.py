"""Sheets and genotype tables, saved in every ordinary way, give the same result as clean ones."""

import csv
import gzip
import io
import os
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gxi_gpu import InputError
from gxi_gpu.study import read_pair_list, read_variant_list
from tests.inputs import writing
from tests.inputs.writing import calls_of, load, refusal, sheet_rows, text, write
from tests.support import module


def workbook(rows, before=()):
    book = module("openpyxl").Workbook()
    book.active.append(["Notes on this workbook"])
    sheet = book.create_sheet("data")
    for row in [*before, *rows]:
        sheet.append([None, *(cell.item() if isinstance(cell, np.generic) else cell for cell in row)])
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def quoted(rows, between):
    csv.writer(buffer := io.StringIO(), delimiter=between, quoting=csv.QUOTE_ALL).writerows(rows)
    return buffer.getvalue()


def with_decimal_commas(rows):
    return [[str(cell).replace(".", ",") for cell in row] for row in rows]


TITLE = [["Asthma study"], ["Exported by the lab, 2024; ID and status"], []]
SAVINGS = {
    "tabs.txt": lambda rows: text(rows, "\t"),
    "spaces.txt": lambda rows: text(rows, "   "),
    "aligned.txt": lambda rows: text(rows[:1], "\t\t") + text(rows[1:], " \t"),
    "commas.csv": lambda rows: text(rows, ","),
    "spaced commas.csv": lambda rows: text(rows, " , "),
    "bars.txt": lambda rows: text(rows, "|"),
    "semicolons.csv": lambda rows: text(with_decimal_commas(rows), ";"),
    "tabs with decimal commas.txt": lambda rows: text(with_decimal_commas(rows), "\t"),
    "spaces with decimal commas.txt": lambda rows: text(with_decimal_commas(rows)),
    "quoted decimal commas.csv": lambda rows: quoted(with_decimal_commas(rows), ","),
    "crlf.csv": lambda rows: text(rows, ",", "\r\n"),
    "cr.csv": lambda rows: text(rows, ",", "\r"),
    "no last newline.csv": lambda rows: text(rows, ",").rstrip(),
    **{
        f"{encoding}.txt": lambda rows, encoding=encoding: text(rows, "\t", "\r\n").encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "cp1252", "mac_roman")
    },
    "decomposed accents.csv": lambda rows: unicodedata.normalize("NFD", text(rows, ",")),
    "packed.csv.gz": lambda rows: text(rows, ","),
    "packed with no ending.csv": lambda rows: gzip.compress(text(rows, ",").encode()),
    "book.xlsx": workbook,
    "titled.xlsx": lambda rows: workbook(rows, TITLE),
    "quotes.csv": lambda rows: quoted(rows, ","),
    "quotes.txt": lambda rows: quoted(rows, " "),
    "blank rows.csv": lambda rows: "\n,,\n" + text(rows, ",", "\n\n") + ",,,\n \n",
    "trailing.csv": lambda rows: text(rows, ",", ",,\n"),
    "trailing below the header.tsv": lambda rows: text(rows[:1], "\t") + text(rows[1:], "\t", "\t\n"),
    "title.csv": lambda rows: text([*TITLE, *rows], ","),
    "padded title.csv": lambda rows: "Asthma study" + "," * (len(rows[0]) - 1) + "\n" + text(rows, ","),
    "title.txt": lambda rows: text([*TITLE, *rows]),
    "title as wide.txt": lambda rows: text([["ID", *["word"] * (len(rows[0]) - 1)], *rows]),
    "excel separator line.csv": lambda rows: "sep=;\n" + text(rows, ";"),
    "footnote.csv": lambda rows: text([*rows, [], ["Exported by the lab"]], ","),
    "comments.txt": lambda rows: (
        "# made by hand\n#" + text([*rows[:5], ["# the second batch"], *rows[5:]], "\t")
    ),
    "header again.csv": lambda rows: text([*rows[:20], rows[0], *rows[20:]], ","),
    "r row names.txt": lambda rows: text([rows[0], *([i, *row] for i, row in enumerate(rows[1:], 1))]),
    "pandas index.csv": lambda rows: text([[i - 1 if i else "", *row] for i, row in enumerate(rows)], ","),
    "upper case.csv": lambda rows: text(
        [[n if n.startswith("rs") else n.upper() for n in rows[0]], *rows[1:]], ","
    ),
}


@pytest.fixture
def data(data):
    return replace(data, ids=["Åsa", "José", "Müller", *data.ids[3:]])


BMI = np.round(np.random.default_rng(0).normal(25, 4, 61), 2)


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_sheet_however_saved(tmp_path, data, bed, saving):
    rows = [["IID", "status", "bmi"], *zip(data.ids, data.trait, BMI, strict=True)]
    sheet = write(tmp_path / saving, SAVINGS[saving]([list(row) for row in rows]))
    study = load(bed, pheno=sheet, pheno_name="status", covar_name="bmi")
    assert_array_equal(study.trait.values, data.trait)
    assert_array_equal(study.covariates.iloc[:, 0], BMI)


@pytest.mark.parametrize("letters", [False, True])
@pytest.mark.parametrize("saving", SAVINGS)
def test_a_genotype_table_however_saved(tmp_path, data, saving, letters):
    rows = writing.table_rows(data, "/")
    if not letters:
        data = replace(data, ref=["A"] * 8, alt=["B"] * 8)
        rows[1:] = [
            [*row[:2], *("NA" if c < 0 else c for c in calls)]
            for row, calls in zip(rows[1:], data.calls, strict=True)
        ]
    rows = [[*row, bmi] for row, bmi in zip(rows, ["bmi", *BMI], strict=True)]
    study = load(write(tmp_path / saving, SAVINGS[saving](rows)), pheno_name="status", covar_name="bmi")
    assert_array_equal(calls_of(study), data.minor_calls())
    assert_array_equal(study.trait.values, data.trait)
    assert_array_equal(study.covariates.iloc[:, 0], BMI)
    assert [unicodedata.normalize("NFC", name) for name in study.sample_ids] == data.ids
    assert study.variants["id"].tolist() == data.names


@pytest.mark.parametrize(
    "header", ["#FID IID y", "fid iid y", "FID\tIID\ty", "FID IID\ty", "Family_ID Person y", ""]
)
@pytest.mark.parametrize("words", [(2, 1), ("Case", "Control")])
def test_plink_headers_or_none(tmp_path, data, bed, header, words):
    between = "\t" if "\t" in header else " "
    rows = [
        [f"0{between if header.count(between) == 2 else ' '}{i}", y] for i, y in sheet_rows(data, *words)[1:]
    ]
    study = load(bed, pheno=write(tmp_path / "a.txt", header + "\n" + text(rows, between)))
    assert_array_equal(study.trait.values, data.trait)


def test_a_headerless_sheet_may_start_with_an_unknown_sample(tmp_path, data, bed):
    rows = [[data.ids[i // 2 * 2], *row] for i, row in enumerate(sheet_rows(data)[1:])]
    pheno = write(tmp_path / "a.txt", [["other", "stranger", "NA"], *rows])
    keep = write(tmp_path / "b.txt", [["other", "stranger"], *(row[:2] for row in rows[:20])])
    assert_array_equal(load(bed, pheno=pheno, keep=keep).trait.values, data.trait[:20])


def test_a_sheet_from_a_pipe(data, bed):
    reader, writer = os.pipe()
    os.write(writer, text(sheet_rows(data, "no", "yes")).encode())
    os.close(writer)
    assert_array_equal(load(bed, pheno=f"/dev/fd/{reader}").trait.values, 1 - data.trait)
    os.close(reader)


def test_centred_counts_are_not_taken_for_missing_calls(tmp_path, data):
    rows = [[*data.names, "Class"], *np.c_[np.abs(data.calls) - 1, data.trait]]
    assert "-1, 0 and 1, but no 2" in refusal(write(tmp_path / "a.txt", rows))


def test_a_table_with_a_row_for_each_variant_is_refused(tmp_path, data):
    rows = [
        ["SNP", *data.ids],
        *([name, *calls] for name, calls in zip(data.names, data.calls.T, strict=True)),
    ]
    assert "Transpose it" in refusal(write(tmp_path / "a.txt", rows))


def test_a_title_above_a_header_with_no_known_name(tmp_path, data, bed):
    rows = [["Asthma", "study"], ["code", "asthma"], *sheet_rows(data)[1:]]
    study = load(bed, pheno=write(tmp_path / "a.txt", rows))
    assert (study.trait.name, study.trait.values.tolist()) == ("asthma", data.trait.tolist())


def test_rows_are_matched_by_id_and_counted(tmp_path, data, bed, log):
    header, *rows = sheet_rows(data)
    study = load(bed, pheno=write(tmp_path / "a.txt", [header, ["other", 7], *rows[:9:-1], ["Total", 24]]))
    assert_array_equal(study.trait.values, data.trait[10:])
    assert_array_equal(calls_of(study), data.samples(range(10, 61)).minor_calls())
    assert "51 of the 61 genotyped samples matched" in log.text


@pytest.mark.parametrize("kind", ["bed", "vcf", "pgen", "table"])
@pytest.mark.parametrize("saving", ["commas.csv", "spaces.txt", "book.xlsx"])
def test_ids_are_exact_strings(tmp_path, kind, saving):
    data = replace(writing.make_data(n_samples=6, missing=0), ids=["007", "7", "10E1", "NA", "a_b_c", "Åsa"])
    if kind == "table":
        path = write(tmp_path / "a.tsv", text(writing.table_rows(data), "\t"))
    else:
        path = getattr(writing, f"write_{kind}")(tmp_path / "a", data)
    rows = [["IID", "y"], *reversed([[name, i + 0.5] for i, name in enumerate(data.ids)]), ["100", 9]]
    study = load(path, pheno=write(tmp_path / saving, SAVINGS[saving](rows)))
    assert study.sample_ids.tolist() == data.ids
    assert study.trait.values.tolist() == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]


def test_fid_is_used_only_where_iids_repeat(tmp_path, data, bed):
    families = [f"F{i // 2}" for i in range(61)]
    ids = [*("1", "2") * 5, *data.ids[10:]]
    write(bed.with_suffix(".fam"), [[f, i, 0, 0, 0, -9] for f, i in zip(families, ids, strict=True)])
    rows = list(zip([*families[:10], *["other"] * 51], ids, data.trait, strict=True))[::-1]
    for header in ([], [["FID", "IID", "y"]]):
        assert_array_equal(load(bed, pheno=write(tmp_path / "a.txt", header + rows)).trait.values, data.trait)
    without = write(tmp_path / "b.txt", [["IID", "y"], *(row[1:] for row in rows)])
    assert "sample ID '1' more than once" in refusal(bed, pheno=without)


def test_samples_that_plink_exported_as_fid_iid(tmp_path, data):
    vcf = writing.write_vcf(tmp_path / "a", replace(data, ids=[f"F_{name}" for name in data.ids]))
    sheet = write(tmp_path / "a.txt", [["F", *row] for row in sheet_rows(data)[1:]])
    assert_array_equal(load(vcf, pheno=sheet).trait.values, data.trait)


def test_no_match_is_refused_with_ids_from_both_sides(tmp_path, data, bed):
    message = refusal(bed, pheno=write(tmp_path / "a.txt", "IID y\nP1 1\nP2 0\n"))
    assert "'P1', 'P2'" in message and "'Åsa', 'José'" in message
    assert "No ID in" in refusal(bed, pheno=write(tmp_path / "b.txt", [[y] for y in data.trait]))
    assert "has no sample IDs" in refusal(data.calls, pheno=write(tmp_path / "c.txt", sheet_rows(data)))


def test_the_id_column_is_named_when_two_could_be_it(tmp_path, data):
    data = replace(data, ids=[str(i) for i in range(61)])
    bed = writing.write_bed(tmp_path / "a", data)
    sheet = write(
        tmp_path / "a.txt", [["row", "code", "y"], *([i, 60 - i, data.trait[60 - i]] for i in range(61))]
    )
    assert "--id-name" in refusal(bed, pheno=sheet, pheno_name="y")
    assert_array_equal(load(bed, pheno=sheet, pheno_name="y", id_name="code").trait.values, data.trait)


def test_one_id_twice(tmp_path, data, bed):
    rows = sheet_rows(data)
    same = write(tmp_path / "a.txt", [*rows, ["S010", f"{data.trait[10]}.0"]])
    assert_array_equal(load(bed, pheno=same).trait.values, data.trait)
    for value in (1 - data.trait[10], "NA"):
        message = refusal(bed, pheno=write(tmp_path / "b.txt", [*rows, ["S010", value]]))
        assert "line 63" in message and "'S010'" in message
    table = writing.table_rows(data)
    assert "'S010' for the second time" in refusal(write(tmp_path / "c.txt", [*table, table[11]]))


@pytest.mark.parametrize("between", [" ", ","])
@pytest.mark.parametrize("row", [["S010", 1], ["S010", 1, 25, 5]])
def test_a_row_of_another_length_is_refused(tmp_path, data, bed, between, row):
    rows = [[*cells, "bmi" if i == 0 else 20.5 + i] for i, cells in enumerate(sheet_rows(data))]
    rows[11] = row
    assert "line 12 has" in refusal(
        bed, pheno=write(tmp_path / "a.txt", text(rows, between)), pheno_name="status"
    )


def test_pandas_data_is_matched_by_its_index(data, bed):
    trait = pd.Series(data.trait, index=data.ids)[::-1]
    frame = pd.DataFrame(data.calls, index=data.ids)
    with_ids = trait.rename("y").rename_axis("IID").reset_index()
    shuffled = pd.Series(data.trait).sample(frac=1, random_state=0)
    for genotypes, pheno in [
        (bed, trait),
        (bed, with_ids),
        (bed, trait.to_dict()),
        (frame, trait),
        (pd.DataFrame(data.calls), shuffled),
        (data.calls, trait[::-1]),
        (bed, pd.Series(data.trait)),
    ]:
        assert_array_equal(load(genotypes, pheno=pheno).trait.values, data.trait)
    study = load(frame.assign(y=data.trait, age=BMI), pheno_name="y", covar_name="age")
    assert (study.n_variants, study.covariates["age"].tolist()) == (8, BMI.tolist())
    assert "60 rows" in refusal(bed, pheno=data.trait[1:])


@pytest.mark.parametrize(
    ("layout", "name"),
    [("last", "Class"), ("last", "asthma"), ("last", None), ("first", "Trait1"), ("first", "Tr1")],
)
def test_mdr_and_mbmdr_tables_need_no_option(tmp_path, data, layout, name):
    rows = [
        [*(f"X{j}" for j in range(8)), name],
        *np.c_[np.where(data.calls < 0, -9, data.calls), data.trait].tolist(),
    ]
    rows = [[row[-1], *row[:-1]] for row in rows] if layout == "first" else rows
    study = load(write(tmp_path / "a.txt", rows if name else rows[1:]))
    assert_array_equal(calls_of(study), replace(data, ref=["A"] * 8, alt=["B"] * 8).minor_calls())
    assert_array_equal(study.trait.values, data.trait)


def test_an_mbmdr_table_with_a_quantitative_trait(tmp_path, data):
    rows = [
        ["lipid", *data.names],
        *([y, *calls] for y, calls in zip(["NA", *BMI[1:]], data.calls, strict=True)),
    ]
    assert_array_equal(load(write(tmp_path / "a.txt", rows)).trait.values, BMI[1:])


@pytest.mark.parametrize(
    ("calls", "missing"),
    [
        ("AA AG GG", "--"),
        ("aa ga gg", "00"),
        ("C/C C/T T/T", "0/0"),
        ("C|C T|C T|T", "C/0"),
        ("A AG G", ""),
        ("AA AB BB", "NC"),
        ("AT/AT -/AT -/-", "N/N"),
        ("0/0 0/1 1/1", "./."),
        ("1/1 1/2 2/2", "0/0"),
        ("0.0 1.0 2.0", "-9"),
    ],
)
def test_spellings_of_calls(tmp_path, calls, missing):
    codes = [0, 0, 0, 1, 2, 3, 1, 0]
    rows = [["y", "marker"], *([i % 2 + i / 10, [*calls.split(), missing][c]] for i, c in enumerate(codes))]
    assert calls_of(load(write(tmp_path / "a.csv", text(rows, ","))))[:, 0].tolist() == codes


@pytest.mark.parametrize(
    ("letters", "stray"), [(True, "A?G"), (True, "1"), (False, "3"), (False, "x"), (False, "AG")]
)
def test_a_stray_value_among_calls_is_refused(tmp_path, data, letters, stray):
    rows = writing.table_rows(data)
    if not letters:
        rows[1:] = [[*row[:2], *calls] for row, calls in zip(rows[1:], data.calls, strict=True)]
    rows[20][5] = stray
    assert f"line 21: column 'rs103' holds '{stray}'" in refusal(write(tmp_path / "a.txt", rows))


def test_a_table_s_other_columns_are_not_scanned(tmp_path, data):
    frame = pd.DataFrame(data.calls, columns=data.names)
    frame = frame.assign(asthma=data.trait + 1, pets=np.arange(61) % 2, diet=np.arange(61) % 3, sex=data.sex)
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    assert load(path, pheno_name="asthma", covar_name="diet").variants["id"].tolist() == data.names
    assert "'asthma', 'pets'" in refusal(path)


@pytest.mark.parametrize(
    "content",
    [
        "rs1\nrs2\n-x\n",
        "rs1 rs2\n\n-x",
        "SNP\r\nrs1\r\nrs2\r\n'-x\r\n",
        "CHR,SNP,P\n1,rs1,.1\n1,rs2,.2\n2,-x,.3\n",
        "rs1,rs2,-x",
    ],
)
def test_lists_of_variants(tmp_path, content):
    assert read_variant_list(write(tmp_path / "a.txt", content)) == ["rs1", "rs2", "-x"]


@pytest.mark.parametrize(
    "content",
    [
        "rs1 rs2\n=a rs3\n",
        "SNP1,SNP2\nrs1,rs2\n=a,rs3\nTotal,\n",
        'SNP1\tCHR1\tSNP2\tSTAT\nrs1\t1\trs2\t5\n"\'=a"\t1\trs3\t4\n',
        "CHR1   SNP1 CHR2   SNP2   STAT   DF \n   1  rs1   1  rs2   5  4 \n   1  =a   2  rs3   4  4 \n",
        [("rs1", "rs2"), ("=a", "rs3")],
        pd.DataFrame({"one": ["rs1", "=a"], "other": ["rs2", "rs3"]}),
        pd.DataFrame({"STAT": [1, 2], "SNP1": ["rs1", "=a"], "SNP2": ["rs2", "rs3"]}),
    ],
)
def test_lists_of_pairs(tmp_path, content):
    source = write(tmp_path / "a.txt", content) if isinstance(content, str) else content
    assert read_pair_list(source).pairs == [("rs1", "rs2"), ("=a", "rs3")]


def test_variants_named_like_a_header_are_not_lost(tmp_path):
    assert read_pair_list(write(tmp_path / "a.txt", "SNP1 SNP2\nSNP3 SNP4\n")).pairs[0] == ("SNP1", "SNP2")
    assert read_pair_list([("SNP1", "SNP2"), ("rs1", "rs2")]).pairs[0] == ("SNP1", "SNP2")
    assert read_pair_list(pd.DataFrame({"SNP1": ["SNP3"], "SNP2": ["SNP4"]})).pairs == [("SNP3", "SNP4")]
    assert read_variant_list(["id", "SNP1", "SNP2"]) == ["id", "SNP1", "SNP2"]
    with pytest.raises(InputError, match="line 2"):
        read_pair_list(write(tmp_path / "b.txt", "rs1 rs2\nrs3\n"))
