"""Every option, declared once: the flags, the keywords, the log and the result file all come from here.

This module imports nothing heavy, because `gxi --help` reads it.
"""

import contextlib
import dataclasses
import math
import numbers
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, dataclass_transform

from gxi_gpu.errors import GxiError, InputError
from gxi_gpu.registry import STATISTICS

MAX_PERMUTATIONS = 10_000_000
FULL_PERMUTATIONS = 999  # what `auto` gives a small scan
SAMPLED_PERMUTATIONS = 1024
MAX_TOP = 10_000_000
MAX_SHARDS = 100_000

Names = str | Sequence[str] | None  # "A,B" or a list; read it with `split_names`
# The readers judge these values for themselves. The text is the type that users are shown.
FileOrData = Annotated[Any, "str | PathLike[str] | ArrayLike | DataFrame | None"]
Numbers = Annotated[Any, "float | str | Sequence[float] | None"]

_DECLARED: dict[str, set[str]] = {}  # every option so far, with the words that it can take


def option(
    default: Any,
    help: str,
    group: str,
    *,
    metavar: str | None = None,
    choices: Sequence[Any] | None = None,
    between: tuple[float, float] | None = None,
) -> Any:
    """A field of an `Options` class, with what its flag and its validation need."""
    metadata = {"help": help, "group": group, "metavar": metavar, "choices": choices, "between": between}
    return dataclasses.field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_keywords(message: str) -> str:
    """For Python: "give --force, as in --case Ca" becomes "give `force=True`, as in `case='Ca'`"."""

    def keyword(found: re.Match[str]) -> str:
        lead, name, gap, value = found.groups("")
        name = name.replace("-", "_")
        if name not in _DECLARED:
            return found[0]
        if "True" in _DECLARED[name]:
            return f"{lead}`{name}=True`{gap}{value}"
        if not (value and (lead or value in _DECLARED[name] or re.match(r"-?\d", value))):
            return f"{lead}`{name}`{gap}{value}"
        is_number = re.fullmatch(r"-?[\d.]+(e-?\d+)?|\d{1,3}(,\d{3})+", value)
        return f"{lead}`{name}={value.replace(',', '_') if is_number else repr(value.strip(chr(34)))}`"

    value = r'"[^"]*"|(?!--)\S*[^\s.,;:)]'
    return re.sub(rf"(as in )?(?<![\w/'-])--([a-z][a-z0-9-]*)( ?)((?<= )(?:{value})|)", keyword, message)


@contextlib.contextmanager
def naming_keywords() -> Iterator[None]:
    """Around whatever users call from Python."""
    try:
        yield
    except GxiError as error:
        error.args = (with_keywords(error.with_flags),)
        raise


def split_names(names: Names) -> list[str]:
    parts = names.split(",") if isinstance(names, str) else [] if names is None else names
    return [str(part).strip() for part in parts if str(part).strip()]


def parse_size(size: str | int) -> int:
    """Bytes, from `512M`, `1.5G`, `2GiB` or, as in PLINK, a bare number of megabytes."""
    match = re.fullmatch(r"(\d+\.?\d*) *(?:([KMGT])(?:I?B)?)?", str(size).strip().upper())
    if not match:
        raise InputError(f"--memory is {size!r}; write a size such as 800M or 16G.")
    return int(float(match[1]) * 1024 ** (1 + "KMGT".index(match[2] or "M")))


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclasses.dataclass(frozen=True)
class Options:
    """Each subclass is a frozen dataclass, which checks its fields against their declarations."""

    def __init_subclass__(cls) -> None:
        for name, field in vars(cls).items():
            if isinstance(field, dataclasses.Field):
                about = field.metadata
                words = about["choices"] or re.findall(r"\b[a-z]+(?=\|)", about["metavar"] or "")
                words = ["True"] if field.default is False else words
                _DECLARED.setdefault(name, set()).update(map(str, words))
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if getattr(value, "shape", None) == ():  # a NumPy scalar
                object.__setattr__(self, field.name, value := value.item())
            if value is not None or field.default is not None:
                _check(field, value)

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> Self:
        """From those of the keywords that are its own."""
        return cls(**{name: keywords[name] for name in cls.__dataclass_fields__ if name in keywords})

    def files(self) -> dict[str, Path]:
        """The options that name a file."""
        return {
            field.name: Path(value).expanduser()
            for field in dataclasses.fields(self)
            for *words, last in [str(field.metadata["metavar"]).split("|")]
            if last == "FILE" and isinstance(value := getattr(self, field.name), str | os.PathLike)
            if str(value).lower() not in words
        }

    def as_record(self) -> dict[str, Any]:
        """Every option as a JSON value. Data passed in memory is named by its type."""
        return {field.name: _plain(getattr(self, field.name)) for field in dataclasses.fields(self)}

    def as_flags(self) -> list[str]:
        """Those that are in effect."""
        given = {name: v for name, v in self.as_record().items() if v is not None and v is not False}
        return [flag(name) + f" {value}" * (value is not True) for name, value in given.items()]


