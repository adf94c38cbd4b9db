"""Each locus of a signal from close by: the statistic, LD with the lead, and the genes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gxi_gpu.errors import InputError
from gxi_gpu.formats.genes import read_genes
from gxi_gpu.plot.marks import inches
from gxi_gpu.plot.style import GREY, VERMILION, Loci, chosen_loci, drawing, panels, require_signals
from gxi_gpu.results.data import ResultData
from gxi_gpu.results.genes import with_genes
from gxi_gpu.results.wording import locus_title, plain, statistic_name

_LD_SHADES = ListedColormap(["#D9D9D9", "#A9D3EE", "#56B4E9", "#0072B2", "#002B45"])
_LD_STEPS = BoundaryNorm(np.linspace(0, 1, 6), 5)
_LANES, _LANE = 3, 0.11  # of genes; each takes this share of the statistic's range
_LETTER = 0.058  # inches


def profiled(result: ResultData) -> int:
    """How many of the best locus pairs have a regional plot."""
    return result.signals.profiles["locus"].nunique() if result.signals else 0


@drawing
def regional(
    result: ResultData, loci: Loci = None, ax: Axes | Sequence[Axes] | None = None, genes: Any = None
) -> Figure:
    """The statistic as each variant of a lead gives way to its neighbours, shaded by their r² with it.

    The band is the support interval. By default it shows up to 3 significant signals, or else the best pair.
    `genes` is as for a scan, and takes the place of the result's own.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", snps=200, out="study")
    >>> gxi.plot.regional(gxi.scan("study"), loci=[1]).savefig("figure.pdf")
    """
    profiles, order = require_signals(result).profiles, result.options.order
    result = with_genes(result, read_genes(genes))
    chosen = chosen_loci(result, loci, int(np.clip(result.n_significant, 1, 3)))
    if chosen.max() >= profiled(result):
        raise InputError(
            f"The result has regional plots for its best {profiled(result)} rows. gxi.pair gives others."
        )
    found = panels(ax, len(chosen) * order, order, 3.5, 2.2 if result.genes is None else 2.7)
    for index, axes in enumerate(found):
        locus, side = chosen[index // order], index % order
        profile = profiles[(profiles["locus"] == locus) & (profiles["side"] == side)]
        members = result.listed.members[result.grouping.leads[locus]]
        top = max(profiles["stat"][profiles["locus"] == locus].max(), result.threshold or 0, 1)
        dots = _draw_profile(axes, result, profile, members[side], top)
        partners = " × ".join(plain(name, 18) for name in result.variants["id"].loc[np.delete(members, side)])
        axes.set_ylabel(f"{statistic_name(result)}\nwith {partners}")
        if not side:
            axes.set_title(locus_title(result, locus), loc="left", fontweight="bold")
        elif side == order - 1:
            bar = axes.figure.colorbar(dots, axes.inset_axes((1.03, 0.45, 0.025, 0.5)), ticks=[0, 0.4, 0.8])
            bar.ax.set_title("r²", fontsize=7)
            bar.ax.tick_params(labelsize=6.5, length=2)
    return found[0].figure.figure


def _draw_profile(axes: Axes, result: ResultData, profile: pd.DataFrame, row: int, top: float) -> Any:
    variant, placed = result.variants.loc[row], bool(profile["pos"].all())
    profile = profile.assign(x=profile["pos"] / 1e6 if placed else profile["row"] + 1).sort_values("r2")
    lead, support = profile[profile["row"] == row].iloc[0], profile["x"][profile["supported"]]
    style: Any = {"cmap": _LD_SHADES, "norm": _LD_STEPS, "linewidths": 0, "zorder": 3}
    dots = axes.scatter(profile["x"], profile["stat"], 9, profile["r2"], **style)
    axes.scatter(
        lead["x"], lead["stat"], 26, VERMILION, marker="D", edgecolors="black", linewidths=0.5, zorder=4
    )
    axes.axvspan(support.min(), support.max(), color=VERMILION, alpha=0.14, linewidth=0.5, zorder=0)
    if result.threshold is not None:
        axes.axhline(result.threshold, color="black", linestyle="--", linewidth=0.6)
    axes.set_xlim(axes.get_xlim())
    along = np.interp(lead["x"], axes.get_xlim(), (0, 1))
    side = "left" if along < 0.2 else "right" if along > 0.8 else "center"
    axes.text(lead["x"], 1.07 * top, plain(variant["id"]), ha=side, va="bottom", fontsize=7)
    bottom = min(profile["stat"].min(), 0)
    axes.set_yticks([y for y in MaxNLocator(4).tick_values(bottom, top) if bottom <= y <= 1.2 * top])
    axes.set_ylim(bottom - 0.03 * top, 1.2 * top)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=not placed, min_n_ticks=1))
    axes.xaxis.set_major_formatter(lambda value, _: f"{round(value, 7):,.10g}")
    axes.set_xlabel(
        f"Chromosome {plain(variant['chrom'])} (Mb)" if placed else "Analysed variants, in file order"
    )
    if placed and result.genes is not None:
        _draw_genes(axes, result.genes[result.genes["chrom"] == variant["chrom"]], lead["x"])
    return dots


def _draw_genes(axes: Axes, genes: pd.DataFrame, lead: float) -> None:
    """Beneath the statistic. Those nearest the lead are named, as far as there is room."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    lane, letter = _LANE * (top - bottom), _LETTER * (right - left) / (0.8 * inches(axes)[0])
    genes = genes.assign(start=genes["start"] / 1e6, end=genes["end"] / 1e6).query(
        "end > @left and start < @right"
    )
    genes = genes.iloc[
        np.argsort(np.maximum(genes["start"] - lead, lead - genes["end"]).to_numpy(), kind="stable")
    ]
    taken: list[list[tuple[float, float]]] = [[] for _ in range(_LANES)]
    axes.hlines(np.full(len(genes), bottom - 0.2 * lane), genes["start"], genes["end"], GREY, linewidth=2.5)
    for gene in genes.itertuples():
        name = {"+": "{}→", "-": "←{}"}.get(gene.strand, "{}").format(plain(gene.name, 14))
        half = letter * (len(name) + 1) / 2
        middle = np.clip((max(gene.start, left) + min(gene.end, right)) / 2, left + half, right - half)
        low, high = min(gene.start, middle - half), max(gene.end, middle + half)
        for number, spans in enumerate(taken):
            if all(high < start or low > end for start, end in spans):
                spans.append((low, high))
                y = bottom - lane * (number + 0.6)
                axes.hlines(y, gene.start, max(gene.end, gene.start + letter / 4), "black", linewidth=1.5)
                axes.text(middle, y - 0.15 * lane, name, ha="center", va="top", fontsize=6, style="italic")
                break
    axes.spines["left"].set_bounds(bottom, top)
    axes.set_ylim(bottom - lane * (_LANES + 0.6), top)
