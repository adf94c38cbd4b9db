"""Joining the shards of one scan."""

import collections
import os
from collections.abc import Sequence

import pandas as pd

from gxi_gpu.api.destination import Destination
from gxi_gpu.api.outputs import log_written
from gxi_gpu.api.public import public
from gxi_gpu.api.reopening import Inputs, reopened
from gxi_gpu.api.result import Result, load_result
from gxi_gpu.engine import maxt, peaks
from gxi_gpu.engine.describe import joined
from gxi_gpu.errors import InputError
from gxi_gpu.formats.genes import read_genes
from gxi_gpu.io import log
from gxi_gpu.io.files import PathLike
from gxi_gpu.options import FULL_PERMUTATIONS, Options, RunOptions, ScanOutput, flag
from gxi_gpu.results.file import result_path
from gxi_gpu.results.finishing import trimmed, with_signals
from gxi_gpu.results.genes import with_genes


@public
def merge(shards: Sequence[Result | PathLike] | Result | PathLike, *, output: ScanOutput) -> Result:
    """Join the `shards` of one scan, as results or as their files, into the result that one run would give.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> halves = [gxi.scan("study", shard=(part, 2)) for part in (1, 2)]
    >>> gxi.merge(halves).pairs.equals(gxi.scan("study").pairs)
    True
    """
    if isinstance(shards, str | os.PathLike | Result):
        shards = [shards]
    names = [f"item {n}" if isinstance(shard, Result) else str(shard) for n, shard in enumerate(shards, 1)]
    results = [shard if isinstance(shard, Result) else load_result(shard) for shard in shards]
    _check_complete(results, names)
    results, genes = sorted(results, key=lambda shard: shard.about.shard), read_genes(output.genes)
    result = with_genes(join(results), genes)
    with log.journal(Options()) as lines:
        start = len(lines)
        result = _with_signals(result, results)
    result.log.extend(
        [f"Merged {len(results):,} shards; the lines above are those of the first.", *lines[start:]]
    )
    if result.borderline.any():
        result.log.append(f"To see what --permutations {FULL_PERMUTATIONS} would cost, add --dry-run.")
    result.log.append(result.verdict)
    if output.out is not None:
        inputs = [result_path(shard) for shard in shards if not isinstance(shard, Result)]
        with Destination(output.out, output.force, inputs) as destination:
            log_written(destination.write(result, not output.no_report))
    return result


def _with_signals(result: Result, shards: list[Result]) -> Result:
    """Only the samples can tell whether one shard's pair explains another's, and shards' files lack them."""
    held = [shard.inputs for shard in shards if shard.inputs]
    held += [Inputs.from_paths(shard.about.paths, shard.options) for shard in shards if shard.about.paths]
    log.info("Reading the study again, to tell the signals apart and estimate their effects.")
    try:
        job = reopened(result, next(iter(held), None))
    except (InputError, PermissionError) as error:
        log.warning(
            f"The study could not be read again. {error} The p-values stand, but there are no effects, and "
            "pairs are grouped by LD alone, so one signal may have several rows."
        )
        return result
    return with_signals(result, job.study, job.model, job.budget.threads)


def _check_complete(results: list[Result], names: list[str]) -> None:
    if not results:
        raise InputError("There are no shards to merge.")
    scans = [(result.about.identity, result.about.shard[1]) for result in results]
    (identity, count), _ = collections.Counter(scans).most_common(1)[0]
    typical = results[scans.index((identity, count))]
    problems, holders = [], collections.defaultdict(list)
    for name, result, scan in zip(names, results, scans, strict=True):
        if scan == (identity, count):
            holders[result.about.shard[0]].append(name)
        else:
            problems.append(f"{name} is from another scan: {_difference(result, typical)}.")
    problems += [
        f"Shard {n} is repeated: {', '.join(files)}." for n, files in holders.items() if len(files) > 1
    ]
    missing = [str(number) for number in range(1, count + 1) if number not in holders]
    if missing:
        problems.append(f"Missing, of {count} shards: {', '.join(missing)}.")
    if problems:
        raise InputError(" ".join(problems))


def _difference(result: Result, typical: Result) -> str:
    version, usual = (shard.about.provenance.version for shard in (result, typical))
    if version != usual:
        return f"it was made by gxi {version}, not {usual}. Run every shard with one version"
    if result.about.shard[1] != typical.about.shard[1]:
        return f"it is one of {result.about.shard[1]} shards, not of {typical.about.shard[1]}"
    if result.about.study.fingerprint != typical.about.study.fingerprint:
        return "its genotypes, samples or trait differ"
    ours, theirs, running = result.options.as_record(), typical.options.as_record(), RunOptions().as_record()
    differing = [name for name in ours if name not in running and ours[name] != theirs[name]]
    if differing:
        return f"it has another {flag(differing[0])}"
    return "its positions, alleles, null model or pairs differ. Give every shard one --model"


def join(shards: Sequence[Result]) -> Result:
    first, rankings = shards[0], [shard.ranking for shard in shards]
    variants = pd.concat([shard.variants for shard in shards if len(shard.variants)] or [first.variants])
    variants = variants[~variants.index.duplicated()]
    _, chosen = first.quota(variants).choose(rankings)
    records = maxt.merged(rankings, [shard.records for shard in shards], chosen)
    listed = joined([shard.listed for shard in shards]).take(chosen)
    highest = peaks.joined([shard.peaks for shard in shards], first.about.sampled)
    about = first.about._replace(shard=(1, 1), paths=None).fitted_to(highest, records)
    return trimmed(Result(listed, variants, records, highest, about, list(first.log), genes=first.genes))
