"""Each kind of trait, by its name."""

from typing import Any

from gxi_gpu.null_model.binary import BinaryTrait, CaseCells
from gxi_gpu.null_model.categorical import CategoricalTrait
from gxi_gpu.null_model.quantitative import MeanCells, QuantitativeTrait
from gxi_gpu.null_model.survival import EventCells, SurvivalTrait
from gxi_gpu.study import Study

Cells = CaseCells | MeanCells | EventCells
KINDS: dict[str, Any] = {
    kind.kind: kind for kind in (BinaryTrait, QuantitativeTrait, SurvivalTrait, CategoricalTrait)
}


def trait_of(study: Study) -> Any:
    """A `RegressedTrait`, unless the study was loaded with `many_classes`."""
    name, values, kind, classes, times, events = study.trait
    return KINDS[kind](name, values, classes, **{} if events is None else {"times": times, "events": events})
