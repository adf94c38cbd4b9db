"""What the engine asks of a backend: find the tables that might matter, and count them exactly.

Backends know no statistic. A table has one cell for each combination of genotypes, the first variant
varying slowest, and covers the samples that have every call.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gxi_gpu.native.bits import Array, Planes
from gxi_gpu.native.tables import Tables


@dataclass(frozen=True, eq=False)
class Block:
    """Rows that each sort the samples into cells: 3 for a variant, 9 for a pair that anchors triples.

    A row's commonest cell is not stored, as it follows from the others. `classes` holds the other cells,
    and then the samples with a missing call, so it has as many planes as the row has cells.
    """

    members: NDArray[np.int64]  # (rows, 1 or 2): the study's variants that make each row
    classes: Planes  # (rows, cells, words)
    cell_of: NDArray[np.int8]  # (rows, cells): the commonest cell, then the cell of each stored class
    has_missing: bool
    derived: dict[Hashable, Any] = field(default_factory=dict)  # what backends make of it

    def __len__(self) -> int:
        return len(self.members)

    @property
    def n_occupied(self) -> int:
        """The stored classes, less the missing one if it is empty in every row."""
        return self.classes.shape[1] - (not self.has_missing)


@dataclass(frozen=True, eq=False)
class Response:
    """What a backend sums: labels with risks, or integer scores. Its columns are observed or permuted.

    Every per-sample number is an unsigned integer in bit planes, so every sum is exact on every backend.
    All columns have the same sum; those of scores hold the same values in another order.
    """

    n_samples: int
    planes: Planes  # (columns, bits, words): 1 bit for labels, and SCORE_BITS for scores
    # (2, WEIGHT_BITS, words): each sample's risk p, and p·(1−p) rounded down, in units of 2**-WEIGHT_BITS.
    # (2, 0, words) with no null model, and for scores.
    weights: Planes
    observed: bool
    low_thresholds: bool = False  # many tables will come near them, so a more exact sieve pays
    skew: float = 0.0  # of scores whose statistic is to be capped for it
    derived: dict[Hashable, Any] = field(default_factory=dict)  # what backends make of it

    @property
    def n_columns(self) -> int:
        return len(self.planes)

    @property
    def binary(self) -> bool:
        return self.planes.shape[1] == 1

    @property
    def weighted(self) -> bool:
        return self.weights.shape[1] > 0

    @property
    def form(self) -> tuple[bool, bool, float]:
        """What a statistic's plan needs to know."""
        return self.binary, self.weighted, self.skew


@dataclass(frozen=True, eq=False)
class Tile:
    """Anchor row `rows[i]` with each partner row from `first[i]` up to, but not including, `stop[i]`."""

    anchors: Block
    partners: Block  # always single variants
    rows: range
    first: NDArray[np.int32]
    stop: NDArray[np.int32]

    @cached_property
    def n_pairs(self) -> int:
        return int((self.stop - self.first).sum(dtype=np.int64))

    @property
    def has_missing(self) -> bool:
        return self.anchors.has_missing or self.partners.has_missing


class Sieve(NamedTuple):
    """A table may be dropped only if its bound is provably below its column's threshold.

    Labels: the bound is the sum of the cells' G² terms, less the larger of the anchor's and the
    partner's own sums if `less_margin`. Scores: it is N·(SS − SS₁) / (TSS − SS), where SS₁ is
    the larger between-cell sum of squares of the two margins if `less_margin`, and else 0.
    `less_margin` applies to the anchor only if that is a single variant. A threshold of 0 or less keeps
    every table.
    """

    thresholds: NDArray[np.float32]  # (columns,)
    less_margin: bool


class Survivors(NamedTuple):
    """Tables named by their rows in the tile's two blocks and by their column, in any order."""

    anchor: NDArray[np.int32]
    partner: NDArray[np.int32]
    column: NDArray[np.int32]
    bound: NDArray[np.float32]  # at least the table's bound; infinite if unknown

    def take(self, index: Array | slice) -> "Survivors":
        return Survivors._make(values[index] for values in self)

    def plus(self, more: "Survivors") -> "Survivors":
        return Survivors._make(map(np.concatenate, zip(self, more, strict=True)))


class Counter(Protocol):
    """One host thread's share of a backend. It may cache what it derives from blocks and responses."""

    capacity: int  # the most survivors that one call returns; at least a batch's columns

    @property
    def tables_per_call(self) -> int:
        """Tables of 1,000 samples that keep one call efficient, yet well under a second."""

    def sieve(self, tile: Tile, response: Response, sieve: Sieve) -> Survivors | None:
        """Every table of the tile that might reach its threshold, once; None if more than `capacity` do."""

    def count(self, tile: Tile, response: Response, survivors: Survivors) -> Tables:
        """The exact tables of the survivors."""

    def cells(self, tile: Tile, response: Response) -> NDArray[np.int64]:
        """(pairs, 2, cells): cases and samples in every table of the tile, for observed labels.

        Pairs are in order of anchor, then of partner.
        """


class Backend(NamedTuple):
    name: str
    description: str  # the device, for the log
    counters: Sequence[Counter]  # the engine runs one thread for each
    spares: Mapping[str, Counter] = {}  # one more on each GPU, by its name, for the spot check
    # The most variants that it can take as one block, if it gains from blocks larger than the usual.
    most_rows: Callable[[Response], int] = lambda response: 0
