"""The methods beside the scan: one combination in full, MDR, RPM, AMBIENCE and logic regression."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gxi_gpu.api.outputs import outputs
from gxi_gpu.api.public import GenotypeSource, public
from gxi_gpu.engine.resources import resources
from gxi_gpu.errors import InputError
from gxi_gpu.io import log
from gxi_gpu.methods.ambience import run_ambience
from gxi_gpu.methods.findings import Findings
from gxi_gpu.methods.logic import run_logic
from gxi_gpu.methods.mdr import run_mdr
from gxi_gpu.methods.options import (
    MAX_ORDER,
    AmbienceOptions,
    LogicOptions,
    MdrOptions,
    PairOptions,
    RpmOptions,
)
from gxi_gpu.methods.pair import Combination, examine
from gxi_gpu.methods.rpm import run_rpm
from gxi_gpu.options import Output
from gxi_gpu.study import Study, load_study


@public
def pair(
    genotypes: GenotypeSource, *snps: str | Sequence[str], output: Output, options: PairOptions
) -> Combination:
    """Everything about one combination of the `genotypes`: two or more `snps`, named singly or in a list.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", out="study")
    >>> gxi.pair("study", "SNP3", "SNP7", permutations=999).p
    0.001
    """
    given: Any = snps[0] if len(snps) == 1 and np.ndim(snps[0]) else snps
    names = [str(name) for name in given]
    if not 2 <= len(set(names)) == len(names) <= MAX_ORDER:
        raise InputError(f"Name 2 to {MAX_ORDER} different variants, not {', '.join(names) or 'none'}.")
    tables = {f".pair.{name}.tsv": name for name in ("cells", "statistics", "spectrum")}
    with outputs(output, [*tables, ".pair.log"], options, genotypes) as files:
        found = examine(_study(genotypes, options, many_classes=True), names, options)
        files |= {suffix: getattr(found, name) for suffix, name in tables.items()}
    return found


@public
def mdr(genotypes: GenotypeSource, *, output: Output, options: MdrOptions) -> Findings:
    """Multifactor dimensionality reduction of the `genotypes`: the best model of each order, and of all.

    With covariates, or a trait that is not binary, it is GMDR. `cells` has the best model's odds ratios.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", out="study")
    >>> gxi.mdr("study", orders="1-2", permutations=99).verdict[:28]
    'The best model is SNP3, SNP7'
    """
    return _run("mdr", run_mdr, genotypes, output, options)


@public
def rpm(genotypes: GenotypeSource, *, output: Output, options: RpmOptions) -> Findings:
    """The restricted partition method: rank every combination of the `genotypes` by its partition's R².

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", out="study")
    >>> gxi.rpm("study", permutations=99).table.loc[0, ["SNP1", "SNP2"]].tolist()
    ['SNP3', 'SNP7']
    """
    return _run("rpm", run_rpm, genotypes, output, options)


@public
def ambience(genotypes: GenotypeSource, *, output: Output, options: AmbienceOptions) -> Findings:
    """AMBIENCE's greedy search of the `genotypes`: the combinations kept and their subsets, by KWII.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", out="study")
    >>> gxi.ambience("study", tau=2).table.loc[0, ["SNP1", "SNP2"]].tolist()
    ['SNP3', 'SNP7']
    """
    return _run("ambience", run_ambience, genotypes, output, options)


@public
def logic(genotypes: GenotypeSource, *, output: Output, options: LogicOptions) -> Findings:
    """Logic regression on the `genotypes`: the best Boolean tree of each size, and the best size.

    Examples
    --------
    >>> both_needed = ".1,.1,.1/.1,.5,.5/.1,.5,.5"
    >>> study = gxi.simulate(penetrance=both_needed, maf=0.3, causal="SNP3,SNP7", out="study")
    >>> gxi.logic("study", leaves=3).table.query("BEST == 1").TREE.item()
    'SNP3>0 and SNP7>0'
    """
    return _run("logic", run_logic, genotypes, output, options)


def _study(genotypes: Any, options: Any, many_classes: bool) -> Study:
    if options.backend not in ("auto", "cpu") or options.gpus:
        log.info("This command counts on the CPU, whatever --backend and --gpus say. The result is the same.")
    return load_study(genotypes, options, memory=resources(options).spare, many_classes=many_classes)


def _run(
    name: str, run: Callable[[Study, Any], Findings], genotypes: Any, output: Output, options: Any
) -> Findings:
    suffixes = [f".{name}.tsv", *[".mdr.cells.tsv"] * (run is run_mdr), f".{name}.log"]
    with outputs(output, suffixes, options, genotypes) as files:
        findings = run(_study(genotypes, options, many_classes=run is run_ambience), options)
        log.info(findings.verdict)
        files |= dict(zip(suffixes[:-1], (findings.table, findings.cells), strict=False))
    return findings
