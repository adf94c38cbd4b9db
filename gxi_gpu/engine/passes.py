"""Where a scan stands in its two passes. It can stop anywhere, and go on from there."""

from collections.abc import Sequence
from typing import NamedTuple

from gxi_gpu.engine import maxt, peaks
from gxi_gpu.engine.maxt import Ranking, Records
from gxi_gpu.engine.quota import Quota
from gxi_gpu.engine.sample import Sample

OBSERVED = range(-1, 0)  # pass 1, as if it were the permutation before the first


class State(NamedTuple):
    """All that a scan has found so far."""

    batch: range  # the permutations in hand; empty once the scan is over
    position: int  # where in the grid they go on
    ranking: Ranking
    records: Records  # of every pair, or of a sample's neighbours
    peaks: Ranking  # of a sample's tiles


def merged(states: Sequence[State], quota: Quota, sample: Sample | None) -> State:
    """The finished shards of a scan, as one."""
    ranking, chosen = quota.choose(rankings := [s.ranking for s in states])
    records = maxt.merged(rankings, [s.records for s in states], chosen)
    highest = peaks.joined([s.peaks for s in states], sample.share if sample else 1)
    return states[0]._replace(ranking=ranking, records=records, peaks=highest)


class Schedule(NamedTuple):
    span: range
    quota: Quota
    permutations: int
    seed: int
    batch_size: int
    sample: Sample | None
    permuted_span: range  # of the sample's grid, if there is one

    def start(self) -> State:
        return State(OBSERVED, self.span.start, Ranking.empty(), Records.empty(), Ranking.empty())