def _check(field: dataclasses.Field[Any], value: Any) -> None:
    choices, between = field.metadata["choices"], field.metadata["between"]
    if field.type is bool and value not in (False, True):
        raise InputError(f"{flag(field.name)} is {value!r}; it must be True or False.")
    if choices and not any(value == choice and type(value) is type(choice) for choice in choices):
        raise InputError(f"{flag(field.name)} is {value!r}; choose from {', '.join(map(str, choices))}.")
    if between:
        low, high = between
        whole = field.type in (int, int | None)
        if not isinstance(value, numbers.Integral if whole else numbers.Real) or not low <= value <= high:
            kind = "a whole number" if whole else "a number"
            span = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
            raise InputError(f"{flag(field.name)} is {value!r}; it must be {kind} {span}.")


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple) and len(value) <= 100 and all(isinstance(v, str | int) for v in value):
        return ",".join(map(str, value))
    return f"<{type(value).__name__}>"


class Output(Options):
    out: str | os.PathLike[str] | None = option(
        None, "Start of the output files' names.", "Output", metavar="PREFIX"
    )
    force: bool = option(False, "Replace earlier output.", "Output")


class GeneOutput(Output):
    genes: FileOrData = option(None, "Genes to name and draw: GFF3, GTF or BED.", "Output", metavar="FILE")


class ScanOutput(GeneOutput):
    no_report: bool = option(False, "Skip the HTML report.", "Output")


class ReportOptions(GeneOutput):
    format: Names = option(
        "pdf", "The figures' formats, beside the HTML.", "Report", metavar="pdf,svg,png|none"
    )
    loci: int | None = option(None, "How many locus pairs the figures show.", "Report", metavar="N")


class AllTraits(Options):
    all_pheno: bool = option(False, "Scan every column of the trait's sheet.", "Trait")


class Sharding(Options):
    shard: str | tuple[int, int] | None = option(
        None, "Do only part K of N, for a merge.", "Running", metavar="K/N"
    )

    @property
    def part(self) -> tuple[int, int]:
        """K and N. No shard is the whole scan: 1 of 1."""
        shard = (1, 1) if self.shard is None else self.shard
        match = re.fullmatch(
            r" *(\d+) */ *(\d+) *", "/".join(map(str, shard)) if isinstance(shard, tuple) else str(shard)
        )
        if not match or not 1 <= int(match[1]) <= int(match[2]) <= MAX_SHARDS:
            raise InputError(
                f"--shard is {shard!r}; write K/N, with K from 1 to N and N at most {MAX_SHARDS:,}."
            )
        return int(match[1]), int(match[2])


class Planning(Sharding):
    dimensions: str | tuple[int, int] | None = option(
        None, "For a dry run with no genotypes, as in 500000x5000.", "Running", metavar="VARIANTSxSAMPLES"
    )

    @property
    def size(self) -> tuple[int, int] | None:
        if self.dimensions is None:
            return None
        text = "x".join(map(str, self.dimensions)) if isinstance(self.dimensions, tuple) else self.dimensions
        match = re.fullmatch(r"(\d{1,9})[xX×](\d{1,7})", re.sub(r"[ ,_]", "", str(text)))
        if not match or int(match[1]) < 3 or int(match[2]) < 20:
            raise InputError(
                f"--dimensions is {self.dimensions!r}; write variants by samples, as in 500000x5000, with at "
                "least 3 variants and from 20 to 9,999,999 samples."
            )
        return int(match[1]), int(match[2])


class Spreading(Sharding):
    scheduler: Annotated[Any, "str | Client | None"] = option(
        None, "Run on Dask; or 'local'.", "Running", metavar="ADDRESS"
    )

    def __post_init__(self) -> None:
        if self.part and self.scheduler is not None and self.shard is not None:  # `part` checks the shard
            raise InputError("--scheduler makes its own shards; give it or --shard, not both.")


class GenotypeOptions(Options):
    id_name: str | None = option(None, "The column of sample IDs.", "Genotypes", metavar="COL")
    sample: FileOrData = option(None, "A BGEN's .sample file.", "Genotypes", metavar="FILE")
    map: FileOrData = option(None, "Chromosomes and positions for a table.", "Genotypes", metavar="FILE")


