import base64
import dataclasses
import html
import re
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gxi_gpu as gxi
from gxi_gpu.cli.terminal import show_result
from gxi_gpu.report import page
from gxi_gpu.report.methods import methods
from gxi_gpu.results.flags import FLAGS
from gxi_gpu.results.wording import grid_of
from tests import support
from tests.results import browser
from tests.results.studies import interacting_trait, linked_genotypes, write_bed

NAMES = ["<script>alert(1)</script>", "$x^$", "=1+1", "{{7*7}}&amp;", "基因"]


@pytest.fixture(scope="module")
def driver():
    with browser.chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def small():
    genotypes = linked_genotypes(600, 4, seed=1)[:, ::5]
    return genotypes, interacting_trait(genotypes, [(0, 5)], seed=2)


@pytest.fixture(scope="module")
def result(small):
    return gxi.scan(small[0], pheno=small[1], permutations=39, threads=1)


def svg_texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def image_texts(text):
    images = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", text)
    return [svg_texts(base64.b64decode(image)) for image in images]


ASTHMA_SHEET = support.DATA / "real/asthma/asthma_table.csv"
STUDIES = {
    "mice": ("real/mice_hs/mice", {"chr": "2,4", "tag_r2": 0.5, "condition": "none", "permutations": 19}),
    "asthma": ("real/asthma/asthma", {"permutations": 99}),
    "null": ("real/snpstats_t1d_null/t1d", {"chr": "21,22", "permutations": 39}),
    "quantitative": (
        "real/asthma/asthma",
        {"pheno": ASTHMA_SHEET, "pheno_name": "bmi", "covar_name": "age", "permutations": 39},
    ),
    "factors": (
        "real/asthma/asthma",
        {"pheno": ASTHMA_SHEET, "pheno_name": "casecontrol", "env": "smoke,gender", "permutations": 39},
    ),
    "triples": ("planted/gametes/threeway_only", {"order": 3, "permutations": 0}),
}


@pytest.mark.parametrize("name", STUDIES)
def test_a_report_opens_offline_and_its_table_sorts(tmp_path, driver, name):
    path, options = STUDIES[name]
    result = gxi.scan(support.shared(path), out=tmp_path / name, threads=1, top=200, **options)
    report = tmp_path / f"{name}.html"
    console, requests = browser.open_page(driver, report)
    assert console == [] and requests == [report.as_uri()]
    assert driver.find_element("id", "verdict").text == result.verdict
    drawn = driver.execute_script("return [...document.images].map((i) => i.naturalWidth > 0)")
    assert len(drawn) >= 5 and all(drawn)
    assert driver.execute_script("return document.body.scrollWidth <= innerWidth")
    assert not re.search(r"\b(nan|NaN|<NA>)\b", driver.execute_script("return document.body.innerText"))

    assert browser.column(driver, "loci", "SNP1") == result.loci.SNP1.tolist()
    for ascending in (True, False):
        browser.click_heading(driver, "pairs", "KWII")
        shown = [float(text) for text in browser.column(driver, "pairs", "KWII")]
        assert shown == pytest.approx(sorted(result.pairs.KWII, reverse=not ascending), abs=6e-5)
    browser.click_heading(driver, "loci", "SIZE")
    assert (
        browser.column(driver, "loci", "LOCUS")
        == result.loci.sort_values("SIZE", kind="stable").LOCUS.astype(str).tolist()
    )
    assert driver.get_log("browser") == []

    if name != "factors":
        best = result.pairs.iloc[0]
        script = """
            const found = document.querySelector("article").querySelectorAll(arguments[0]);
            return [...found].map((element) => element.textContent);
        """
        assert driver.execute_script(script, ".cell b") == re.findall("[HLO]", best.HLO)
        where, column = (".cases", "CASES") if result.about.study.binary else (".mean small", "COUNTS")
        assert re.findall(r"\d+", " ".join(driver.execute_script(script, where))) == re.findall(
            r"\d+", best[column]
        )


def test_names_stay_text(tmp_path, driver):
    genotypes = linked_genotypes(600, 5, seed=3)[:, ::10]
    trait = interacting_trait(genotypes, [(0, 1), (2, 3), (3, 4)], seed=4)
    names = ["<script>", *NAMES[1:]]
    bed = write_bed(tmp_path / "s", genotypes, trait, ["$y^$", "<b>", "1", "1", "2"], names=names)
    sheet = pd.DataFrame({"IID": [f"s{n}" for n in range(600)], NAMES[0]: trait})
    with mpl.rc_context({"text.usetex": True}):
        result = gxi.scan(
            bed, pheno=sheet, pheno_name=NAMES[0], out=tmp_path / "r", permutations=19, threads=1
        )
        gxi.write_report(tmp_path / "r.h5", format="svg,png,pdf")

    assert browser.open_page(driver, tmp_path / "r.html")[0] == []
    assert driver.execute_script("return document.scripts.length") == 1
    assert driver.title.endswith(NAMES[0])
    assert {*browser.column(driver, "pairs", "SNP1"), *browser.column(driver, "pairs", "SNP2")} == set(names)
    for figure in ("kwii", "cells"):
        assert set(names) <= set(svg_texts((tmp_path / f"r.{figure}.svg").read_bytes()))
    assert {"$y^$", "<b>"} <= set(svg_texts((tmp_path / "r.map.svg").read_bytes()))
    for table in ("pairs", "loci"):
        shown = pd.read_csv(tmp_path / f"r.{table}.tsv", sep="\t")
        assert {*shown.SNP1, *shown.SNP2} == set(names) - {"=1+1"} | {"'=1+1"}
    summary = result._repr_html_()
    assert "<script" not in summary and all(name in html.unescape(summary) for name in names)


