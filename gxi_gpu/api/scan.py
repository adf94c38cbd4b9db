"""`gxi.scan`: from genotypes to a result."""

import contextlib
import dataclasses
import time

from gxi_gpu.api.destination import Destination
from gxi_gpu.api.outputs import input_paths, log_written
from gxi_gpu.api.public import GenotypeSource, public
from gxi_gpu.api.reopening import Inputs
from gxi_gpu.api.result import Result, load_result
from gxi_gpu.engine.estimate import full_permutation_seconds
from gxi_gpu.engine.job import prepare
from gxi_gpu.engine.monitor import Progress
from gxi_gpu.engine.resources import MIB, peak_memory
from gxi_gpu.engine.scanning import search_shard
from gxi_gpu.formats.genes import read_genes
from gxi_gpu.io import log
from gxi_gpu.options import FULL_PERMUTATIONS, ScanOptions, ScanOutput, Spreading
from gxi_gpu.results.genes import on_chromosomes, with_genes


@public
def scan(
    genotypes: GenotypeSource,
    *,
    progress: Progress | None = None,
    output: ScanOutput,
    options: ScanOptions,
    spreading: Spreading,
) -> Result:
    """Test every pair of variants for interaction, and give the best ones family-wise p-values.

    `genotypes` is a file, a list of files, a PLINK prefix, a store, or a samples × variants array or
    DataFrame. `progress` is called with the share of the work that is done. Files are written only with
    `out`, and a stopped scan then resumes. Wherever a keyword takes a file, it also takes the data itself.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7")
    >>> result = gxi.scan(study.genotypes, pheno=study.trait, permutations=99)
    >>> result.pairs[["SNP1", "SNP2", "P_FWER"]].head(1)
       SNP1  SNP2  P_FWER
    0  SNP3  SNP7    0.01
    """
    with contextlib.ExitStack() as stack:
        lines, started, destination = stack.enter_context(log.journal(options)), time.perf_counter(), None
        if output.out is not None:
            inputs, resumes = input_paths(genotypes, options, output), spreading.scheduler is None
            destination = stack.enter_context(
                Destination(output.out, output.force, inputs, resumes, spreading.part[1] > 1)
            )
        genes = read_genes(output.genes)
        if spreading.scheduler is None:
            job, checkpoint = prepare(genotypes, options), destination.checkpoint if destination else None
            if genes is not None:  # now, so that the wrong assembly costs no scan
                on_chromosomes(genes, job.study.variants["chrom"].dropna().unique(), options.autosome_num)
            if destination and destination.is_done(job.identity, spreading.part):
                log.info(f"{destination.path('.h5')} is this shard, already complete.")
                return load_result(destination.path(".h5"))
            state = search_shard(job, spreading.part, checkpoint, output.force, progress)
        else:
            from gxi_gpu.api.cluster import search_on_cluster  # Dask is optional

            running = search_on_cluster(genotypes, options, spreading.scheduler, destination, progress)
            job, state = stack.enter_context(running)
        result = with_genes(Result.of(job, state, spreading.part, lines), genes)
        if result.is_shard:
            given = Inputs.of(genotypes, options)
            result = dataclasses.replace(
                result, about=result.about._replace(paths=given.paths()), inputs=given
            )
        if result.borderline.any():
            cost = log.duration(full_permutation_seconds(job))
            log.info(f"The scan with --permutations {FULL_PERMUTATIONS} would take about {cost} here.")
        log.info(
            f"Took {log.duration(time.perf_counter() - started)}; peak memory {peak_memory() // MIB:,} MiB."
        )
        lines.append(result.verdict)
        if destination:
            log_written(destination.write(result, not output.no_report))
        return result
