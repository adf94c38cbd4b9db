"""A scan's result as users hold it."""

import dataclasses
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gxi_gpu.api.destination import Destination
from gxi_gpu.api.public import public
from gxi_gpu.api.reopening import Inputs
from gxi_gpu.engine.describe import describe
from gxi_gpu.engine.job import Job
from gxi_gpu.engine.passes import State
from gxi_gpu.io.files import PathLike
from gxi_gpu.results.about import about
from gxi_gpu.results.columns import cells_table, loci_table, pairs_table, strong_table
from gxi_gpu.results.data import ResultData
from gxi_gpu.results.file import read_result
from gxi_gpu.results.finishing import FEWEST_PROFILED, trimmed, with_signals


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result(ResultData):
    """What a scan found: see `loci`, `pairs`, `cells`, `strong`, `verdict`, `threshold` and `null_maxima`."""

    inputs: Inputs | None = None  # of a shard that this process scanned, so that it can be merged

    @classmethod
    def of(cls, job: Job, state: State, shard: tuple[int, int], log: list[str]) -> Self:
        described, told = (
            describe(job, state.ranking),
            about(job, shard).fitted_to(state.peaks, state.records),
        )
        result = cls(*described, state.records, state.peaks, told, log)
        return (
            result
            if result.is_shard
            else with_signals(trimmed(result), job.study, job.model, job.budget.threads)
        )

    @cached_property
    def loci(self) -> pd.DataFrame:
        """The table of `PREFIX.loci.tsv`: a row for each independent signal, and then other locus pairs."""
        return loci_table(self)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Each cell's mean or odds ratio with its 95% interval, for the best locus pairs."""
        return cells_table(
            self, np.arange(len(self.grouping.leads))[: max(self.n_significant, FEWEST_PROFILED)]
        )

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The table of `PREFIX.pairs.tsv`."""
        return pairs_table(self)

    @cached_property
    def strong(self) -> pd.DataFrame:
        """The table of `PREFIX.strong.tsv`: pairs among the null model's own variants."""
        return strong_table(self)

    @public
    def save(self, prefix: PathLike, *, report: bool = True, force: bool = False) -> list[Path]:
        """Write the files that a scan with `out=prefix` writes, and return their paths.

        `report` adds the HTML page, and `force` replaces earlier output.

        Examples
        --------
        >>> study = gxi.simulate(model="ritchie2", out="study")
        >>> [path.name for path in gxi.scan("study").save("run", report=False)]
        ['run.pairs.tsv', 'run.loci.tsv', 'run.strong.tsv', 'run.h5', 'run.log']
        """
        with Destination(prefix, force) as destination:
            return destination.write(self, report)

    def _repr_html_(self) -> str:
        from gxi_gpu.report.summary import notebook_summary  # Jinja is slow to import

        return notebook_summary(self)


@public
def load_result(path: PathLike) -> Result:
    """Read the result file at `path`, named with or without its `.h5`.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> result = gxi.scan("study", out="run", no_report=True)
    >>> gxi.load_result("run.h5").pairs.equals(result.pairs)
    True
    """
    return read_result(path, Result)
