"""Genes, from GFF3, GTF or BED."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from gxi_gpu.errors import InputError
from gxi_gpu.formats.columns import shorten
from gxi_gpu.formats.text import as_path, is_path, open_text, suffix

GENE_TYPES = {"chrom": "str", "start": "int64", "end": "int64", "name": "str", "strand": "str"}

_NAMES = ("gene_name", "gene", "Name", "gene_id", "ID")  # the attributes that name a gene, the best first
_REMARKS = ("#", "track ", "track\t", "browser ")

Gene = tuple[str, int, int, str, str]


def read_genes(source: Any) -> pd.DataFrame | None:
    """A row for each gene, with the columns of GENE_TYPES. Both ends count from 1, and are part of it."""
    if source is None:
        return None
    if isinstance(source, pd.DataFrame) and set(GENE_TYPES) - {"strand"} <= set(source):
        return source.assign(strand=source.get("strand", "."))[list(GENE_TYPES)].astype(GENE_TYPES)
    if not is_path(source):
        raise InputError(
            "--genes must be a file, or a DataFrame with the columns chrom, start, end and name."
        )
    path = as_path(source)
    if (read := _READERS.get(suffix(path))) is None:
        raise InputError(
            f"--genes is {path}; its name must end in {', '.join(_READERS)}, with or without .gz."
        )
    with open_text(path) as lines:
        parts = pd.DataFrame(read(path, _records(lines)), columns=list(GENE_TYPES)).astype(GENE_TYPES)
    if parts.empty:
        raise InputError(f"{path} holds no genes.")
    # A gene may be given as its transcripts or exons. Far-apart genes may share a name, as Y_RNA's do.
    parts = parts.sort_values(keys := ["chrom", "name", "start"], ignore_index=True)
    reach = parts.groupby(keys[:2])["end"].cummax().shift(fill_value=0)
    begins = (parts[keys[:2]] != parts[keys[:2]].shift()).any(axis=1) | (parts["start"] > reach + 1_000_000)
    genes = parts.groupby(begins.cumsum()).agg(dict.fromkeys(GENE_TYPES, "first") | {"end": "max"})
    return genes.reset_index(drop=True)


def _records(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if line.startswith(("##FASTA", ">")):
            return
        if line.strip() and not line.startswith(_REMARKS):
            yield number, line.strip()


def _from_bed(path: Path, records: Iterable[tuple[int, str]]) -> Iterator[Gene]:
    for number, line in records:
        cells = [cell.strip() for cell in line.split("\t" if "\t" in line else None)]
        if len(cells) < 4 or not (cells[1].isdecimal() and cells[2].isdecimal()):
            raise _wrong_line(path, number, line, "a chromosome, a start, an end and a gene's name")
        yield cells[0], int(cells[1]) + 1, int(cells[2]), cells[3], "".join(cells[5:6])


def _from_gff(path: Path, records: Iterable[tuple[int, str]]) -> Iterator[Gene]:
    """The lines of genes; in a file that has none, as UCSC's GTF, the lines that say whose part they are."""
    from gffutils.feature import feature_from_line

    genes, parts = [], []
    for number, line in records:
        cells = line.split("\t")
        if len(cells) < 8 or not (cells[3].isdecimal() and cells[4].isdecimal()):
            raise _wrong_line(
                path, number, line, "nine columns between tabs, with the ends in the 4th and 5th"
            )
        if cells[2] == "gene" or cells[2].endswith("_gene"):
            genes.append(line)
        elif not genes and "gene_id" in cells[-1]:
            parts.append(line)
    for feature in map(feature_from_line, genes or parts):
        for name in [name for key in _NAMES for name in feature.attributes.get(key, ()) if name][:1]:
            yield feature.seqid, feature.start, feature.end, name.removeprefix("gene:"), feature.strand


def _wrong_line(path: Path, number: int, line: str, wanted: str) -> InputError:
    return InputError(f"{path}, line {number} is {shorten(line)!r}. A line of this format has {wanted}.")


_READERS = {".gff3": _from_gff, ".gff": _from_gff, ".gtf": _from_gff, ".bed": _from_bed}
