"""From integer tables to statistics. Every backend's tables come through here."""

import pkgutil
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gxi_gpu.native.bits import Array, aligned_zeros
from gxi_gpu.native.compiled import inner, kernel
from gxi_gpu.native.simd import Lanes, as_vectors
from gxi_gpu.native.tables import Tables
from gxi_gpu.registry import STATISTICS
from gxi_gpu.stats.boost import degrees_of_freedom, deviance
from gxi_gpu.stats.evidence import bound
from gxi_gpu.stats.logistic import product_effect
from gxi_gpu.stats.plan import Plan
from gxi_gpu.stats.table import LABEL, LANES, Table, canonical_arrangement, new_table, standardise

_DIGITS = 10
_NOISE = 1e-9
_POWERS_OF_TEN = np.array([10.0**exponent for exponent in range(-20, 21)])

# The facts: what is known of each table on the way in, and on the way out.
_N_BASIC = 3
_SQUARES, _FLOOR, _STAT = range(_N_BASIC)
# Only `details` has these. _OVER_CAP is positive if the cap acted, and _LABELS is the first of a row a cell.
_ARRANGEMENT, _OVER_CAP, _DF, _EFFECT, _ERROR, _LABELS = range(_N_BASIC, _N_BASIC + 6)


class Details(NamedTuple):
    stat: Array
    excess: Array  # by how much the cap lowered the statistic
    labels: Array  # (tables, cells), from MB-MDR: 1 high, −1 low, 0 neither
    df: Array  # occupied cells less the rank of the design
    effect: Array  # from the logistic test: the product's coefficient (if linear, in standard deviations)
    error: Array  # and its standard error


def score(tables: Tables, plan: Plan, floors: Array | float = -np.inf) -> Array:
    """Each table's statistic; −inf in place of one that is sure to be below its floor."""
    return _rounded(_facts(tables, plan, floors, _N_BASIC)[_STAT])


def details(tables: Tables, plan: Plan) -> Details:
    """Each table's statistic, with what is found on the way to it."""
    facts = _facts(tables, plan, -np.inf, _LABELS + tables.sums.shape[2])
    places = np.argsort(plan.arrangements, axis=1)[facts[_ARRANGEMENT].astype(int)]
    labels = np.take_along_axis(facts[_LABELS:].T, places, axis=1).astype(np.int8)
    excess, df = np.fmax(facts[_OVER_CAP], 0), facts[_DF].astype(int)
    return Details(_rounded(facts[_STAT]), excess, labels, df, facts[_EFFECT], facts[_ERROR])


def _facts(tables: Tables, plan: Plan, floors: Array | float, n_facts: int) -> Array:
    n_tables = len(tables.sums)
    room = aligned_zeros((n_facts, -(-n_tables // LANES), LANES), np.float64)
    facts = room.reshape(n_facts, -1)[:, :n_tables]
    facts[_SQUARES], facts[_FLOOR] = tables.squares, floors
    with np.errstate(all="ignore"):  # uncompiled, the branch that `np.where` drops may divide by zero
        _score_tables(np.ascontiguousarray(tables.sums), plan, new_table(plan), room)
    return facts


@kernel
def _score_tables(sums: Array, plan: Plan, table_room: Array, fact_room: Array) -> None:
    table, facts = as_vectors(table_room, LANES), as_vectors(fact_room, LANES)
    detailed = len(fact_room) > _N_BASIC
    for batch in range(facts.shape[1]):
        some = sums[batch * LANES : (batch + 1) * LANES]
        _load(some, plan.arrangements, table_room, fact_room[_ARRANGEMENT if detailed else _STAT, batch])
        varies = standardise(table, facts[_SQUARES, batch], plan.binary)
        most = np.where(varies, bound(table, plan) if plan.bounded else np.inf, 0.0)
        wanted = _with_slack(most) >= facts[_FLOOR, batch]
        value = np.where(varies, _statistic(table, plan) if np.any(wanted) else 0.0, 0.0)
        if len(plan.main_effects):
            # The second cap needs a fit, which only the tables that still reach their floors are worth.
            wanted = wanted & (_with_slack(value) >= facts[_FLOOR, batch])
            if np.any(wanted):
                most = np.minimum(most, deviance(table, plan.main_effects, plan))
        facts[_STAT, batch] = np.where(wanted, np.minimum(most, value) if plan.capped else value, -np.inf)
        if not detailed:
            continue
        facts[_OVER_CAP, batch] = value - _with_slack(most) if plan.capped else 0.0
        for cell in range(table.shape[1]):
            facts[_LABELS + cell, batch] = table[LABEL, cell]
        facts[_DF, batch] = degrees_of_freedom(table, plan)
        facts[_EFFECT, batch] = facts[_ERROR, batch] = np.nan
        if plan.product:
            # The sign of the effect, unlike the test, depends on which alleles are counted.
            _load(some, plan.arrangements[:1], table_room, fact_room[_EFFECT, batch])
            standardise(table, facts[_SQUARES, batch], plan.binary)
            facts[_EFFECT, batch], facts[_ERROR, batch] = product_effect(table, plan)


@inner
def _load(sums: Array, arrangements: Array, table_room: Array, chosen: Array) -> None:
    """Put each table in a lane, in its canonical arrangement. Lanes that are left over are emptied.

    `chosen` gets each one's arrangement. A caller with no use for that passes a row that it has yet to fill.
    """
    if len(sums) < LANES:
        table_room[:] = 0
    for lane in range(len(sums)):
        chosen[lane] = best = canonical_arrangement(sums[lane], arrangements)
        for place in range(sums.shape[2]):
            for row in range(4):
                table_room[row, place, lane] = sums[lane, row, arrangements[best, place]]


@inner
def _with_slack(most: Lanes) -> Lanes:
    return most * (1 + 1e-6) + 1e-6


def _chosen_among(names: list[str]) -> Callable[[Table, Plan], Lanes]:
    """Compiled code cannot index a list of functions, so this makes a chain of tests."""
    *others, last = names
    own = pkgutil.resolve_name(f"{__package__}.{STATISTICS[last].function}")
    if not others:
        return own
    number, otherwise = len(others), _chosen_among(others)
    return inner(lambda table, plan: own(table, plan) if plan.statistic == number else otherwise(table, plan))


_statistic = _chosen_among(list(STATISTICS))


def _rounded(values: Array) -> Array:
    """To ten digits, so that statistics that are equal in exact arithmetic tie."""
    sizes = np.abs(values)
    exponents = np.floor(np.log10(sizes.clip(_NOISE, 1e20))).astype(int)
    scale = _POWERS_OF_TEN.take(len(_POWERS_OF_TEN) // 2 + _DIGITS - 1 - exponents, mode="clip")
    return np.where(sizes < _NOISE, 0.0, np.rint(values * scale) / scale)
