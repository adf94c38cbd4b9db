"""The figures of `gxi replicate`."""

import numpy as np
from matplotlib.figure import Figure

from gxi_gpu.methods.replication import Replication
from gxi_gpu.plot.intervals import PANEL_HEIGHT, draw_effects
from gxi_gpu.plot.style import BLUE, GREY, PAGE_WIDTH, VERMILION, canvas, legend_above, panels, shared_style
from gxi_gpu.results.wording import grid_of
from gxi_gpu.stats.tails import Z_95

_MOST_IN_FOREST, _MOST_SQUARES = 30, 6
_COHORTS = ("Discovery", BLUE, "o"), ("Replication", VERMILION, "s"), ("Meta", "black", "D")


@shared_style()
def forest(found: Replication) -> Figure:
    """The product term in each cohort and in both, with 95% intervals."""
    table = found.tested.head(_MOST_IN_FOREST)
    axes = canvas(None, PAGE_WIDTH, 0.9 + 0.45 * len(table))
    for index, (name, colour, marker) in enumerate(_COHORTS):
        effect, error = (table[f"{column}_{name.upper()}"] for column in ("BETA", "SE"))
        y, label = np.arange(len(table)) + 0.24 * (index - 1), name.replace("Meta", "Both, pooled")
        if effect.notna().any():
            axes.errorbar(effect, y, xerr=Z_95 * error, fmt=marker, color=colour, ms=4, lw=0.9, label=label)
    axes.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    titles = [grid_of(found.discovery, found.discovery.grouping.leads[row]).title for row in table.index]
    labels = [
        f"{n}. {title}\n{status}"
        for n, title, status in zip(table["LOCUS"], titles, table["STATUS"], strict=True)
    ]
    axes.set_yticks(range(len(table)), labels, fontsize=7)
    axes.set(
        ylim=(len(table) - 0.5, -0.5), xlabel=f"Product term, in {found.discovery.about.trait.effect_scale}"
    )
    legend_above(axes, 3)
    return axes.figure.figure


@shared_style()
def side_by_side(found: Replication) -> Figure:
    """The effect plots of the best pairs, with the same alleles and the same scale in both cohorts."""
    rows = []
    for index, (locus, status) in enumerate(found.tested[["LOCUS", "STATUS"]].head(_MOST_SQUARES).to_numpy()):
        there, here = (
            grid_of(found.discovery, found.discovery.grouping.leads[locus - 1]),
            grid_of(found.cohort, index),
        )
        squares = range(min(len(there.squares), len(here.squares)))
        rows += [((f"{locus}. Discovery", f"Second cohort: {status}"), (there, here), own) for own in squares]
    axes = panels(None, 2 * len(rows[:_MOST_SQUARES]), 2, 3.2, PANEL_HEIGHT)
    for both, (titles, grids, square) in zip(zip(axes[::2], axes[1::2], strict=True), rows, strict=False):
        for own, title, grid in zip(both, titles, grids, strict=True):
            draw_effects(own, found.discovery, grid, square)
            own.set_title("\n".join(filter(None, [title, grid.square_title(square)])), fontweight="bold")
        limits = np.array([own.get_ylim() for own in both])
        for own in both:
            own.set_ylim(limits.min(), limits.max())
    return axes[0].figure.figure
