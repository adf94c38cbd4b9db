"""Reasons to read a pair with caution."""

import itertools

import numpy as np
import pandas as pd

from gxi_gpu.engine.describe import Listed
from gxi_gpu.engine.linkage import LINKED_R_SQUARED, is_placed
from gxi_gpu.native.bits import Array
from gxi_gpu.results.data import ALPHA, CLOSE_ERRORS, ResultData
from gxi_gpu.stats.plan import main_effects_fit

NEAR_BASES = 1_000_000
SPARSE_EXPECTED = 5
OUTWEIGHED = 10  # times

FLAGS = {
    "NEAR": "The variants lie within 1 Mb, so together they may tag one untyped variant.",
    "LD": "The variants are correlated (r² above 0.1), so together they may tag a main effect.",
    "SPARSE": "The signal rests on cells that expect under 5 cases or controls (or hold under 5 samples).",
    "CAPPED": "The published statistic was over twice the evidence in the table, and was lowered to it.",
    "MAIN_EFFECT": "The main effects are ten times the interaction, so the scale or LD may have made it.",
    "BORDERLINE": f"The sampled P_FWER is within {CLOSE_ERRORS} SE of {ALPHA}: too near to call.",
}


def flag_column(
    result: ResultData, rows: slice | Array, variants: list[pd.DataFrame], r_squared: Array
) -> pd.Series:
    listed, least_main_effect = result.listed.take(rows), -np.log10(ALPHA / result.about.study.n_variants)
    raised = {
        "NEAR": np.any([_near(a, b) for a, b in itertools.combinations(variants, 2)], axis=0),
        "LD": r_squared > LINKED_R_SQUARED,
        "SPARSE": _sparse(listed),
        "CAPPED": listed.capped if listed.excess is None else listed.excess > listed.stat,
        "MAIN_EFFECT": _outweighed(listed)
        & np.any([own["main_effect"] > least_main_effect for own in variants], axis=0),
        "BORDERLINE": result.borderline[rows],
    }
    codes = sum(raised[name].astype(np.intp) << bit for bit, name in enumerate(FLAGS))
    texts = [
        ",".join(name for bit, name in enumerate(FLAGS) if code >> bit & 1) for code in range(2 ** len(FLAGS))
    ]
    return pd.Series(np.array(texts, object)[codes], dtype=str)


def _near(a: pd.DataFrame, b: pd.DataFrame) -> Array:
    first, second = (variant["pos"].to_numpy(np.int64, na_value=0) for variant in (a, b))
    same = (a["chrom"] == b["chrom"]).to_numpy(bool, na_value=False)
    return same & is_placed(a) & is_placed(b) & (np.abs(first - second) < NEAR_BASES)


def _outweighed(listed: Listed) -> Array:
    information = listed.cells.information()
    return sum(information.pai((side,)) for side in range(listed.members.shape[1])) > OUTWEIGHED * listed.lrt


def _sparse(listed: Listed) -> Array:
    """Whether the cells' departure from the main effects loses half its squares without the sparse ones."""
    sparse, counts = listed.cells.least_expected() < SPARSE_EXPECTED, listed.cells.counts
    means = np.nan_to_num(listed.cells.means)
    with_them, without = (
        np.vecdot(weights, (means - main_effects_fit(means, weights)) ** 2)
        for weights in (counts, counts * ~sparse)
    )
    return (without < with_them / 2) & (listed.lrt_df > 0)
