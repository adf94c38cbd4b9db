"""The genes at a result's variants."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gxi_gpu.engine.linkage import is_placed
from gxi_gpu.errors import InputError
from gxi_gpu.formats.columns import some
from gxi_gpu.native.bits import Array
from gxi_gpu.results.data import Data
from gxi_gpu.study.chromosomes import standard_names

NEAREST_BASES = 100_000
_MOST_NAMES = 3


def with_genes(result: Data, genes: pd.DataFrame | None) -> Data:
    if genes is None:
        return result
    names = [name for name, *_ in result.about.study.chromosomes]
    return dataclasses.replace(result, genes=on_chromosomes(genes, names, result.options.autosome_num))


def on_chromosomes(genes: pd.DataFrame, chromosomes: Sequence[str], autosome_num: int | None) -> pd.DataFrame:
    """The genes on a study's chromosomes, in order, and with the study's own names for those."""
    own = dict(zip(standard_names(chromosomes, autosome_num), chromosomes, strict=True))
    chrom = pd.Series(standard_names(genes["chrom"], autosome_num), genes.index).map(own)
    if chrom.isna().all():
        raise InputError(
            f"--genes has the chromosomes {some(genes['chrom'].unique())}, and the study has "
            f"{some(chromosomes) or 'none'}. Give genes of the same assembly."
        )
    matched = genes.assign(chrom=chrom)[chrom.notna()].astype(genes.dtypes)
    return matched.sort_values(["chrom", "start", "end", "name"], ignore_index=True)


def gene_names(genes: pd.DataFrame, variants: pd.DataFrame) -> Array:
    """For each variant, the genes that hold it; or else the nearest, if one is within NEAREST_BASES."""
    names, placed = np.full(len(variants), "", object), is_placed(variants)
    positions = variants["pos"].to_numpy(np.int64, na_value=0)
    for chrom, own in genes[genes["chrom"].isin(variants["chrom"].dropna())].groupby("chrom"):
        starts, ends, titles = (own[column].to_numpy() for column in ("start", "end", "name"))
        for index in np.flatnonzero(placed & (variants["chrom"] == chrom).to_numpy(bool, na_value=False)):
            distances = np.maximum(starts - positions[index], positions[index] - ends).clip(0)
            nearest = distances == min(distances.min(), NEAREST_BASES)
            names[index] = ",".join(titles[nearest][:_MOST_NAMES])
    return names
