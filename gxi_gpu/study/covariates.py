"""Columns as covariates, strata and environmental factors."""

import functools
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from gxi_gpu.errors import InputError
from gxi_gpu.formats.columns import Column, Entries, some
from gxi_gpu.formats.genotypes import texts
from gxi_gpu.io import log
from gxi_gpu.native.bits import MISSING, Array
from gxi_gpu.study.traits import refuse_words

MAX_LEVELS = 300
FEW_LEVELS = 20  # more than these must each have ten samples, on average
FEW_NUMBERS = 5  # more whole numbers than these beside a word are measurements, not codes


def as_covariate(column: Column) -> Array | pd.Categorical:
    cells = column.cells()
    if _is_numeric(column, cells):
        return cells.per_sample(cells.numbers)
    groups = _categories(cells)
    levels = list(groups.categories)
    like_numbers = sum(bool(re.match(r"[-+<>$€£]? ?\d", level)) for level in levels) > len(levels) / 2
    crowded = len(levels) > FEW_LEVELS and (len(levels) > len(groups) / 10 or like_numbers)
    if len(levels) > MAX_LEVELS or (crowded and not column.categorical):
        units = {re.sub(r"[\d.,<>+ -]", "", level) for level in levels}
        remedy = "Write it as plain numbers" if like_numbers and len(units) == 1 else "Use it as --strata"
        raise InputError(
            f"{column.label} is text with {len(levels):,} levels, {some(levels)}: too many for a covariate. "
            f"{remedy}, or leave it out of --covar-name."
        )
    return groups


def as_strata(column: Column) -> pd.Categorical:
    groups = _categories(column.cells())
    if len(groups.categories) > max(len(groups) / 2, 2):
        raise InputError(
            f"{column.label} has {len(groups.categories):,} different values for {len(groups):,} samples, so "
            "there is little to permute within --strata. Group its values, or use it as a covariate."
        )
    return groups


def crossed(strata: list[pd.Categorical]) -> pd.Categorical | None:
    def cross(one: pd.Categorical, other: pd.Categorical) -> pd.Categorical:
        width = len(other.categories)
        used, codes = np.unique(one.codes.astype(np.int64) * width + other.codes, return_inverse=True)
        names = [f"{one.categories[code // width]} × {other.categories[code % width]}" for code in used]
        return pd.Categorical.from_codes(codes, names)

    return functools.reduce(cross, strata) if strata else None


class Factor(NamedTuple):
    name: str
    calls: Array
    levels: list[str]  # two or three
    numbers: Array | None = None  # if the levels are their tertiles


def as_factors(column: Column) -> list[Factor]:
    """A table has room for three levels. With more, each level faces the others as a factor of its own."""
    cells, values = column.cells(), None
    if _is_numeric(column, cells) and len(np.unique(cells.numbers)) > 3:
        values = cells.per_sample(cells.numbers)
        cuts = np.unique(np.nanquantile(values, (1 / 3, 2 / 3), method="inverted_cdf"))
        # Where ties reach the top, the cut goes below them.
        cuts = np.unique(np.minimum(cuts, np.unique(cells.numbers)[-2]))
        codes = np.searchsorted(cuts, values)
        levels = [*(f"≤{cut:.6g}" for cut in cuts), f">{cuts[-1]:.6g}"]
    else:
        groups = _categories(cells)
        codes, levels = groups.codes, list(groups.categories)
        if not 2 <= len(levels) <= FEW_LEVELS:
            raise InputError(
                f"{column.label} has {len(levels):,} levels among the analysed samples: {some(levels, 8)}. "
                f"An --env factor is numeric, or has from 2 to {FEW_LEVELS} levels; group them."
            )
    known = cells.codes >= 0
    sizes = np.bincount(codes[known], minlength=len(levels))
    described = ", ".join(f"{level} ({size:,})" for level, size in zip(levels, sizes, strict=True))
    log.info(f"The factor {column.name} has the levels {described}; {(~known).sum():,} samples lack it.")
    if len(levels) <= 3:
        return [Factor(column.name, np.where(known, codes, MISSING), levels, values)]
    return [
        Factor(f"{column.name}={level}", np.where(known, codes == code, MISSING), ["others", level])
        for code, level in enumerate(levels)
    ]


def _is_numeric(column: Column, cells: Entries) -> bool:
    """Refuses measurements with a stray word, which would otherwise make every value a level."""
    is_number = np.isfinite(cells.numbers)
    if column.categorical or is_number.all():
        return not column.categorical
    numbers = cells.numbers[is_number]
    mostly_numbers = is_number[cells.codes[cells.codes >= 0]].mean() > 0.5
    if mostly_numbers and (len(numbers) > FEW_NUMBERS or (numbers != np.rint(numbers)).any()):
        refuse_words(column, cells)
    return False


def _categories(cells: Entries) -> pd.Categorical:
    """Numbers in their order, then words in theirs. `Male` and `male` are one level, as are 1 and 1.0."""
    numeric = np.isfinite(cells.numbers).all()
    keys = cells.numbers if numeric else texts(cells.word(j).casefold() for j in range(len(cells.words)))
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    return pd.Categorical.from_codes(np.append(codes, -1)[cells.codes], [cells.word(j) for j in first])
