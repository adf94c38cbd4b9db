import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy

import gxi_gpu as gxi
from tests import support


def truth_of(tree, calls):
    """pandas reads the tree as it is printed."""
    return calls.eval(tree.replace("=", "==")).to_numpy()


def fit_of(true, y, binary):
    """The log likelihood of each row's split, up to a constant."""
    sides = [(own.sum(axis=-1), own @ y) for own in (true, ~true)]
    if not binary:
        return sum(total**2 / np.maximum(n, 1) for n, total in sides)
    return sum(xlogy(k, k) + xlogy(n - k, n - k) - xlogy(n, n) for n, k in sides)


def every_tree(calls, most):
    """What each tree of each size is true of, each pattern once."""
    trees = {1: np.vstack([calls.T > 0, calls.T == 0, calls.T == 2, calls.T < 2])}
    for size in range(2, most + 1):
        joined = [
            operator(trees[part][:, None], trees[size - part]).reshape(-1, len(calls))
            for part in range(1, size // 2 + 1)
            for operator in (np.logical_and, np.logical_or)
        ]
        packed = np.packbits(np.vstack(joined), axis=1)
        first = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1]
        trees[size] = np.unpackbits(packed[first], axis=1, count=len(calls)).astype(bool)
    return trees


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_best_tree_of_each_size(seed):
    rng, binary = np.random.default_rng(seed), seed % 2 == 0
    calls = pd.DataFrame(rng.binomial(2, 0.4, (200, 5)), columns=list("abcde"))
    y = (seed > 1) * ((calls.a > 0) ^ (calls.b > 0)).to_numpy() + rng.normal(size=200)  # noise alone, or XOR
    y = (y > 0.3).astype(float) if binary else y
    table = gxi.logic(calls, pheno=y, leaves=4, folds=2).table
    for size, trees in every_tree(calls.to_numpy(), 4).items():
        assert fit_of(truth_of(table.TREE[size], calls), y, binary) == pytest.approx(
            fit_of(trees, y, binary).max()
        )


def test_a_planted_tree_is_found_and_noise_gives_none(tmp_path):
    rng = np.random.default_rng(4)
    calls = pd.DataFrame(rng.binomial(2, 0.35, (1000, 30))).add_prefix("rs")
    true = ((calls.rs3 > 0) & (calls.rs11 == 0)) | (calls.rs20 == 2)
    sheet = calls.mask(rng.random(calls.shape) < 0.01).assign(
        status=(rng.random(1000) < 0.25 + 0.4 * true) * 1
    )
    sheet.to_csv(tmp_path / "panel.csv", index=False)
    support.gxi(
        "logic", tmp_path / "panel.csv", "--pheno-name", "status", "--leaves", 4, "--out", tmp_path / "r"
    )
    best = pd.read_csv(tmp_path / "r.logic.tsv", sep="\t").query("BEST == 1").iloc[0]
    assert best.TREE == "(rs11=0 and rs3>0) or rs20=2" and pytest.approx(0.65, abs=0.05) == best.MEAN_TRUE
    assert gxi.logic(calls, pheno=rng.integers(0, 2, 1000), leaves=2).verdict.startswith("No tree")
    with pytest.raises(gxi.InputError, match="at most 2,000,000 calls"):
        gxi.logic(rng.binomial(2, 0.3, (2001, 1000)), pheno=np.arange(2001) % 2)
