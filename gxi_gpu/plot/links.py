"""Which loci interact with which."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gxi_gpu.engine.linkage import is_placed
from gxi_gpu.native.bits import Array
from gxi_gpu.plot.style import BLUE, GREY, MOST_LOCI, VERMILION, Loci, canvas, chosen_loci, drawing
from gxi_gpu.results.data import ALPHA, ResultData
from gxi_gpu.results.wording import variant_of


@drawing
def network(result: ResultData, loci: Loci = None, ax: Axes | None = None) -> Figure:
    """A node for each locus, and a numbered line for each signal; the wider, the larger its statistic.

    By default it shows the significant signals. Variants within one another's LD spans share a node.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> gxi.plot.network(gxi.scan("study"), loci=4).savefig("figure.pdf")
    """
    chosen = chosen_loci(result, loci, int(np.clip(result.n_significant, 1, MOST_LOCI // 3)))
    ranks = result.grouping.leads[chosen]
    nodes = _nodes(result.variants, result.listed.members[ranks])
    rows = np.unique(nodes)
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(rows)) + 0.5) / len(rows)
    places = dict(zip(rows, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))

    height = 2.2 + 0.09 * len(rows)
    axes = canvas(ax, height + 2.2, height)
    axes.set(xlim=(-2.2, 2.2), ylim=(-1.35, 1.35), aspect="equal")
    axes.set_axis_off()
    strongest, edges = max(result.listed.stat[ranks].max(), 1e-9), dict[tuple[int, int], list[int]]()
    for index, own in enumerate(nodes):
        for both in itertools.combinations(sorted(own), 2):
            edges.setdefault(both, []).append(index)
    for (one, other), indexes in edges.items():
        rank, ends = ranks[indexes].min(), np.array([places[one], places[other]])
        significant = result.p_fwer[rank] <= ALPHA
        width = 0.6 + 3 * max(result.listed.stat[rank], 0) / strongest
        axes.plot(*ends.T, "-" if significant else "--", color=VERMILION if significant else GREY, lw=width)
        # Off the middle, where lines across the ring would cross. A locus that meets itself is marked within.
        middle = 0.6 * ends[0] + 0.4 * ends[1] if one != other else 0.8 * ends[0]
        box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": GREY, "linewidth": 0.5}
        numbers = ",".join(map(str, dict.fromkeys(chosen[indexes] + 1)))
        axes.text(middle[0], middle[1], numbers, ha="center", va="center", fontsize=7, bbox=box)
    for row, (x, y) in places.items():
        variant = variant_of(result, row)
        axes.scatter(x, y, 60, BLUE, edgecolors="white", zorder=3)
        text = "\n".join(filter(None, [variant.label, variant.place * (len(rows) <= 12)]))
        side = "center" if abs(x) < 0.01 else "left" if x > 0 else "right"
        offset = 8 * np.sign(round(x, 2)), 4 * y - 12 * (side == "center")
        axes.annotate(text, (x, y), offset, textcoords="offset points", ha=side, va="center", fontsize=7)
    return axes.figure.figure


def _nodes(variants: pd.DataFrame, members: Array) -> Array:
    """For each variant, the first that stands for its locus."""
    own = variants.loc[members.ravel()]
    placed, chrom = is_placed(own), pd.factorize(own["chrom"])[0]
    start, end = own["ld_start"].to_numpy(), own["ld_end"].to_numpy()
    site = np.where(placed, own["pos"].to_numpy(np.int64, na_value=0), start)
    within = (site >= start[:, None]) & (site <= end[:, None])
    same = within & within.T & (chrom == chrom[:, None]) & (placed == placed[:, None])
    return members.flat[same.argmax(axis=1)].reshape(members.shape)
