"""Running one shard of a job, through both passes, with its checkpoint and its log."""

import dataclasses
import functools
import time
from pathlib import Path

import numpy as np

from gxi_gpu.engine.checkpoint import Checkpoint
from gxi_gpu.engine.estimate import Work, guess, measure
from gxi_gpu.engine.job import Job
from gxi_gpu.engine.keepers import Keeper, PeakKeeper, RecordKeeper, TopKeeper
from gxi_gpu.engine.maxt import Records
from gxi_gpu.engine.monitor import Progress, ScanMonitor
from gxi_gpu.engine.passes import OBSERVED, Schedule, State
from gxi_gpu.engine.spot_check import LostSurvivors, SpotCheck
from gxi_gpu.engine.sweep import Search, Sweep
from gxi_gpu.io import log
from gxi_gpu.io.log import counted, duration
from gxi_gpu.null_model import NullModel
from gxi_gpu.options import FULL_PERMUTATIONS

_WORTH_MEASURING = 30  # seconds


def search_shard(
    job: Job,
    shard: tuple[int, int],
    path: Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
    forecasts: bool = True,
) -> State:
    """Both passes, from the checkpoint at `path` if there is one. `force` passes over an unusable one.

    Whoever watches the `progress` is first told how long it should take, if it `forecasts`.
    """
    search, schedule = job.search(), job.schedule(shard)
    log_plan(job, search, schedule)
    checkpoint = Checkpoint(path, f"{job.identity} {shard}") if path else None
    if state := checkpoint.load(force) if checkpoint else None:
        log.info(f"Resuming from {path}.")
    estimate = guess(search, job.response, schedule)
    if progress and forecasts and sum(estimate) > _WORTH_MEASURING:
        estimate = measure(job, search, schedule.span, Work.of(job, schedule))
        log.info(
            f"The scan of this {job.model.trait.kind} trait should take about {duration(sum(estimate))}."
        )
    elif progress and forecasts:
        log.info("A rough guess is under a minute.")

    monitor, started = ScanMonitor(estimate, schedule.permutations, progress, checkpoint), time.perf_counter()
    try:
        with monitor.catching_signals():
            state = _run_passes(
                search, job.model, schedule, state or schedule.start(), monitor, job.spot_check
            )
    except LostSurvivors:
        if path:
            path.unlink(missing_ok=True)
        raise
    if checkpoint:
        checkpoint.save(state)
    log.info(f"Scanned in {duration(time.perf_counter() - started)}.")
    return state


def _run_passes(
    search: Search, model: NullModel, schedule: Schedule, state: State, monitor: ScanMonitor, check: SpotCheck
) -> State:
    # Finished batches are kept apart, so that a million permutations do not copy one another's records.
    finished = [state.records.take(state.records.permutation < state.batch.start)]
    batch, position, ranking, _, peaks = state
    in_hand = state.records.take(state.records.permutation >= state.batch.start)

    def current() -> State:
        records = Records(*(np.concatenate(values) for values in zip(*finished, in_hand, strict=True)))
        return State(batch, position, ranking, records, peaks)

    sample = schedule.sample
    while batch:
        keeper: Keeper
        if batch == OBSERVED:
            keeper, response = TopKeeper(schedule.quota, ranking), model.observed()
            among, span, stop = search, schedule.span, schedule.span.stop
        else:
            keeper, response = RecordKeeper(ranking, batch, in_hand), model.permuted(schedule.seed, batch)
            among, span, stop = search.within(sample), schedule.permuted_span, schedule.permuted_span.stop
            if sample and position < sample.neighbours_start:
                keeper, stop = (
                    PeakKeeper(search.pairs, sample, batch, peaks),
                    min(stop, sample.neighbours_start),
                )
                response = dataclasses.replace(response, low_thresholds=True)
        sweep = Sweep(among, response, keeper, range(position, stop), check)
        tick = functools.partial(monitor.keep_going, batch, sweep, position - span.start, len(span))
        while True:
            sweep.run(tick)
            position = sweep.position
            match keeper:
                case TopKeeper():
                    ranking = keeper.ranking()
                case RecordKeeper():
                    in_hand = keeper.records
                case PeakKeeper():
                    peaks = keeper.peaks()
            if sweep.finished:
                break
            monitor.paused(current)
        check.finish_pass()
        del response, sweep, tick  # the next batch needs their memory
        if stop < span.stop:
            continue
        finished.append(in_hand)
        last = schedule.permutations if len(schedule.permuted_span if sample else ranking.key) else 0
        batch = range(batch.stop, max(batch.stop, min(batch.stop + schedule.batch_size, last)))
        position, in_hand = schedule.permuted_span.start, Records.empty()
        monitor.paused(current)
    check.log()
    return current()


def log_plan(job: Job, search: Search, schedule: Schedule) -> None:
    options, backend, n_threads = job.options, job.backend, len(job.backend.counters)
    log.info(f"Backend: {backend.name} ({backend.description}), {counted(n_threads, 'thread')}.")
    noun = f"{options.noun}s"
    if near := job.pairs.grid.size - job.pairs.n_tested:
        log.info(f"--min-distance leaves out {near:,} {noun}.")
    log.info(
        f"Plan: {job.pairs.n_tested:,} {noun} of {job.study.n_variants:,} variants in "
        f"{job.study.n_samples:,} samples, for a {job.model.trait.kind} trait, by {options.stat}, with "
        f"{options.permuting}."
    )
    if sample := job.sample:
        log.info(
            f"The sample has {len(sample.codes):,} tiles, with {sample.share:.2%} of "
            f"the pairs. --permutations {FULL_PERMUTATIONS} would permute them all."
        )
    if 0 < len(schedule.span) < job.pairs.grid.size:
        log.info(f"This shard has {len(schedule.span) / job.pairs.grid.size:.1%} of them.")
    if not search.plan.bounded:
        log.warning("--no-cap turns the sieve off, so the scan is about a hundred times slower.")
