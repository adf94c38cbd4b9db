"""Logic regression (Ruczinski et al. 2003): one Boolean tree of genotypes that best predicts the trait."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from gxi_gpu.engine.resources import lone_matrix_thread
from gxi_gpu.errors import InputError
from gxi_gpu.io.log import counted
from gxi_gpu.methods.findings import Findings
from gxi_gpu.methods.logic_trees import Annealer, Tree, evaluate, spelt
from gxi_gpu.methods.mdr import assign_folds
from gxi_gpu.methods.options import LogicOptions
from gxi_gpu.native import bits
from gxi_gpu.native.bits import MISSING, Array
from gxi_gpu.study import Study

MAX_CALLS = 2_000_000


def run_logic(study: Study, options: LogicOptions) -> Findings:
    if study.n_variants * study.n_samples > MAX_CALLS:
        raise InputError(
            f"Logic regression takes at most {MAX_CALLS:,} calls, and there are {study.n_variants:,} "
            f"variants in {study.n_samples:,} samples. Choose a panel with --extract, or use gxi scan."
        )
    leaves, names = _leaves(study)
    y, binary, rng = study.trait.values, study.trait.kind == "binary", np.random.default_rng(options.seed)
    folds, losses = (
        assign_folds(study.trait, options.folds, options.seed),
        np.empty((options.leaves + 1, len(y))),
    )

    def best_trees(samples: Array, effort: int) -> "list[Tree | None]":
        return Annealer(leaves[:, samples], y[samples], binary, rng).best_of_each_size(options.leaves, effort)

    with lone_matrix_thread():
        for fold in range(options.folds):
            for size, tree in enumerate(best_trees(folds != fold, 1)):
                losses[size, folds == fold] = _losses(evaluate(tree, leaves), y, folds != fold, binary)[
                    folds == fold
                ]
        trees = best_trees(everyone := np.ones(len(y), bool), 3)
    table = pd.DataFrame(
        [
            _described(evaluate(tree, leaves), y, _losses(evaluate(tree, leaves), y, everyone, binary))
            for tree in trees
        ]
    )
    table.insert(0, "LEAVES", table.index)
    table.insert(1, "TREE", [spelt(tree, names) for tree in trees])

    # The smallest tree that is within one standard error of the best.
    excess = losses - losses[losses.sum(axis=1).argmin()]
    best = int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(y))))
    table = table.assign(TESTING=losses.mean(axis=1), BEST=(table.index == best).astype(int))
    if not best:
        return Findings(table, "No tree predicts the trait better than its mean does, in cross-validation.")
    gain = 1 - table["TESTING"][best] / table["TESTING"][0]
    samples, what = counted(table["N_TRUE"][best], "sample"), "deviance" if binary else "variance"
    return Findings(
        table,
        f"The best tree is {table['TREE'][best]}. It is true in {samples}, and trees of its size explain "
        f"{gain:.1%} of the {what} in cross-validation.",
    )


def _leaves(study: Study) -> tuple[Array, list[str]]:
    """(leaves, samples): each variant's dominant and recessive codings, and their opposites, if they vary."""
    calls = bits.unpack_integers(study.read_calls(np.arange(study.n_variants)), study.n_samples)
    calls = np.where(calls == MISSING, study.counts[:, :3].argmax(axis=1)[:, None], calls)
    codings = {">0": calls > 0, "=0": calls == 0, "=2": calls == 2, "<2": calls < 2}
    leaves = np.stack(list(codings.values()), axis=1).reshape(-1, study.n_samples)
    names = np.array([f"{name}{coding}" for name in study.variants["id"] for coding in codings], object)
    varies = leaves.any(axis=1) & ~leaves.all(axis=1)
    return leaves[varies], names[varies].tolist()


def _losses(true: Array, y: Array, training: Array, binary: bool) -> Array:
    """Each sample's deviance or squared error, if the mean on its side of the tree predicts it."""
    sizes, sums = (np.bincount(true[training], weights, 2) for weights in (None, y[training]))
    # One average sample is added to each side, so that no risk is 0 or 1.
    predicted = ((sums + y[training].mean()) / (sizes + 1))[true.astype(int)]
    return -2 * (xlogy(y, predicted) + xlogy(1 - y, 1 - predicted)) if binary else (y - predicted) ** 2


def _described(true: Array, y: Array, losses: Array) -> dict[str, Any]:
    means = {
        f"MEAN_{name}": y[own].mean() if own.any() else np.nan
        for name, own in (("TRUE", true), ("FALSE", ~true))
    }
    return {"N_TRUE": int(true.sum()), **means, "TRAINING": losses.mean()}
