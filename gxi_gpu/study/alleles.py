"""Whether two studies count the same allele of a variant."""

import dataclasses
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from gxi_gpu.errors import InputError
from gxi_gpu.io import log
from gxi_gpu.io.log import counted
from gxi_gpu.native.bits import Array, Planes, everyone
from gxi_gpu.study.calls import flip
from gxi_gpu.study.study import Study

DECISIVE_MAF = 0.4  # above this, the frequency of an A/T or C/G variant does not show its strand

_COMPLEMENT = str.maketrans("ACGT", "TGCA")


class Alignment(NamedTuple):
    counted: Literal["same", "other", "unknown", "foreign"]  # our minor allele, against theirs
    other_strand: bool = False


def aligned(theirs: str, ours: str, frequency: float) -> Alignment:
    """Both are `major/minor`. `frequency` is the minor allele's, where it is nearer to a half."""
    their, our = theirs.upper().split("/"), ours.upper().split("/")
    opposite = [allele[::-1].translate(_COMPLEMENT) for allele in our]
    is_dna = set("".join(our)) <= set("ACGT")
    if is_dna and our == opposite[::-1] and sorted(their) == sorted(our):
        return Alignment("same" if frequency <= DECISIVE_MAF else "unknown", their != our)
    for strand, alleles in enumerate([our, opposite][: 1 + is_dna]):
        if their in (alleles, alleles[::-1]):
            return Alignment("same" if their == alleles else "other", bool(strand))
    return Alignment("foreign")


def minor_frequency(genotype_counts: Array) -> Array:
    """From (..., 3) samples with 0, 1 and 2 copies."""
    frequency = genotype_counts @ np.arange(3) / np.maximum(2 * genotype_counts.sum(axis=-1), 1)
    return np.minimum(frequency, 1 - frequency)


def recoded(study: Study, rows: Array) -> Study:
    """With the other allele of these variants counted, and named last."""
    if not len(rows):
        return study
    variants, counts, samples = study.variants.copy(), study.counts.copy(), everyone(study.n_samples)
    major, minor = (variants.loc[rows, name].to_numpy(object) for name in ("major", "minor"))
    variants.loc[rows, ["major", "minor", "alleles"]] = np.column_stack([minor, major, minor + "/" + major])
    counts[rows, :3] = counts[rows, 2::-1]

    def read_calls(wanted: Array) -> Planes:
        return flip(study.read_calls(wanted).copy(), np.isin(wanted, rows), samples)

    return dataclasses.replace(study, variants=variants, counts=counts, read_calls=read_calls)


def counting_as_listed(study: Study, listed: Mapping[str, str]) -> Study:
    """So that effects are for the alleles of --pairs, which gives `major/minor` for some variants' names."""
    if not listed:
        return study
    names, rows = list(listed), study.find(listed)
    own, frequencies = study.variants["alleles"].to_numpy(), minor_frequency(study.counts[rows, :3])
    found = {
        row: (name, aligned(listed[name], own[row], frequency))
        for name, row, frequency in zip(names, rows, frequencies, strict=True)
        if 0 <= row < study.n_variants - study.n_factors
    }
    strands_differ = any(how.other_strand and how.counted != "unknown" for _, how in found.values())
    for row, (name, how) in found.items():
        if how.counted == "foreign" or (how.counted == "unknown" and strands_differ):
            why = "Its strand is unknown" if how.counted == "unknown" else "They are not the same"
            raise InputError(
                f"--pairs gives {name!r} the alleles {listed[name]}, and {study.source} has {own[row]}. "
                f"{why}, so effects cannot be compared. Remove its lines, or use gxi replicate."
            )
    # With no sign of another strand, an A/T or C/G variant is taken as it is written.
    other = [
        row
        for row, (_, how) in found.items()
        if how.counted == "other" or (how.counted == "unknown" and how.other_strand)
    ]
    if other:
        log.info(f"In {counted(len(other), 'variant')} the major allele is counted, to agree with --pairs.")
    return recoded(study, np.array(other, np.intp))
