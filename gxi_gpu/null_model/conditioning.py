"""Forward selection of the variants whose main effects enter the null model.

Selection runs among the variants that one pass finds promising. Its caller makes another, to look for more.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gxi_gpu.errors import InputError
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model.design import Term, categorical_term, variant_term
from gxi_gpu.null_model.regression import RIDGE, Fit
from gxi_gpu.null_model.single_variants import VariantTester, VariantTests
from gxi_gpu.null_model.trait import RegressedTrait
from gxi_gpu.study.lists import read_pair_list
from gxi_gpu.study.study import Study

MAX_CONDITIONED = 100
_SAMPLES_PER_VARIANT = 10
_MOST_PAIRS = 50
_SHORTLIST = 128


def variant_terms(study: Study, rows: Array) -> list[Term]:
    names = study.variants["id"].iloc[rows]
    calls = study.read_calls(rows)
    return [variant_term(name, planes, study.n_samples) for name, planes in zip(names, calls, strict=True)]


def cells_term(study: Study, rows: Array, what: str) -> Term:
    """An effect for each cell of one combination, and so its main effects too."""
    name = f"{what} of {' × '.join(study.variants['id'].iloc[rows])}"
    return categorical_term(name, study.cells(rows[None])[0], 3 ** len(rows))._replace(n_variants=len(rows))


def conditioned_pairs(study: Study, source: Any) -> Array:
    """The rows of the pairs of --condition-pairs, each once."""
    pairs = [] if source is None else read_pair_list(source).pairs
    if len(pairs) > _MOST_PAIRS:
        raise InputError(
            f"--condition-pairs lists {len(pairs):,} pairs; the limit is {_MOST_PAIRS}. Keep the significant "
            "rows of a loci.tsv."
        )
    names = [name for pair in pairs for name in pair]
    rows = study.locate(names, "--condition-pairs") if names else np.zeros(0, np.intp)
    return np.unique(np.sort(rows.reshape(-1, 2), axis=1), axis=0)


def variant_limit(trait: RegressedTrait) -> int:
    """More variants than the samples can bear would fit the noise."""
    return int(np.clip(trait.n_effective // _SAMPLES_PER_VARIANT, 5, MAX_CONDITIONED))


def select_variants(
    test: VariantTester,
    fit: Fit,
    tests: VariantTests,
    thresholds: Array,
    taken: list[int],
    room: int,
    add: Callable[[list[int]], Fit | None],
) -> tuple[int, int]:
    """How many variants were added, and how many significant ones were left for want of room.

    `tests` are of every variant against `fit`, and `thresholds` what each one's −log10 p must pass. `add`
    puts some in the model, and gives the new fit, or None if that leaves nothing to test.
    """
    pool, n_added = np.setdiff1d(np.arange(len(thresholds)), taken), 0
    tests = tests.take(pool)
    while True:
        # Those that are significant, best first, and then those that may become so.
        strength, needed = _rounded(tests.neg_log10_p), thresholds[pool]
        kept = np.flatnonzero(strength > 0.6 * needed)
        kept = kept[np.lexsort((pool[kept], -strength[kept], strength[kept] <= needed[kept]))]
        pool, significant = pool[kept], int((strength > needed).sum())
        if not significant or n_added >= room:
            return n_added, significant
        short = pool[: min(significant, _SHORTLIST)]
        picks = _pick(
            fit, variant_terms(test.study, short), tests.take(kept[: len(short)]), thresholds[short]
        )
        picks = picks[: room - n_added]
        n_added, refitted, pool = n_added + len(picks), add(pool[picks].tolist()), np.delete(pool, picks)
        if refitted is None or not len(pool):
            return n_added, 0
        fit, tests = refitted, test(refitted, pool)


def _rounded(strength: Array) -> Array:
    """Variants with the same calls then tie whatever the order of the sums, and the first is chosen."""
    return strength.astype(np.float32)


def _pick(fit: Fit, terms: list[Term], tests: VariantTests, thresholds: Array) -> list[int]:
    """The best candidates in turn, each tested given the earlier ones, with the fit's weights held fixed.

    That is accurate until the best candidate owes much of its signal to an earlier one, and stops there.
    """
    scores, variance = _joint_scores(fit, terms)
    columns = np.arange(len(scores)).reshape(-1, 2)

    def statistics() -> tuple[Array, Array]:
        inverses = np.linalg.inv(variance[columns[:, :, None], columns[:, None]] + RIDGE * np.eye(2))
        return np.einsum("vi,vij,vj->v", scores[columns], inverses, scores[columns]), inverses

    first = statistics()[0] + 1e-9
    picks: list[int] = []
    while True:
        now, inverses = statistics()
        left = np.maximum(now + 1e-9, 0) / first
        left[picks] = 0
        strength = _rounded(tests._replace(statistic=tests.statistic * left).neg_log10_p)
        best = int(strength.argmax())
        if picks and (strength[best] <= thresholds[best] or left[best] < 0.5):
            return picks
        picks.append(best)
        slopes = variance[:, columns[best]] @ inverses[best]
        scores -= slopes @ scores[columns[best]]
        variance -= slopes @ variance[columns[best]]


def _joint_scores(fit: Fit, terms: list[Term]) -> tuple[Array, Array]:
    """The scores of two columns for each term (zero if it has only one), and their variance given the fit."""
    size = 2 * len(terms)
    scores, product, sums = np.zeros(size), np.zeros((size, size)), np.zeros((size, fit.design.n_parameters))
    for block in fit.design.blocks():
        weights = fit.weights[block.samples]
        columns = np.zeros((size, len(weights)))
        for index, term in enumerate(terms):
            columns[2 * index : 2 * index + term.width] = term.columns(block.samples)
        scores += columns @ fit.residuals[block.samples]
        columns *= np.sqrt(weights)
        product += columns @ columns.T
        columns *= np.sqrt(weights)
        sums += block.sums(columns)
    loadings = fit.basis.from_sums(sums)
    return scores, product - loadings @ loadings.T