class ImportOptions(GenotypeOptions):
    columns: Names = option(
        None, "A table's traits and covariates that look like calls.", "Genotypes", metavar="A,B"
    )


class StudyOptions(GenotypeOptions):
    """Which samples, variants and trait are analysed."""

    pheno: FileOrData = option(None, "Sheet that holds the trait.", "Trait", metavar="FILE")
    pheno_name: Names = option(None, "The trait's column; a scan takes several.", "Trait", metavar="COL")
    event_name: Names = option(
        None, "The trait is a time, and this column says if the event was seen.", "Trait", metavar="COL"
    )
    censor_at: float | None = option(
        None,
        "The trait is a time, and is censored from this one on.",
        "Trait",
        metavar="TIME",
        between=(0, math.inf),
    )
    case: str | None = option(None, "The value that means a case, or the event.", "Trait", metavar="VALUE")
    missing_phenotype: str | None = option(None, "More values that mean missing.", "Trait", metavar="A,B")
    quantitative: bool = option(False, "Take the trait for a measurement, whatever its values.", "Trait")
    rank_transform: bool = option(False, "Replace a quantitative trait by its normal scores.", "Trait")

    maf: float | None = option(None, "Least minor allele frequency.", "Filters", between=(0, 0.5))
    mac: int | None = option(None, "Least minor allele count.", "Filters", between=(0, math.inf))
    geno: float | None = option(None, "Largest share missing for a variant.", "Filters", between=(0, 1))
    mind: float | None = option(None, "Largest share missing for a sample.", "Filters", between=(0, 1))
    hwe: float | None = option(None, "Least Hardy-Weinberg p-value.", "Filters", between=(0, 1))
    nonfounders: bool = option(False, "Count nonfounders too in --maf, --mac and --hwe.", "Filters")
    keep: FileOrData = option(None, "Use only these samples.", "Filters", metavar="FILE")
    remove: FileOrData = option(None, "Leave out these samples.", "Filters", metavar="FILE")
    extract: FileOrData = option(None, "Use only these variants.", "Filters", metavar="FILE")
    exclude: FileOrData = option(None, "Leave out these variants.", "Filters", metavar="FILE")
    chr: Names = option(None, "Use only these chromosomes, as in 1-4,7.", "Filters", metavar="LIST")
    autosome_num: int | None = option(None, "Autosomes in the species.", "Filters", between=(1, 1000))
    include_x: bool = option(False, "Scan chromosome X too, with sex as a stratum.", "Filters")
    tag_r2: float | None = option(None, "Keep tag SNPs at this r².", "Filters", between=(0, 1))


class ModelOptions(StudyOptions):
    """A study, and the null model that its trait is compared with."""

    covar: FileOrData = option(None, "Sheet of covariates.", "Null model", metavar="FILE")
    covar_name: Names = option(None, "The covariates' columns.", "Null model", metavar="A,B")
    strata: str | None = option(None, "Permute within this column's groups.", "Null model", metavar="COL")
    pcs: str | int = option("auto", "Principal components to adjust for.", "Null model", metavar="auto|K")
    condition: Names = option(
        "auto", "Variants whose main effects are adjusted for.", "Null model", metavar="auto|none|SNP,SNP"
    )
    condition_pairs: FileOrData = option(
        None, "Pairs whose interactions are adjusted for.", "Null model", metavar="FILE"
    )
    kinship: FileOrData = option(
        "auto",
        "Relatedness: a PLINK or GCTA matrix, or from the calls.",
        "Null model",
        metavar="auto|none|FILE",
    )
    model: str | os.PathLike[str] | None = option(
        None, "Keep the fitted null model here, or reuse it.", "Null model", metavar="FILE"
    )
    env: Names = option(None, "Scan these factors against every variant.", "Pairs", metavar="A,B")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pcs != "auto" and not (str(self.pcs).isdecimal() and int(self.pcs) <= 100):
            raise InputError(f"--pcs is {self.pcs!r}; it must be auto or a whole number from 0 to 100.")
        if not isinstance(self.model, str | os.PathLike | None) or self.model == "":
            raise InputError("--model must be the name of a file.")

    @property
    def automatic(self) -> bool:
        """`--condition none --pcs 0` turns off every automatic part of the null model."""
        conditions = any(name.lower() != "none" for name in split_names(self.condition))
        return conditions or self.pcs == "auto" or int(self.pcs) > 0

    @property
    def kinship_keyword(self) -> str | None:
        """None if the relationships are given."""
        word = (
            "none" if self.kinship is None else self.kinship.lower() if isinstance(self.kinship, str) else ""
        )
        return word if word in ("auto", "none") else None


