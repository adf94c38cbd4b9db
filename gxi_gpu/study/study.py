"""A study: the samples and variants that are analysed, and their trait."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gxi_gpu.errors import InputError
from gxi_gpu.formats.relationships import Between
from gxi_gpu.native.bits import MISSING, Array, Planes, unpack_integers
from gxi_gpu.study.memo import Made, Memo, once


class CodedTrait(NamedTuple):
    """A trait as it was read. null_model/ has a class for each kind, which does all the rest."""

    name: str
    values: NDArray[np.float64]  # (samples,); 1 for a case and 0 for a control if binary
    kind: Literal["binary", "quantitative", "categorical", "survival"]
    classes: tuple[str, ...] = ()  # if there are more than two: their names, which `values` index
    times: Array | None = None  # of a survival trait, whose `values` are log-rank scores
    events: Array | None = None  # 1 where the event was seen, and 0 where the time is censored


class Step(NamedTuple):
    """What was left after one step of matching or filtering."""

    name: str
    samples: int
    variants: int


@dataclass(frozen=True, eq=False)
class Study:
    """Calls stay in their file and are read on demand.

    `variants` has the columns id (unique), chrom, pos, major, minor and alleles (`major/minor`), in file
    order; chrom and pos are missing where the file has none. The `--env` factors come last, as `n_factors`
    more rows whose levels are coded 0, 1, 2 and named, in that order, in alleles.
    """

    source: str
    variants: pd.DataFrame
    counts: NDArray[np.int64]  # (variants, 4): samples with 0, 1, 2 minor alleles and with no call
    trait: CodedTrait
    # Rows of `variants`, in any order → (rows, 2, words) of minor allele counts. Safe from any thread.
    read_calls: Callable[[Array], Planes]
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)  # float or categorical; none missing
    strata: pd.Categorical | None = None
    n_factors: int = 0
    exposures: dict[str, Array] = field(default_factory=dict)  # the numbers of each factor cut into tertiles
    steps: tuple[Step, ...] = ()
    fingerprint: str = ""  # of the analysed calls, the variants' names and the trait, whatever the format
    sample_ids: Array | None = None
    # A name that is not in `variants` → what became of it, or None if the genotypes never held it.
    fate_of: Callable[[str], str | None] | None = None
    # Each reads more, for the null model: the study with the variants that --chr, --extract and --tag-r2
    # left out, if they were given; and the relationships of --kinship.
    genome: Callable[[], "Study"] | None = None
    relationships: Callable[[], Between] | None = None
    memo: Memo | None = None  # of a run of several traits
    calls_print: str = ""  # as the fingerprint, without the trait

    def once(self, kind: str, key: Hashable, make: Callable[[], Made]) -> Made:
        """What depends on the calls and not on the trait is made once for the traits that share them."""
        return once(self.memo, kind, (self.calls_print, key), make)

    @property
    def n_samples(self) -> int:
        return len(self.trait.values)

    @property
    def n_variants(self) -> int:
        return len(self.variants)

    def cells(self, members: Array) -> Array:
        """(combinations, variants) of rows → each sample's cell. One past the last means a missing call."""
        n_cells = 3 ** members.shape[1]
        kind = np.min_scalar_type(4 * n_cells)
        cell_of = np.zeros((len(members), self.n_samples), kind)
        for rows in members.T:
            dosages = unpack_integers(self.read_calls(rows), self.n_samples).astype(kind, copy=False)
            dosages[dosages == MISSING] = n_cells
            cell_of = np.minimum(3 * cell_of + dosages, kind.type(n_cells))
        return cell_of

    def without(self, samples: Planes) -> "Study":
        """For counting tables: these samples have no calls."""
        return replace(self, read_calls=lambda rows: self.read_calls(rows) | samples)

    def require_cases(self, what: str, remedy: str = "") -> None:
        if self.trait.kind != "binary":
            raise InputError(
                f"{what} needs cases and controls, and {self.trait.name!r} is {self.trait.kind}.{remedy}"
            )

    def find(self, names: Iterable[str]) -> NDArray[np.intp]:
        """The rows of the named variants; -1 for one that is not analysed."""
        return pd.Index(self.variants["id"]).get_indexer(list(names))

    def locate(self, names: Iterable[str], what: str) -> NDArray[np.intp]:
        """The rows of the named variants, which must all be analysed. `what` says who names them."""
        names = list(names)
        rows = self.find(names)
        if absent := [names[j] for j in np.flatnonzero(rows < 0)]:
            name, *others = absent
            fate = (self.fate_of and self.fate_of(name)) or f"is not in {self.source}"
            more = f" {len(others):,} more of its names are not analysed either." if others else ""
            raise InputError(f"{what} names {name!r}, which {fate}.{more}")
        return rows
