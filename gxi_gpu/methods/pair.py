"""Everything about one combination."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxi_gpu.engine import combinations as cells
from gxi_gpu.engine.own_p import own_p_values
from gxi_gpu.engine.resources import resources
from gxi_gpu.errors import InputError
from gxi_gpu.io import log
from gxi_gpu.methods.findings import name_columns
from gxi_gpu.methods.information import PlainTrait
from gxi_gpu.methods.options import PairOptions
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model import NullModel, fit_null_model
from gxi_gpu.null_model.trait import RegressedTrait
from gxi_gpu.options import flag, split_names
from gxi_gpu.registry import STATISTICS
from gxi_gpu.results.columns import loci_table
from gxi_gpu.results.data import ResultData
from gxi_gpu.results.finishing import result_of_pairs, with_signals
from gxi_gpu.stats import details, make_plan
from gxi_gpu.stats.entropy import subsets
from gxi_gpu.stats.mbmdr import LETTERS
from gxi_gpu.stats.tails import chi_square_neg_log10_p
from gxi_gpu.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Combination:
    variants: pd.DataFrame  # id, chrom, pos and alleles, in the order given
    cells: pd.DataFrame  # a row for each cell, the first variant varying slowest
    statistics: pd.DataFrame  # a row for each statistic, on the chi-square scale
    spectrum: pd.DataFrame  # KWII and PAI of every subset, in bits
    stat: str  # the statistic that was permuted
    p: float  # its own permutation p-value; NaN with no permutations
    result: ResultData | None  # what `gxi.plot` draws; None for over three variants, or over two classes

    @property
    def verdict(self) -> str:
        value = self.statistics.set_index("STATISTIC").loc[self.stat, "STAT"]
        own = f" Its own permutation p is {self.p:.3g}, not adjusted for any search."
        return f"{' × '.join(self.variants['id'])} has {self.stat} {value:.6g}.{own * (self.p > 0)}"

    def __repr__(self) -> str:
        return f"<gxi combination: {self.verdict}>"


def examine(study: Study, names: list[str], options: PairOptions) -> Combination:
    members, trait = study.locate(names, "gxi pair")[None], PlainTrait(study, options.seed)
    have = resources(options)
    tile, p, result = cells.combination_tile(study, members), np.nan, None
    information = trait.information(tile)
    table, regressed = trait.cell_table(members[0]), isinstance(trait.trait, RegressedTrait)
    if not regressed or len(names) > 3:
        case = "more than three variants" if regressed else "a trait with more than two classes"
        stat = _information_only(study, options, case)
        statistics = pd.DataFrame(
            {"STATISTIC": ["kwii", "pai"], "STAT": [information.kwii()[0], information.pai()[0]]}
        )
        if options.permutations:
            p = trait.own_p_values(members, stat, options.permutations)[0]
    else:
        stat, model = options.stat, fit_null_model(study, options, have.spare // 2, have.threads)
        for pair in model.summary.strong:
            if pair.scale == "haplotype" and {pair.snp1, pair.snp2} <= set(names):
                log.warning(
                    f"The null model holds {pair.snp1} × {pair.snp2} as a haplotype effect, as they are in "
                    "LD with one signal. Nothing is left to test; --condition none tests them anyway."
                )
        result = with_signals(result_of_pairs(study, model, options, members, 1), study, model, 1)
        statistics, table["HLO"] = (
            _statistics(study, model, result, options),
            LETTERS[result.listed.labels[0]],
        )
        if options.permutations and not model.summary.nothing_to_test:
            plan = make_plan(options, len(names), *model.observed().form)
            p = own_p_values(study, model, plan, members, options.permutations, options.seed)[0]
    statistics.insert(2, "P_PERM", np.where(statistics["STATISTIC"] == stat, p, np.nan))

    parts = subsets(tuple(range(len(names))))
    spectrum = name_columns(study, [members[0, list(part)] for part in parts])
    spectrum["KWII"] = [information.in_bits(information.kwii(part))[0] for part in parts]
    spectrum["PAI"] = [information.in_bits(information.pai(part))[0] for part in parts]
    variants = study.variants.iloc[members[0]][["id", "chrom", "pos", "alleles"]].reset_index(drop=True)
    return Combination(variants, table, statistics, spectrum, stat, float(p), result)


def _information_only(study: Study, options: PairOptions, case: str) -> str:
    asked = {
        "covar" if options.covar_name is None else "covar_name": len(study.covariates.columns),
        "pcs": str(options.pcs) not in ("auto", "0"),
        "condition": set(map(str.lower, split_names(options.condition))) - {"auto", "none"},
        "kinship": not options.kinship_keyword,
        "model": options.model is not None,
        "stat": options.stat not in ("mbmdr", "kwii", "pai"),
    }
    for name in filter(asked.get, asked):
        raise InputError(
            f"For {case} there are only KWII and PAI, with no null model. Leave out {flag(name)}."
        )
    log.info(f"For {case} there are only KWII and PAI, with no null model.")
    return "pai" if options.stat == "pai" else "kwii"


def _statistics(study: Study, model: NullModel, result: ResultData, options: PairOptions) -> pd.DataFrame:
    """Each statistic as a scan ranks by it, and then the regression tests."""
    response, members, rows = model.observed(), result.listed.members, []
    tables = cells.count(cells.combination_tile(study, members), response)
    for stat in STATISTICS:
        settings = dataclasses.replace(options, stat=stat)
        found = details(tables, make_plan(settings, members.shape[1], *response.form))
        rows.append({"STATISTIC": stat, "STAT": found.stat[0], "CAPPED": int(found.excess[0] > 0)})
    tests, sizes = [("lrt", result.listed.lrt, result.listed.lrt_df, dict[str, Array]())], loci_table(result)
    for name, ending in (("product", ""), ("product_per_unit", "_PER_UNIT")):
        if f"BETA{ending}" in sizes:
            effect, error = sizes[[f"BETA{ending}", f"SE{ending}"]].to_numpy().T
            tests.append((name, (effect / error) ** 2, np.ones(1), model.trait.effect_columns(effect, error)))
    for name, value, degrees, more in tests:
        test = {"STAT": value, "DF": degrees, "NEG_LOG10_P": chi_square_neg_log10_p(value, degrees), **more}
        rows.append({"STATISTIC": name} | {title: values[0] for title, values in test.items()})
    return pd.DataFrame(rows).astype({"CAPPED": "Int64", "DF": "Int64"})
