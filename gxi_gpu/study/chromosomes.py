"""Which chromosomes are autosomes, and which ones --chr asks for."""

import logging
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from gxi_gpu.errors import InputError
from gxi_gpu.formats.columns import some
from gxi_gpu.io import log
from gxi_gpu.native.bits import Array
from gxi_gpu.options import Names, Options, split_names

HUMAN_AUTOSOMES = 22
AFTER_AUTOSOMES = ("X", "Y", "XY", "MT")  # PLINK numbers them in this order

NOT_AUTOSOMES = (*AFTER_AUTOSOMES, "Z", "W")

_ALIASES = {"M": "MT", "MITO": "MT", "MTDNA": "MT", "PAR1": "XY", "PAR2": "XY"}
# RefSeq's accessions for the human chromosomes, and then for the mouse's.
_ACCESSIONS = {
    **{f"NC_{n:06}": str(name) for n, name in enumerate([*range(1, 23), "X", "Y"], 1)},
    **{f"NC_{n:06}": str(name) for n, name in enumerate([*range(1, 20), "X", "Y"], 67)},
    **dict.fromkeys(("NC_012920", "NC_001807", "NC_005089"), "MT"),
}
_ACCESSION = re.compile(r"(NC_|CM)\d{6}(?=(\.\d+)?$)")
_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMAN = {"X" * (n // 10) + _UNITS[n % 10]: n for n in range(1, 40)}
_RANGE = re.compile(r"(?:chr)?(\d{1,4}) ?- ?(?:chr)?(\d{1,4})", re.IGNORECASE)


class Chromosomes:
    """The file's names stay as they are; `chr23`, `23` and `X` are only compared as one."""

    def __init__(self, chrom: Array, autosome_num: int | None) -> None:
        self._codes, self._names = pd.factorize(chrom)
        self._autosomes = autosome_num or 0
        numbers = [int(name) for name in map(_bare, self._names) if name.isdecimal()]
        if not autosome_num and max(numbers, default=0) <= HUMAN_AUTOSOMES + len(AFTER_AUTOSOMES):
            self._autosomes = HUMAN_AUTOSOMES
        elif not autosome_num:
            log.info(
                f"Chromosome numbers go up to {max(numbers)}, so all are taken for autosomes. If some "
                "are X, Y or MT, give --autosome-num."
            )
        roman = [_ROMAN[name] for name in map(_bare, self._names) if name in _ROMAN and name != "X"]
        # Yeast's X is its tenth chromosome, while the worm's follows I to V and is a sex chromosome.
        self._x_is_ten = bool(roman) and (autosome_num >= 10 if autosome_num else max(roman) >= 9)
        if unknown := [name for name in self._names if _ACCESSION.match(_bare(name))]:
            log.warning(
                f"The chromosomes {some(unknown, 3)} are all taken for autosomes. If some are sex "
                "chromosomes, choose the others with --chr."
            )
        self._standard = [self._standardised(name) for name in self._names]

    def on(self, *chromosomes: str) -> Array:
        """Which variants are on these, named as in `NOT_AUTOSOMES` or by number."""
        return np.array([name in chromosomes for name in self._standard])[self._codes]

    def names(self, variants: Array) -> str:
        return some(self._names[np.unique(self._codes[variants])])

    def listed(self, names: Names | int) -> Array:
        """Which variants are on the chromosomes of a list such as `1-4,7,X`."""
        wanted: list[str] = []
        for part in split_names(str(names) if isinstance(names, int) else names):
            for name in [part] if part in self._names else re.split(r"(?<![ -]) +(?![ -])", part):
                span = _RANGE.fullmatch(name)
                wanted += map(str, range(int(span[1]), int(span[2]) + 1)) if span else [name]
        found = self.on(*map(self._standardised, wanted))
        if not found.any():
            held = some(self._names, 30) if any(self._names) else "no chromosomes"
            raise InputError(f"--chr is {names!r}, but the genotypes have {held}.")
        return found

    def _standardised(self, name: str) -> str:
        name = _bare(name)
        if name.isdecimal() and self._autosomes and 0 < int(name) - self._autosomes <= len(AFTER_AUTOSOMES):
            return AFTER_AUTOSOMES[int(name) - self._autosomes - 1]
        if name in _ROMAN and (name != "X" or self._x_is_ten):
            return str(_ROMAN[name])
        return _ALIASES.get(name, name)


def standard_names(chrom: Iterable[str], autosome_num: int | None) -> Array:
    """One file's chromosomes, as any other file's would be named: `chr7`, `07` and `VII` are all `7`."""
    with log.journal(Options(), drop=logging.WARNING):
        own = Chromosomes(np.array(list(chrom), object), autosome_num)
    return np.array(own._standard, object)[own._codes]


def _bare(name: str) -> str:
    name = name.upper().removeprefix("CHR")
    if accession := _ACCESSION.match(name):
        return _ACCESSIONS.get(accession[0], name)
    if re.fullmatch(r"[XYZW]_.*", name):  # an unplaced piece, such as chrX_random
        return name[0]
    return name.lstrip("0") or name[:1]
