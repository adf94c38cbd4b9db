"""Telling gxi's own output from a user's file of the same name. Nothing else is ever replaced or removed."""

import hashlib
import re
from pathlib import Path

import h5py

from gxi_gpu.version import FIGURE_MARK

# How each file begins, by the end of its name.
_BEGINNINGS = {
    ".log": rb"gxi \S+\r?\nOptions in effect:",
    ".html": rb'(?s)<!DOCTYPE html>.{,200}<meta name="generator" content="gxi ',
    ".checkpoint": rb"(?s)PK\x03\x04.{26}arr_0\.npy.{,400}" + '"identity"'.encode("utf-32-le"),
    ".pairs.tsv": rb"SNP1\tCHR1\tPOS1\tALLELES1\tSNP2\t.*\tSTAT\tP_FWER\tKWII\t",
    ".loci.tsv": rb"LOCUS\tRANK\tSIZE\tSIGNIFICANT\t",
    ".strong.tsv": rb"SNP1\tSNP2\tSCALE\tP_ADJUSTED",
    ".replication.tsv": rb"SNP1\tSNP2\t.*\tP_REPLICATION\tP_META\t",
    ".mdr.tsv": rb"ORDER\tSNP1\t.*\tTESTING\tCVC\t",
    ".mdr.cells.tsv": rb"G1\t.*\tHL",
    ".logic.tsv": rb"LEAVES\tTREE\t",
    ".traits.tsv": rb"TRAIT\tLOCUS\tRANK\t",
    ".rpm.tsv": rb"SNP1\t.*\tN_GROUPS\tGROUPS",
    ".ambience.tsv": rb"ORDER\tSNP1\t.*\tKEPT",
    ".pair.cells.tsv": rb"G1\tG2\t",
    ".pair.statistics.tsv": rb"STATISTIC\tSTAT\tP_PERM",
    ".pair.spectrum.tsv": rb"ORDER\tSNP1\t.*\tKWII\tPAI",
    ".truth.tsv": rb"SNP1\t.*\tPENETRANCE\tPREVALENCE\tH2\t",
    ".power.tsv": rb"SAMPLES\tCASES\tMETHOD\tALPHA\t",
}


def is_own(prefix: str, suffix: str, hdf5_format: str | None) -> bool:
    """Whether this existing file is the output that its name stands for.

    `hdf5_format` marks the command's HDF5 file. With none, the command is gxi simulate.
    Its genotypes look like anyone's, so they are known by their checksums in its log.
    """
    path = Path(prefix + suffix)
    try:
        if not path.is_file() or not path.stat().st_size:
            return path.is_file()  # a crash may leave an empty one, and nothing is lost with it
        if beginning := _BEGINNINGS.get(suffix) or _BEGINNINGS.get(path.suffix):
            return begins_as(path, beginning)
        if path.suffix in (".pdf", ".svg", ".png"):
            return FIGURE_MARK.encode() in path.read_bytes()
        if hdf5_format is None:
            return checksum_line(suffix, path).encode() in Path(f"{prefix}.simulate.log").read_bytes()
        with h5py.File(path, "r", locking=False) as file:
            return bool(file.attrs.get("format") == hdf5_format.encode())
    except (OSError, ValueError):
        return False


def checksum_line(suffix: str, path: Path) -> str:
    with path.open("rb") as file:
        return f"SHA-256 of the {suffix} file: {hashlib.file_digest(file, 'sha256').hexdigest()}"


def begins_as(path: Path, pattern: bytes = _BEGINNINGS[".checkpoint"]) -> bool:
    with path.open("rb") as file:
        return bool(re.match(pattern, file.read(4096)))
