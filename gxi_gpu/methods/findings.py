"""What the methods beside the scan return, and the steps that they share."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gxi_gpu.errors import InputError
from gxi_gpu.native.bits import Array
from gxi_gpu.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    table: pd.DataFrame  # that of PREFIX.METHOD.tsv
    verdict: str
    null_maxima: Array = field(default_factory=lambda: np.empty(0))  # the best value in each permutation
    cells: pd.DataFrame | None = None  # of MDR's best model

    def __repr__(self) -> str:
        return f"<gxi findings: {self.verdict}>"


def name_columns(study: Study, combinations: list[Array]) -> pd.DataFrame:
    """ORDER, then SNP1, SNP2 and so on, as far as the largest combination goes."""
    ids = study.variants["id"].to_numpy()
    names = pd.DataFrame([dict(enumerate(ids[rows], 1)) for rows in combinations]).add_prefix("SNP")
    names.insert(0, "ORDER", list(map(len, combinations)))
    return names


def require_variants(study: Study, order: int) -> None:
    if study.n_variants < order:
        raise InputError(f"Order {order} needs {order} variants, and {study.source} has {study.n_variants}.")


def permutation_p(observed: Array, null: Array) -> Array:
    """NaN with no permutations."""
    reached = len(null) - np.searchsorted(np.sort(null), observed)
    return (1 + reached) / (len(null) + 1) if len(null) else np.full(np.shape(observed), np.nan)
