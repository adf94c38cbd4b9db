"""One method on one simulated study: what it tested, and the evidence for each."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gxi_gpu.backends.protocol import Response
from gxi_gpu.engine import combinations as cells
from gxi_gpu.engine import maxt
from gxi_gpu.engine.job import prepare
from gxi_gpu.engine.own_p import planned
from gxi_gpu.engine.scanning import search_shard
from gxi_gpu.formats.genotypes import count_genotypes
from gxi_gpu.methods import mdr, rpm
from gxi_gpu.methods.findings import permutation_p
from gxi_gpu.methods.information import PlainTrait
from gxi_gpu.methods.options import RpmOptions
from gxi_gpu.native.bits import Array
from gxi_gpu.options import RunOptions, ScanOptions, StatisticOptions
from gxi_gpu.simulation.power_options import PowerOptions
from gxi_gpu.simulation.simulating import Simulation
from gxi_gpu.stats import details, make_plan
from gxi_gpu.stats.tails import chi_square_neg_log10_p
from gxi_gpu.study import CodedTrait, Study
from gxi_gpu.study.calls import HeldCalls

FALSE_COMBINATIONS = 200  # tested in each study with --test pair; all of them if there are no more
ASYMPTOTIC = ("boost", "logistic")  # with --test pair these use their chi-square p-values

_LISTED = 10


class Trial(NamedTuple):
    combinations: Sequence[Any]  # each one's variants; best first, except with --test pair
    stat: Array
    p: Array | None  # None if it comes from the pooled permutations
    null: Array  # permuted statistics: one row for all the combinations, or one for each


def as_study(simulation: Simulation) -> Study:
    calls = np.concatenate([block.calls for block in simulation.blocks()])
    trait = CodedTrait("status", simulation.trait.astype(np.float64), "binary")
    variants = pd.DataFrame({"id": simulation.variants.id})
    counts = count_genotypes(calls, len(trait.values))
    return Study("the simulated study", variants, counts, trait, HeldCalls(calls, np.arange(len(calls))))


def run_trial(
    simulation: Simulation, method: str, options: PowerOptions, permutations: int, seed: int
) -> Trial:
    order = len(simulation.causal[0]) if simulation.causal else 2
    if method == "mdr":
        return _mdr(as_study(simulation), options, permutations, seed)
    if options.test == "pair":
        members = _true_and_false(simulation, order, np.random.default_rng(seed))
        return _own_tests(as_study(simulation), members, method, options, permutations, seed)
    # Pooled p-values are not known yet, so they cannot say whether a short list is enough.
    top = len(simulation.causal) + _LISTED * (100 if options.pool else 1)
    while True:
        search: dict[str, Any] = {"order": order, "top": top, "permutations": permutations, "seed": seed}
        if method == "rpm":
            trial = _rpm(as_study(simulation), RpmOptions(threads=options.threads, **search))
        else:
            trial = _scan(simulation, options, search | {"stat": method})
        # A list that is significant to its end may leave out a true combination that is significant too.
        cut_short = trial.p is not None and len(trial.p) == top and trial.p[-1] <= max(options.alphas())
        if not cut_short or set(map(frozenset, trial.combinations)) >= set(map(frozenset, simulation.causal)):
            return trial
        top *= 30


def _scan(simulation: Simulation, options: PowerOptions, search: dict[str, Any]) -> Trial:
    shared = [field.name for kind in (RunOptions, StatisticOptions) for field in dataclasses.fields(kind)]
    flags = {name: getattr(options, name) for name in (*shared, "pcs", "condition")} | search
    # Real variants may share a name, so the columns are named by their numbers.
    genotypes = simulation.genotypes.set_axis([f"v{row}" for row in range(simulation.variants.size)], axis=1)
    flags |= {} if simulation.times is None else {"event_name": "EVENT"}
    job = prepare(genotypes, ScanOptions(pheno=simulation.sheet, **flags))
    _, _, (stat, keys), records, _ = search_shard(job, (1, 1))
    columns = job.study.variants["id"].str[1:].to_numpy(int)
    maxima = maxt.null_maxima(records, search["permutations"] if len(stat) else 0)
    p = maxt.family_wise_p(stat, records, search["permutations"])
    return Trial(columns[job.pairs.members(keys)].tolist(), stat, p, maxima[None])


def _rpm(study: Study, settings: RpmOptions) -> Trial:
    found = rpm.search(study, settings)
    p = permutation_p(found.r_squared, found.maxima)
    return Trial(found.members.tolist(), found.r_squared, p, found.maxima[None])


def _mdr(study: Study, options: PowerOptions, permutations: int, seed: int) -> Trial:
    """The final model; with --test pair, the best of each order, against that order's permutations."""
    by_order = mdr.search(study, options, permutations, seed, options.threads or 1)
    if options.test == "pair":
        testing = np.array([models.testing for models in by_order])
        return Trial([models.members[0] for models in by_order], testing[:, 0], None, testing[:, 1:])
    final, testing = mdr.final_models(by_order)
    p = permutation_p(testing[:1], testing[1:])
    return Trial([by_order[final[0]].members[0]], testing[:1], p, testing[None, 1:])


def tested_count(n_variants: int, order: int, n_true: int) -> int:
    """About how many combinations --test pair tests in each study."""
    return min(math.comb(n_variants, order), FALSE_COMBINATIONS + n_true)


def _true_and_false(simulation: Simulation, order: int, rng: np.random.Generator) -> Array:
    n_variants = simulation.variants.size
    if math.comb(n_variants, order) <= FALSE_COMBINATIONS + len(simulation.causal):
        return np.array(list(itertools.combinations(range(n_variants), order)))
    chosen = {tuple(sorted(rows)) for rows in simulation.causal}
    while len(chosen) < FALSE_COMBINATIONS + len(simulation.causal):
        chosen.add(tuple(sorted(rng.choice(n_variants, order, replace=False))))
    return np.array(sorted(chosen))


def _own_tests(
    study: Study, members: Array, method: str, options: PowerOptions, permutations: int, seed: int
) -> Trial:
    trait, order = PlainTrait(study, seed), members.shape[1]
    settings = StatisticOptions.among(vars(options) | {"stat": "pai" if method == "rpm" else method})
    plan = make_plan(settings, order, binary=True)
    if method in ASYMPTOTIC:
        found = details(cells.count(cells.combination_tile(study, members), trait.observed), plan)
        df = found.df if method == "boost" else np.ones(len(members))
        p = np.nan_to_num(10.0 ** -chi_square_neg_log10_p(found.stat, df), nan=1.0)
        return Trial(members.tolist(), found.stat, p, np.empty((1, 0)))

    def scored(response: Response) -> Array:
        parts = cells.in_parts(members, cells.rows_at_once(order, response))
        tiles = (cells.combination_tile(study, part) for part in parts)
        if method == "rpm":
            return np.vstack([rpm.Partitioner(response).values(tile) for tile in tiles])
        return np.vstack([planned(plan, tile, response, np.full(len(tile.rows), -np.inf)) for tile in tiles])

    batches = (range(start, min(start + 1024, permutations)) for start in range(0, permutations, 1024))
    null = np.concatenate([scored(trait.permuted(batch)).ravel() for batch in batches])
    return Trial(members.tolist(), scored(trait.observed)[:, 0], None, null[None])
