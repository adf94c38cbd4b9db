"""What the best locus pairs' tables hold."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gxi_gpu.native.bits import Array
from gxi_gpu.plot.style import (
    BLUE,
    GREY,
    PAGE_WIDTH,
    VERMILION,
    Loci,
    canvas,
    chosen_loci,
    drawing,
    legend_above,
)
from gxi_gpu.results.data import ResultData
from gxi_gpu.results.wording import HIGH, LOW, CellGrid, grid_of, label_meanings, locus_title, plain
from gxi_gpu.stats.entropy import subsets

_BAR_FILLS = "#222222", "#A6A6A6"
_PANEL_HEIGHT, _LEGEND_HEIGHT = 2.6, 0.5  # inches


@drawing
def kwii_spectrum(result: ResultData, loci: Loci = None, ax: Axes | None = None) -> Figure:
    """What each lead's variants tell about the trait, alone and together. By default 6 pairs or 3 triples.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> gxi.plot.kwii_spectrum(gxi.scan("study"), loci=3).savefig("figure.pdf")
    """
    order = result.options.order
    leads = result.grouping.leads[numbered := _chosen(result, loci)]
    information, parts = result.listed.take(leads).cells.information(), subsets(tuple(range(order)))
    bits = np.column_stack([information.in_bits(information.kwii(part)) for part in parts])
    labels = []
    for number, members in zip(numbered + 1, result.listed.members[leads], strict=True):
        names = [plain(name, 22 if order == 2 else 16) for name in result.variants["id"].loc[members]]
        labels += [" × ".join(names[v] for v in subset) for subset in parts]
        labels[-1] += f"  ({number})"
    heights = np.arange(len(leads))[:, None] * (len(parts) + 0.7) + np.arange(len(parts))

    axes = canvas(ax, PAGE_WIDTH, 0.9 + 0.15 * (heights.max() + 1))
    sizes = np.array([len(subset) for subset in parts])
    kinds = [
        ("One variant", GREY),
        *[("Two variants", BLUE)] * (order == 3),
        (f"The {result.options.noun}", VERMILION),
    ]
    for size, (label, colour) in enumerate(kinds, 1):
        chosen = sizes == size
        axes.barh(heights[:, chosen].ravel(), bits[:, chosen].ravel(), 0.8, color=colour, label=label)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_yticks(heights.ravel(), labels, fontsize=7, parse_math=False)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=6)
    axes.set(ylim=(heights.max() + 0.8, -0.8), xlabel="KWII with the trait (bits)")
    legend_above(axes, order)
    return axes.figure.figure


@drawing
def cell_grids(result: ResultData, loci: Loci = None, ax: Axes | None = None) -> Figure:
    """Each lead's table, coloured by the trait. By default 6 pairs, or 3 triples with a row each.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> gxi.plot.cell_grids(gxi.scan("study"), loci=3).savefig("figure.pdf")
    """
    squares = [
        (locus_title(result, locus) * (not square), grid, square)
        for locus in _chosen(result, loci)
        for grid in [grid_of(result, result.grouping.leads[locus])]
        for square in range(len(grid.squares))
    ]
    n_columns, height = min(len(squares), 3), _PANEL_HEIGHT * -(-len(squares) // 3) + _LEGEND_HEIGHT
    width = PAGE_WIDTH if ax is None else PAGE_WIDTH * n_columns / 3
    # One set of axes, in inches, holds every panel: axes are what Matplotlib is slow to make.
    axes = canvas(ax, width, height)
    if ax is None:
        axes.figure.figure.set_layout_engine("none")
        axes.set_position((0, 0, 1, 1))
    axes.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[], aspect="equal")
    axes.set_axis_off()
    for index, (title, grid, square) in enumerate(squares):
        left = (width + (2 * (index % 3) - n_columns) * PAGE_WIDTH / 3) / 2 + 0.45
        _draw_square(axes, left, index // 3 * _PANEL_HEIGHT + 0.74, title, grid, square)

    level = result.about.trait.level
    keys = [(HIGH, f"Higher {level}"), (LOW, f"Lower {level}")]
    keys += zip(_BAR_FILLS, map(str.capitalize, grid.cells[0].bars), strict=False)
    handles = [Patch(facecolor=fill, edgecolor=GREY, linewidth=0.5, label=text) for fill, text in keys]
    letters = "; ".join(f"{label}: {text}" for label, text in label_meanings(result).items())
    style: Any = {"fontsize": 7, "title_fontsize": 7, "columnspacing": 1.2, "handlelength": 1.2}
    axes.legend(handles=handles, title=letters, loc="lower center", ncols=len(keys), **style)
    return axes.figure.figure


def _chosen(result: ResultData, loci: Loci) -> Array:
    return chosen_loci(result, loci, 6 if result.options.order == 2 else 3)


def _draw_square(axes: Axes, left: float, top: float, title: str, grid: CellGrid, square: int) -> None:
    *_, down, across = grid.variants
    side = 1.74 / max(len(down.genotypes), len(across.genotypes), 2)

    def write(x: float, y: float, text: str, size: float = 7, **style: object) -> None:
        axes.text(left + x, top + y, text, **{"ha": "center", "va": "center", "fontsize": size, **style})  # type: ignore[arg-type]

    middle = side * len(across.genotypes) / 2
    if len(grid.variants) == 3:
        write(middle, -0.42, grid.square_title(square))
    write(middle, -0.6 if len(grid.variants) == 3 else -0.45, title, 7, fontweight="bold")
    write(middle, -0.25, across.label)
    write(-0.27, side * len(down.genotypes) / 2, down.label, rotation=90)
    for place, genotype in enumerate(across.genotypes):
        write(side * (place + 0.5), -0.09, genotype, 6.5)
    for place, genotype in enumerate(down.genotypes):
        write(-0.1, side * (place + 0.5), genotype, 6.5, rotation=90)

    boxes: list[tuple[float, float, float, float, str]] = []
    tallest = grid.tallest
    for row, cells in enumerate(grid.squares[square]):
        for column, cell in enumerate(cells):
            x, y = side * column, side * row
            boxes.append((x, y, side, side, grid.fill(cell)))
            write(x + 0.07, y + 0.085, cell.label, fontweight="normal" if cell.label == "O" else "bold")
            if not cell.bars:
                write(x + side / 2, y + 0.58 * side, f"{grid.number(cell.mean)}\nn = {cell.samples}", 6.5)
            for centre, count, fill in zip(
                (0.3 * side, 0.7 * side), cell.bars.values(), _BAR_FILLS, strict=False
            ):
                bar = 0.52 * side * count / tallest
                boxes.append((x + centre - 0.08, y + side - bar, 0.16, bar, fill))
                write(x + centre, y + side - bar - 0.06, str(count), 6.5 if tallest < 1e4 else 5)
    corners = [
        np.array([(0, 0), (w, 0), (w, h), (0, h)]) + np.array([left + x, top + y]) for x, y, w, h, _ in boxes
    ]
    axes.add_collection(
        PolyCollection(corners, facecolors=[box[-1] for box in boxes], edgecolors="#555555", linewidths=0.4)
    )
