"""The options of `gxi power`. This module imports nothing heavy."""

from typing import Annotated, Any

from gxi_gpu.errors import InputError
from gxi_gpu.methods.options import CrossValidationOptions, permutations_option
from gxi_gpu.options import Names, Numbers, RunOptions, StatisticOptions, option, split_names
from gxi_gpu.registry import STATISTICS
from gxi_gpu.simulation.options import MAX_SAMPLES, ScenarioOptions, numbers_of

METHODS = (*STATISTICS, "mdr", "rpm")


class PowerOptions(RunOptions, CrossValidationOptions, StatisticOptions, ScenarioOptions):
    stat: Annotated[Any, "str | Sequence[str]"] = option(
        "mbmdr", f"One or more of {', '.join(METHODS)}.", "Power", metavar="A,B"
    )
    datasets: int = option(100, "Studies to simulate.", "Power", between=(1, 1_000_000))
    sample_sizes: Numbers = option(
        None, "Repeat at these sizes, with the same share of cases.", "Power", metavar="N,N"
    )
    test: str = option(
        "fwer",
        "Judge by the family-wise p-value, by each pair's own, or by rank.",
        "Significance",
        choices=("fwer", "pair", "rank"),
    )
    alpha: Numbers = option("0.05", "Levels of significance.", "Significance", metavar="P,Q")
    permutations: int | None = permutations_option(None, "For each study (default: 999, or enough to pool).")
    pool: bool = option(False, "Pool the studies' permutations, as --test pair always does.", "Significance")
    pcs: str | int = option("auto", "Principal components, as in gxi scan.", "Null model", metavar="auto|K")
    condition: Names = option("auto", "Conditioning, as in gxi scan.", "Null model", metavar="auto|none")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.methods() or [self.stat]:
            if name not in METHODS:
                raise InputError(f"--stat names {name!r}; choose from {', '.join(METHODS)}.")
        if self.censored is not None and (self.test == "pair" or {"mdr", "rpm"} & set(self.methods())):
            raise InputError("With --censored, only whole scans are run: leave out mdr, rpm and --test pair.")
        if not all(0 < alpha < 1 for alpha in self.alphas()):
            raise InputError(f"--alpha is {self.alpha!r}; each level must be above 0 and below 1.")
        if self.sample_sizes is not None and self.keep_samples:
            raise InputError("--keep-samples uses every sample; leave out --sample-sizes.")
        if not all(size.is_integer() and 2 <= size <= MAX_SAMPLES for size in self.totals()):
            raise InputError(
                f"--sample-sizes is {self.sample_sizes!r}; give whole numbers from 2 to {MAX_SAMPLES:,}, "
                "as in 400,800."
            )

    def methods(self) -> list[str]:
        return list(dict.fromkeys(name.lower() for name in split_names(self.stat)))

    def alphas(self) -> list[float]:
        return list(dict.fromkeys(numbers_of(self.alpha, "--alpha")))

    def totals(self) -> list[float]:
        return (
            [] if self.sample_sizes is None else sorted(set(numbers_of(self.sample_sizes, "--sample-sizes")))
        )
