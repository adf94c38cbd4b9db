"""`gxi report`: the page and the figures, from a result file."""

from pathlib import Path

from gxi_gpu import plot
from gxi_gpu.api.outputs import Claim, exists_error, log_written
from gxi_gpu.api.public import public
from gxi_gpu.api.result import Result, load_result
from gxi_gpu.errors import InputError
from gxi_gpu.formats.genes import read_genes
from gxi_gpu.io.files import PathLike
from gxi_gpu.options import ReportOptions, split_names
from gxi_gpu.plot.style import as_bytes
from gxi_gpu.report.page import page_figures, render_page
from gxi_gpu.results.genes import with_genes

FORMATS = ("pdf", "svg", "png")


@public
def write_report(result: Result | PathLike, *, options: ReportOptions) -> list[Path]:
    """Write the report of a `result`, and each figure in each format. Returns their paths.

    The prefix is `out`, or else that of the result file. An earlier report is replaced. A figure
    that would change needs `force`, since it may have been edited.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> [path.name for path in gxi.write_report(gxi.scan("study"), out="run", format="svg")][:3]
    ['run.html', 'run.effects.svg', 'run.null.svg']
    """
    out, loci = options.out, options.loci
    formats = [name.lower() for name in split_names(options.format) if name.lower() != "none"]
    if not set(formats) <= set(FORMATS):
        raise InputError(f"--format is {','.join(formats)!r}; choose from {', '.join(FORMATS)} and none.")
    if not isinstance(result, Result):
        out = str(result).removesuffix(".h5") if out is None else out
        result = load_result(result)
    if out is None:
        raise InputError("Say where the report goes, as in --out run.")
    if result.is_shard:
        raise InputError(f"{result.verdict} Report on the merged result.")

    result = with_genes(result, read_genes(options.genes))
    figures = page_figures(result, loci)
    names = [*figures, "cells"] if figures else []
    suffixes = [".html", *(f".{name}.{kind}" for name in names for kind in formats)]
    # The claim refuses what is not gxi's. Whether a figure may be replaced depends on its content.
    with Claim(out, suffixes, force=True) as claim:
        contents = {".html": render_page(result, loci, figures)}
        if figures and formats:
            for figure in figures.values():
                figure.set_layout_engine("none")  # the page has settled it
            for name, figure in (figures | {"cells": plot.cell_grids(result, loci)}).items():
                contents |= {f".{name}.{kind}": as_bytes(figure, kind) for kind in formats}
        for suffix, content in contents.items():
            path = claim.path(suffix)
            if not options.force and suffix != ".html" and path.exists() and path.read_bytes() != content:
                raise exists_error(path)
        written = claim.write_all(contents)
    log_written(written)
    return written
