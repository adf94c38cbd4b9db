"""Finding a result's variants in another cohort."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from gxi_gpu.engine.linkage import is_placed
from gxi_gpu.native.bits import Array
from gxi_gpu.study import Study
from gxi_gpu.study.alleles import DECISIVE_MAF, aligned, minor_frequency
from gxi_gpu.study.chromosomes import standard_names


class Counterpart(NamedTuple):
    row: int  # in the cohort; −1 if it cannot be used
    state: Literal["found", "ambiguous", "absent"]
    note: str = ""
    recode: bool = False  # the cohort's minor allele is the result's major one


def counterparts(
    variants: pd.DataFrame, frequencies: Array, study: Study, autosomes: int | None
) -> list[Counterpart]:
    """By name, or else by position. `frequencies` are those of the variants' minor alleles."""
    theirs, ours = (
        np.where(is_placed(own), standard_names(own["chrom"].fillna(""), autosomes), "")
        for own in (variants, study.variants)
    )
    positions, found = study.variants["pos"].to_numpy(np.int64, na_value=0), []
    for variant, chrom, frequency, row in zip(
        variants.itertuples(), theirs, frequencies, study.find(variants["id"]), strict=True
    ):
        # Names such as SNP1 are used for different variants in different files.
        rows = [row] if row >= 0 and (not chrom or ours[row] in (chrom, "")) else []
        rows += np.flatnonzero((ours == chrom) & (positions == variant.pos)).tolist() if chrom else []
        tries = [_compared(variant.id, variant.alleles, frequency, study, own) for own in dict.fromkeys(rows)]
        fate = f"is on chromosome {ours[row]}" if row >= 0 else study.fate_of and study.fate_of(variant.id)
        absent = Counterpart(-1, "absent", f"{variant.id} {fate or 'is not in the cohort'}")
        found.append(min(tries, key=lambda one: one.state != "found", default=absent))
    return found


def _compared(name: str, alleles: str, frequency: float, study: Study, row: int) -> Counterpart:
    own_name, own = study.variants[["id", "alleles"]].iloc[row]
    if row >= study.n_variants - study.n_factors:
        tertiles = own_name in study.exposures and alleles.count("≤") == own.count("≤")
        if tertiles or own.casefold() == alleles.casefold():
            return Counterpart(row, "found")
        return Counterpart(-1, "ambiguous", f"{name} has the levels {own}, not {alleles}")
    how = aligned(alleles, own, max(frequency, float(minor_frequency(study.counts[row, :3]))))
    if how.counted == "foreign":
        return Counterpart(-1, "ambiguous", f"{name} has the alleles {own}, not {alleles}")
    if how.counted == "unknown":
        return Counterpart(-1, "ambiguous", f"{name} is {alleles} with a frequency above {DECISIVE_MAF}")
    changes = [f"is named {own_name}"] * (own_name != name) + ["is on the other strand"] * how.other_strand
    changes += ["has the other minor allele"] * (how.counted == "other")
    return Counterpart(row, "found", f"{name} {', '.join(changes)}" * bool(changes), how.counted == "other")
