"""Boolean trees, and the search for the best by simulated annealing."""

from typing import TypeAlias

import numpy as np
from scipy.special import entr

from gxi_gpu.native.bits import Array

# A leaf's number, or an operator with two branches. Every leaf has its opposite, so no NOT is needed.
Tree: TypeAlias = "int | tuple[str, Tree, Tree]"
Route = tuple[int, ...]  # from the root to a node: 1 for the first branch, and 2 for the second

_OPERATORS = "and", "or"
_STEPS = 100  # for each leaf of a tree
_HOTTEST, _COLDEST = 0.15, 0.3  # a share of the best gain so far; and units of chi-square


def evaluate(tree: "Tree | None", leaves: Array, forced: Route | None = None, value: bool = False) -> Array:
    """The samples in which the tree is true. The node at `forced` is taken to have `value`."""
    if tree is None or forced == ():
        return np.full(leaves.shape[1], value)
    if isinstance(tree, int):
        return leaves[tree]
    first, second = (
        evaluate(branch, leaves, forced[1:] if forced and forced[0] == side else None, value)
        for side, branch in ((1, tree[1]), (2, tree[2]))
    )
    return first & second if tree[0] == "and" else first | second


def spelt(tree: "Tree | None", names: list[str], within: str | None = None) -> str:
    if tree is None or isinstance(tree, int):
        return "" if tree is None else names[tree]
    text = f" {tree[0]} ".join(sorted(spelt(branch, names, tree[0]) for branch in tree[1:]))
    return text if within in (None, tree[0]) else f"({text})"


def _nodes(tree: Tree, route: Route = ()) -> list[tuple[Route, Tree]]:
    if isinstance(tree, int):
        return [(route, tree)]
    return [(route, tree), *_nodes(tree[1], (*route, 1)), *_nodes(tree[2], (*route, 2))]


def _replaced(tree: Tree, route: Route, new: Tree) -> Tree:
    if not route or isinstance(tree, int):
        return new
    operator, first, second = tree
    if route[0] == 1:
        return operator, _replaced(first, route[1:], new), second
    return operator, first, _replaced(second, route[1:], new)


class Annealer:
    """A step prunes one leaf, and grows another. One matrix product tries every leaf in every place."""

    def __init__(self, leaves: Array, y: Array, binary: bool, rng: np.random.Generator) -> None:
        self._leaves, self._matrix, self._binary, self._rng = leaves, leaves.astype(np.float32), binary, rng
        scaled = y if binary else (y - y.mean()) / (y.std() or 1)
        self._summands = np.array([np.ones(len(y)), scaled], np.float32)

    def best_of_each_size(self, most_leaves: int, effort: int) -> "list[Tree | None]":
        """From no leaf up. Of trees that split the samples alike, each is true where the trait is higher."""
        best: Tree = int(self._gains(self._summands @ self._matrix.T).argmax())
        trees: list[Tree | None] = [None, best]
        for size in range(2, most_leaves + 1):
            start, n_steps = self._grown(best, 0), _STEPS * size
            best = max((self._annealed(*start, n_steps) for _ in range(effort)), key=lambda found: found[1])[
                0
            ]
            trees.append(best)
        return trees

    def _annealed(self, tree: Tree, gain: float, n_steps: int) -> tuple[Tree, float]:
        best = tree, gain
        for temperature in np.geomspace(max(_HOTTEST * gain, 4), _COLDEST, n_steps):
            nodes = dict(_nodes(tree))
            routes = [route for route, node in nodes.items() if isinstance(node, int)]
            *parent, side = routes[self._rng.integers(len(routes))]
            pruned = _replaced(tree, tuple(parent), nodes[(*parent, 3 - side)])
            tree, gain = self._grown(pruned, temperature)
            best = (tree, gain) if gain > best[1] + 1e-9 else best
        return best

    def _grown(self, tree: Tree, temperature: float) -> tuple[Tree, float]:
        """With one more leaf, drawn in proportion to exp(gain / temperature); and the gain."""
        nodes, now = _nodes(tree), evaluate(tree, self._leaves)
        # With AND at a node, the tree is as it was where the new leaf is true, and as if the node were false
        # elsewhere. With OR, it is as if the node were true where the leaf is, and as it was elsewhere.
        if_false, if_true = (
            np.array([evaluate(tree, self._leaves, route, value) for route, _ in nodes])
            for value in (False, True)
        )
        base = np.concatenate([if_false, np.broadcast_to(now, if_false.shape)])
        added = np.concatenate([now & ~if_false, if_true & ~now]) * self._summands[:, None]
        gains = self._gains((self._summands @ base.T)[..., None] + added @ self._matrix.T)
        chosen = np.unravel_index(
            (gains + temperature * self._rng.gumbel(size=gains.shape)).argmax(), gains.shape
        )
        operator, (route, node) = _OPERATORS[chosen[0] // len(nodes)], nodes[chosen[0] % len(nodes)]
        return _replaced(tree, route, (operator, node, int(chosen[1]))), float(gains[chosen])

    def _gains(self, sums: Array) -> Array:
        """The likelihood-ratio statistic of splits whose true side has these (2, ...) samples and sum."""
        (n, k), (size, total) = sums.astype(np.float64), self._summands.sum(axis=1, dtype=np.float64)
        if self._binary:
            sides = [(size, total), (n, k), (size - n, total - k)]
            whole, one, other = (2 * (entr(cases) + entr(own - cases) - entr(own)) for own, cases in sides)
            gains = whole - one - other
        else:
            gains = -size * np.log(np.maximum(1 - k**2 / np.maximum(n * (size - n), 1), 1e-12))
        return np.where(k * size > n * total, gains, 0)
