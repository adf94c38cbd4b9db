"""Figures along the whole genome: the listed pairs, and the main effects."""

import itertools
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gxi_gpu.engine.linkage import is_placed
from gxi_gpu.native.bits import Array
from gxi_gpu.plot.marks import label_marks, mark_pairs
from gxi_gpu.plot.style import (
    BLUE,
    GREY,
    PAGE_WIDTH,
    PALE,
    VERMILION,
    Loci,
    canvas,
    chosen_loci,
    drawing,
    legend_above,
    require_signals,
)
from gxi_gpu.results.data import ALPHA, ResultData
from gxi_gpu.results.wording import plain, statistic_name, variant_of

_MOST_BORDERS = 60


class _Genome(NamedTuple):
    """An axis along the chromosomes."""

    places: Array  # of some variants
    title: str
    borders: Array  # of the chromosomes, from the axis's start to its end
    names: list[str]  # empty if the axis shows numbers


@drawing
def genome_map(result: ResultData, loci: Loci = None, ax: Axes | None = None) -> Figure:
    """Each listed pair, at the places of its two variants. A triple has a mark for each two of its three.

    A statistic of zero gets no mark. Where every pair has an --env factor, the second axis is the statistic.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> gxi.plot.genome_map(gxi.scan("study"), loci=3).savefig("figure.pdf")
    """
    chosen, members, study = chosen_loci(result, loci, 10), result.listed.members, result.about.study
    leads = result.grouping.leads[chosen]
    against_factors = members[:, -1].min() >= study.first_factor > members[:, 0].max()
    genome = _genome(result, result.variants, study.first_factor if against_factors else study.n_variants)
    places = genome.places[np.searchsorted(result.variants.index.to_numpy(), members)]
    axes = canvas(ax, PAGE_WIDTH, 2.9) if against_factors else canvas(ax, 5.6, 5.6)
    axes.set_xlim(*genome.borders[[0, -1]])
    _label(axes.xaxis, genome)
    axes.vlines(_lines(genome), 0, 1, PALE, linewidth=0.4, transform=axes.get_xaxis_transform(), zorder=1)
    if against_factors:
        x, y = places[:, :1], result.listed.stat[:, None]
        _statistic_axis(axes, result)
    else:
        low, high = np.array(list(itertools.combinations(range(members.shape[1]), 2))).T
        places = np.sort(places, axis=1)
        x, y = places[:, low], places[:, high]
        _second_genome_axis(axes, genome)
    ranks = np.repeat(np.arange(len(members)), x.shape[1])
    # Zeros tie, and are listed in file order, which would draw a pattern that means nothing.
    kept = np.flatnonzero(result.listed.stat[ranks] != 0)
    what = f"Listed {result.options.noun}"
    shades = mark_pairs(axes, result, ranks[kept], x.flat[kept], y.flat[kept], 3.6, what, not against_factors)
    for number, scale in enumerate(shades):
        bar = axes.inset_axes((0.62, 0.2 + 0.07 * number, 0.34, 0.018))
        label = statistic_name(result) * (not number)
        axes.figure.colorbar(scale, bar, orientation="horizontal", ticks=MaxNLocator(4), label=label)
    label_marks(axes, x[leads, 0], y[leads, 0], [_with_genes(result, locus) for locus in chosen], ring=True)
    if against_factors:
        legend_above(axes, 3)
    elif len(kept):
        axes.legend(
            loc="lower right", frameon=True, framealpha=1, edgecolor=PALE, fancybox=False, markerscale=1.5
        )
    return axes.figure.figure


def _with_genes(result: ResultData, locus: int) -> str:
    """Its number, and the genes of a significant one."""
    members = result.listed.members[result.grouping.leads[locus]][: 3 * (locus < result.n_significant)]
    genes = [variant_of(result, row).gene for row in members]
    return f"{locus + 1}. {' × '.join(gene or '–' for gene in genes)}" if any(genes) else str(locus + 1)


@drawing
def manhattan(result: ResultData, loci: Loci = None, ax: Axes | None = None) -> Figure:
    """Each variant's own test. Those of the significant signals, or of the chosen `loci`, are numbered.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", snps=200, out="study")
    >>> gxi.plot.manhattan(gxi.scan("study")).savefig("figure.pdf")
    """
    tests, study = require_signals(result).main_effects, result.about.study
    chosen = chosen_loci(result, loci, int(np.clip(result.n_significant, 1, 10)))
    members = result.listed.members[result.grouping.leads[chosen]]
    rows, numbers = members.ravel(), np.repeat(chosen + 1, members.shape[1])
    marked = result.variants.loc[np.unique(rows[rows < study.first_factor])]
    names = np.array([*(name for name, *_ in study.chromosomes), None], object)
    variants = pd.DataFrame({"chrom": names[tests["chromosome"]], "pos": tests["pos"]}).set_axis(tests["row"])
    genome = _genome(result, pd.concat([variants, marked[["chrom", "pos"]]]), study.first_factor)
    x, x_marked = np.split(genome.places, [len(tests)])

    axes, line = canvas(ax, PAGE_WIDTH, 2.4), -np.log10(ALPHA / study.first_factor)
    top = 1.2 * np.nanmax([line, tests["neg_log10_p"].max()])
    axes.set(xlim=genome.borders[[0, -1]], ylim=(0, top), ylabel="−log₁₀ p of the variant alone")
    _label(axes.xaxis, genome)
    size, many = (3, True) if len(x) > 1000 else (5, False)
    for odd, colour in enumerate((GREY, BLUE)):
        own = np.searchsorted(genome.borders, x) % 2 == odd
        axes.plot(x[own], tests["neg_log10_p"][own], ".", color=colour, ms=size, mew=0, rasterized=many)
    axes.axhline(line, color="black", linestyle="--", linewidth=0.6)
    y_marked = marked["main_effect"].fillna(0).to_numpy()
    axes.scatter(x_marked, y_marked, 18, VERMILION, marker="D", linewidths=0, zorder=3, clip_on=False)
    label_marks(axes, x_marked, y_marked, [",".join(map(str, numbers[rows == row])) for row in marked.index])
    return axes.figure.figure


