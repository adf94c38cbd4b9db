"""From what a user names as genotypes to one set of samples and variants."""

import functools
import importlib
import itertools
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gxi_gpu.errors import InputError
from gxi_gpu.formats.arrays import read_array
from gxi_gpu.formats.coding import pack_calls
from gxi_gpu.formats.columns import some
from gxi_gpu.formats.genotypes import Genotypes, GenotypeStream, Samples, VariantCalls, Variants, check_count
from gxi_gpu.formats.maps import with_map
from gxi_gpu.formats.scratch import spool
from gxi_gpu.formats.table import read_table
from gxi_gpu.formats.text import as_path, companion, is_path, open_bytes, suffix
from gxi_gpu.io import log
from gxi_gpu.native.bits import Planes, unpack_integers

# In the order in which a prefix is tried. A reader is imported only for its own files.
_READERS = {
    ".bed": "formats.bed:read_bed",
    ".pgen": "formats.pgen:read_pgen",
    ".ped": "formats.plink_text:read_ped",
    ".tped": "formats.plink_text:read_tped",
    ".raw": "formats.plink_text:read_raw",
    ".traw": "formats.plink_text:read_traw",
    ".bgen": "formats.bgen:read_bgen",
    ".vcf": "formats.vcf:read_vcf",
    ".bcf": "formats.vcf:read_vcf",
    ".h5": "store.hdf5:read_store",
}
_SIGNATURES = {b"\x89HDF": ".h5", b"##fileformat=VCF": ".vcf", b"#CHROM": ".vcf", b"BCF\x02": ".bcf"}
_BELONGS_TO = {
    **dict.fromkeys((".bim", ".fam"), ".bed"),
    **dict.fromkeys((".pvar", ".psam"), ".pgen"),
    ".map": ".ped",
    ".tfam": ".tped",
    ".sample": ".bgen",
}


def genotype_paths(genotypes: Any) -> list[Path]:
    """The main file of each prefix or name; none for data in memory."""
    names = [genotypes] if is_path(genotypes) else genotypes
    if not isinstance(names, list | tuple) or not all(map(is_path, names)):
        return []
    if not names:
        raise InputError("No genotypes were given.")
    paths = [_main_file(name) for name in names]
    for path, other in itertools.pairwise(sorted(path.resolve() for path in paths)):
        if path == other:
            raise InputError(f"{path} is named twice. A prefix, or one file of each PLINK set, is enough.")
    return paths


def open_genotypes(
    genotypes: Any,
    reserved: Collection[str] = (),
    id_name: str | None = None,
    sample: Any = None,
    map: Any = None,
) -> Genotypes:
    """In place if the format allows, else in a temporary store. `reserved` columns are no variants."""
    if isinstance(genotypes, Genotypes):  # opened once, for several traits
        return genotypes
    if map is not None:
        found = open_genotypes(genotypes, reserved, id_name, sample)
        return replace(found, variants=with_map(found.variants, map))
    source, samples, parts = _parts(genotypes, reserved, id_name, sample)
    variants, readers = [], []
    for part in parts:
        part = part if isinstance(part, Genotypes) else spool(part)
        variants.append(part.variants)
        readers.append(part.read)
    if len(readers) == 1:
        return Genotypes(source, samples, variants[0], readers[0])
    edges = list(itertools.accumulate((part.size for part in variants), initial=0))
    check_count(source, edges[-1], "variants")
    read = functools.partial(_read_end_to_end, readers, edges)
    return Genotypes(source, samples, Variants.joined(variants), read)


def stream_genotypes(
    genotypes: Any, reserved: Collection[str], id_name: str | None, sample: Any
) -> GenotypeStream:
    source, samples, parts = _parts(genotypes, reserved, id_name, sample)
    return GenotypeStream(source, samples, (block for part in parts for block in part.blocks))


