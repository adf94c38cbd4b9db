"""From genotypes and options to a study."""

import dataclasses
import functools
import hashlib
import logging
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gxi_gpu.errors import InputError
from gxi_gpu.formats.coding import pack_calls
from gxi_gpu.formats.columns import Column
from gxi_gpu.formats.genotypes import MALE, Genotypes, Variants, count_genotypes, digests, row_bytes, texts
from gxi_gpu.io import log
from gxi_gpu.native.bits import Array, Planes, everyone, word_count
from gxi_gpu.options import ModelOptions, StudyOptions
from gxi_gpu.store.opening import open_genotypes
from gxi_gpu.study.calls import FileCalls, HeldCalls, MinorCalls, flip
from gxi_gpu.study.chromosomes import Chromosomes
from gxi_gpu.study.covariates import as_factors
from gxi_gpu.study.filters import VariantFilters, well_called
from gxi_gpu.study.lists import read_variant_list
from gxi_gpu.study.memo import Memo
from gxi_gpu.study.relationships import given_relationships
from gxi_gpu.study.samples import Named, Sampler
from gxi_gpu.study.study import CodedTrait, Study
from gxi_gpu.study.tags import choose_tags
from gxi_gpu.study.variants import Ledger, apply_lists, leave_out_sex_chromosomes


