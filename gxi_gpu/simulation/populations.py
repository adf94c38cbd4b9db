"""Where a simulated study's samples come from: an ideal population, or real genotypes."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gxi_gpu.errors import InputError
from gxi_gpu.formats.coding import pack_calls
from gxi_gpu.formats.genotypes import (
    FEMALE,
    MALE,
    VariantCalls,
    Variants,
    block_ranges,
    count_genotypes,
    texts,
)
from gxi_gpu.io import log
from gxi_gpu.native import bits
from gxi_gpu.native.bits import MISSING, Array, Planes
from gxi_gpu.options import split_names
from gxi_gpu.simulation.calls import random_calls
from gxi_gpu.simulation.models import Model
from gxi_gpu.simulation.options import ScenarioOptions
from gxi_gpu.store.opening import open_genotypes
from gxi_gpu.study.calls import flip
from gxi_gpu.study.chromosomes import NOT_AUTOSOMES, Chromosomes

CONTROL, PHENOCOPY = -2, -1  # a sample's cause, if it is not the number of an interaction

_CHROMOSOMES = 22
_CHROMOSOME_LENGTH = 120_000_000
_NULL_FREQUENCIES = (0.05, 0.5)
_LINKED = 0.05  # r² above which two SNPs are not planted together: LD would give them main effects


class Draw(NamedTuple):
    """One study, before any error in its calls."""

    causal: list[Array]  # the variants of each interaction
    is_case: Array
    ids: Array | None  # None unless the samples are real and each is used once
    sex: Array
    blocks: Callable[[np.random.Generator], Iterator[VariantCalls]]  # minor allele counts


def _causes(rng: np.random.Generator, options: ScenarioOptions, n_models: int) -> Array:
    """The cases that are not phenocopies are split evenly among the interactions."""
    cases, controls = options.sizes()
    if options.censored is not None:  # a cohort has the population's genotypes
        return np.full(cases + controls, PHENOCOPY, np.int8)
    genetic = round(cases * (1 - (options.phenocopy or 0))) if n_models else 0
    others = np.repeat([PHENOCOPY, CONTROL], [cases - genetic, controls])
    return rng.permutation(np.append(np.arange(genetic) % max(n_models, 1), others).astype(np.int8))


def _named_rows(options: ScenarioOptions, models: list[Model], ids: Array) -> Array | None:
    if options.causal is None:
        return None
    names, needed = split_names(options.causal), sum(model.order for model in models)
    if len(names) != needed or len(set(names)) != needed:
        raise InputError(f"--causal is {options.causal!r}; the model needs {needed} different SNPs.")
    rows = [np.flatnonzero(ids == name) for name in names]
    for name, found in zip(names, rows, strict=True):
        if len(found) != 1:
            raise InputError(
                f"--causal names {name!r}, which is the name of {len(found)} SNPs. They go from {ids[0]} to "
                f"{ids[-1]}."
            )
    return np.concatenate(rows)


def _by_model(rows: Array, models: list[Model]) -> list[Array]:
    return np.split(rows, np.cumsum([model.order for model in models]))[:-1]


class IdealPopulation:
    """Independent SNPs in Hardy-Weinberg equilibrium, spread evenly over 22 chromosomes."""

    def __init__(self, options: ScenarioOptions, models: list[Model]) -> None:
        self._options, self._models = options, models
        count, self._n_causal = options.snps or 10, sum(model.order for model in models)
        if count < self._n_causal:
            raise InputError(f"--snps is {count}, but the model needs {self._n_causal}.")
        self._frequencies = options.maf_range() or (
            (min(models[0].frequencies), max(models[0].frequencies)) if models else _NULL_FREQUENCIES
        )
        chrom = np.arange(count) * min(count, _CHROMOSOMES) // count
        place = np.arange(count) - np.searchsorted(chrom, chrom) + 1
        self.variants = Variants.of(
            [f"SNP{number}" for number in range(1, count + 1)],
            texts(map(str, range(1, _CHROMOSOMES + 1)))[chrom],
            place * (_CHROMOSOME_LENGTH // (place.max() + 1)),
            (["A"] * count, ["G"] * count),
        )
        self._named = _named_rows(options, models, self.variants.id)

    def draw(self, rng: np.random.Generator) -> Draw:
        count, causes = self.variants.size, _causes(rng, self._options, len(self._models))
        rows = rng.choice(count, self._n_causal, replace=False) if self._named is None else self._named
        planted = [self._causal_calls(rng, number, causes) for number in range(len(self._models))]
        frequencies = rng.uniform(*self._frequencies, count)

        def blocks(rng: np.random.Generator) -> Iterator[VariantCalls]:
            for start, stop in block_ranges(count, len(causes)):
                calls = random_calls(rng, frequencies[start:stop], len(causes))
                if (here := (start <= rows) & (rows < stop)).any():
                    calls[rows[here] - start] = np.concatenate(planted)[here]
                yield VariantCalls(self.variants.take(slice(start, stop)), calls)

        # PLINK 1 ignores the trait of a sample that has no sex.
        sex = np.resize([MALE, FEMALE], len(causes))
        return Draw(_by_model(rows, self._models), causes != CONTROL, None, sex, blocks)

    def _causal_calls(self, rng: np.random.Generator, number: int, causes: Array) -> Planes:
        """By Bayes's rule, which is exact however rare the disease. Other causes' samples are as anyone."""
        model, cells = self._models[number], np.empty(len(causes), np.intp)
        own, control = causes == number, causes == CONTROL
        # Controls are shared out as cases are, so that heterogeneity leaves the prevalence as it was.
        control &= np.cumsum(control) % len(self._models) == number
        groups = (own, model.penetrance), (control, 1 - model.penetrance), (~own & ~control, 1)
        for chosen, weight in groups:
            chances = (model.cell_shares * weight).ravel()
            cells[chosen] = rng.choice(len(chances), chosen.sum(), p=chances / chances.sum())
        return pack_calls(np.array(np.unravel_index(cells, model.penetrance.shape), np.uint8))


class RealPopulation:
    """The user's samples, with their LD, missing calls and ancestry."""

    def __init__(self, options: ScenarioOptions, models: list[Model]) -> None:
        self._options, self._models = options, models
        self._data = data = open_genotypes(options.genotypes)
        self._size, self._everyone = data.samples.count, bits.everyone(data.samples.count)
        counts = np.concatenate([count_genotypes(block.calls, self._size) for block in data.blocks])
        self._flipped = counts[:, 2] > counts[:, 0]
        minor = counts[:, 1] + 2 * np.minimum(counts[:, 0], counts[:, 2])
        self._frequencies = minor / np.maximum(2 * counts[:, :3].sum(axis=1), 1)
        self._well_called = counts[:, MISSING] <= 0.1 * self._size
        first, second = data.variants.first, data.variants.second
        self.variants = data.variants._replace(
            first=np.where(self._flipped, second, first), second=np.where(self._flipped, first, second)
        )
        self._named = _named_rows(options, models, self.variants.id)
        log.info(f"Read {self.variants.size:,} variants × {self._size:,} samples from {data.source}.")
        if models and not options.keep_samples and 10 * sum(options.sizes()) > self._size:
            log.warning(
                f"{sum(options.sizes()):,} samples are drawn, with replacement, from {self._size:,}. "
                "Repeats give other variants some association too; --keep-samples avoids that."
            )

    def draw(self, rng: np.random.Generator) -> Draw:
        causal = _by_model(self._choose(rng) if self._named is None else self._named, self._models)
        risks = [self._risks(model, rows) for model, rows in zip(self._models, causal, strict=True)]
        # The chance that a case of each cause, or a control, is each real sample.
        chances = {number: risk / risk.sum() for number, risk in enumerate(risks)}
        chances[PHENOCOPY] = np.full(self._size, 1 / self._size)
        healthy = [(1 - risk) / (1 - risk).sum() for risk in risks]
        chances[CONTROL] = np.mean(healthy or [chances[PHENOCOPY]], axis=0)
        sex = np.zeros(self._size, np.int8) if self._data.samples.sex is None else self._data.samples.sex
        if self._options.keep_samples:
            is_case = (
                self._label(rng, chances) if self._options.censored is None else np.ones(self._size, bool)
            )
            return Draw(causal, is_case, self._data.samples.ids, sex, lambda _: self._blocks(None))
        causes = _causes(rng, self._options, len(risks))
        samples = np.empty(len(causes), np.intp)
        for cause, chance in chances.items():
            samples[causes == cause] = rng.choice(self._size, (causes == cause).sum(), p=chance)
        return Draw(causal, causes != CONTROL, None, sex[samples], lambda _: self._blocks(samples))

    def _read(self, start: int, stop: int) -> Planes:
        return flip(self._data.read(start, stop), self._flipped[start:stop], self._everyone)

    def _genotypes(self, row: int) -> Array:
        return bits.unpack_integers(self._read(row, row + 1)[0], self._size)

    def _blocks(self, samples: Array | None) -> Iterator[VariantCalls]:
        widest = max(self._size, 0 if samples is None else len(samples))
        for start, stop in block_ranges(self.variants.size, widest):
            calls = self._read(start, stop)
            if samples is not None:
                calls = bits.pack(bits.unpack(calls, self._size).take(samples, axis=-1))
            yield VariantCalls(self.variants.take(slice(start, stop)), calls)

    @cached_property
    def _eligible(self) -> Array:
        autosomal = ~Chromosomes(self.variants.chrom, None).on(*NOT_AUTOSOMES)
        return autosomal & self._well_called & (self._frequencies > 0) & (self.variants.pos >= 0)

    def _choose(self, rng: np.random.Generator) -> Array:
        chosen: list[int] = []
        tolerance = self._options.maf_tolerance
        for frequency in (frequency for model in self._models for frequency in model.frequencies):
            fitting = np.flatnonzero(self._eligible & (np.abs(self._frequencies - frequency) <= tolerance))
            free = (row for row in rng.permutation(fitting) if not any(self._linked(row, o) for o in chosen))
            if (row := next(free, None)) is None:
                raise InputError(
                    f"{self._data.source} has {len(fitting):,} SNPs with a frequency of {frequency} ± "
                    f"{tolerance}, too few that are not in LD. Raise --maf-tolerance, or use --causal."
                )
            chosen.append(row)
        return np.array(chosen, np.intp)

    def _linked(self, row: int, other: int) -> bool:
        both = np.stack([self._genotypes(row), self._genotypes(other)])
        with np.errstate(all="ignore"):
            return not np.corrcoef(both[:, (both != MISSING).all(axis=0)])[0, 1] ** 2 <= _LINKED

    def _risks(self, model: Model, rows: Array) -> Array:
        """A sample that lacks a causal call has the population's risk."""
        table = np.pad(model.penetrance, (0, 1), constant_values=model.prevalence)
        risks = table[tuple(map(self._genotypes, rows))]
        if not risks.any() or (risks == 1).all():
            names = " and ".join(self.variants.id[rows])
            raise InputError(f"At {names}, every sample has a penetrance of {risks[0]:g}. Choose other SNPs.")
        return risks

    def _label(self, rng: np.random.Generator, chances: dict[int, Array]) -> Array:
        """Cases among the samples as they are, with the odds ratios that resampling would give."""
        from gxi_gpu.null_model.weighted_draws import WeightedDraws

        (cases, _), copies = self._options.sizes(self._size), self._options.phenocopy or 0
        genetic = np.mean([chances[number] for number in range(len(self._models)) or [PHENOCOPY]], axis=0)
        as_case, as_control = (1 - copies) * genetic + copies * chances[PHENOCOPY], chances[CONTROL]
        least, most = (as_control == 0).sum(), (as_case > 0).sum()
        if not least <= cases <= most:
            raise InputError(
                f"The model allows {least:,} to {most:,} cases among these samples, not {cases:,}. "
                "Change --cases, or leave out --keep-samples."
            )
        is_case, free = as_control == 0, (as_control > 0) & (as_case > 0)
        if free.any():
            words = np.zeros((bits.word_count(int(free.sum())), 1), np.uint64)
            log_odds, strata = np.log(as_case[free] / as_control[free]), np.zeros(free.sum(), np.intp)
            draws = WeightedDraws(log_odds, strata, np.array([cases - least]))
            draws.draw(rng.bit_generator.random_raw(1), words)
            is_case[free] = bits.unpack(words[:, 0], int(free.sum()))
        return is_case
