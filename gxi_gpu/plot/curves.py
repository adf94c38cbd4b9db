"""Survival in each cell of a pair."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gxi_gpu.errors import InputError
from gxi_gpu.plot.style import BLUE, VERMILION, Loci, chosen_loci, drawing, panels
from gxi_gpu.results.data import ResultData
from gxi_gpu.results.wording import grid_of, locus_title
from gxi_gpu.stats.plan import genotype_counts

_STYLES: Any = ("black", "-"), (BLUE, "--"), (VERMILION, "-.")


@drawing
def kaplan_meier(result: ResultData, loci: Loci = None, ax: Axes | Sequence[Axes] | None = None) -> Figure:
    """A curve for each cell: a panel for each genotype of one variant, and a line for each of the other's.

    By default it shows up to 3 significant signals, or else the best pair.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie3", censored=0.3)
    >>> result = gxi.scan(study.genotypes, pheno=study.sheet, pheno_name="TIME", event_name="EVENT")
    >>> gxi.plot.kaplan_meier(result).savefig("figure.pdf")
    """
    if not result.signals or (curves := result.signals.curves).empty:
        raise InputError("The result has no survival curves. They need a censored trait, from --event-name.")
    chosen, rows = chosen_loci(result, loci, int(np.clip(result.n_significant, 1, 3))), []
    if chosen.max() > (last := curves["locus"].max()):
        raise InputError(f"The result has curves for its best {last + 1} rows. gxi.pair gives others.")
    for locus in chosen:
        rank = result.grouping.leads[locus]
        grid, margins = grid_of(result, rank), genotype_counts(result.listed.cells.counts[rank, None])[0]
        numbers = np.arange(3 ** len(margins)).reshape((3,) * len(margins))[np.ix_(*margins > 0)]
        for square, own in enumerate(numbers.reshape(-1, *numbers.shape[-2:])):
            rows += [(locus, grid, square, row, cells) for row, cells in enumerate(own)]
    found = panels(ax, len(rows), 3 if len(rows) % 3 == 0 else 2, 3.0, 2.4)
    for axes, (locus, grid, square, row, cells) in zip(found, rows, strict=True):
        *_, down, across = grid.variants
        for number, cell, genotype, (colour, style) in zip(
            cells, grid.squares[square][row], across.genotypes, _STYLES, strict=False
        ):
            if not cell.samples:
                continue
            curve = curves[(curves["locus"] == locus) & (curves["cell"] == number)]
            x, y = np.append(0, curve["time"]), np.append(1, curve["survival"])
            axes.step(
                x,
                y,
                where="post",
                color=colour,
                linestyle=style,
                lw=1,
                label=f"{genotype} ({cell.samples:,})",
            )
        titles = (
            locus_title(result, locus) * (not row),
            grid.square_title(square),
            f"{down.label} = {down.genotypes[row]}",
        )
        axes.set_title("\n".join(filter(None, titles)), fontsize=7.5)
        lowest = curves["survival"][curves["locus"] == locus].min()
        axes.set(xlim=(0, curves["time"].max()), ylim=(lowest - 0.03 * (1 - lowest), 1 + 0.03 * (1 - lowest)))
        axes.set(xlabel=grid.trait, ylabel="Share with no event" * (not row))
        if axes.lines:
            axes.legend(title=across.label, loc="best", fontsize=6.5, title_fontsize=6.5, labelspacing=0.2)
    return found[0].figure.figure
