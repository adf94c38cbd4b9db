"""Multifactor dimensionality reduction (Ritchie 2001), as the MB-MDR paper runs it.

With covariates or a measurement it is GMDR (Lou 2007), in which samples count by their residuals.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gxi_gpu.backends.protocol import Response
from gxi_gpu.engine.combinations import combinations
from gxi_gpu.engine.resources import resources
from gxi_gpu.errors import InputError
from gxi_gpu.io import log
from gxi_gpu.methods.cross_validation import EXACT_IN_FLOAT32, accuracies, train
from gxi_gpu.methods.findings import Findings, name_columns, permutation_p, require_variants
from gxi_gpu.methods.information import PlainTrait
from gxi_gpu.methods.options import CrossValidationOptions, MdrOptions
from gxi_gpu.native import bits
from gxi_gpu.native.bits import Array
from gxi_gpu.native.tables import WEIGHT_BITS
from gxi_gpu.null_model import NullModel, fit_null_model, trait_of
from gxi_gpu.study import CodedTrait, Study

MAX_WORK = 10**14  # samples and cells visited, over all combinations and permutations

_COLUMNS = 256
_WORK_AT_ONCE = 1 << 29  # a fraction of a second, so that Ctrl-C is heard


class Models(NamedTuple):
    """The best model of one order, for the observed trait and then for each permutation."""

    members: Array  # (columns, order)
    consistency: Array  # the folds in which it was best
    training: Array  # its mean balanced accuracy in those folds
    testing: Array


class _Weights:
    """How much of a case each sample is, or if negative how much of a control. In plain MDR, 1 or −1."""

    def __init__(self, study: Study, model: NullModel | None) -> None:
        self._trait, self._fit = (
            trait_of(study),
            model.fitted.fit if model and model.summary.adjusts else None,
        )
        strata = np.zeros(study.n_samples) if study.strata is None else study.strata
        self.groups = model.fitted.groups if model else pd.factorize(strata)[0]
        self.observed = self._of(self._trait.observed(self._fit))

    def permuted(self, seed: int, batch: range, groups: Array) -> Array:
        return self._of(self._trait.permuted(seed, batch, groups, self._fit))

    def _of(self, response: Response) -> Array:
        values = bits.unpack_integers(response.planes, response.n_samples)
        if response.binary and not self._fit:
            return 2 * values.astype(np.int8) - 1
        expected = values.mean(axis=1, keepdims=True)
        if response.weighted:
            expected = bits.unpack_integers(response.weights[0], response.n_samples) / 2**WEIGHT_BITS
        return (values - expected).astype(np.float32)


def run_mdr(study: Study, options: MdrOptions) -> Findings:
    have, model = resources(options), None
    given = options.strata, options.condition_pairs, None if options.kinship_keyword else options.kinship
    if options.automatic or len(study.covariates.columns) or any(own is not None for own in given):
        model = fit_null_model(study, options, have.spare // 2, have.threads)
        if model.summary.nothing_to_test:
            raise InputError(f"The null model's terms decide {study.trait.name}, so MDR has nothing to find.")
    if model or study.trait.kind != "binary":
        log.info("This is GMDR: each sample counts by its residual.")
    by_order = search(study, options, options.permutations, options.seed, have.threads, model)
    final, testing = final_models(by_order)
    table, weights = (
        name_columns(study, [models.members[0] for models in by_order]),
        _Weights(study, model).observed[0],
    )
    table = table.join(
        pd.DataFrame([_on_all_samples(study, models.members[0], weights) for models in by_order])
    )
    for title, name in (("TRAINING", "training"), ("TESTING", "testing"), ("CVC", "consistency")):
        table[title] = [getattr(models, name)[0] for models in by_order]
    table["BEST"] = (np.arange(len(table)) == final[0]).astype(int)
    table["P"] = np.where(table["BEST"], permutation_p(testing[0], testing[1:]), np.nan)
    table["HL"] = table.pop("HL")
    best = table.iloc[final[0]]
    verdict = (
        f"The best model is {', '.join(best.filter(like='SNP').dropna())}: it is chosen in {best['CVC']} of "
        f"{options.folds} folds, with a testing accuracy of {best['TESTING']:.4f}"
    )
    verdict += f" and p = {best['P']:.3g}." if options.permutations else "."
    cells = (
        PlainTrait(study)
        .cell_table(by_order[final[0]].members[0])
        .assign(HL=list(best["HL"].replace("|", "")))
    )
    return Findings(table, verdict, testing[1:], cells[cells["N"] > 0])


def _on_all_samples(study: Study, members: Array, weights: Array) -> dict[str, Any]:
    cell_of, n_cells = study.cells(members[None])[0], 3 ** len(members)
    sizes, cases, controls = (
        np.bincount(cell_of, own, n_cells)[:n_cells]
        for own in (None, weights.clip(0), -weights.clip(None, 0))
    )
    excess = cases * controls.sum() - controls * cases.sum()
    labels = np.where(sizes == 0, ".", np.where((excess >= 0) & (cases > 0), "H", "L"))
    return {
        "N": sizes.sum(),
        "ACCURACY": 0.5 + excess.clip(0).sum() / (2 * cases.sum() * controls.sum() or 1),
        "HL": "|".join(map("".join, labels.reshape(-1, 3))),
    }


def search(
    study: Study,
    options: CrossValidationOptions,
    permutations: int,
    seed: int,
    threads: int = 1,
    model: NullModel | None = None,
) -> list[Models]:
    """The whole procedure, for the trait and for each permutation."""
    require_variants(study, options.order_range().start)
    orders = [order for order in options.order_range() if order <= study.n_variants]
    _check_work(study, orders, options.folds, permutations)
    genotypes = bits.unpack_integers(study.read_calls(np.arange(study.n_variants)), study.n_samples)
    folds = assign_folds(study.trait, options.folds, seed)
    # Within folds, so that each keeps its share of the cases, as in the observed data.
    weights = _Weights(study, model)
    groups = pd.factorize(weights.groups * options.folds + folds)[0]

    batches = []
    with ThreadPoolExecutor(threads) as pool:
        for start in range(-1, permutations, threads * _COLUMNS):
            batch = range(max(start, 0), min(start + threads * _COLUMNS, permutations))
            columns = np.concatenate(
                [weights.observed] * (start < 0) + [weights.permuted(seed, batch, groups)]
            )
            parts = np.split(columns, range(_COLUMNS, len(columns), _COLUMNS))
            batches.append([_best_models(genotypes, order, parts, folds, pool) for order in orders])
    return [Models(*map(np.concatenate, zip(*parts, strict=True))) for parts in zip(*batches, strict=True)]


def final_models(by_order: list[Models]) -> tuple[Array, Array]:
    """For each column, which order's model is best, and its testing accuracy. A tie goes to the smallest."""
    final = np.argmax([_merit(models.consistency, models.testing) for models in by_order], axis=0)
    return final, np.choose(final, [models.testing for models in by_order])


