"""What a result records of its scan: the options, the study, the null model and the provenance."""

import datetime
import platform
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from gxi_gpu.engine.inflation import PairCheck, check_pairs
from gxi_gpu.engine.job import Job
from gxi_gpu.engine.maxt import Ranking, Records
from gxi_gpu.engine.peaks import Tail, fit_tail, scale_of
from gxi_gpu.io.log import counted
from gxi_gpu.null_model.kinds import KINDS
from gxi_gpu.null_model.model import NullModel, Summary
from gxi_gpu.null_model.strong import StrongPair
from gxi_gpu.null_model.trait import RegressedTrait
from gxi_gpu.options import ScanOptions
from gxi_gpu.study import Step, Study
from gxi_gpu.version import __version__


class StudyRecord(NamedTuple):
    source: str
    fingerprint: str
    n_samples: int
    n_variants: int  # with the --env factors, which come last
    n_factors: int
    levels: list[list[str]]  # of each factor
    trait: str
    binary: bool
    n_cases: int | None
    steps: list[Step]
    chromosomes: list[list[Any]]  # each one's name, and its first and last position
    n_events: int | None = None  # of a censored trait

    @property
    def first_factor(self) -> int:
        return self.n_variants - self.n_factors

    @property
    def samples(self) -> str:
        """In words."""
        if self.n_cases is None:
            events = "" if self.n_events is None else f" ({counted(self.n_events, 'event')})"
            return counted(self.n_samples, "sample") + events
        cases, controls = counted(self.n_cases, "case"), counted(self.n_samples - self.n_cases, "control")
        return f"{counted(self.n_samples, 'sample')} ({cases}, {controls})"


class SampleRecord(NamedTuple):
    n_tiles: int
    n_pairs: int


class Provenance(NamedTuple):
    version: str
    created: str
    backend: str
    python: str
    numpy: str


class About(NamedTuple):
    identity: str
    shard: tuple[int, int]
    options: ScanOptions  # data that was passed in memory is named by its type
    n_tested: int
    study: StudyRecord
    model: Summary
    provenance: Provenance
    check: PairCheck | None = None
    sample: SampleRecord | None = None
    tail: Tail | None = None  # of a sample; None in a shard, and if none could be fitted
    paths: dict[str, Any] | None = None  # of a shard's genotypes, and of its other files by their options

    @property
    def p_values(self) -> Literal["full permutation", "sampled permutation", "none"]:
        """How the family-wise ones were made."""
        if self.sample:
            return "sampled permutation"
        return "full permutation" if self.options.permutations else "none"

    @property
    def sampled(self) -> float:
        """The share of the pairs that are in a sample's tiles."""
        return self.sample.n_pairs / self.n_tested if self.sample else 1

    def fitted_to(self, peaks: Ranking, neighbours: Records) -> "About":
        if not self.sample or self.shard[1] > 1:
            return self
        scale = scale_of(self.study.binary, self.options.cell_model), self.study.n_samples
        return self._replace(tail=fit_tail(peaks, neighbours, self.sample.n_tiles, self.sampled, *scale))

    @property
    def trait(self) -> type[RegressedTrait]:
        return KINDS["binary" if self.study.binary else "survival" if self.study.n_events else "quantitative"]

    def as_json(self) -> dict[str, Any]:
        names = "study", "model", "provenance", "check", "sample", "tail"
        records = {name: own._asdict() for name in names if (own := getattr(self, name))}
        return self._asdict() | records | {"options": self.options.as_record(), "p_values": self.p_values}

    @classmethod
    def from_json(cls, found: dict[str, Any]) -> "About":
        study = StudyRecord(**found["study"] | {"steps": [Step(*step) for step in found["study"]["steps"]]})
        options = ScanOptions.among(found["options"])
        strong = [StrongPair(*pair) for pair in found["model"].get("strong", ())]
        kinds: dict[str, Any] = {"check": PairCheck, "sample": SampleRecord, "tail": Tail.from_json}
        optional = {name: kind(**found[name]) for name, kind in kinds.items() if found.get(name)}
        optional["paths"] = found.get("paths")
        records = study, Summary(**found["model"] | {"strong": strong}), Provenance(**found["provenance"])
        return cls(found["identity"], tuple(found["shard"]), options, found["n_tested"], *records, **optional)


def about(job: Job, shard: tuple[int, int]) -> About:
    backend = f"{job.backend.name} ({job.backend.description})"
    sample = SampleRecord(len(job.sample.codes), job.sample.n_pairs) if job.sample else None
    return about_study(job.study, job.model, job.options, backend)._replace(
        identity=job.identity, shard=shard, n_tested=job.pairs.n_tested, check=check_pairs(job), sample=sample
    )


def about_study(study: Study, model: NullModel, options: ScanOptions, backend: str) -> About:
    """As for a scan of a single pair."""
    trait, levels = model.trait, [_levels(study.variants.iloc[-n]) for n in range(study.n_factors, 0, -1)]
    of_variants = study.n_variants, study.n_factors, levels
    of_trait = trait.name, trait.binary_response, trait.n_cases
    steps = [Step(name, int(samples), int(variants)) for name, samples, variants in study.steps]
    layout = steps, _chromosomes(study.variants), trait.n_events
    studied = StudyRecord(study.source, study.fingerprint, study.n_samples, *of_variants, *of_trait, *layout)
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    provenance = Provenance(__version__, now, backend, platform.python_version(), np.__version__)
    return About("", (1, 1), ScanOptions.among(options.as_record()), 1, studied, model.summary, provenance)


def _levels(factor: pd.Series) -> list[str]:
    """Its alleles alone would not tell where a level such as `n/a` ends."""
    first, last = factor["major"], factor["minor"]
    middle = factor["alleles"][len(first) + 1 : -len(last) - 1]
    return [first, middle, last] if middle else [first, last]


def _chromosomes(variants: pd.DataFrame) -> list[list[Any]]:
    ends = variants["pos"].fillna(0).groupby(variants["chrom"], sort=False, observed=True).agg(["min", "max"])
    return [[str(name), int(first), int(last)] for name, first, last in ends.itertuples()]