def load_study(
    genotypes: Any,
    options: StudyOptions,
    *,
    memory: int = 1 << 30,
    need_trait: bool = True,
    many_classes: bool = False,
    memo: Memo | None = None,
) -> Study:
    """Match the samples, code the trait and apply the filters, in one pass over the calls (two with --mind).

    Without `need_trait`, a study that has no trait loads with every sample a control. With `many_classes`,
    a text trait may have more than two classes.
    """
    data = open_genotypes(genotypes, Named.of(options).all, options.id_name, options.sample, options.map)
    log.info(f"Read {data.variants.size:,} variants × {data.samples.count:,} samples from {data.source}.")
    ledger = Ledger(data)
    sampler = Sampler(data, options, ledger.record_samples, memo)
    sampler.apply_lists()
    sampler.require_trait(need_trait, many_classes)
    sampler.require_terms()

    chromosomes = Chromosomes(data.variants.chrom, options.autosome_num)
    excluded = [] if options.exclude is None else read_variant_list(options.exclude)
    apply_lists(ledger, data.variants, chromosomes, options, excluded)
    if options.mind is not None:
        _apply_mind(sampler, data, ledger.rows, chromosomes.on("Y"), options.mind)
    leave_out_sex_chromosomes(ledger, chromosomes, options.include_x)

    trait, covariates, strata = sampler.trait(need_trait), sampler.covariates(), sampler.strata()
    factors = _Factors.of(sampler.factors(), ledger.names, len(trait.values))
    read = functools.partial(_read_variants, data, sampler, chromosomes.on("X"), trait, factors)

    def genome() -> Study:
        whole = dataclasses.replace(options, chr=None, extract=None, tag_r2=None)
        with log.journal(whole, drop=logging.WARNING):
            apply_lists(every := Ledger(data), data.variants, chromosomes, whole, excluded)
            leave_out_sex_chromosomes(every, chromosomes, options.include_x)
            study = read(every, whole, memory // 2)
        log.info(f"The null model sees {study.n_variants - study.n_factors:,} variants, tested or not.")
        return dataclasses.replace(study, memo=memo)

    study = dataclasses.replace(
        read(ledger, options, memory), covariates=covariates, strata=strata, memo=memo
    )
    if any(choice is not None for choice in (options.chr, options.extract, options.tag_r2)):
        study = dataclasses.replace(study, genome=genome)
    if isinstance(options, ModelOptions) and not options.kinship_keyword:
        given = options.kinship, sampler.matcher, sampler.chosen, memory // 2
        study = dataclasses.replace(study, relationships=functools.partial(given_relationships, *given))
    return study


def _read_variants(
    data: Genotypes,
    sampler: Sampler,
    on_x: Array,
    trait: CodedTrait,
    factors: "_Factors",
    ledger: Ledger,
    options: StudyOptions,
    memory: int,
) -> Study:
    """Those that the ledger has left, through the filters that need their calls."""
    chosen, rows, sex = sampler.chosen, ledger.rows, _of_chosen(sampler.sex, sampler.chosen)
    file = FileCalls(data.read, chosen, (on_x, sex == MALE) if options.include_x else None)
    filters = VariantFilters(options, trait, _of_chosen(data.samples.founders, chosen), sex, on_x[rows])
    held = None
    if len(rows) * row_bytes(file.n_samples) <= memory // 4:
        held = np.empty((len(rows) + len(factors.names), 2, word_count(file.n_samples)), np.uint64)
        held[len(rows) :] = factors.calls
    survey = _survey(file, rows, data.variants, filters, held)

    def reader(kept: Array) -> HeldCalls | MinorCalls:
        if held is None:
            return MinorCalls(file, rows[kept], survey.flipped[kept], factors.calls)
        return HeldCalls(held, np.append(kept, np.arange(len(rows), len(held))))

    for flag, passed in filters.verdicts(survey.counts):
        ledger.narrow(passed, flag, f"failing {flag}", rows)
    varies = np.count_nonzero(survey.counts[:, :3], axis=1) > 1
    ledger.narrow(varies, "variants that vary", "with no variation", rows)
    kept = np.searchsorted(rows, ledger.rows)
    if options.tag_r2 is not None:
        chrom, pos = data.variants.chrom[rows[kept]], data.variants.pos[rows[kept]]
        tags = choose_tags(reader(kept), chrom, pos, survey.counts[kept], options.tag_r2)
        ledger.narrow(tags, "--tag-r2", "that another one tags (--tag-r2)", rows[kept])
        kept = kept[tags]

    variants = data.variants._replace(id=ledger.names).take(rows[kept])
    names, checksums = [*variants.id, *factors.names], np.append(survey.digests[kept], digests(factors.calls))
    log.info(f"{len(kept):,} variants × {file.n_samples:,} samples are analysed.")
    return Study(
        source=data.source,
        variants=_variant_table(variants, survey.flipped[kept], factors),
        counts=np.concatenate([survey.counts[kept], count_genotypes(factors.calls, file.n_samples)]),
        trait=trait,
        read_calls=reader(kept),
        n_factors=len(factors.names),
        exposures=factors.exposures,
        steps=tuple(ledger.steps),
        fingerprint=_fingerprint(checksums, names, trait.values),
        calls_print=_fingerprint(checksums, names, chosen),
        sample_ids=_of_chosen(data.samples.ids, chosen),
        fate_of=ledger.fate_of,
    )


def _apply_mind(sampler: Sampler, data: Genotypes, rows: Array, on_y: Array, mind: float) -> None:
    chosen = sampler.chosen
    file, sex, passed = FileCalls(data.read, chosen), _of_chosen(sampler.sex, chosen), chosen.copy()
    passed[chosen] = well_called(file, rows, on_y[rows], sex, mind)
    sampler.narrow(passed, "--mind", "failing --mind")


def _of_chosen(values: Array | None, chosen: Array) -> Any:
    return None if values is None else values[chosen]


class _Survey(NamedTuple):
    counts: Array
    flipped: Array  # the file counts the major allele
    digests: Array


def _survey(
    file: FileCalls, rows: Array, variants: Variants, filters: VariantFilters, held: Planes | None
) -> _Survey:
    """The one pass over the calls. They are copied to the start of `held`, as minor allele counts."""
    counts, flipped = np.empty((len(rows), 4), np.int64), variants.second[rows] < variants.first[rows]
    checksums, samples = np.empty(len(rows), np.uint64), everyone(file.n_samples)
    for part, calls in file.runs(rows):
        counts[part] = count_genotypes(calls, file.n_samples)
        # In a tie, the allele that is first in the alphabet is major.
        excess = counts[part, 2] - counts[part, 0]
        flipped[part] = (excess > 0) | ((excess == 0) & flipped[part])
        flip(calls, flipped[part], samples)
        filters.count(part, calls)
        checksums[part] = digests(calls)
        if held is not None:
            held[part] = calls
    counts[:, [0, 2]] = np.where(flipped[:, None], counts[:, [2, 0]], counts[:, [0, 2]])
    return _Survey(counts, flipped, checksums)


class _Factors(NamedTuple):
    names: list[str]
    levels: list[list[str]]
    calls: Planes
    exposures: dict[str, Array]

    @classmethod
    def of(cls, columns: list[Column], variant_names: Array, n_samples: int) -> "_Factors":
        factors = [factor for column in columns for factor in as_factors(column)]
        names = [factor.name for factor in factors]
        for name in names:
            if name in variant_names or names.count(name) > 1:
                raise InputError(f"--env names {name!r}, which is already a variant or a factor.")
        calls = np.array([factor.calls for factor in factors], np.uint8).reshape(len(factors), n_samples)
        exposures = {factor.name: factor.numbers for factor in factors if factor.numbers is not None}
        return cls(names, [factor.levels for factor in factors], pack_calls(calls), exposures)


def _variant_table(variants: Variants, flipped: Array, factors: _Factors) -> pd.DataFrame:
    major = np.where(flipped, variants.second, variants.first)
    minor = np.where(flipped, variants.first, variants.second)
    alleles = map(functools.cache("{}/{}".format), major, minor)  # one string for all that are A/G
    n_factors = len(factors.names)
    pos = np.append(variants.pos, np.zeros(n_factors, np.int64))
    columns = {
        "id": np.append(variants.id, texts(factors.names)),
        "chrom": np.append(
            np.where(variants.chrom == "", np.array(None), variants.chrom), np.full(n_factors, None)
        ),
        "pos": pd.arrays.IntegerArray(pos, pos == 0),
        "major": np.append(major, texts(levels[0] for levels in factors.levels)),
        "minor": np.append(minor, texts(levels[-1] for levels in factors.levels)),
        "alleles": texts([*alleles, *map("/".join, factors.levels)]),
    }
    return pd.DataFrame(columns, copy=False)


def _fingerprint(checksums: Array, names: list[str], of_samples: Array) -> str:
    digest = hashlib.sha256(checksums.astype("<u8").tobytes())
    digest.update("\0".join(names).encode(errors="backslashreplace"))
    digest.update(of_samples.astype("<f8").tobytes())
    return digest.hexdigest()[:32]
