"""Which pairs a scan lists: the best ones, and the best one of each of the best regions.

Through LD, one strong signal can fill any list of the best pairs. The genome is therefore cut into bins, and
a region is all the pairs between two bins. Bins follow from the study alone, so shards agree on them.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gxi_gpu.engine.linkage import genome_order
from gxi_gpu.engine.maxt import Ranking, best_of
from gxi_gpu.engine.pairs import Pairs
from gxi_gpu.native.bits import Array
from gxi_gpu.study import Study

_FEWEST_BINS, _MOST_BINS, _VARIANTS_A_BIN = 48, 256, 32
_PAIRS_A_REGION = 4  # of --top
_MOST_REDUNDANT = 10_000  # LD is taken to make at most so many pairs count as one test


class Quota(NamedTuple):
    top: int
    order: int
    n_tested: int
    bins: Array  # for each of the study's variants

    @classmethod
    def of(cls, study: Study, pairs: Pairs, top: int) -> "Quota":
        tested = np.full(study.n_variants, not pairs.groups)
        for first, second in pairs.groups:
            tested[first] = tested[second] = True
        along = genome_order(study)[0]
        along = along[tested[along]]
        n_bins = np.clip(len(along) // _VARIANTS_A_BIN, _FEWEST_BINS, _MOST_BINS)
        bins = np.zeros(study.n_variants, np.int64)
        bins[along] = np.arange(len(along)) * n_bins // len(along)
        bins[study.n_variants - study.n_factors :] = _MOST_BINS + np.arange(study.n_factors)
        return cls(top, pairs.order, pairs.n_tested, bins)

    @property
    def n_regions(self) -> int:
        return -(-self.top // _PAIRS_A_REGION)

    @property
    def floor(self) -> float:
        """A smaller statistic cannot be significant, so no region is listed for it."""
        return NormalDist().inv_cdf(0.025 / max(self.n_tested / _MOST_REDUNDANT, 1)) ** 2

    def choose(self, parts: Sequence[Ranking]) -> tuple[Ranking, Array]:
        """The joint list, and where each of its pairs stands among the parts laid end to end."""
        both, places = best_of(parts, sum(len(part.key) for part in parts))
        kept = np.arange(len(places)) < self.top
        kept[self.region_leads(both)] = True
        return Ranking(both.stat[kept], both.key[kept]), places[kept]

    def region_leads(self, ranking: Ranking) -> Array:
        """The rank of the best pair in each of the best regions."""
        members = np.unravel_index(ranking.key[ranking.stat >= self.floor], (len(self.bins),) * self.order)
        regions = np.sort(self.bins[np.column_stack(members)], axis=1) @ (1 << 20) ** np.arange(self.order)
        return np.sort(np.unique(regions, return_index=True)[1])[: self.n_regions]

    def least(self, listed: Ranking) -> float:
        """A pair with a smaller statistic would not enter this list."""
        if len(listed.stat) < self.top:
            return -np.inf
        leads = self.region_leads(listed)
        return min(
            listed.stat[self.top - 1], listed.stat[leads[-1]] if len(leads) == self.n_regions else self.floor
        )
