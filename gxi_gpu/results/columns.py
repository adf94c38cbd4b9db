"""The tables that users read: the listed pairs, and their locus pairs."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from gxi_gpu.engine.effects import dosage_steps
from gxi_gpu.native.bits import Array
from gxi_gpu.results.data import ALPHA, ResultData
from gxi_gpu.results.flags import flag_column
from gxi_gpu.results.genes import gene_names
from gxi_gpu.results.wording import effect_units
from gxi_gpu.stats.mbmdr import LETTERS
from gxi_gpu.stats.plan import cell_genotypes
from gxi_gpu.stats.tails import chi_square_neg_log10_p

_EFFECT_TITLES = {
    "effect": "BETA",
    "error": "SE",
    "explained": "EXPLAINED",
    "unit_effect": "BETA_PER_UNIT",
    "unit_error": "SE_PER_UNIT",
}


def pairs_table(result: ResultData, rows: slice | Array = slice(None), cells: bool = True) -> pd.DataFrame:
    """Without `cells`, the columns that spell out the table are left out; they are slow to write."""
    listed, order = result.listed.take(rows), result.options.order
    variants = [result.variants.loc[members].reset_index(drop=True) for members in listed.members.T]
    columns: dict[str, Any] = {}
    for number, variant in enumerate(variants, 1):
        for title, name in (("SNP", "id"), ("CHR", "chrom"), ("POS", "pos"), ("ALLELES", "alleles")):
            columns[f"{title}{number}"] = variant[name]
    counts = listed.cells.counts
    columns |= {
        "N": counts.sum(axis=1),
        "STAT": listed.stat,
        "P_FWER": result.p_fwer[rows],
        "KWII": listed.kwii,
        "LRT": listed.lrt,
        "LRT_DF": listed.lrt_df.astype(np.int64),
        "LRT_NEG_LOG10_P": chi_square_neg_log10_p(listed.lrt, listed.lrt_df),
    }
    if result.about.sample:
        columns["P_FWER_SE"] = result.p_fwer_error[rows]
    if listed.effect is not None and listed.error is not None:
        columns |= result.about.trait.effect_columns(listed.effect, listed.error)
    if listed.p_perm is not None:
        columns["P_PERM"] = listed.p_perm
    columns["R2"] = _largest_r_squared(counts, order)
    if cells:
        columns["HLO"] = _cells_as_text(LETTERS[listed.labels], "")
        columns |= {title: _cells_as_text(values, ",") for title, values in listed.cells.columns().items()}
    columns["FLAGS"] = flag_column(result, rows, variants, columns["R2"])
    return pd.DataFrame(columns)


def loci_table(result: ResultData, rows: slice = slice(None)) -> pd.DataFrame:
    """Each locus pair's size and extent, beside the columns of its lead pair."""
    grouping = result.grouping
    leads = grouping.leads[rows]
    table = pairs_table(result, leads, cells=False)
    for column in range(result.options.order):
        at = table.columns.get_loc(f"ALLELES{column + 1}") + 1
        for title, ends in (("END", grouping.end), ("START", grouping.start)):
            positions = ends[rows, column]
            table.insert(at, f"{title}{column + 1}", pd.arrays.IntegerArray(positions, positions <= 0))
    significant = np.bincount(grouping.locus[result.p_fwer <= ALPHA], minlength=len(grouping.leads))[rows]
    sizes = {
        "LOCUS": grouping.locus[leads] + 1,
        "RANK": leads + 1,
        "SIZE": np.bincount(grouping.locus)[rows],
        "SIGNIFICANT": pd.arrays.IntegerArray(significant, np.isnan(result.p_fwer[leads])),
    }
    return pd.concat([pd.DataFrame(sizes), table.assign(**_findings(result, rows))], axis=1)


def _findings(result: ResultData, rows: slice) -> dict[str, Any]:
    """The columns that only a locus pair has."""
    leads, columns = result.listed.take(result.grouping.leads[rows]), dict[str, Any]()
    if result.signals:
        effects = result.signals.effects[rows].rename(columns=_EFFECT_TITLES)
        columns |= {title: effects[title].to_numpy() for title in _EFFECT_TITLES.values() if title in effects}
        steps, profiles = (
            dosage_steps(leads.cells.counts),
            result.signals.profiles.query("supported and pos > 0"),
        )
        for side, members in enumerate(leads.members.T):
            columns[f"UNIT{side + 1}"] = pd.array(effect_units(result, members, steps[:, side]), "str")
            ends = profiles[profiles["side"] == side].groupby("locus")["pos"].agg(["min", "max"])
            ends = ends.astype("Int64").reindex(range(len(result.grouping.leads))[rows])
            columns |= {
                f"SUPPORT_START{side + 1}": ends["min"].array,
                f"SUPPORT_END{side + 1}": ends["max"].array,
            }
    for number, members in enumerate(leads.members.T if result.genes is not None else (), 1):
        distinct, places = np.unique(members, return_inverse=True)
        columns[f"GENE{number}"] = pd.array(
            gene_names(result.genes, result.variants.loc[distinct])[places], "str"
        )
    return columns


def cells_table(result: ResultData, loci: Array) -> pd.DataFrame:
    """A row for each cell that has samples, in the leads of these locus pairs, which count from 0."""
    cells, parts = result.listed.cells, []
    genotypes = {
        f"G{number}": copies for number, copies in enumerate(cell_genotypes(result.options.order), 1)
    }
    for locus, rank in zip(loci, result.grouping.leads[loci], strict=True):
        table = pd.DataFrame(
            {"LOCUS": locus + 1, **genotypes, "N": cells.counts[rank]} | cells.estimates(rank)
        )
        parts.append(table[table["N"] > 0])
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def strong_table(result: ResultData) -> pd.DataFrame:
    """The pairs among the null model's own variants, on each scale, and its haplotype effects."""
    types = {"SNP1": str, "SNP2": str, "SCALE": str, "P_ADJUSTED": float, "CHR1": "string", "CHR2": "string"}
    return pd.DataFrame(result.about.model.strong, columns=list(types)).astype(types)


def _largest_r_squared(counts: Array, order: int) -> Array:
    """Over each two of the variants, from the table, since a result holds no calls.

    The moments are whole numbers, so no correlation gives exactly 0.
    """
    counts = counts.astype(np.int64)
    size, largest = counts.sum(axis=1), np.full(len(counts), np.nan)

    def covariance(a: Array, b: Array) -> Array:
        return (size * (counts @ (a * b)) - (counts @ a) * (counts @ b)).astype(np.float64)

    for a, b in itertools.combinations(cell_genotypes(order), 2):
        with np.errstate(invalid="ignore"):
            largest = np.fmax(largest, covariance(a, b) ** 2 / (covariance(a, a) * covariance(b, b)))
    return largest


def _cells_as_text(values: Array, between: str) -> pd.Series:
    """Rows of three cells are joined by `|`, and a triple's three squares by `||`."""
    show: Callable[[Any], str] = (
        str if values.dtype.kind != "f" else lambda mean: f"{mean:.7g}".replace("nan", "NA")
    )
    square = "|".join([between.join(["{}"] * 3)] * 3)
    layout = "||".join([square] * (values.shape[1] // 9))
    return pd.Series([layout.format(*map(show, cells)) for cells in values.tolist()], dtype=str)
