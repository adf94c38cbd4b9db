"""The figure of several traits."""

import numpy as np
from matplotlib.figure import Figure

from gxi_gpu.plot.style import (
    BLUE,
    PAGE_WIDTH,
    PALE,
    VERMILION,
    canvas,
    legend_above,
    plain_log_ticks,
    shared_style,
)
from gxi_gpu.results.data import ALPHA
from gxi_gpu.results.traits import Traits
from gxi_gpu.results.wording import plain

MOST_TRAITS = 40


@shared_style()
def best_of_each(found: Traits) -> Figure:
    """The family-wise p of each trait's best pair."""
    best = found.overview.dropna(subset="P_STUDY").head(MOST_TRAITS)
    axes, y = canvas(None, PAGE_WIDTH, 1 + 0.17 * len(best)), np.arange(len(best))
    axes.set(xscale="log", xlim=(1.3, min(best["P_FWER"].min(), ALPHA) / 2), ylim=(len(best) - 0.4, -0.6))
    axes.hlines(y, 1.3, best["P_FWER"], PALE, linewidth=0.8, zorder=0)
    passed = (best["P_STUDY"] <= ALPHA).to_numpy()
    for chosen, marker, colour, label in (
        (passed, "D", VERMILION, "Significant"),
        (~passed, "o", BLUE, "Not significant"),
    ):
        if chosen.any():
            axes.scatter(
                best["P_FWER"][chosen], y[chosen], 18, colour, marker=marker, label=f"{label} over all traits"
            )
    axes.axvline(ALPHA, color="black", linestyle="--", linewidth=0.7, label=f"P_FWER = {ALPHA}")
    axes.set_yticks(y, [plain(name, 32) for name in best["TRAIT"]], fontsize=7)
    axes.set_xlabel("P_FWER of the trait's best pair")
    plain_log_ticks(axes.xaxis)
    legend_above(axes, 3)
    return axes.figure.figure
