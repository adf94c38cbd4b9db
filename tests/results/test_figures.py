"""The figures of signals, and genes."""

import gzip
import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

import gxi_gpu as gxi
from gxi_gpu.formats.genes import read_genes
from gxi_gpu.results.wording import grid_of
from tests.released.test_formats import OLD
from tests.results.studies import write_bed
from tests.results.test_report import svg_texts
from tests.results.test_signals import cross

GFF3 = """##gff-version 3
chrI\tSGD\tchromosome\t1\t900000\t.\t.\t.\tID=chrI
chrI\tSGD\tgene\t200001\t230000\t.\t+\t.\tID=Y1;Name=Y1;gene=ONE%2B
chrI\tSGD\tCDS\t200001\t210000\t.\t+\t0\tParent=Y1
chrII\tSGD\tncRNA_gene\t650001\t660000\t.\t-\t.\tID=gene:TWO
##FASTA
>chrI
ACGT
"""
GTF = """#!genome-build test
1\tx\texon\t200001\t210000\t.\t+\t.\tgene_id "Y1"; transcript_id "a"; gene_name "ONE+";
1\tx\texon\t220000\t230000\t.\t+\t.\tgene_id "Y1"; transcript_id "a"; gene_name "ONE+";
2\tx\texon\t650001\t660000\t.\t-\t.\tgene_id "TWO"; transcript_id "b";
"""
BED = "track name=genes\r\nchr1\t200000\t230000\tONE+\t0\t+\r\nchr2\t650000\t660000\tTWO\t0\t-\r\n\r\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    calls, folder = cross(500, 3, 20), tmp_path_factory.mktemp("cross")
    signs = calls - 1
    y = (
        2 * signs[:, 10]
        + signs[:, 10] * (signs[:, 30] + 0.7 * signs[:, 50])
        + np.random.default_rng(1).normal(size=500)
    )
    (folder / "genes.bed").write_text(BED)
    return (
        write_bed(folder / "s", calls, np.zeros(500, int), 1 + np.arange(60) // 20),
        y,
        folder / "genes.bed",
    )


@pytest.fixture(scope="module")
def result(study):
    return gxi.scan(study[0], pheno=study[1], genes=study[2], permutations=39, threads=1)


@pytest.mark.parametrize(("name", "text"), [("a.gff3", GFF3), ("a.GTF.gz", GTF), ("a.bed", BED)])
def test_each_format_gives_the_same_genes(tmp_path, result, name, text):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    genes = read_genes(tmp_path / name)
    assert genes.iloc[:, 1:].to_numpy().tolist() == [
        [200_001, 230_000, "ONE+", "+"],
        [650_001, 660_000, "TWO", "-"],
    ]
    assert "ONE+→" in [
        text.get_text() for text in gxi.plot.regional(result, 1, genes=tmp_path / name).axes[0].texts
    ]


def test_genes_are_named_in_the_tables_and_figures_and_are_saved(tmp_path, result):
    # v10 lies in ONE+, v30 is 30 kb from TWO, and v50 is on a chromosome with no gene.
    assert result.loci.loc[:1, ["SNP1", "SNP2", "GENE1", "GENE2"]].to_numpy().tolist() == [
        ["v10", "v30", "ONE+", "TWO"],
        ["v10", "v50", "ONE+", ""],
    ]
    result.save(tmp_path / "r", report=False)
    assert gxi.load_result(tmp_path / "r").loci.equals(result.loci)
    other = pd.DataFrame({"chrom": ["3"], "start": [1], "end": [10**7], "name": ["$<b>$"]})
    gxi.write_report(tmp_path / "r", genes=other, format="svg")
    for figure in ("effects", "regional", "network", "map", "cells"):
        assert any(
            "$<b>$" in text for text in svg_texts((tmp_path / f"r.{figure}.svg").read_bytes()) if text
        ), figure


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bed", "scaffold9\t1\t5\tX\n", "has the chromosomes 'scaffold9', and the study has '1', '2', '3'"),
        ("a.bed", "1\t5\t9\n", "line 1 .* a gene's name"),
        ("a.gtf", "# none\n1 x gene 5 9\n", "line 2 .* nine columns"),
        ("a.gff3", "##gff-version 3\n", "holds no genes"),
        ("a.txt", BED, "must end in .gff3"),
    ],
)
def test_unusable_genes_are_refused_before_the_scan(tmp_path, study, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(gxi.InputError, match=message):
        gxi.scan(study[0], pheno=study[1], genes=tmp_path / name, progress=lambda _: pytest.fail("scanned"))


def test_the_figures_show_the_samples_numbers(study, result):
    calls, y = cross(500, 3, 20), study[1]
    calls = np.where(calls.mean(axis=0) > 1, 2 - calls, calls)
    means = pd.Series(y).groupby([calls[:, 10], calls[:, 30]]).mean()
    axes = gxi.plot.effects(result, [1]).axes[0]
    marks = axes.collections[1::2]
    assert np.ravel([own.get_offsets()[:, 1] for own in marks]) == pytest.approx(means.to_numpy(), abs=1e-4)
    assert len(axes.get_xticks()) == 2  # no heterozygote is drawn
    grid = grid_of(result, 0)
    redness = [red - blue for red, _, blue in (to_rgb(grid.fill(cell)) for cell in grid.cells)]
    assert np.argsort(redness).tolist() == np.argsort(means.to_numpy()).tolist()

    dots = gxi.plot.regional(result, [1]).axes[1].collections[0]
    order = np.argsort(dots.get_offsets()[:, 0])
    alone = gxi.scan(study[0], pheno=y, set_a=["v10"], permutations=0).pairs.set_index("SNP2").STAT
    assert dots.get_offsets()[order, 1].tolist() == pytest.approx([alone[f"v{n}"] for n in range(20, 40)])
    assert dots.get_array()[order].tolist() == pytest.approx(np.corrcoef(calls[:, 20:40].T)[10] ** 2)

    axes = gxi.plot.manhattan(result).axes[0]
    x, heights = np.hstack([line.get_data() for line in axes.lines[:2]])
    assert len(x) == 60 and heights[np.argsort(x)].argmax() == 10
    texts = [text.get_text().split("\n")[0] for text in gxi.plot.network(result).axes[0].texts]
    assert texts == ["1", "2", "v10 (ONE+)", "v30 (TWO)", "v50"]
    wider = gxi.scan(np.random.default_rng(3).binomial(2, 0.4, (500, 60)), pheno=y, permutations=0)
    own = Figure().add_subplot()
    gxi.plot.qq(wider, ax=own)
    assert own.collections[-1].get_offsets().T.tolist() == [
        wider.about.check.permuted,
        wider.about.check.observed,
    ]


def test_labels_do_not_collide():
    rng = np.random.default_rng(2)
    calls = rng.binomial(2, 0.4, (500, 300))
    pairs = [(f"SNP{a}", f"SNP{b}") for a in (100, 101, 102) for b in range(200, 204)]
    crowded = gxi.scan(calls, pheno=rng.normal(size=500), pairs=pairs, permutations=39, threads=1)
    for draw in (gxi.plot.genome_map, gxi.plot.null_distribution):
        figure = draw(crowded, 12)
        figure.draw_without_rendering()
        boxes = [text.get_bbox_patch().get_window_extent() for text in figure.axes[0].texts]
        assert len(boxes) == 12 and not any(
            one.overlaps(other) for one, other in itertools.combinations(boxes, 2)
        )


@pytest.mark.parametrize("name", sorted(set(gxi.plot.__all__) - {"qq", "kaplan_meier"}))
def test_every_plot_takes_axes_chosen_loci_and_a_single_pair(study, result, name):
    draw, figure = getattr(gxi.plot, name), Figure()
    untouched, own = figure.subplots(2)
    assert draw(result, ax=own, loci=[2, 1]) is figure
    assert not untouched.has_data() and all(axes.has_data() for axes in figure.axes[1:])
    pair = gxi.pair(study[0], "v30", "v10", pheno=study[1], permutations=0)
    if name == "null_distribution":
        with pytest.raises(gxi.InputError, match=r"has no"):
            draw(pair)
        return
    assert draw(pair).axes[0].has_data()
    with pytest.raises(gxi.InputError, match="LOCUS runs from 1"):
        draw(result, loci=[0])


def test_a_result_of_format_1_draws_what_it_can():
    old = gxi.load_result(OLD / "quantitative")
    assert gxi.plot.effects(old).axes[0].has_data() and old.cells.MEAN_L95.notna().all()
    with pytest.raises(gxi.InputError, match="format 1"):
        gxi.plot.regional(old)
