"""`gxi replicate`: a result's locus pairs, tested in another cohort."""

import dataclasses

from gxi_gpu.api.outputs import outputs
from gxi_gpu.api.public import GenotypeSource, public
from gxi_gpu.api.result import Result, load_result
from gxi_gpu.engine.resources import resources
from gxi_gpu.io import log
from gxi_gpu.io.files import PathLike
from gxi_gpu.methods.options import ReplicateOptions
from gxi_gpu.methods.replication import Replication, count_to_replicate, replicate_in
from gxi_gpu.options import Output
from gxi_gpu.study import load_study


@public
def replicate(
    result: Result | PathLike, genotypes: GenotypeSource, *, output: Output, options: ReplicateOptions
) -> Replication:
    """Test the significant signals of a `result` in the `genotypes` of another cohort.

    The trait, the filters and the null model are the cohort's own, and are given as for a scan.

    Examples
    --------
    >>> first = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", out="first")
    >>> second = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", seed=1, out="second")
    >>> gxi.replicate(gxi.scan("first"), "second").table[["SNP1", "SNP2", "STATUS"]]
       SNP1  SNP2      STATUS
    0  SNP3  SNP7  replicated
    """
    result = result if isinstance(result, Result) else load_result(result)
    count = count_to_replicate(result, options)
    options = dataclasses.replace(options, env=options.env or result.options.env)
    suffixes = [f".replication.{kind}" for kind in ("tsv", "html", "log")]
    with outputs(output, suffixes, options, genotypes) as files, log.journal(options) as lines:
        found = replicate_in(
            load_study(genotypes, options, memory=resources(options).spare), result, count, options
        )
        log.info(found.verdict)
        found.cohort.log.extend(lines)
        if output.out is not None:
            from gxi_gpu.report.replication import render_replication  # Matplotlib is slow to import

            files |= {suffixes[0]: found.table, suffixes[1]: render_replication(found)}
    return found
