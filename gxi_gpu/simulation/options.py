"""The options of `gxi simulate`. This module imports nothing heavy."""

import re
from typing import Any

from gxi_gpu.errors import InputError
from gxi_gpu.options import FileOrData, Names, Numbers, Options, flag, option, split_names

MAX_SAMPLES = 4_000_000
MAX_SNPS = 10_000_000
MAX_INTERACTIONS = 100

# What --noise stands for: the levels in Ritchie's study.
NOISE = {
    "GE": ("genotype_error", 0.05),
    "MS": ("missing", 0.05),
    "PC": ("phenocopy", 0.5),
    "GH": ("heterogeneity", 2),
}


class ScenarioOptions(Options):
    """A case-control study to be simulated."""

    model: Names = option(
        None,
        "null (the default), ritchie1 to ritchie6, or culverhouse5a to culverhouse7c; or several.",
        "Model",
        metavar="A,B",
    )
    penetrance: FileOrData = option(
        None,
        "Your own table, or its file: rows for 0, 1, 2 minor alleles, as in 0,.1,0/.1,0,.1/0,.1,0.",
        "Model",
        metavar="TABLE",
    )
    causal_maf: Numbers = option(
        None, "Frequency at the causal SNPs (default: the model's).", "Model", metavar="P|P,Q"
    )
    causal: Names = option(
        None, "The causal SNPs, in order (default: at random).", "Model", metavar="SNP,SNP"
    )

    samples: int | None = option(None, "Samples (default: 400).", "Study", between=(2, MAX_SAMPLES))
    cases: int | None = option(None, "Cases (default: half).", "Study", between=(1, MAX_SAMPLES))
    controls: int | None = option(None, "Controls (default: half).", "Study", between=(1, MAX_SAMPLES))
    censored: float | None = option(
        None, "Draw a time to an event instead, with this share censored.", "Study", between=(0, 0.999)
    )
    snps: int | None = option(
        None, "SNPs, with the causal ones (default: 10).", "Study", between=(2, MAX_SNPS)
    )
    maf: Numbers = option(
        None,
        "Frequency at the other SNPs, or a range (default: the model's; 0.05-0.5 for null data).",
        "Study",
        metavar="P|P-Q",
    )
    seed: int = option(0, "Seed of all that is drawn.", "Study", between=(0, 2**63 - 1))

    genotypes: FileOrData = option(
        None, "Plant the model in these genotypes.", "Real genotypes", metavar="FILE"
    )
    maf_tolerance: float = option(
        0.01, "How far a causal SNP's frequency may be from the model's.", "Real genotypes", between=(0, 0.5)
    )
    keep_samples: bool = option(False, "Use each real sample once; do not resample.", "Real genotypes")

    noise: Names = option(None, "Any of GE, MS, PC, GH, at the papers' levels.", "Noise", metavar="A,B")
    genotype_error: float | None = option(
        None, "Share of calls moved a step towards the common homozygote.", "Noise", between=(0, 1)
    )
    missing: float | None = option(None, "Share of calls left blank.", "Noise", between=(0, 1))
    phenocopy: float | None = option(None, "Share of cases with no genetic cause.", "Noise", between=(0, 1))
    heterogeneity: int | None = option(
        None, "Copies of the model that share the cases.", "Noise", between=(1, MAX_INTERACTIONS)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for kind in re.findall(r"[^+\s]+", " ".join(split_names(self.noise))):
            if kind.upper() not in (*NOISE, "NONE"):
                raise InputError(f"--noise names {kind!r}; choose from {', '.join(NOISE)}.")
            if kind.upper() in NOISE and getattr(self, NOISE[kind.upper()][0]) is None:
                object.__setattr__(self, *NOISE[kind.upper()])
        if self.censored is not None and (self.cases or self.controls):
            raise InputError("--censored draws a cohort, with no cases or controls. Give --samples.")
        if self.genotypes is None and self.keep_samples:
            raise InputError("--keep-samples needs --genotypes.")
        for name in ("snps", "maf"):
            if self.genotypes is not None and getattr(self, name) is not None:
                raise InputError(f"--genotypes gives the SNPs and their frequencies; leave out {flag(name)}.")
        for name in ("samples", "controls"):
            if self.keep_samples and getattr(self, name) is not None:
                raise InputError(f"--keep-samples uses every sample; give only --cases, not {flag(name)}.")
        if not self.keep_samples:
            self.sizes()
        self.maf_range()

    def sizes(self, samples: int | None = None) -> tuple[int, int]:
        """Cases and controls. `samples` stands in for --samples."""
        samples = samples or self.samples
        if samples is None:
            cases = self.cases or self.controls or 200
            samples = cases + (self.controls or cases)
        else:
            cases = self.cases or (samples - self.controls if self.controls else samples // 2)
        controls = self.controls or samples - cases
        if min(cases, controls) < 1 or cases + controls != samples:
            raise InputError(
                f"{cases:,} cases and {controls:,} controls do not make a study of {samples:,} samples. "
                "Check --samples, --cases and --controls."
            )
        if samples > MAX_SAMPLES:
            raise InputError(
                f"--cases and --controls make {samples:,} samples; the limit is {MAX_SAMPLES:,}."
            )
        return cases, controls

    def maf_range(self) -> tuple[float, float] | None:
        if self.maf is None:
            return None
        ends = numbers_of(self.maf, "--maf", r"[,:–]|(?<=[\d. ])-")
        if len(ends) > 2 or not 0 < ends[0] <= ends[-1] <= 0.5:
            raise InputError(
                f"--maf is {self.maf!r}; give a number above 0 and at most 0.5, or a range such as 0.05-0.5."
            )
        return ends[0], ends[-1]


class SimulateOptions(ScenarioOptions):
    replicate: int = option(
        1, "Which of the seed's data sets, as gxi power counts.", "Study", between=(1, 10**9)
    )
    store: bool = option(False, "Write PREFIX.h5, a store, in place of PLINK files.", "Study")


def numbers_of(value: Any, name: str, between: str = ",") -> list[float]:
    """A number, a sequence of them, or text with the pattern `between` between them."""
    if isinstance(value, str):
        value = re.split(between, value)
    try:
        numbers = [float(part) for part in (value if hasattr(value, "__len__") else [value])]
    except (TypeError, ValueError):
        numbers = []
    if not numbers:
        shown = ",".join(map(str, value)) if isinstance(value, list) else value
        raise InputError(f"{name} is {shown!r}; it must be a number, or several, as in 0.1,0.2.")
    return numbers