def assign_folds(coded: CodedTrait, n_folds: int, seed: int) -> Array:
    """The samples are dealt out in the order of the trait, and equal ones at random."""
    trait, binary = coded.values, coded.kind == "binary"
    if (fewest := int(min(trait.sum(), len(trait) - trait.sum()) if binary else len(trait) // 2)) < n_folds:
        raise InputError(
            f"--folds is {n_folds}, but the smaller {'class' if binary else 'half'} has {fewest} samples, "
            "and each fold needs one. Ask for fewer folds."
        )
    shuffled = np.argsort(np.random.PCG64([seed, 1]).random_raw(len(trait)), kind="stable")
    folds = np.empty(len(trait), np.int32)
    folds[shuffled[np.argsort(trait[shuffled], kind="stable")]] = np.arange(len(trait)) % n_folds
    return folds


def _work(n_samples: int, order: int, n_folds: int) -> int:
    return n_samples + n_folds * min(3**order, n_samples)


def _check_work(study: Study, orders: list[int], n_folds: int, permutations: int) -> None:
    counts = {order: math.comb(study.n_variants, order) for order in orders}
    plan = f"{sum(counts.values()):,} combinations of {study.n_variants:,} variants"
    # Sorting a combination's samples costs as much as some tens of columns do.
    work = (permutations + 32) * sum(
        n * _work(study.n_samples, order, n_folds) for order, n in counts.items()
    )
    if work > MAX_WORK:
        raise InputError(
            f"{plan}, with {permutations:,} permutations, are too much for MDR. Lower --orders or "
            "--permutations, choose variants with --extract, or use gxi scan."
        )
    log.info(f"Plan: {plan}, in {n_folds} folds, with {permutations:,} permutations.")


def _merit(consistency: Array, testing: Array) -> Array:
    return consistency + testing / 2


def _best_models(
    genotypes: Array, order: int, parts: list[Array], folds: Array, pool: ThreadPoolExecutor
) -> Models:
    searches = [_FoldSearch(genotypes, order, weights, folds) for weights in parts]
    step = max(1, _WORK_AT_ONCE // (_COLUMNS * _work(len(folds), order, int(folds.max()) + 1)))
    for candidates in combinations(len(genotypes), order, step):
        list(pool.map(_FoldSearch.consider, searches, [candidates] * len(searches)))
    return Models(*map(np.concatenate, zip(*pool.map(_FoldSearch.models, searches), strict=True)))


class _FoldSearch:
    """Each fold's best combination so far, for some columns of labels."""

    def __init__(self, genotypes: Array, order: int, weights: Array, folds: Array) -> None:
        self._genotypes, self._weights, self._folds = genotypes, weights, folds
        low, span = weights.min(axis=1), np.ptp(weights, axis=1)
        cases = (weights.T > 0).view(np.uint8) if weights.dtype == np.int8 else (weights.T - low) / span
        self._by_sample = np.ascontiguousarray(cases)
        inside = np.array([self._by_sample[folds == fold].sum(axis=0) for fold in range(folds.max() + 1)])
        self._totals = (inside.sum(axis=0) - inside).astype(
            np.float32 if len(folds) <= EXACT_IN_FLOAT32 else np.float64
        )
        self._gains, self._winners = np.full(inside.shape, -1.0), np.zeros((*inside.shape, order), np.int64)

    def consider(self, candidates: Array) -> None:
        train(
            self._genotypes,
            candidates,
            self._by_sample,
            self._folds,
            self._totals,
            self._gains,
            self._winners,
        )

    def models(self) -> Models:
        winners, columns = self._winners, np.arange(len(self._weights))
        same = (winners[:, None] == winners[None]).all(axis=-1)
        consistency = same.sum(axis=1)
        training, testing = (
            np.round((same * accuracy).sum(axis=1) / consistency, 10)
            for accuracy in accuracies(self._genotypes, winners, self._weights, self._folds)
        )
        fold = _merit(consistency, testing).argmax(axis=0)
        return Models(*(values[fold, columns] for values in (winners, consistency, training, testing)))
