"""`gxi.simulate` and `gxi.power`."""

import dataclasses
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from gxi_gpu.api.outputs import Content, outputs
from gxi_gpu.api.public import public
from gxi_gpu.errors import InputError
from gxi_gpu.formats.columns import Column
from gxi_gpu.formats.genotypes import GenotypeStream, Samples, texts
from gxi_gpu.io import log
from gxi_gpu.io.tsv import write_tsv
from gxi_gpu.options import Output
from gxi_gpu.simulation.options import SimulateOptions
from gxi_gpu.simulation.plink import write_bed, write_bim, write_fam
from gxi_gpu.simulation.power_options import PowerOptions
from gxi_gpu.simulation.simulating import Scenario, Simulation


@public
def power(
    *, progress: Callable[[float], None] | None = None, output: Output, options: PowerOptions
) -> pd.DataFrame:
    """How often each method finds what was planted: a row for each sample size, method, level and measure.

    `progress` is called with the share of the work that is done.

    Examples
    --------
    >>> rates = gxi.power(model="ritchie2", datasets=3, permutations=99)
    >>> rates.loc[rates.MEASURE == "power", "RATE"].tolist()
    [1.0]
    """
    from gxi_gpu.simulation.power_study import run_power  # simulating alone needs no compiler

    with outputs(output, [".power.tsv", ".power.svg", ".power.log"], options, options.genotypes) as files:
        table = files[".power.tsv"] = run_power(options, progress)
        if output.out is not None:
            from gxi_gpu.plot.power import rates_as_svg

            files[".power.svg"] = rates_as_svg(table)
    return table


@public
def simulate(*, output: Output, options: SimulateOptions) -> Simulation:
    """Simulate one study, of cases and controls or of times. With `out`, it is written for PLINK.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie3", samples=1000, snps=50)
    >>> study.genotypes.shape, int(study.trait.sum()), len(study.truth)
    ((1000, 50), 500, 1)
    """
    store = options.store or str(output.out).endswith(".h5")
    prefix = None if output.out is None else str(output.out).removesuffix(".h5").removesuffix(".bed")
    suffixes = [*([".h5"] if store else [".bed", ".bim", ".fam"]), ".truth.tsv", ".simulate.log"]
    suffixes += [".pheno"] * (options.censored is not None)
    with outputs(dataclasses.replace(output, out=prefix), suffixes, options, options.genotypes) as files:
        study = Simulation(Scenario(options), options.replicate)
        n_cases, n_samples = np.count_nonzero(study.trait), len(study.trait)
        planted = "; ".join(" × ".join(study.variants.id[rows]) for rows in study.causal)
        some, others = ("cases", "controls") if study.times is None else ("events", "censored")
        log.info(
            f"{n_cases:,} {some} and {n_samples - n_cases:,} {others} at {study.variants.size:,} variants. "
            f"Planted: {planted or 'nothing'}."
        )
        if prefix is not None:
            _check_room(Path(prefix).expanduser().parent, study)
            files |= _store(study) if store else _plink_files(study)
            files[".truth.tsv"] = study.truth
            if study.times is not None:
                files[".pheno"] = lambda path: write_tsv(
                    path, [study.sheet.set_axis(pd.Index(study.sample_ids, name="IID")).reset_index()]
                )
    return study


def _check_room(folder: Path, study: Simulation) -> None:
    needed, free = study.variants.size * len(study.trait) // 4, shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"The calls need {needed / 1e9:,.1f} GB, and {folder} has {free / 1e9:,.1f} GB free. "
            "Ask for a smaller study, or choose another --out."
        )


def _plink_files(study: Simulation) -> dict[str, Content]:
    return {
        ".bed": lambda path: write_bed(path, study.blocks(), len(study.trait)),
        ".bim": lambda path: write_bim(path, study.variants),
        ".fam": lambda path: write_fam(path, study.sample_ids, study.sex, study.trait),
    }


def _store(study: Simulation) -> dict[str, Content]:
    from gxi_gpu.store.hdf5 import write_store

    ids, source = study.sample_ids, "gxi simulate"
    trait = Column(source, "PHENO", texts(["1", "2"])[study.trait], plink=True)
    samples = Samples(len(ids), ids, ids, study.sex, columns=(trait,), trait=trait.name)
    return {".h5": lambda path: write_store(path, GenotypeStream(source, samples, study.blocks()))}
