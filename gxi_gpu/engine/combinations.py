"""Tables of combinations of any order, from the scan's exact counting."""

import itertools
from collections.abc import Iterator

import numpy as np

from gxi_gpu.backends.blocks import every_table, make_block
from gxi_gpu.backends.choice import host_counter
from gxi_gpu.backends.protocol import Block, Response, Tile
from gxi_gpu.native.bits import Array
from gxi_gpu.native.tables import Tables
from gxi_gpu.options import StatisticOptions
from gxi_gpu.stats import make_plan, score
from gxi_gpu.study import Study

_CELLS_AT_ONCE = 1 << 19
_WORDS_AT_ONCE = 1 << 21
_SCORED_AT_ONCE = 2048


def combination_block(study: Study, members: Array) -> Block:
    return make_block(members, [study.read_calls(own) for own in members.T], study.n_samples, by_size=False)


def combination_tile(study: Study, members: Array) -> Tile:
    place = np.arange(len(members), dtype=np.int32)
    anchors, partners = combination_block(study, members[:, :-1]), combination_block(study, members[:, -1:])
    return Tile(anchors, partners, range(len(members)), place, place + 1)


def count(tile: Tile, response: Response) -> Tables:
    """Each combination's table under each column of the response, the column varying fastest."""
    return host_counter().count(tile, response, every_table(tile, response.n_columns))


def statistics(study: Study, members: Array, response: Response, options: StatisticOptions) -> Array:
    """Of any number of combinations, under a response of one column."""
    plan = make_plan(options, members.shape[1], *response.form)
    parts = in_parts(members, min(rows_at_once(plan.order, response), _SCORED_AT_ONCE))
    return np.concatenate(
        [[], *(score(count(combination_tile(study, some), response), plan) for some in parts)]
    )


def rows_at_once(order: int, response: Response) -> int:
    """How many combinations to count in one call, so that their planes and tables stay small."""
    by_tables, by_planes = _CELLS_AT_ONCE // response.n_columns, _WORDS_AT_ONCE // response.planes.shape[-1]
    return max(1, min(by_tables, by_planes) // 3**order)


def in_parts(rows: Array, size: int) -> list[Array]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def combinations(n_variants: int, order: int, size: int) -> Iterator[Array]:
    """Every combination, in variant order, `size` at a time."""
    numbers = itertools.chain.from_iterable(itertools.combinations(range(n_variants), order))
    while len(part := np.fromiter(itertools.islice(numbers, size * order), np.int64)):
        yield part.reshape(-1, order)
