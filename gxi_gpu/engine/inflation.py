"""A check of the null model: a sample of the pairs, with the observed trait and with permuted ones.

Nearly every pair has no interaction, so the two should give the same statistics.
"""

from typing import NamedTuple

import numpy as np

from gxi_gpu.engine.combinations import combination_tile, count, in_parts, rows_at_once
from gxi_gpu.engine.job import Job
from gxi_gpu.io import log
from gxi_gpu.native.bits import Array
from gxi_gpu.stats import score
from gxi_gpu.study import Study
from gxi_gpu.study.ld import correlations

_FEWEST, _MOST = 1024, 8192  # pairs
_OF_THE_SCAN = 2**-14  # of its tables
_PERMUTATIONS = 8
_MOST_CALLS = 1 << 25  # pairs × samples, beyond the fewest pairs
_SHARES = 1 - 0.5 ** np.arange(1, 6.1, 0.25)  # the quantiles, from the median to the top 1.6%
_MOST_SIGNALS = 5
_TOLERATED = 1.05
_ERRORS = 4.0  # Student's t, with a one-sided p of 0.0026


class PairCheck(NamedTuple):
    n_pairs: int
    inflation: float  # the sum of the observed quantiles, over that of the permuted ones
    error: float  # its standard deviation in a study with no inflation
    observed: list[float]  # the quantiles
    permuted: list[float]

    @property
    def inflated(self) -> bool:
        return self.inflation > max(_TOLERATED, 1 + _ERRORS * self.error)


def check_pairs(job: Job) -> PairCheck | None:
    """None if the pairs are too few, or their statistics nearly all zero."""
    options, pairs = job.options, job.pairs
    if pairs.n_tested < _FEWEST or job.model.summary.nothing_to_test:
        return None
    n_tables = (
        pairs.n_tested + (job.sample.n_pairs if job.sample else pairs.n_tested) * options.n_permutations
    )
    wanted = min(n_tables * _OF_THE_SCAN, _MOST_CALLS / job.study.n_samples)
    members = pairs.sample(int(np.clip(wanted, _FEWEST, _MOST)))
    if not len(members):
        return None
    responses = job.response, job.model.permuted(options.seed, range(_PERMUTATIONS))
    parts = []
    for some in in_parts(members, min(rows_at_once(options.order, responses[1]), _FEWEST)):
        tile = combination_tile(job.study, some)
        parts.append(
            np.hstack([score(count(tile, own), job.plan).reshape(len(some), -1) for own in responses])
        )
    stats = _without_signals(job.study, members, np.concatenate(parts))
    if len(stats) < _FEWEST // 4:
        return None
    quantiles = np.quantile(stats, _SHARES, axis=0)
    observed, *permuted = quantiles.sum(axis=0)
    if min(permuted) <= 0:
        return None
    typical, error = np.mean(permuted), np.std(permuted, ddof=1) * np.sqrt(1 + 1 / _PERMUTATIONS)
    curves = quantiles[:, 0].tolist(), quantiles[:, 1:].mean(axis=1).tolist()
    check = PairCheck(len(stats), float(observed / typical), float(error / typical), *curves)
    log.info(
        f"Inflation of the statistic in {check.n_pairs:,} random {options.noun}s, against permutations: "
        f"{check.inflation:.3f} ± {check.error:.3f}."
    )
    if check.inflated:
        log.warning(
            f"The {options.noun}s are inflated, so P_FWER may be too small. Look for duplicated samples, "
            "and for relatives (--kinship), ancestry or batches (--covar, --strata) that the model lacks."
        )
    return check


def _without_signals(study: Study, members: Array, stats: Array) -> Array:
    """Through LD, a true signal can fill much of a small scan. A few that beat every permutation are cut.

    `stats` has a row for each pair: the observed statistic, and then the permuted ones.
    """
    by_chance = stats[:, 1:].max()
    for _ in range(_MOST_SIGNALS):
        if stats[:, 0].max(initial=0) <= by_chance:
            break
        rows, places = np.unique(members, return_inverse=True)
        echoes = np.ones(len(members), bool)
        for lead in members[stats[:, 0].argmax()]:
            echoes &= correlations(study, lead, rows)[places].any(axis=1)
        members, stats = members[~echoes], stats[~echoes]
    return stats
