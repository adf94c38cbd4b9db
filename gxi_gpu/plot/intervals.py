"""The trait in each cell of a pair, with intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gxi_gpu.plot.style import GREY, Loci, chosen_loci, drawing, panels, plain_log_ticks
from gxi_gpu.results.data import ResultData
from gxi_gpu.results.wording import CellGrid, grid_of, locus_title

PANEL_HEIGHT = 2.5  # inches
_STYLES: Any = ("o", "-"), ("s", "--"), ("^", ":")


@drawing
def effects(result: ResultData, loci: Loci = None, ax: Axes | Sequence[Axes] | None = None) -> Figure:
    """Each cell's mean or odds ratio, with its 95% interval. With no interaction, the lines are parallel.

    By default it shows up to 6 significant signals, or else the best pair. A triple has a panel for each
    genotype of its first variant.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> gxi.plot.effects(gxi.scan("study"), loci=[1, 3]).savefig("figure.pdf")
    """
    squares = [
        (locus_title(result, locus), grid, square)
        for locus in chosen_loci(result, loci, int(np.clip(result.n_significant, 1, 6)))
        for grid in [grid_of(result, result.grouping.leads[locus])]
        for square in range(len(grid.squares))
    ]
    found = panels(ax, len(squares), 2 if len(squares) == 4 else 3, 3.3, PANEL_HEIGHT)
    for axes, (title, grid, square) in zip(found, squares, strict=True):
        draw_effects(axes, result, grid, square)
        axes.set_title(
            "\n".join(filter(None, [title, grid.square_title(square)])), fontweight="bold", fontsize=7.5
        )
    return found[0].figure.figure


def draw_effects(axes: Axes, result: ResultData, grid: CellGrid, square: int) -> None:
    *_, lines, across = grid.variants
    trait, keys = result.about.trait, []
    for index, (cells, (marker, style)) in enumerate(zip(grid.squares[square], _STYLES, strict=False)):
        x = np.arange(len(cells)) + 0.09 * (index - (len(lines.genotypes) - 1) / 2)
        value, low, high = np.array([cell.estimate for cell in cells]).T
        axes.plot(x, value, color="#444444", linestyle=style, linewidth=0.8, zorder=1)
        axes.vlines(x, low, high, "black", linewidth=0.8, zorder=2)
        axes.plot(np.tile(x, 2), np.append(low, high), "k_", markersize=7, markeredgewidth=0.6, zorder=2)
        fills = [grid.fill(cell, full=True) for cell in cells]
        axes.scatter(x, value, 22, fills, marker=marker, edgecolors="black", linewidths=0.6, zorder=3)
        keys.append(
            Line2D([], [], color="#444444", marker=marker, linestyle=style, lw=0.8, mfc="white", ms=4.5)
        )
    if trait.ratios:
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)
        axes.axhline(1, color=GREY, linewidth=0.4, zorder=0)
    axes.set(
        xlim=(-0.4, len(across.genotypes) - 0.6), xlabel=across.label, ylabel=trait.summary.format(grid.trait)
    )
    axes.set_xticks(range(len(across.genotypes)), across.genotypes, parse_math=False)
    # Room at the top for the legend.
    scale = axes.yaxis.get_transform()
    bottom, top = scale.transform(np.array(axes.get_ylim()))
    axes.set_ylim(*scale.inverted().transform(np.array([bottom, top + 0.3 * (top - bottom)])))
    spacing = {"columnspacing": 0.8, "handletextpad": 0.4, "borderaxespad": 0, "labelspacing": 0.2}
    axes.legend(
        keys,
        lines.genotypes,
        title=lines.label,
        loc="upper center",
        ncols=3,
        fontsize=6.5,
        title_fontsize=7,
        **spacing,
    )
