"""Which of the significant pairs are independent signals, and which are only shadows of those.

The best significant pair is a signal, and its cells enter the null model. Every listed pair that is
correlated with it is then scored again. The best pair that is still significant is the next signal.
"""

from typing import NamedTuple

import numpy as np

from gxi_gpu.engine.combinations import statistics
from gxi_gpu.io import log
from gxi_gpu.native import bits
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model import NullModel
from gxi_gpu.null_model.conditioning import cells_term, variant_limit
from gxi_gpu.options import StatisticOptions
from gxi_gpu.study import Study
from gxi_gpu.study.ld import correlations

_UNLINKED = 1e-3  # added to each r², so that a pair with one unlinked variant is still ranked by the other


class Contenders(NamedTuple):
    """A scan's listed pairs, best first."""

    members: Array
    stat: Array
    n_significant: int
    bar: float  # a statistic below this is not significant


def signal_owners(study: Study, model: NullModel, options: StatisticOptions, listed: Contenders) -> Array:
    """For each listed pair that the signals explain, the rank of the one in closest LD with it; or else −1.

    A signal owns itself. A pair that is not significant is explained only if it is correlated with a signal
    at every locus, and loses half its statistic.
    """
    members, stat, n_significant, bar = listed
    rows, places = np.unique(members, return_inverse=True)
    ranks, fit = np.arange(len(stat)), model.fitted.fit
    owners, explained = np.full(len(stat), -1), np.zeros(len(stat), bool)
    closest = np.zeros(len(stat))
    for _ in range(most := variant_limit(model.trait)):
        if explained[:n_significant].all():
            break
        lead = int(explained.argmin())
        owners[lead], explained[lead] = lead, True
        # (the lead's variants, pairs): the largest r² with any of each pair's variants.
        r2 = np.array([correlations(study, row, rows)[places].max(axis=1) for row in members[lead]])
        wholly, partly = r2.all(axis=0), r2.any(axis=0) & (ranks < n_significant)
        others = np.flatnonzero((wholly | partly) & (ranks > lead))
        fit = model.widened([cells_term(study, members[lead], "the cells")], fit)
        # Where the signal's own calls are missing, the model cannot take its effect out.
        uncalled = bits.pack(study.cells(members[lead, None])[0] == 3 ** members.shape[1])
        given = statistics(study.without(uncalled), members[others], model.trait.observed(fit), options)

        closeness = (r2 + _UNLINKED).prod(axis=0)
        closer = others[closeness[others] > closest[others]]
        owners[closer], closest[closer] = lead, closeness[closer]
        explained[others] |= given < np.where(others < n_significant, bar, stat[others] / 2)
    if not explained[:n_significant].all():
        log.warning(
            f"The samples allow the best {most} signals to be tested against one another. The significant "
            "pairs that are left are grouped by LD alone, so some may repeat a signal."
        )
    return np.where(explained, owners, -1)