class StatisticOptions(Options):
    """How a table becomes a number."""

    stat: str = option("mbmdr", "The ranking statistic.", "Statistic", choices=tuple(STATISTICS))
    adjust: str = option(
        "codominant", "Main effects to adjust for.", "MB-MDR", choices=("codominant", "additive", "none")
    )
    contrast: str = option("rest", "What the labelled cells face.", "MB-MDR", choices=("rest", "h-l", "all"))
    cell_p: float = option(0.1, "A cell is H or L below this p-value.", "MB-MDR", between=(0, 1))
    min_cell: int = option(10, "Least samples in a labelled cell.", "MB-MDR", between=(0, math.inf))
    no_cap: bool = option(False, "The statistic as published, with no cap. Slow.", "MB-MDR")

    @property
    def cell_model(self) -> str:
        """What the statistic fits to a table's cells."""
        return STATISTICS[self.stat].model or self.adjust


class RunOptions(Options):
    """Where the counting runs. None of these changes a result."""

    backend: str = option("auto", "Where to count.", "Running", choices=("auto", "cuda", "cpu", "numpy"))
    threads: int | None = option(None, "Threads (default: the job's cores).", "Running", between=(1, 4096))
    gpus: int | None = option(None, "GPUs to use (default: all).", "Running", between=(1, 64))
    memory: str | int | None = option(None, "Bound on memory, as in 16G.", "Running", metavar="SIZE")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory is not None:
            parse_size(self.memory)


class ScanOptions(RunOptions, StatisticOptions, ModelOptions):
    """The options of `gxi scan`."""

    order: int = option(2, "Pairs or triples.", "Statistic", choices=(2, 3))
    top: int = option(1000, "How many of the best to list.", "Statistic", between=(1, MAX_TOP))

    permutations: int | str = option(
        "auto",
        "N permutations of every pair (0 for none), or of a sample of pairs. auto samples in large scans.",
        "Significance",
        metavar="auto|sampled|N",
    )
    seed: int = option(0, "Seed of the permutations.", "Significance", between=(0, 2**63 - 1))
    pair_permutations: int = option(
        0, "Permutations for each listed pair's own p-value.", "Significance", between=(0, MAX_PERMUTATIONS)
    )

    set_a: FileOrData = option(None, "Only pairs with one of these variants.", "Pairs", metavar="FILE")
    set_b: FileOrData = option(None, "With --set-a: the other variant of each pair.", "Pairs", metavar="FILE")
    pairs: FileOrData = option(
        None, "Only these pairs, such as an earlier pairs.tsv.", "Pairs", metavar="FILE"
    )
    min_distance: float = option(
        0.0, "Leave out pairs closer than this.", "Pairs", metavar="KB", between=(0, math.inf)
    )

    @property
    def noun(self) -> str:
        return "pair" if self.order == 2 else "triple"

    @property
    def sampled(self) -> bool:
        return self.permutations == "sampled"

    @property
    def n_permutations(self) -> int:
        """A job and a result hold options in which `auto` has been settled."""
        return SAMPLED_PERMUTATIONS if self.sampled else int(self.permutations)

    @property
    def permuting(self) -> str:
        """In words."""
        count, how = self.n_permutations, "sampled" if self.sampled else "full"
        return f"{count:,} {how} permutation{'s' * (count != 1)}" if count else "no permutations"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.permutations not in ("auto", "sampled"):
            if (
                not re.fullmatch(r"\+?\d{1,9}", text := str(self.permutations))
                or int(text) > MAX_PERMUTATIONS
            ):
                raise InputError(
                    f"--permutations is {self.permutations!r}; it must be auto, sampled or a whole number "
                    f"from 0 to {MAX_PERMUTATIONS:,}."
                )
            object.__setattr__(self, "permutations", int(text))
        if self.set_b is not None and self.set_a is None:
            raise InputError("--set-b needs --set-a.")
        chosen = [flag(name) for name in ("set_a", "pairs", "env") if getattr(self, name) is not None]
        if self.set_b is not None and self.env is not None:
            raise InputError("--env pairs its factors with all variants, or with --set-a; leave out --set-b.")
        if self.pairs is not None and self.set_a is not None:
            raise InputError("--pairs and --set-a each choose the pairs; give one of them.")
        if self.order == 3 and chosen:
            raise InputError(f"{chosen[0]} chooses pairs, not triples. With --order 3, use --extract.")