def _main_file(name: Any) -> Path:
    if not os.path.isfile(given := os.path.expanduser(name)):  # noqa: PTH111, PTH113 - these never raise
        for ending in itertools.chain(_READERS, (f"{ending}.gz" for ending in _READERS)):
            if os.path.isfile(given + ending):  # noqa: PTH113
                return Path(given + ending)
    if not (path := as_path(name)).is_file():
        raise InputError(f"{path} is a pipe or a device. Genotypes are read from a file; save them to one.")
    return companion(path, _BELONGS_TO[suffix(path)]) if suffix(path) in _BELONGS_TO else path


def _read(
    path: Path, reserved: Collection[str], id_name: str | None, sample: Any
) -> Genotypes | GenotypeStream:
    kind = suffix(path)
    if kind not in _READERS:
        with open_bytes(path) as file:
            start = file.read(16)
        kind = next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), "")
    if not kind:
        return read_table(path, reserved, id_name)
    module, function = _READERS[kind].split(":")
    read = getattr(importlib.import_module(f"gxi_gpu.{module}"), function)
    return read(path, as_path(sample)) if kind == ".bgen" and sample is not None else read(path)


def _parts(
    genotypes: Any, reserved: Collection[str], id_name: str | None, sample: Any
) -> tuple[str, Samples, Iterator[Genotypes | GenotypeStream]]:
    """The files, each opened when its turn comes, with their samples in the first one's order."""
    paths = genotype_paths(genotypes)
    if sample is not None and not (is_path(sample) and ".bgen" in map(suffix, paths)):
        raise InputError("--sample names the .sample file of a .bgen. Give other sheets with --pheno.")
    read = functools.partial(_read, reserved=reserved, id_name=id_name, sample=sample)
    first = read(paths[0]) if paths else read_array(genotypes, reserved, id_name)
    rest = (_aligned(read(path), first.samples, first.source) for path in paths[1:])
    more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    return first.source + more, first.samples, itertools.chain([first], rest)


def _aligned(part: Genotypes | GenotypeStream, samples: Samples, source: str) -> Genotypes | GenotypeStream:
    if samples.ids is None or part.samples.ids is None:
        raise InputError(f"{source} and {part.source} cannot be joined: both need sample IDs.")
    ours, theirs = pd.Index(samples.ids), pd.Index(part.samples.ids)
    if not ours.is_unique and samples.families is not None and part.samples.families is not None:
        ours, theirs = pd.Index(samples.families + " " + ours), pd.Index(part.samples.families + " " + theirs)
    if ours.equals(theirs):
        order = np.arange(len(ours))
    elif len(different := ours.symmetric_difference(theirs)) or not (ours.is_unique and theirs.is_unique):
        examples = f": only one has {some(list(different))}" if len(different) else ""
        raise InputError(
            f"{source} and {part.source} do not hold the same samples{examples}. Several files are read as "
            "different variants of the same samples; merge other files with PLINK or bcftools."
        )
    else:
        order = theirs.get_indexer(ours)
    theirs_by_name = {column.name: column.values[order] for column in part.samples.columns}
    for column in samples.columns:
        their_values = theirs_by_name.get(column.name, column.values)
        if column.name == samples.trait and (their_values != column.values).any():
            log.warning(f"{source} and {part.source} differ in {column.name}. The first one's is used.")
    if ours.equals(theirs):
        return part
    blocks = (
        VariantCalls(v, pack_calls(unpack_integers(calls, len(order))[:, order])) for v, calls in part.blocks
    )
    return GenotypeStream(part.source, samples, blocks)


def _read_end_to_end(
    readers: list[Callable[[int, int], Planes]], edges: list[int], start: int, stop: int
) -> Planes:
    pieces = [
        read(max(start, first) - first, min(stop, end) - first)
        for read, (first, end) in zip(readers, itertools.pairwise(edges), strict=True)
        if first < stop and start < end
    ]
    return np.concatenate(pieces)
