"""How long a scan will take, from a short sample of its own tiles."""

import dataclasses
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from gxi_gpu.backends.protocol import Counter, Response, Tile
from gxi_gpu.engine import peaks
from gxi_gpu.engine.describe import describe_pairs
from gxi_gpu.engine.job import Job
from gxi_gpu.engine.keepers import Keeper, RecordKeeper, TopKeeper
from gxi_gpu.engine.linkage import ld_spans
from gxi_gpu.engine.maxt import Ranking, Records
from gxi_gpu.engine.own_p import own_p_seconds
from gxi_gpu.engine.passes import Schedule
from gxi_gpu.engine.sweep import Search, Sweep
from gxi_gpu.engine.tiles import halves
from gxi_gpu.native.bits import Array
from gxi_gpu.native.compiled import working_clock
from gxi_gpu.options import FULL_PERMUTATIONS, ScanOptions

_SAMPLES = 12
_DESCRIBED, _DESCRIBING_SECONDS = 512, 1.0  # the most pairs that are timed, and for how long
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and never fall in step with the grid
_CALL_SECONDS = 0.2  # of a backend's usual call
_FEWEST_COUNTED = 256  # permutations are counted side by side, so fewer take about as long
_SCORING_SECONDS = 4e-7
_RECOUNT_SECONDS, _READING_SECONDS = 4e-8, 1e-6  # of a table and of a variant, for each 1,000 samples


class Estimate(NamedTuple):
    """Seconds."""

    observed: float
    permuted: float
    listed: float = 0.0  # the refits, and all else that is said of the listed pairs


class Work(NamedTuple):
    """The size of a scan, which need not be that of the job on which it is timed."""

    pairs: int
    permuted_pairs: int
    options: ScanOptions
    n_tested: int  # in all shards

    @classmethod
    def of(cls, job: Job, schedule: Schedule) -> "Work":
        return cls(len(schedule.span), len(schedule.permuted_span), job.options, job.pairs.n_tested)


def guess(search: Search, response: Response, schedule: Schedule) -> Estimate:
    """Tells whether measuring is worth a second or two."""
    thousands, plan, size = response.n_samples / 1000, search.plan, len(schedule.span)
    a_table = (1.5 + thousands) * (1 if response.binary else 8)
    counting = a_table * _CALL_SECONDS / search.counters[0].tables_per_call
    scoring = (_SCORING_SECONDS + _RECOUNT_SECONDS * thousands) * (plan.order - 1) ** 2
    # Thresholds start low, so some hundred tables are scored for each one that is kept.
    n_scored = (size, size) if plan.order == 3 or not plan.bounded else (100 * schedule.quota.top, 200)
    reading = search.pairs.n_variants * thousands * _READING_SECONDS
    observed = size * counting * (16 if response.weighted else 3) + min(size, n_scored[0]) * scoring + reading
    n_counted = schedule.permutations and max(schedule.permutations, _FEWEST_COUNTED)
    a_permutation = min(size, n_scored[1]) * scoring + reading / 250
    permuted = len(schedule.permuted_span) * counting * n_counted + a_permutation * schedule.permutations
    return Estimate(observed / len(search.counters), permuted / len(search.counters))


def measure(job: Job, search: Search, span: range, work: Work) -> Estimate:
    options = work.options
    top = TopKeeper(job.quota._replace(top=min(options.top, 1000)), Ranking.empty())
    more_kept = options.top / min(options.top, 1000)
    # Not job.response: a backend keeps what it derives from a response for as long as that lives.
    observed = _pass_seconds(search, job.model.observed(), top, span, work.pairs, more_kept)
    if not len((best := top.ranking()).key):
        return Estimate(observed, 0.0)
    listed = _listed_seconds(job, job.pairs.members(best.key), work)
    if not options.permutations:
        return Estimate(observed, 0.0, listed)
    batch, started = range(job.budget.batch), working_clock()
    response = dataclasses.replace(job.model.permuted(options.seed, batch), low_thresholds=options.sampled)
    drawing, keeper = working_clock() - started, RecordKeeper(best, batch, Records.empty())
    more_kept = peaks.n_kept(work.permuted_pairs / work.pairs) / peaks.PERMUTATIONS if options.sampled else 1
    one_batch = _pass_seconds(search, response, keeper, span, work.permuted_pairs, more_kept)
    return Estimate(observed, (drawing + one_batch) * options.n_permutations / len(batch), listed)


