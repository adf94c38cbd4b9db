"""The options of `gxi mdr` and the others beside the scan. This module imports nothing heavy."""

import re
from typing import Annotated, Any

from gxi_gpu.errors import InputError
from gxi_gpu.options import (
    MAX_PERMUTATIONS,
    MAX_TOP,
    FileOrData,
    ModelOptions,
    Names,
    Options,
    RunOptions,
    StatisticOptions,
    StudyOptions,
    option,
)

MAX_ORDER = 8


def permutations_option(default: int | None, help: str = "Permutations; 0 for none.") -> Any:
    return option(default, help, "Significance", between=(0, MAX_PERMUTATIONS))


class _MethodOptions(RunOptions, StudyOptions):
    seed: int = option(0, "Seed of the permutations.", "Significance", between=(0, 2**63 - 1))


class CrossValidationOptions(Options):
    orders: Annotated[Any, "int | str | tuple[int, int]"] = option(
        "1-5", "How many variants a model may have.", "MDR", metavar="K|J-K"
    )
    folds: int = option(10, "Folds of the cross-validation.", "MDR", between=(2, 100))

    def __post_init__(self) -> None:
        super().__post_init__()
        self.order_range()

    def order_range(self) -> range:
        text = "-".join(map(str, self.orders)) if isinstance(self.orders, tuple) else str(self.orders)
        match = re.fullmatch(r" *(\d+) *(?:[-–] *(\d+) *)?", text)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= MAX_ORDER:
            raise InputError(
                f"--orders is {self.orders!r}; write 2 or 1-3, with orders from 1 to {MAX_ORDER}."
            )
        return range(int(match[1]), int(match[2] or match[1]) + 1)


class MdrOptions(CrossValidationOptions, ModelOptions, _MethodOptions):
    permutations: int = permutations_option(1000)
    # As published, it has no automatic null model.
    pcs: str | int = option(0, "Principal components to adjust for.", "Null model", metavar="auto|K")
    condition: Names = option(
        "none", "Variants whose main effects are adjusted for.", "Null model", metavar="auto|none|SNP,SNP"
    )


class LogicOptions(_MethodOptions):
    leaves: int = option(6, "The most leaves that a tree may have.", "Logic regression", between=(1, 16))
    folds: int = option(5, "Folds of the cross-validation.", "Logic regression", between=(2, 100))


class RpmOptions(_MethodOptions):
    order: int = option(2, "Variants in a combination.", "RPM", choices=(1, 2, 3))
    top: int = option(1000, "How many of the best to list.", "RPM", between=(1, MAX_TOP))
    permutations: int = permutations_option(999)


class AmbienceOptions(_MethodOptions):
    theta: int = option(50, "Combinations kept at each order.", "AMBIENCE", between=(1, 100_000))
    tau: int = option(3, "The highest order.", "AMBIENCE", between=(1, MAX_ORDER))
    start: FileOrData = option(
        None, "Also keep the first θ pairs of this pairs.tsv.", "AMBIENCE", metavar="FILE"
    )
    pair_permutations: int = permutations_option(0, "Permutations for each combination's own p-value.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start is not None and self.tau == 1:
            raise InputError("--start gives pairs, so --tau must be at least 2.")


class ReplicateOptions(RunOptions, ModelOptions):
    loci: int | None = option(
        None, "Try this many of the best rows (default: the significant ones).", "Pairs", between=(1, 10_000)
    )


class PairOptions(StatisticOptions, ModelOptions, _MethodOptions):
    permutations: int = permutations_option(100_000, "Permutations, at most; 0 for none.")
