"""Which traits a run of several has, and the options of each."""

import dataclasses
from typing import Any

from gxi_gpu.errors import InputError, OneTrait
from gxi_gpu.formats.genotypes import Genotypes
from gxi_gpu.options import ScanOptions, split_names
from gxi_gpu.store.opening import open_genotypes
from gxi_gpu.study.memo import Memo
from gxi_gpu.study.samples import Named, Sampler


def open_for_traits(
    genotypes: Any, options: ScanOptions, every: bool, memo: Memo
) -> tuple[Genotypes, list[ScanOptions]]:
    """The genotypes, and the options that each trait would have alone. `every` stands for --all-pheno."""
    names, events = list(dict.fromkeys(split_names(options.pheno_name))), split_names(options.event_name)
    if every == bool(names):
        raise InputError("Name the traits, as in --pheno-name A,B, or else give --all-pheno.")
    if events and len(events) != len(names):
        raise InputError(
            "With several traits, --event-name needs a column for each of --pheno-name, or none in its place."
        )
    shared, whole = dataclasses.replace(options, pheno_name=None, event_name=None), str(options.pheno_name)
    own = [*names, *events, *[whole] * bool(names)]
    named = [*own, *Named.of(shared).all]
    data = open_genotypes(genotypes, named, options.id_name, options.sample, options.map)
    sampler = Sampler(data, shared, lambda *_: None, memo, own)
    if len(names) > 1 and sampler.sheet.find(whole):
        raise OneTrait(f"{whole!r} is one column of {sampler.sheet.place}, so use gxi.scan.")
    if not (names := names or sampler.possible_traits()):
        raise InputError(f"There is no trait in {sampler.sheet.place}. Give a sheet of them with --pheno.")

    def alone(name: str, event: str) -> ScanOptions:
        """--case is for the traits that have classes, and --rank-transform for the measurements."""
        is_time = event.lower() != "none"
        has_classes = len(sampler.find(name, "--pheno-name", [sampler.sheet]).cells(["-9"]).words) <= 2
        return dataclasses.replace(
            options,
            pheno_name=name,
            event_name=event if is_time else None,
            case=options.case if has_classes or is_time else None,
            rank_transform=options.rank_transform and not (has_classes or is_time),
        )

    return data, list(map(alone, names, events or ["none"] * len(names)))