def test_a_long_list_gives_a_small_page_that_says_so(tmp_path):
    rng = np.random.default_rng(5)
    result = gxi.scan(
        rng.binomial(2, 0.4, (200, 500)),
        pheno=np.arange(200) % 2,
        stat="pai",
        top=100_000,
        permutations=0,
        threads=1,
    )
    text = page.render_page(result).decode()
    assert len(text) < 2_000_000
    assert "The best 1,000 of 100,000 pairs are shown" in text
    assert not any("Permutations" in texts for texts in image_texts(text))


@pytest.mark.parametrize(
    "options", [{"top": 1}, {"permutations": 1}, {"min_cell": 1000}, {"stat": "kwii", "top": 1}]
)
@pytest.mark.filterwarnings("error", "ignore::gxi_gpu.GxiWarning")
def test_degenerate_results_get_a_page(small, options):
    result = gxi.scan(small[0][:, 2:4], pheno=small[1], threads=1, **{"permutations": 19, **options})
    assert len(image_texts(page.render_page(result).decode())) == 5


def test_a_scan_with_nothing_to_test_gets_a_page(tmp_path, small):
    result = gxi.scan(small[0], pheno=(small[0][:, 0] > 0).astype(int), out=tmp_path / "r", threads=1)
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "none was scanned" in text and "<img" not in text and "maxT" not in text
    assert pd.read_csv(tmp_path / "r.loci.tsv", sep="\t").empty
    assert "none was scanned" in result._repr_html_()
    with pytest.raises(gxi.InputError, match="nothing to draw"):
        gxi.plot.genome_map(result)


def test_a_factors_levels_head_its_grid_and_it_lies_on_no_chromosome(tmp_path, small):
    genotypes, trait = small
    diet = np.where(genotypes[:, 5] == 1, "high", "low/none")
    sheet = pd.DataFrame({"IID": [f"s{n}" for n in range(600)], "y": trait, "diet": diet})
    bed, pairs = write_bed(tmp_path / "s", *small), [("v0", "diet"), ("v2", "v7")]
    result = gxi.scan(bed, pheno=sheet, pheno_name="y", env="diet", pairs=pairs, permutations=0, threads=1)
    grid = grid_of(result, 0)
    levels = grid.variants[1].genotypes
    assert sorted(levels) == ["high", "low/none"]
    sizes = [sum(cell.samples for cell in column) for column in zip(*grid.squares[0], strict=True)]
    assert sizes == [(diet == level).sum() for level in levels]
    assert [label.get_text() for label in gxi.plot.genome_map(result).axes[0].get_yticklabels()] == ["1", "?"]


def test_the_scans_warnings_and_flags_stand_beside_the_verdict(small, capsys):
    trait = np.exp(3 * small[1] + small[0][:, 2] + np.random.default_rng(6).normal(size=600))
    result = gxi.scan(small[0], pheno=trait, permutations=0, threads=1)
    header = page.render_page(result).decode().split("</header>")[0]
    assert "strongly skewed" in header and "strongly skewed" in result._repr_html_()
    show_result(result)
    shown = capsys.readouterr().out
    assert FLAGS["MAIN_EFFECT"] in shown and FLAGS["NEAR"] not in shown
    assert shown.endswith(f"{result.verdict}\n")


def test_a_failed_report_costs_no_result(tmp_path, result, monkeypatch, caplog):
    result.save(tmp_path / "r")
    monkeypatch.setattr(page, "render_page", lambda _: 1 / 0)
    written = result.save(tmp_path / "r", force=True)
    assert {path.name for path in written} == {"r.h5", "r.log", "r.pairs.tsv", "r.loci.tsv", "r.strong.tsv"}
    assert set(tmp_path.iterdir()) == set(written)
    assert "gxi report" in caplog.text
    pd.testing.assert_frame_equal(gxi.load_result(tmp_path / "r.h5").loci, result.loci)


