"""Testing a result's locus pairs in another cohort."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri_exp

from gxi_gpu.engine.effects import dosage_steps, product_effects
from gxi_gpu.engine.resources import lone_matrix_thread, resources
from gxi_gpu.errors import InputError
from gxi_gpu.io.log import counted
from gxi_gpu.methods.counterparts import Counterpart, counterparts
from gxi_gpu.methods.options import ReplicateOptions
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model import NullModel, fit_null_model
from gxi_gpu.null_model.conditioning import variant_terms
from gxi_gpu.null_model.regression import added_z
from gxi_gpu.null_model.strong import LEAST_P
from gxi_gpu.results.columns import loci_table
from gxi_gpu.results.data import ALPHA, ResultData
from gxi_gpu.results.finishing import result_of_pairs
from gxi_gpu.results.wording import series
from gxi_gpu.stats.plan import genotype_counts, main_effects_fit
from gxi_gpu.study import Study
from gxi_gpu.study.alleles import minor_frequency, recoded

STATUSES = "replicated", "not replicated", "opposite", "ambiguous", "absent"


@dataclass(frozen=True, eq=False, repr=False)
class Replication:
    table: pd.DataFrame  # that of PREFIX.replication.tsv
    discovery: ResultData
    cohort: ResultData  # lists the pairs that could be tested, in the table's order and with its alleles

    @property
    def tested(self) -> pd.DataFrame:
        return self.table[self.table["Z"].notna()]

    @property
    def verdict(self) -> str:
        n, noun = self.table["STATUS"].value_counts(), f"locus {self.discovery.options.noun}"
        others = [f"{n[status]:,} {status}" for status in STATUSES[1:] if status in n]
        return (
            f"{n.get('replicated', 0):,} of {counted(len(self.table), noun)} replicated at a one-sided p of "
            f"{ALPHA}, adjusted for the {len(self.tested):,} tested{f'; {series(others)}' if others else ''}."
        )

    def __repr__(self) -> str:
        return f"<gxi replication: {self.verdict}>"


def count_to_replicate(result: ResultData, options: ReplicateOptions) -> int:
    if result.is_shard:
        raise InputError(f"{result.verdict} Replicate the merged result.")
    if not (count := min(options.loci or result.n_significant, len(result.grouping.leads))):
        raise InputError(
            f"The result has no significant {result.options.noun}. To try its best ones, give --loci N."
        )
    return count


def replicate_in(study: Study, result: ResultData, count: int, options: ReplicateOptions) -> Replication:
    """The best `count` locus pairs."""
    _check_cohort(study, result)
    leads, have = result.listed.take(result.grouping.leads[:count]), resources(options)
    rows, first, places = np.unique(leads.members, return_index=True, return_inverse=True)
    frequencies = minor_frequency(genotype_counts(leads.cells.counts)).flat[first]
    found = counterparts(result.variants.loc[rows], frequencies, study, options.autosome_num)
    members = np.array([own.row for own in found])[places]
    usable = (members >= 0).all(axis=1) & np.diff(np.sort(members)).all(axis=1)
    with lone_matrix_thread():
        model = fit_null_model(study, options, have.spare // 2, have.threads)
        study = recoded(study, np.unique([own.row for own in found if own.recode]).astype(np.intp))
        cohort = result_of_pairs(study, model, options, members[usable], have.threads)
        counts, patterns = cohort.listed.cells.counts, leads.cells.patterns()[usable]
        z = [_pattern_z(study, model, *own) for own in zip(members[usable], patterns, counts, strict=True)]
    # In the discovery's units, which differ if only one cohort has heterozygotes.
    units = (dosage_steps(leads.cells.counts[usable]) / dosage_steps(counts)).prod(axis=1)
    effects = product_effects(study, model, members[usable], counts, have.threads) * units
    columns = counts.sum(axis=1), *effects, np.array(z, np.float64)
    here = pd.DataFrame(dict(zip(("N", "BETA", "SE", "Z"), columns, strict=True)), np.flatnonzero(usable))
    table = _table(loci_table(result, slice(count)), here.reindex(range(count)))
    return Replication(
        table.assign(**_statuses(table, [[found[v] for v in own] for own in places])), result, cohort
    )


def _check_cohort(study: Study, result: ResultData) -> None:
    if study.trait.kind != result.about.trait.kind:
        raise InputError(
            f"The result's trait is {result.about.trait.kind}, and {study.trait.name!r} is "
            f"{study.trait.kind}, so effects cannot be compared. Choose the same trait with --pheno-name."
        )
    if study.fingerprint == result.about.study.fingerprint:
        raise InputError(f"{study.source} is the study that the result came from. Give other samples.")


def _pattern_z(study: Study, model: NullModel, members: Array, pattern: Array, counts: Array) -> float:
    """The score test of the discovery's pattern of interaction, given the variants' main effects."""
    if model.summary.nothing_to_test:
        return 0.0
    by_cell = np.append(pattern - main_effects_fit(pattern, counts), 0)  # the last is for missing calls
    if counts @ by_cell[:-1] ** 2 <= 1e-9 * (counts @ pattern**2):  # the cells that are filled cannot show it
        return 0.0
    fit = model.widened(variant_terms(study, members), model.fitted.fit)
    return added_z(fit, by_cell[study.cells(members[None])[0]])


def _table(discovery: pd.DataFrame, here: pd.DataFrame) -> pd.DataFrame:
    # Without UNIT, the result is of format 1. Any effect that it holds is in other units.
    there = discovery[["N", "BETA", "SE"] if "UNIT1" in discovery else ["N"]].reindex(
        columns=here.columns[:3]
    )
    columns: dict[str, Any] = {}
    for name in there:
        kind = "Int64" if name == "N" else "float64"
        columns |= {
            f"{name}_DISCOVERY": there[name].astype(kind),
            f"{name}_REPLICATION": here[name].astype(kind),
        }
    weights = there["SE"] ** -2, here["SE"] ** -2
    # Stouffer's method, since the product term that is pooled above would miss other shapes.
    z_there = -ndtri_exp(-np.log(10) * discovery["LRT_NEG_LOG10_P"])
    z_both = (np.sqrt(there["N"]) * z_there + np.sqrt(here["N"]) * here["Z"]) / np.sqrt(
        there["N"] + here["N"]
    )
    columns |= {
        "BETA_META": (weights[0] * there["BETA"] + weights[1] * here["BETA"]) / sum(weights),
        "SE_META": sum(weights) ** -0.5,
        "P_HET": _p(np.abs(there["BETA"] - here["BETA"]) / np.hypot(there["SE"], here["SE"]), 2),
        "Z": here["Z"],
        "P_REPLICATION": _p(here["Z"], here["Z"].count()),
        "P_META": _p(z_both, 1),
    }
    described = [
        discovery.filter(regex=rf"^{name}\d?$") for name in ("SNP", "LOCUS", "ALLELES", "UNIT", "GENE")
    ]
    return pd.concat([*described, discovery["P_FWER"], pd.DataFrame(columns)], axis=1)


def _p(z: pd.Series, times: int) -> pd.Series:
    return (times * ndtr(-z)).clip(LEAST_P, 1)


def _statuses(table: pd.DataFrame, found: list[list[Counterpart]]) -> dict[str, Any]:
    absent, z = [any(own.state == "absent" for own in pair) for pair in found], table["Z"]
    reached = table["P_REPLICATION"] <= ALPHA, _p(-z, z.count()) <= ALPHA
    chosen = np.select(
        [absent, z.isna(), *reached], ["absent", "ambiguous", "replicated", "opposite"], STATUSES[1]
    )
    return {"STATUS": chosen, "NOTE": ["; ".join(own.note for own in pair if own.note) for pair in found]}
