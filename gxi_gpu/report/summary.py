"""Filling the templates; and the short summary that a notebook shows."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from gxi_gpu.io.log import counted
from gxi_gpu.registry import STATISTICS
from gxi_gpu.results.columns import loci_table
from gxi_gpu.results.data import ResultData
from gxi_gpu.results.flags import FLAGS
from gxi_gpu.results.wording import plain

_MOST_WARNINGS = 8
_NOTEBOOK_ROWS = 10
_NOTEBOOK_COLUMNS = "LOCUS SIZE SNP# CHR# POS# STAT P_FWER P_FWER_SE BETA SE EXPLAINED GENE# FLAGS"
_FORMATS = {
    "STAT": ".2f",
    "LRT": ".2f",
    "LRT_NEG_LOG10_P": ".2f",
    "R2": ".3f",
    "KWII": ".4f",
    "P_FWER_SE": ".2g",
    "EXPLAINED": ".1%",
}


class HtmlTable(NamedTuple):
    columns: list[tuple[str, bool]]  # each one's title, and whether it holds numbers
    rows: list[tuple[str, ...]]


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(plain=plain, counted=counted, commas="{:,}".format)
    return environment


def fill(template: str, result: ResultData, **values: Any) -> str:
    common = {"result": result, "study": result.about.study, "noun": result.options.noun}
    return _environment().get_template(template).render(common | {"cautions": cautions(result)} | values)


def as_table(frame: pd.DataFrame, titles: str) -> HtmlTable:
    """The titled columns, in that order, that hold any value. `#` stands for each variant's number."""
    wanted = dict.fromkeys(title.replace("#", number) for title in titles.split() for number in "123")
    frame = frame[[title for title in wanted if title in frame]].dropna(axis="columns", how="all")
    columns = [(str(name), pd.api.types.is_numeric_dtype(column)) for name, column in frame.items()]
    texts = []
    for name, column in frame.items():
        show = _format(str(name), column)
        texts.append(
            [
                "" if absent else show(value)
                for value, absent in zip(column.tolist(), column.isna(), strict=True)
            ]
        )
    return HtmlTable(columns, list(zip(*texts, strict=True)))


def _format(name: str, column: pd.Series) -> Callable[[Any], str]:
    if pd.api.types.is_integer_dtype(column):
        return "{:,}".format
    if pd.api.types.is_float_dtype(column):
        return lambda value: format(value, _FORMATS.get(name, ".3g"))
    return (lambda flags: flags.replace(",", ", ")) if name == "FLAGS" else lambda text: plain(text, 40)


def cautions(result: ResultData) -> list[str]:
    """What a reader should know before believing the verdict."""
    options, noun = result.options, result.options.noun
    warnings = [line.removeprefix("Warning: ") for line in result.log if line.startswith("Warning: ")]
    notes = [plain(warning, 400) for warning in dict.fromkeys(warnings)]
    if len(notes) > _MOST_WARNINGS:
        notes[_MOST_WARNINGS:] = [f"The log has {counted(len(notes) - _MOST_WARNINGS, 'more warning')}."]
    if options.cell_model == "none" and not STATISTICS[options.stat].less_margins:
        notes.append(
            "This statistic responds to main effects too. The LRT columns test the interaction alone."
        )
    if n_significant := result.n_significant:
        flags = loci_table(result, slice(n_significant))["FLAGS"]
        raised = [
            f"{name} {count:,}" for name in FLAGS if (count := flags.str.contains(name, regex=False).sum())
        ]
        if raised:
            among = counted(n_significant, f"significant locus {noun}")
            notes.append(f"Flags are raised on {(flags != '').sum():,} of the {among} ({', '.join(raised)}).")
    return notes


def notebook_summary(result: ResultData) -> str:
    best = loci_table(result, slice(0 if result.is_shard else _NOTEBOOK_ROWS))
    return fill("notebook.html", result, best=as_table(best, _NOTEBOOK_COLUMNS))
