"""Reading lists of variants and of pairs."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gxi_gpu.errors import InputError
from gxi_gpu.formats.columns import shorten
from gxi_gpu.formats.layout import plain
from gxi_gpu.formats.maps import VARIANT_NAMES
from gxi_gpu.formats.rows import TITLE_ROWS, Row, open_rows, trimmed
from gxi_gpu.formats.text import as_path, is_path, suffix
from gxi_gpu.io import log
from gxi_gpu.io.log import counted

_PAIR_COLUMNS = [(stem + one, stem + other) for stem in VARIANT_NAMES for one, other in ("12", "ab")]


def read_variant_list(source: Any) -> list[str]:
    """Every name in a list, as PLINK reads one; of a table, those in its SNP or ID column."""
    place, rows = _rows(source)
    if is_path(source) and suffix(as_path(source)) in (".bim", ".map"):
        names = [name for _, cells in rows for name in cells[1:2]]
    elif found := _header(source, rows, [*_PAIR_COLUMNS, *((name,) for name in VARIANT_NAMES)]):
        names = [name for cells in _picked(place, *found) for name in cells]
    else:
        body = rows[isinstance(source, pd.DataFrame) :]
        names = [cell for _, cells in body if not cells[0].startswith("#") for cell in cells]
    return list(dict.fromkeys(_unguarded(name) for name in names if name))


class PairList(NamedTuple):
    pairs: list[tuple[str, str]]
    alleles: dict[str, str]  # `major/minor` by name, if the list has the columns ALLELES1 and ALLELES2


def read_pair_list(source: Any) -> PairList:
    """Two columns of names, or the SNP1 and SNP2 of a table such as a pairs.tsv or PLINK's .epi.cc."""
    place, rows = _rows(source)
    found, alleles = _header(source, rows, _PAIR_COLUMNS), {}
    if full := found and _header(source, rows, [(*own, "alleles1", "alleles2") for own in _PAIR_COLUMNS]):
        given = (zip(cells[:2], cells[2:], strict=True) for cells in _picked(place, *full))
        alleles = {_unguarded(name): _unguarded(own) for row in given for name, own in row if "/" in own}
    if not found:
        rows = [row for row in rows[isinstance(source, pd.DataFrame) :] if not row[1][0].startswith("#")]
        for line, cells in rows:
            if len(trimmed(cells)) != 2 or not cells[0]:
                raise InputError(
                    f"{place}, line {line} is {shorten(' '.join(cells))!r}. A list of pairs has two names a "
                    "line, or a header with the columns SNP1 and SNP2."
                )
    pairs = [
        (_unguarded(one), _unguarded(other)) for one, other in _picked(place, *(found or (rows, [0, 1])))
    ]
    if incomplete := sum(not all(pair) for pair in pairs):
        log.warning(f"{place}: passed over {counted(incomplete, 'row')} without two variants.")
    pairs = [pair for pair in pairs if all(pair)]
    if not pairs:
        raise InputError(f"{place} lists no pairs.")
    return PairList(pairs, alleles)


def _rows(source: Any) -> tuple[str, list[Row]]:
    if is_path(source):
        with open_rows(as_path(source), {"snp", "snp1", "snp2"}) as rows:
            return str(source), list(rows.rows)
    if isinstance(source, pd.DataFrame):
        source = [source.columns, *source.astype(object).itertuples(index=False)]
    if not np.iterable(source):
        raise InputError(f"{source!r} is neither a file nor a list of variant names.")
    cells = ([item] if isinstance(item, str) or not np.iterable(item) else item for item in source)
    return "The list", [(line, [str(cell) for cell in row] or [""]) for line, row in enumerate(cells, 1)]


def _header(source: Any, rows: list[Row], choices: list[Any]) -> tuple[list[Row], list[int]] | None:
    """The rows below the first that names one choice of columns, and where those columns are."""
    is_frame = isinstance(source, pd.DataFrame)
    width = max((len(trimmed(cells)) for _, cells in rows[-TITLE_ROWS:]), default=0)
    for start, (_, cells) in enumerate(rows[: TITLE_ROWS if is_path(source) else is_frame]):
        for choice in choices:
            if set(choice) <= set(names := [plain(cell) for cell in cells]):
                columns = [names.index(name) for name in choice]
                if is_frame or (len(trimmed(cells)) >= width and not _among_its_kind(rows, start, columns)):
                    return rows[start + 1 :], columns
    return None


def _among_its_kind(rows: list[Row], start: int, columns: list[int]) -> bool:
    """Variants may themselves be named SNP1, SNP2, and so on; then a row of just those two is no header."""
    cells = trimmed(rows[start][1])
    if len(columns) == 1 or not all(plain(cell).removeprefix("snp").isdecimal() for cell in cells):
        return False
    others = [cell for row, (_, other) in enumerate(rows) if row != start for cell in trimmed(other)]
    return all(plain(cell).removeprefix("snp").isdecimal() and cell[0].isalpha() for cell in others)


def _picked(place: str, rows: list[Row], columns: list[int]) -> list[list[str]]:
    for line, cells in rows:
        if len(cells) <= max(columns):
            raise InputError(f"{place}, line {line} has too few columns: {shorten(' '.join(cells))!r}.")
    return [[cells[j] for j in columns] for _, cells in rows]


def _unguarded(name: str) -> str:
    """Undo the apostrophe that keeps a spreadsheet from taking a name for a formula."""
    return name[1:] if name[:2] in ("'=", "'+", "'-", "'@") else name
