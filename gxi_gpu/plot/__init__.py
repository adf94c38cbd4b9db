"""Figures. Each function takes a scan's result or that of `gxi.pair`, and returns a Matplotlib figure.

`loci` is how many of the best rows of `result.loci` to show, or a list of their LOCUS numbers. `ax` is
where to draw; with none, the figure is new, and pyplot does not know of it.
"""

from gxi_gpu.plot.cells import cell_grids, kwii_spectrum
from gxi_gpu.plot.curves import kaplan_meier
from gxi_gpu.plot.genome import genome_map, manhattan
from gxi_gpu.plot.intervals import effects
from gxi_gpu.plot.links import network
from gxi_gpu.plot.regions import regional
from gxi_gpu.plot.significance import null_distribution, qq, ranking

__all__ = [
    "cell_grids",
    "effects",
    "genome_map",
    "kaplan_meier",
    "kwii_spectrum",
    "manhattan",
    "network",
    "null_distribution",
    "qq",
    "ranking",
    "regional",
]
