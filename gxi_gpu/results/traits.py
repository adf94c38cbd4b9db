"""The results of several traits, as one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gxi_gpu.engine.peaks import LEAST_SAMPLED_P, far_p, scale_of
from gxi_gpu.io.log import counted
from gxi_gpu.native.bits import Array
from gxi_gpu.results.columns import loci_table
from gxi_gpu.results.data import ALPHA, ResultData


def study_wide_p(result: ResultData, n_traits: int) -> Array:
    """For each locus pair: Bonferroni's for the traits, which holds however they are correlated.

    The least P_FWER times many traits is above 0.05. So past every permutation, the fitted tail takes over.
    """
    leads, about = result.grouping.leads, result.about
    stat, p = result.listed.stat[leads], result.p_fwer[leads]
    if about.tail:
        p = np.minimum(p, about.tail.p(stat) + 2 * about.tail.error(stat))
    elif len(maxima := result.null_maxima):
        scale = scale_of(about.study.binary, result.options.cell_model), about.study.n_samples
        p = np.where(stat > maxima.max(), np.minimum(p, far_p(stat, maxima, *scale)), p)
    return np.clip(p * n_traits, LEAST_SAMPLED_P, 1)


class _Loaded(Mapping[str, Any]):
    def __init__(self, loaders: dict[str, Callable[[], Any]]) -> None:
        self._loaders = loaders

    def __getitem__(self, trait: str) -> Any:
        return self._loaders[trait]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __len__(self) -> int:
        return len(self._loaders)


@dataclass(frozen=True, eq=False, repr=False)
class Traits:
    """What a scan of several traits found: see `table`, `overview`, `results`, `skipped` and `verdict`."""

    loaders: dict[str, Callable[[], Any]]  # of each scanned trait's result, which may be on disk
    skipped: dict[str, str]  # why each unusable trait was

    @property
    def results(self) -> Mapping[str, Any]:
        """Each trait's `Result`, by its name."""
        return _Loaded(self.loaders)

    def tables(self) -> Iterator[pd.DataFrame]:
        """Each trait's rows of `table`, all with the same columns."""
        return (
            self._rows(name, result).reindex(columns=self._survey[1]) for name, result in self.results.items()
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """That of `PREFIX.traits.tsv`: every trait's locus pairs."""
        return pd.concat(self.tables(), ignore_index=True)

    @property
    def overview(self) -> pd.DataFrame:
        """A row for each trait, with its best locus pair; the most significant first."""
        return self._survey[0]

    @property
    def findings(self) -> pd.DataFrame:
        """The rows of `table` that are significant in their own trait."""
        return self._survey[2]

    def _rows(self, name: str, result: ResultData) -> pd.DataFrame:
        rows = loci_table(result)
        rows.insert(0, "TRAIT", name)
        return rows.assign(P_STUDY=study_wide_p(result, len(self.loaders)))

    @cached_property
    def _survey(self) -> tuple[pd.DataFrame, list[str], pd.DataFrame]:
        """In one pass, as the results may be too many to hold."""
        best, found, columns, by = [], [], dict[str, None](), ["P_STUDY", "P_FWER", "STAT"]
        for name, result in self.results.items():
            rows, about = self._rows(name, result), result.about
            columns |= dict.fromkeys(rows.columns.drop("P_STUDY"))
            found.append(rows.head(result.n_significant).copy())
            own = {"TRAIT": name, "KIND": about.trait.kind, "SAMPLES": about.study.n_samples}
            own |= {
                "SIGNALS": result.n_significant,
                "INFLATION": about.check.inflation if about.check else np.nan,
            }
            best.append(own | next(iter(rows.head(1).to_dict("records")), dict.fromkeys(by, np.nan)))
        order = {"by": by, "ascending": [True, True, False], "ignore_index": True}
        return (
            pd.DataFrame(best).sort_values(**order),
            [*columns, "P_STUDY"],
            pd.concat(found).sort_values(**order),
        )

    @property
    def verdict(self) -> str:
        traits, unusable = counted(len(self.loaders), "trait"), ""
        if self.skipped:
            unusable = f" {counted(len(self.skipped), 'more trait')} could not be scanned."
        if self.overview["P_STUDY"].isna().all():
            return f"The {traits} have no family-wise p-values.{unusable}"
        found = self.findings[self.findings["P_STUDY"] <= ALPHA]
        where = f", in {found['TRAIT'].nunique():,} of them" * bool(len(found))
        signals, verb = (
            counted(len(found), "signal") if len(found) else "no signal",
            "are" if len(found) > 1 else "is",
        )
        return (
            f"Adjusted for all pairs and {traits}, {signals} {verb} significant at {ALPHA}{where}.{unusable}"
        )

    def __repr__(self) -> str:
        return f"<gxi traits: {self.verdict}>"