def test_gxi_report_writes_figures_and_spares_other_files(tmp_path, result):
    result.save(tmp_path / "a.b")
    scanned = (tmp_path / "a.b.html").read_bytes()
    support.gxi("report", tmp_path / "a.b.h5", "--format", "pdf,png")
    assert (tmp_path / "a.b.html").read_bytes() == scanned
    for name in ("null", "map", "cells", "kwii"):
        pdf = (tmp_path / f"a.b.{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
        assert (tmp_path / f"a.b.{name}.png").read_bytes().startswith(b"\x89PNG")
    gxi.write_report(tmp_path / "a.b")  # the same files again need no --force

    with (tmp_path / "a.b.map.pdf").open("ab") as edited:
        edited.write(b"% a note")
    with pytest.raises(gxi.InputError, match="`force=True`"):
        gxi.write_report(tmp_path / "a.b")
    for name in ("a.b.map.pdf", "notes.html"):
        (tmp_path / name).write_text("mine")
        with pytest.raises(gxi.InputError, match="not this command's own output"):
            gxi.write_report(result, out=tmp_path / name.removesuffix(".map.pdf").removesuffix(".html"))
        assert (tmp_path / name).read_text() == "mine"
    (tmp_path / "taken.map.pdf").mkdir()
    for wrong, message in (
        ({"format": "jpg"}, "pdf, svg, png"),
        ({"loci": 0}, "`loci`"),
        ({"out": tmp_path / "no/r"}, "folder"),
        ({"out": f"{tmp_path}/"}, "end in a name"),
        ({"out": tmp_path / "taken", "force": True}, "taken.map.pdf is a folder"),
    ):
        with pytest.raises(gxi.InputError, match=message):
            gxi.write_report(tmp_path / "a.b.h5", **wrong)
    assert [path.name for path in tmp_path.glob("taken*")] == ["taken.map.pdf"]
    with pytest.raises(gxi.InputError, match="gxi merge"):
        gxi.write_report(
            dataclasses.replace(result, about=result.about._replace(shard=(1, 2))), out=tmp_path / "s"
        )


def test_figures_show_the_results_numbers(tmp_path, small):
    bed = write_bed(tmp_path / "s", *small, chrom=[10] * 4 + [2] * 4)
    result = gxi.scan(bed, permutations=39, threads=1)
    figure = gxi.plot.null_distribution(result)
    assert isinstance(figure, Figure) and figure._repr_png_().startswith(b"\x89PNG")
    axes = figure.axes[0]
    assert axes.patches[0].get_data().values.sum() == 39
    assert axes.lines[0].get_xdata()[0] == np.sort(result.null_maxima)[-2]
    assert axes.collections[-1].get_offsets()[:, 0].tolist() == [result.pairs.STAT[0]]

    axes = gxi.plot.genome_map(result).axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["2", "10"]
    x, y = axes.collections[-1].get_offsets()[0]  # the best ring: v5 on chromosome 2, and v0 on 10
    assert x < axes.get_xticks()[0] < axes.get_xticks().mean() < y < axes.get_xticks()[1]

    bars = gxi.plot.kwii_spectrum(result, loci=2).axes[0].containers[-1]
    assert [bar.get_width() for bar in bars] == pytest.approx(result.loci.KWII[:2], abs=1e-9)


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        (
            {},
            ["MB-MDR", "codominant", "capped", "less that", "Each shuffled the trait", "all 28 pairs"],
            ["Epstein"],
        ),
        ({"no_cap": True, "permutations": 0}, ["No family-wise"], ["capped", "maxT"]),
        (
            {"adjust": "none", "contrast": "h-l"},
            ["without adjustment", "high against the low"],
            ["less that"],
        ),
        (
            {"stat": "kwii", "order": 3, "maf": 0.05},
            ["Chanda", "56 triples", "frequency below 0.05"],
            ["MB-MDR", "capped"],
        ),
        (
            {"stat": "boost", "condition": "v1"},
            ["Wan", "1 variant chosen in advance", "Epstein", "capped"],
            ["stepwise"],
        ),
        ({"stat": "logistic", "set_a": ["v0"]}, ["Purcell", "7 pairs that include"], ["Wan"]),
        ({"min_distance": 30}, ["21 pairs", "less than 30 kb"], []),
        (
            {"pheno": np.linspace(0, 1, 600), "condition": "v1"},
            ["F test", "linear", "shuffled the residuals"],
            ["capped", "cases"],
        ),
    ],
)
def test_the_methods_follow_the_options(tmp_path, small, options, said, unsaid):
    result = gxi.scan(write_bed(tmp_path / "s", *small), threads=1, **{"permutations": 19, **options})
    text, references = methods(result)
    assert [phrase for phrase in said if phrase not in text] == []
    assert [phrase for phrase in unsaid if phrase in text] == []
    cited = re.findall(r"(\w+) (?:et al\.|and Young) (\d{4})", text)
    assert len(cited) == len(references)
    assert all(any(name in r and f"({year})" in r for r in references) for name, year in cited)


def test_help_and_no_report_import_no_plotting_library(tmp_path, small):
    scan = ("scan", write_bed(tmp_path / "s", *small), "--out", tmp_path / "r", "--no-report")
    for arguments in (("--help",), ("report", "--help"), scan):
        imports = support.gxi(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "typer" in imports
        assert not re.search("matplotlib|jinja2|PIL", imports)
    assert (tmp_path / "r.loci.tsv").exists() and not (tmp_path / "r.html").exists()
