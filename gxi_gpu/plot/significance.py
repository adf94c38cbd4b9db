"""The best statistics against what chance gives."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gxi_gpu.errors import InputError
from gxi_gpu.plot.marks import label_marks, mark_pairs
from gxi_gpu.plot.style import (
    BLUE,
    GREY,
    PAGE_WIDTH,
    PALE,
    Loci,
    canvas,
    chosen_loci,
    drawing,
    legend_above,
    plain_log_ticks,
)
from gxi_gpu.results.data import ALPHA, CLOSE_ERRORS, ResultData
from gxi_gpu.results.wording import statistic_name

_QUANTILES = 1000


@drawing
def null_distribution(result: ResultData, loci: Loci = None, ax: Axes | None = None) -> Figure:
    """Each permutation's largest statistic, with the threshold and the best locus pairs' leads.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> gxi.plot.null_distribution(gxi.scan("study"), loci=3).savefig("figure.pdf")
    """
    tail, maxima = result.about.tail, result.null_maxima[np.isfinite(result.null_maxima)]
    if tail:  # evenly spaced quantiles stand for the permutations
        maxima = tail.threshold((np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    if not len(maxima):
        raise InputError("The scan had no permutations, so it has no null distribution. Use plot.ranking.")
    leads = result.grouping.leads[chosen := chosen_loci(result, loci, min(result.n_significant + 2, 10))]
    stat = result.listed.stat[leads]
    low, high = min(maxima.min(), stat.min()), max(maxima.max(), stat.max())
    # One strong pair would squeeze the null distribution into a line.
    logarithmic = low > 0 and high > 3 * maxima.max()
    scale, unscale = (np.log, np.exp) if logarithmic else (np.asarray, np.asarray)
    span = scale(high) - scale(low) or 1.0
    n_bins = int(np.clip(np.ptp(scale(maxima)) / span * 120, 1, min(50, 2 + np.sqrt(len(maxima)))))
    counts, edges = np.histogram(scale(maxima), n_bins)
    counts = counts * 100 / len(maxima) if tail else counts

    axes = canvas(ax, PAGE_WIDTH, 2.7)
    label = (
        f"Largest of all {result.options.noun}s, {'fitted to' if tail else 'in'} {result.options.permuting}"
    )
    axes.stairs(
        counts, unscale(edges), fill=True, facecolor=PALE, edgecolor="#555555", linewidth=0.5, label=label
    )
    axes.set_xlim(*unscale(np.array([scale(low) - 0.04 * span, scale(high) + 0.04 * span])))
    if logarithmic:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
    axes.set(ylim=(0, 1.45 * counts.max()), ylabel="Permutations" + " (%)" * bool(tail))
    axes.set_xlabel(statistic_name(result) + ", log scale" * bool(logarithmic))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    if result.threshold is not None:
        label = f"Family-wise p = {ALPHA}, at {result.threshold:.4g}"
        axes.axvline(result.threshold, color="black", linestyle="--", linewidth=0.8, label=label)
    if tail:
        error = float(tail.error(tail.threshold(ALPHA)))
        band = tail.threshold(np.maximum(ALPHA + np.array([error, -error]) * CLOSE_ERRORS, 1 / _QUANTILES))
        label = f"Too near to call (p ± {CLOSE_ERRORS} SE; SE {error:.3f})"
        axes.axvspan(*band, color="black", alpha=0.12, linewidth=0, label=label)
    heights = np.full(len(leads), 1.12 * counts.max())
    mark_pairs(axes, result, leads, stat, heights, 5, f"Lead {result.options.noun}")
    label_marks(axes, stat, heights, (chosen + 1).astype(str).tolist())
    legend_above(axes, 2)
    return axes.figure.figure


@drawing
def ranking(result: ResultData, loci: Loci = None, ax: Axes | None = None) -> Figure:
    """The statistic of each locus pair's lead, best first. Any chosen `loci` are numbered.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> gxi.plot.ranking(gxi.scan("study")).savefig("figure.pdf")
    """
    leads = result.grouping.leads
    stat, places = result.listed.stat[leads], np.arange(1, len(leads) + 1)
    axes = canvas(ax, PAGE_WIDTH, 2.7)
    axes.set_xscale("log")
    margin = 0.1 * (np.ptp(stat) or 1.0)
    axes.set(xlim=(0.85, 1.2 * max(len(leads), 2)), ylim=(stat.min() - margin, stat.max() + margin))
    axes.set(xlabel=f"Locus {result.options.noun}, best first (log scale)", ylabel=statistic_name(result))
    plain_log_ticks(axes.xaxis)
    mark_pairs(axes, result, leads, places, stat, 4, f"Lead {result.options.noun}")
    if loci is not None:
        chosen = chosen_loci(result, loci, 1)
        label_marks(axes, places[chosen], stat[chosen], places[chosen].astype(str).tolist())
    if not np.isnan(result.p_fwer).all():
        legend_above(axes, 2)
    return axes.figure.figure


@drawing
def qq(result: ResultData, ax: Axes | None = None) -> Figure:
    """Quantiles of the statistic in random pairs: with the observed trait, against permuted ones.

    Examples
    --------
    >>> study = gxi.simulate(snps=100, out="study")
    >>> gxi.plot.qq(gxi.scan("study")).savefig("figure.pdf")
    """
    if not (check := result.about.check):
        raise InputError("The result has no check of random pairs, as the scan had too few to check.")
    axes, ends = canvas(ax, 3.3, 3.2), np.array([0, 1.06 * max(*check.observed, *check.permuted)])
    spread = CLOSE_ERRORS * check.error
    axes.fill_between(ends, ends * (1 - spread), ends * (1 + spread), color=PALE, linewidth=0)
    axes.plot(ends, ends, color=GREY, linewidth=0.6)
    axes.scatter(check.permuted, check.observed, 12, BLUE, linewidths=0, zorder=3)
    size = f"{check.n_pairs:,} random {result.options.noun}s"
    text = f"Inflation {check.inflation:.2f} ± {check.error:.2f}\n{size}"
    axes.text(0.04, 0.97, text, transform=axes.transAxes, va="top")
    axes.set(xlim=ends, ylim=ends, xlabel=f"{statistic_name(result)}, permuted")
    axes.set(ylabel=f"{statistic_name(result)}, observed", box_aspect=1)
    return axes.figure.figure