def _statistic_axis(axes: Axes, result: ResultData) -> None:
    shown = [*result.listed.stat[[0, -1]], result.threshold or 0, 0]
    axes.set(ylim=(min(shown), 1.15 * max(shown) or 1), ylabel=statistic_name(result))
    if result.threshold is not None:
        axes.axhline(
            result.threshold, color="black", linestyle="--", linewidth=0.8, label=f"Family-wise p = {ALPHA}"
        )


def _second_genome_axis(axes: Axes, genome: _Genome) -> None:
    ends = genome.borders[[0, -1]]
    axes.set(ylim=ends, box_aspect=1)
    axes.spines[:].set_visible(True)
    _label(axes.yaxis, genome)
    axes.hlines(_lines(genome), ends[0], ends[1], PALE, linewidth=0.4, zorder=1)
    axes.plot(ends, ends, color=GREY, linewidth=0.5, zorder=1)


def _lines(genome: _Genome) -> Array:
    return genome.borders[1:-1] if len(genome.borders) <= _MOST_BORDERS else np.empty(0)


def _label(axis: Axis, genome: _Genome) -> None:
    axis.set_label_text(genome.title)
    if not genome.names:
        axis.set_major_locator(MaxNLocator(8, integer=bool(np.ptp(genome.borders) > 1), steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda value, _: f"{round(value, 7):,.10g}")
        return
    middles, labelled, free_from = (genome.borders[1:] + genome.borders[:-1]) / 2, [], -np.inf
    for index, name in enumerate(genome.names):
        half_width = genome.borders[-1] * (0.007 * len(name) + 0.002 if axis.axis_name == "x" else 0.012)  # type: ignore[attr-defined]
        if middles[index] - half_width >= free_from:
            labelled.append(index)
            free_from = middles[index] + half_width
    axis.set_ticks(
        middles[labelled], [genome.names[index] for index in labelled], fontsize=7, parse_math=False
    )
    axis.set_tick_params(length=0)


def _genome(result: ResultData, variants: pd.DataFrame, n_variants: int) -> _Genome:
    """The axis has room for the study's first `n_variants` rows. Those with no position go under "?"."""
    rows, placed = variants.index.to_numpy(), is_placed(variants)
    if not placed.any():
        ends = np.array([0.5, n_variants + 0.5])
        return _Genome(rows + 1.0, "Analysed variants, in file order", ends, [])
    known = [span for span in result.about.study.chromosomes if span[0] != "0" and span[2] > 0]
    names, first, last = zip(*sorted(known, key=lambda span: _natural(span[0])), strict=True)
    position = variants["pos"].to_numpy(np.float64, na_value=0)
    unplaced = ~placed & (rows < n_variants)
    widths = np.subtract(last, first).astype(np.float64)
    margin = 0.004 * widths.sum() + 1
    if len(names) == 1 and not unplaced.any():
        ends = np.array([first[0] - 6 * margin, last[0] + 6 * margin]) / 1e6
        return _Genome(position / 1e6, f"Position on chromosome {plain(names[0])} (Mb)", ends, [])

    widths = np.append(widths, [0.04 * widths.sum()] * int(unplaced.any()))
    rooms = np.maximum(widths, 0.25 * widths.mean()) + 2 * margin / np.sqrt(len(widths))
    borders = np.append(0, np.cumsum(rooms))
    starts = (borders[1:] + borders[:-1] - widths) / 2
    chromosome = pd.Index(names).get_indexer(variants["chrom"].astype(object))
    places = np.where(
        placed,
        starts[chromosome] + position - np.array(first)[chromosome],
        starts[-1] + widths[-1] * rows / n_variants,
    )
    shown = [plain(re.sub(r"(?i)^chr(?=.)", "", name), 10) for name in names] + ["?"] * int(unplaced.any())
    return _Genome(places, "Chromosome", borders, shown)


def _natural(name: str) -> list[str]:
    """So that 2 comes before 10, and both before X."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