def full_permutation_seconds(job: Job) -> float:
    size, options = job.pairs.grid.size, dataclasses.replace(job.options, permutations=FULL_PERMUTATIONS)
    return sum(measure(job, job.search(), range(size), Work(size, size, options, job.pairs.n_tested)))


def _listed_seconds(job: Job, members: Array, work: Work) -> float:
    """Ever more of these pairs are described, until that takes a moment."""
    options, threads, effects = work.options, job.budget.threads, work.options.cell_model == "product"
    n_listed, count, seconds = min(options.top, work.pairs), 0, [0.0]
    while count < min(len(members), _DESCRIBED) and (len(seconds) < 3 or seconds[-1] < _DESCRIBING_SECONDS):
        count, started = min(len(members), 8 * count or 1), working_clock()
        describe_pairs(job.study, job.model, options, members[:count], effects, threads)
        ld_spans(job.study, np.unique(members[:count]))
        seconds.append(working_clock() - started)
    sizes = n_listed, work.n_tested, options.pair_permutations, threads
    own_p = own_p_seconds(job.study, job.model, job.plan, *sizes) if options.pair_permutations else 0
    return seconds[1] + seconds[-1] * (n_listed - 1) / count + own_p


def _pass_seconds(
    search: Search, response: Response, keeper: Keeper, span: range, n_pairs: int, more_kept: float
) -> float:
    """Run the span's real start, which raises the thresholds; then time slices from all over it."""
    sweep, grid, n_threads = Sweep(search, response, keeper, span), search.pairs.grid, len(search.counters)
    if not (first := search.slices(span).take(1)):
        return 0.0
    # Apart from the rest, as this loads or compiles the kernels.
    sweep.scan_tile(search.counters[0], _at_most(search.blocks.tile(first), 1))
    started = time.perf_counter()
    sweep.run(lambda: time.perf_counter() < started + 0.5)
    warming = time.perf_counter() - started
    rest, n_left = range(sweep.position, span.stop) or span, n_pairs - sweep.pairs_done
    if n_left <= 0:
        return warming * n_pairs / max(sweep.pairs_done, 1)

    # A statistic's tail is about exp(−x/2), so that is how far the thresholds have yet to rise, on average.
    rise = 2 * np.log(n_pairs / more_kept / max(sweep.pairs_done, 1)) - 1
    keeper.least = keeper.least + max(rise, 0)
    size = max(1, int(sweep.pairs_done / warming * 0.1 / n_threads))

    def sample(counter: Counter, thread: int) -> Iterator[tuple[float, float]]:
        """Seconds to make a block of partners ready, and seconds for each pair."""
        for index in range(thread, max(_SAMPLES, n_threads), n_threads):
            start = rest[int((index + 1) * _GOLDEN % 1 * len(rest))]
            if piece := search.slices(range(start, span.stop)).take(size):
                before = time.perf_counter()
                tile = _at_most(search.blocks.tile(piece), size)
                sweep.scan_tile(counter, _at_most(tile, 1))
                ready = time.perf_counter()
                sweep.scan_tile(counter, tile)
                yield ready - before, (time.perf_counter() - ready) / max(tile.n_pairs, 1)

    with ThreadPoolExecutor(n_threads) as pool:
        parts = pool.map(lambda thread: list(sample(search.counters[thread], thread)), range(n_threads))
        readying, a_pair = np.array([times for part in parts for times in part] or [(0, 0)]).T
    n_blocks = (grid.n_blocks - 1) * min(n_left / grid.size, 1)
    return warming + (n_left * a_pair.mean() + n_blocks * readying.max()) / n_threads


def _at_most(tile: Tile, n_pairs: int) -> Tile:
    while tile.n_pairs > n_pairs:
        tile = max(halves(tile), key=lambda half: half.n_pairs)
    return tile
