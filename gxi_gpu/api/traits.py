"""`gxi.scan_traits`: one scan for each of several traits."""

import contextlib
import functools
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gxi_gpu.api.destination import Destination
from gxi_gpu.api.outputs import input_paths, outputs
from gxi_gpu.api.public import GenotypeSource, public
from gxi_gpu.api.result import Result, load_result
from gxi_gpu.engine.job import Job, prepare
from gxi_gpu.engine.monitor import Progress
from gxi_gpu.engine.scanning import search_shard
from gxi_gpu.errors import InputError
from gxi_gpu.formats.genes import read_genes
from gxi_gpu.io import log
from gxi_gpu.io.tsv import write_tsv
from gxi_gpu.options import AllTraits, ScanOptions, ScanOutput
from gxi_gpu.results.genes import on_chromosomes, with_genes
from gxi_gpu.results.traits import Traits
from gxi_gpu.study.memo import Memo
from gxi_gpu.study.several import open_for_traits

MOST_REPORTS = 50  # with more traits, only those that have a signal get a page of their own


@public
def scan_traits(
    genotypes: GenotypeSource,
    *,
    progress: Progress | None = None,
    output: ScanOutput,
    which: AllTraits,
    options: ScanOptions,
) -> Traits:
    """Scan the `genotypes` for each of several traits, as `scan` would, and adjust for their number too.

    Name them in `pheno_name`, or give `all_pheno`. `progress` is called with the share of the work that is
    done. With `out`, each result is kept on disk rather than in memory, and a stopped run resumes.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7")
    >>> sheet = study.sheet.assign(NOISE=study.trait[::-1])
    >>> gxi.scan_traits(study.genotypes, pheno=sheet, all_pheno=True).findings[["TRAIT", "SNP1", "SNP2"]]
        TRAIT  SNP1  SNP2
    0  STATUS  SNP3  SNP7
    """
    if options.model is not None:
        raise InputError(
            "--model holds the null model of one trait. Leave it out, or scan the traits one by one."
        )
    suffixes = [".traits.tsv", *[".traits.html"] * (not output.no_report), ".traits.log"]
    with outputs(output, suffixes, options, genotypes) as files:
        genes, found = read_genes(output.genes), Traits({}, {})
        data, each = open_for_traits(genotypes, options, which.all_pheno, memo := Memo())
        if genes is not None:
            on_chromosomes(genes, list(dict.fromkeys(data.variants.chrom)), options.autosome_num)
        stems, inputs = (
            file_stems([str(own.pheno_name) for own in each]),
            input_paths(genotypes, options, output),
        )

        def has_page(result: Result) -> bool:
            return not output.no_report and (len(each) <= MOST_REPORTS or result.n_significant > 0)

        for number, (own, name) in enumerate(zip(each, stems, strict=True)):
            share = functools.partial(_share, progress, number, len(each))
            with log.journal(own, aside=True) as lines:
                try:
                    job = prepare(data, own, memo=memo)
                except InputError as error:
                    found.skipped[name] = error.with_flags
                else:
                    prefix = None if output.out is None else f"{output.out}.{stems[name]}"
                    place = prefix and Destination(
                        prefix, output.force, inputs, resumes=True, may_be_done=True
                    )
                    found.loaders[name] = _scanned(job, lines, genes, place or None, has_page, share)
                    del job
            head = f"Trait {number + 1:,} of {len(each):,}, {name}"
            if name in found.skipped:
                log.warning(f"{head}, is left out. {found.skipped[name]}")
            else:
                _tell(head, found.results[name])
        if not found.loaders:
            raise InputError(f"No trait could be scanned. {next(iter(found.skipped.values()))}")
        log.info(found.verdict)
        files[".traits.tsv"] = lambda path: write_tsv(path, found.tables())
        if output.out is not None and not output.no_report:
            from gxi_gpu.report.traits import render_traits  # Matplotlib is slow to import

            pages = {name: Path(f"{output.out}.{stem}.html").expanduser() for name, stem in stems.items()}
            files[".traits.html"] = render_traits(
                found, {name: own.name for name, own in pages.items() if own.exists()}
            )
    return found


def file_stems(names: list[str]) -> dict[str, str]:
    """Each trait's part of its files' names: safe on any system, and unlike the others in any case."""
    stems, taken = {}, {"traits"}
    for name in names:
        stem = base = re.sub(r"[^\w+-]+", "_", name)[:60]
        for copy in range(2, len(names) + 3):
            if stem.casefold() not in taken:
                break
            stem = f"{base}_{copy}"
        stems[name] = stem
        taken.add(stem.casefold())
    return stems


def _share(progress: Progress | None, n_done: int, n_traits: int, share: float) -> None:
    if progress:
        progress((n_done + share) / n_traits)


def _scanned(
    job: Job,
    lines: list[str],
    genes: Any,
    place: Destination | None,
    has_page: Callable[[Result], bool],
    progress: Progress,
) -> Callable[[], Result]:
    """What gives one trait's result."""
    with place or contextlib.nullcontext():
        if not (place and place.is_done(job.identity, (1, 1))):
            state = search_shard(
                job, (1, 1), place.checkpoint if place else None, bool(place and place.force), progress, False
            )
            result = with_genes(Result.of(job, state, (1, 1), lines), genes)
            lines.append(result.verdict)
            if not place:
                return lambda: result
            place.write(result, has_page(result))
        return functools.partial(load_result, place.path(".h5").absolute())


def _tell(head: str, result: Result) -> None:
    log.info(f"{head}: {result.verdict}")
    for line in result.log:
        if (message := line.removeprefix(log.worded(logging.WARNING, ""))) != line:
            log.warning(f"{result.about.study.trait}: {message}")
