"""From a whole scan's listed pairs to its signals and their effects. This is what needs the study again."""

import dataclasses

import numpy as np
import pandas as pd

from gxi_gpu.engine import maxt
from gxi_gpu.engine.describe import describe_pairs, describe_variants
from gxi_gpu.engine.effects import effect_sizes, exposure_effects, survival_curves
from gxi_gpu.engine.maxt import Ranking, Records
from gxi_gpu.engine.profiles import locus_profiles
from gxi_gpu.engine.resources import lone_matrix_thread
from gxi_gpu.engine.signals import Contenders, signal_owners
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model import NullModel
from gxi_gpu.null_model.markers import spread_out
from gxi_gpu.options import Options, ScanOptions
from gxi_gpu.results.about import about_study
from gxi_gpu.results.data import Data, ResultData, Signals
from gxi_gpu.results.loci import group_pairs
from gxi_gpu.study import Study

FEWEST_PROFILED, MOST_PROFILED = 10, 100  # locus pairs
_MAIN_EFFECTS = 10_000  # a result keeps so many of the strongest, and as many of the others


def result_of_pairs(
    study: Study, model: NullModel, options: Options, members: Array, threads: int
) -> ResultData:
    """As if a scan with no permutations had listed just these, in this order."""
    as_scan = ScanOptions.among(
        options.as_record() | {"permutations": 0, "order": members.shape[1], "env": None}
    )
    listed, about = (
        describe_pairs(study, model, as_scan, members, False, threads),
        about_study(study, model, as_scan, "cpu"),
    )
    return ResultData(
        listed, describe_variants(study, model, members), Records.empty(), Ranking.empty(), about, []
    )


def trimmed(result: Data) -> Data:
    """Beyond the best --top, the best pair of a region stays only if it is significant."""
    kept = np.arange(min(len(result.listed.stat), max(result.options.top, result.n_passing)))
    records = maxt.merged([Ranking(result.listed.stat, kept)], [result.records], kept)
    listed = result.listed.take(kept)
    variants = result.variants.loc[np.unique(listed.members)]
    return dataclasses.replace(result, listed=listed, variants=variants, records=records)


def with_signals(result: Data, study: Study, model: NullModel, threads: int) -> Data:
    listed, options, n_passing = result.listed, result.options, result.n_passing
    bar = min([result.bar, *listed.stat[:n_passing][-1:]])
    with lone_matrix_thread():
        owners = signal_owners(study, model, options, Contenders(listed.members, listed.stat, n_passing, bar))
        ranks = group_pairs(listed.members, result.variants, owners).leads
        leads = listed.take(ranks)
        best = leads.take(slice(np.clip((ranks < n_passing).sum(), FEWEST_PROFILED, MOST_PROFILED)))
        effects = effect_sizes(study, model, leads.members, leads.cells.counts, leads.lrt, threads)
        effects = effects.join(exposure_effects(study, model, best.members, best.cells.counts))
    profiles = locus_profiles(study, model.observed(), options, best.members)
    figures = profiles, _main_effects(result, study, model), survival_curves(study, model, best.members)
    return dataclasses.replace(result, signals=Signals(owners, effects, *figures))


def _main_effects(result: ResultData, study: Study, model: NullModel) -> pd.DataFrame:
    strengths = model.fitted.main_effects[: result.about.study.first_factor].astype(np.float32)
    strongest = np.argsort(-strengths, kind="stable")[:_MAIN_EFFECTS]
    rows = np.union1d(strongest, spread_out(len(strengths), _MAIN_EFFECTS))
    variants, names = study.variants.iloc[rows], [name for name, *_ in result.about.study.chromosomes]
    columns = {
        "row": rows,
        "chromosome": pd.Index(names, dtype=object).get_indexer(variants["chrom"].astype(object)),
        "pos": variants["pos"].to_numpy(np.int64, na_value=0),
        "neg_log10_p": strengths[rows],
    }
    return pd.DataFrame(columns)
