"""AMBIENCE (Chanda 2008): a greedy search by PAI, reported by KWII."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

from gxi_gpu.backends.protocol import Block, Tile
from gxi_gpu.engine import combinations as cells
from gxi_gpu.engine.resources import available_cores
from gxi_gpu.errors import InputError
from gxi_gpu.io import log
from gxi_gpu.methods.findings import Findings, name_columns, require_variants
from gxi_gpu.methods.information import PlainTrait
from gxi_gpu.methods.options import AmbienceOptions
from gxi_gpu.native.bits import Array
from gxi_gpu.stats.entropy import subsets
from gxi_gpu.study import Study, read_pair_list

MAX_CELLS = 10**12

Members = tuple[int, ...]


def run_ambience(study: Study, options: AmbienceOptions) -> Findings:
    trait, threads = PlainTrait(study, options.seed), options.threads or available_cores()
    with ThreadPoolExecutor(threads) as pool:
        kept = _search(study, trait, options, pool)
    listed = sorted({part for members in kept for part in subsets(members)}, key=lambda one: (len(one), one))
    parts = []
    for order in range(1, len(listed[-1]) + 1):
        members = np.array([one for one in listed if len(one) == order])
        parts.append(trait.summary(members))
        if options.pair_permutations:
            parts[-1]["P_PERM"] = trait.own_p_values(members, "kwii", options.pair_permutations, threads)
    table = name_columns(study, list(map(np.array, listed))).join(pd.concat(parts, ignore_index=True))
    table["KEPT"] = [int(one in kept) for one in listed]
    table = table.sort_values("KWII", ascending=False, kind="stable", ignore_index=True)
    best = table.iloc[0]
    names = " × ".join(best.filter(like="SNP").dropna())
    return Findings(
        table, f"Of {len(table):,} combinations, {names} has the largest KWII: {best['KWII']:.4g} bits."
    )


def _search(
    study: Study, trait: PlainTrait, options: AmbienceOptions, pool: ThreadPoolExecutor
) -> set[Members]:
    starts, tau = _starting_pairs(study, options), min(options.tau, study.n_variants)
    if options.theta * study.n_variants * 3**tau > MAX_CELLS:
        raise InputError(
            f"--theta {options.theta:,} and --tau {tau} are too much for {study.n_variants:,} variants. "
            "Lower them, or choose variants with --extract."
        )
    if not starts and options.theta < study.n_variants and tau > 1:
        log.info(
            "The search is greedy, and can miss pairs with no main effect; --start takes a scan's pairs."
        )
    kept: list[list[Members]] = [[()]]
    for order in range(1, tau + 1):
        best = _best_extensions(study, trait, kept[-1], options.theta, pool)
        kept.append(list(dict.fromkeys(best + starts * (order == 2))))
        log.info(f"Kept {len(kept[-1]):,} combinations of order {order}.")
    return {members for level in kept[1:] for members in level}


def _starting_pairs(study: Study, options: AmbienceOptions) -> list[Members]:
    if options.start is None:
        return []
    require_variants(study, 2)
    pairs = read_pair_list(getattr(options.start, "pairs", options.start)).pairs[: options.theta]
    rows = study.locate([name for pair in pairs for name in pair], "--start").reshape(-1, 2)
    return [tuple(sorted(pair)) for pair in rows.tolist() if pair[0] != pair[1]]


def _best_extensions(
    study: Study, trait: PlainTrait, parents: list[Members], theta: int, pool: ThreadPoolExecutor
) -> list[Members]:
    """The θ best by PAI of those that add one variant to a parent. Ties go by variant order."""
    order = len(parents[0]) + 1
    best, values = np.empty((0, order), np.int64), np.empty(0)
    step = cells.rows_at_once(order, trait.observed)
    for variants in cells.in_parts(np.arange(study.n_variants), step):
        partners = cells.combination_block(study, variants[:, None])
        found = list(pool.map(partial(_extend, study, trait, partners, theta), parents))
        best = np.concatenate([best, *(members for members, _ in found)])
        values = np.concatenate([values, *(pai for _, pai in found)])
        best, first_seen = np.unique(best, axis=0, return_index=True)
        chosen = np.argsort(-values[first_seen], kind="stable")[:theta]
        best, values = best[chosen], values[first_seen][chosen]
    return list(map(tuple, best.tolist()))


def _extend(
    study: Study, trait: PlainTrait, partners: Block, theta: int, parent: Members
) -> tuple[Array, Array]:
    """The θ best combinations of this parent with one of the partners, and their PAI."""
    members, variants = np.array([parent], np.int64), partners.members[:, 0]
    first, stop = np.array([[0], [len(variants)]], np.int32)
    pai = trait.information(
        Tile(cells.combination_block(study, members), partners, range(1), first, stop)
    ).pai()
    new = np.flatnonzero(~np.isin(variants, members))
    new = new[np.argsort(-pai[new], kind="stable")[:theta]]
    return np.sort(np.column_stack([members.repeat(len(new), axis=0), variants[new]])), pai[new]
