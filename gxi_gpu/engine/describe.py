"""Everything that is said of some pairs: a scan's listed ones, or the one that `gxi pair` is given."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gxi_gpu.engine.combinations import combination_tile, count, in_parts
from gxi_gpu.engine.effects import product_effects
from gxi_gpu.engine.job import Job
from gxi_gpu.engine.linkage import ld_spans
from gxi_gpu.engine.maxt import Ranking
from gxi_gpu.engine.own_p import own_p_values
from gxi_gpu.engine.resources import listed_rows, lone_matrix_thread
from gxi_gpu.io import log
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model import NullModel, refit_interaction
from gxi_gpu.null_model.kinds import Cells
from gxi_gpu.options import StatisticOptions
from gxi_gpu.stats import details, make_plan, score
from gxi_gpu.study import Study

VARIANT_TYPES = {"id": "str", "chrom": "string", "pos": "Int64", "alleles": "string"}


class Listed(NamedTuple):
    """Each array has a row for each pair. docs/result-file.md describes them."""

    members: Array
    stat: Array
    cells: Cells
    labels: Array
    capped: Array
    kwii: Array
    lrt: Array
    lrt_df: Array
    excess: Array | None = None
    effect: Array | None = None
    error: Array | None = None
    p_perm: Array | None = None

    def take(self, rows: Array | slice) -> "Listed":
        return joined([self], lambda arrays: arrays[0][rows])


def joined(records: Sequence[Any], join: Callable[[Any], Array] = np.concatenate) -> Any:
    """One record like these, whose every array is made from theirs."""
    if not isinstance(records[0], tuple):
        return None if records[0] is None else join(records)
    return type(records[0])(*(joined(fields, join) for fields in zip(*records, strict=True)))


def describe(job: Job, ranking: Ranking) -> tuple[Listed, pd.DataFrame]:
    """The listed pairs of a finished search, and their variants."""
    study, model, options, threads = job.study, job.model, job.options, job.budget.threads
    members, effects = job.pairs.members(ranking.key), options.cell_model == "product"
    listed = describe_pairs(study, model, options, members, effects, threads)._replace(stat=ranking.stat)
    if most := options.pair_permutations:
        log.info(f"Permuting each listed {options.noun} on its own, up to {most:,} times.")
        listed = listed._replace(
            p_perm=own_p_values(study, model, job.plan, members, most, options.seed, threads)
        )
    variants = describe_variants(study, model, members)
    return listed, variants.assign(bin=job.quota.bins[variants.index])


def describe_variants(study: Study, model: NullModel, members: Array) -> pd.DataFrame:
    rows = np.unique(members)
    variants = study.variants.iloc[rows][list(VARIANT_TYPES)].astype(VARIANT_TYPES).set_axis(rows)
    in_model = {
        "main_effect": model.fitted.main_effects[rows],
        "conditioned": np.isin(rows, model.fitted.conditioned),
    }
    return variants.assign(**in_model, **ld_spans(study, rows))


def describe_pairs(
    study: Study, model: NullModel, options: StatisticOptions, members: Array, effects: bool, threads: int
) -> Listed:
    """With `effects`, the product of the dosages is estimated too."""
    order, plain, scanned = members.shape[1], model.trait.observed(), model.observed()
    own, as_mbmdr = (
        make_plan(settings, order, *scanned.form)
        for settings in (options, dataclasses.replace(options, stat="mbmdr"))
    )
    kwii, boost = (
        make_plan(StatisticOptions(stat=stat, no_cap=stat == "kwii"), order, plain.binary)
        for stat in ("kwii", "boost")
    )

    def from_tables(some: Array) -> Listed:
        tables = count(tile := combination_tile(study, some), plain)
        adjusted = count(tile, scanned) if model.summary.adjusts else None
        found, test = details(adjusted or tables, own), details(tables, boost)
        labels = (found if options.stat == "mbmdr" else details(adjusted or tables, as_mbmdr)).labels
        cells = model.trait.cells(tables, adjusted, lambda: study.cells(some))
        in_bits = score(tables, kwii) / (2 * np.log(2) * np.maximum(cells.counts.sum(axis=1), 1))
        lrt = np.where(model.trait.fits_exactly(tables) & (test.df > 0), np.nan, test.stat)
        return Listed(some, found.stat, cells, labels, found.excess > 0, in_bits, lrt, test.df, found.excess)

    # With no pair, the columns must still have their types.
    parts = in_parts(members, listed_rows(study.n_samples)) or [np.arange(order)[None]]
    listed = joined(list(map(from_tables, parts))).take(slice(len(members)))
    if model.refits:
        with lone_matrix_thread():
            listed.lrt[:], listed.lrt_df[:] = refit_interaction(study, model, members, threads)
    if effects:
        effect, error = product_effects(study, model, members, listed.cells.counts, threads)
        listed = listed._replace(effect=effect, error=error)
    return listed
