"""Cox regression, with Efron's rule for ties and a baseline for each stratum."""

from typing import NamedTuple

import numpy as np

from gxi_gpu.native.bits import Array
from gxi_gpu.native.compiled import compiled

_MOST_STEPS, _LONGEST_STEP = 60, 5.0  # the latter in any sample's log hazard
_CONVERGED = 1e-9  # the fall in deviance that another step would bring
_LEAST_LOG_RISK = -600.0  # beside the largest; a smaller one would underflow
_REDUNDANT = 1e-9  # of a column's information, what the others must leave


class Hazards(NamedTuple):
    deviance: float  # −2 times the log of the partial likelihood
    expected: Array  # each sample's cumulative hazard at its own time
    risks: Array  # in the order of `RiskSets`, as is all below
    at_risk: Array  # for each event, the sum of the risks that it is compared with


class CoxFit(NamedTuple):
    coefficients: Array
    hazards: Hazards
    covariance: Array  # of the coefficients; nothing in the directions that cannot be estimated
    rank: int


class RiskSets:
    """The samples by stratum and then by falling time, so that a risk set is a run of them."""

    def __init__(self, times: Array, events: Array, strata: Array) -> None:
        self.events, self._order = events, np.lexsort((events, -times, strata))
        times, strata, self._died = (
            times[self._order],
            strata[self._order],
            np.flatnonzero(events[self._order]),
        )
        ends = np.flatnonzero((np.diff(times, append=np.inf) != 0) | (np.diff(strata, append=-1) != 0)) + 1
        tie = np.searchsorted(ends, np.arange(len(times)), side="right")
        self._begins = np.diff(strata, prepend=-1) != 0
        # For each event: the last sample of its risk set, and the first of the events that are tied with it.
        self._last, n_tied = ends[tie[self._died]] - 1, np.bincount(tie[self._died])[tie[self._died]]
        self._tied = self._last + 1 - n_tied
        self._gone = (self._died - self._tied) / n_tied  # Efron's share of those that is no longer at risk

    def _sums(self, values: Array) -> Array:
        """(rows, samples) → (rows, events), over each event's risk set."""
        totals = _running(np.array(values, order="C"), self._begins)
        before_ties = totals[:, self._tied - 1] * ~self._begins[self._tied]
        return (1 - self._gone) * totals[:, self._last] + self._gone * before_ties

    def at(self, log_hazards: Array) -> Hazards:
        ordered = np.maximum(log_hazards[self._order] - log_hazards.max(), _LEAST_LOG_RISK)
        size, risks = len(ordered), np.exp(ordered)
        at_risk = self._sums(risks[None])[0]
        # Each event adds to the baseline hazard of the run of samples at risk, which is summed from its end.
        steps = np.bincount(self._last, (1 - self._gone) / at_risk, size)
        steps = (
            steps + np.bincount(self._tied, self._gone / at_risk * ~self._begins[self._tied], size + 1)[1:]
        )
        baseline = _running(steps[None, ::-1].copy(), np.roll(self._begins, -1)[::-1].copy())[0, ::-1]
        expected = np.empty(size)
        expected[self._order] = risks * baseline
        return Hazards(2 * float(np.log(at_risk).sum() - ordered[self._died].sum()), expected, risks, at_risk)

    def fit(
        self, columns: Array, start: Array | None = None, ridge: float = 0.0, steps: int = _MOST_STEPS
    ) -> CoxFit:
        """Newton's method, with step-halving. `columns` is (coefficients, samples)."""
        columns = columns - columns.mean(axis=1, keepdims=True)
        coefficients = (
            np.zeros(len(columns)) if start is None else np.pad(start, (0, len(columns) - len(start)))
        )
        now, ordered, span = self.at(coefficients @ columns), columns[:, self._order], None
        for _ in range(steps):
            means, weighted = self._sums(ordered * now.risks) / now.at_risk, columns * np.sqrt(now.expected)
            squares = weighted @ weighted.T + ridge * np.eye(len(columns))
            information = squares - means @ means.T
            # Judged at the start, as a cell with no event loses its information on the way to infinity.
            span = _estimable(information, squares.diagonal()) if span is None else span
            values, vectors = np.linalg.eigh(span.T @ information @ span)
            root = span @ vectors / np.sqrt(np.maximum(values, 1e-13))
            covariance = root @ root.T
            step = covariance @ (scores := columns @ (self.events - now.expected) - ridge * coefficients)
            if step @ scores < _CONVERGED:
                break
            step, before = (
                step / max(np.ptp(step @ columns) / _LONGEST_STEP, 1),
                now.deviance + ridge * coefficients @ coefficients,
            )
            for length in 0.5 ** np.arange(30):
                now = self.at((tried := coefficients + length * step) @ columns)
                if now.deviance + ridge * tried @ tried <= before + 1e-12 * abs(before):
                    break
            coefficients = tried
        return CoxFit(coefficients, now, covariance, root.shape[1])


@compiled
def _running(values: Array, begins: Array) -> Array:
    """Each row's cumulative sums, in place. Each stratum starts afresh, or small risks would be lost."""
    for row in range(len(values)):
        for place in range(1, len(begins)):
            values[row, place] += 0.0 if begins[place] else values[row, place - 1]
    return values


def _estimable(information: Array, squares: Array) -> Array:
    """(columns, rank): a basis of the directions that have information, in which that is the identity."""
    scales = np.where(squares > 1e-12, squares, np.inf) ** -0.5
    values, vectors = np.linalg.eigh(information * np.outer(scales, scales))
    return scales[:, None] * vectors[:, values > _REDUNDANT] / np.sqrt(values[values > _REDUNDANT])
