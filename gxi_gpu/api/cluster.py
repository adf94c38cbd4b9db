"""Running the shards of a scan on Dask distributed. Workers read the input files themselves."""

import contextlib
import dataclasses
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gxi_gpu.api.destination import Destination
from gxi_gpu.api.ownership import begins_as
from gxi_gpu.api.reopening import Inputs
from gxi_gpu.api.workers import connected, distributed, worker_share
from gxi_gpu.engine.checkpoint import Checkpoint
from gxi_gpu.engine.job import Job, prepare
from gxi_gpu.engine.monitor import Progress
from gxi_gpu.engine.passes import State, merged
from gxi_gpu.engine.scanning import search_shard
from gxi_gpu.engine.spot_check import LostSurvivors
from gxi_gpu.errors import BackendError, InputError
from gxi_gpu.io import log
from gxi_gpu.io.files import remove_abandoned
from gxi_gpu.null_model.model import Fitted
from gxi_gpu.options import ScanOptions, flag

# A shard is what a lost worker costs. This many pairs × samples × columns take 16 cores a few minutes.
_SHARD_WORK = 1e16
_LEAST_SHARDS, _MOST_SHARDS = 16, 4096

_prepared: dict[tuple[str, int], Job] = {}  # on a worker: by scan and thread, so that a study is loaded once


class _Folder:
    """`PREFIX.shards`, where finished shards wait, so that a stopped scan resumes."""

    def __init__(self, destination: Destination) -> None:
        self._path, self._force, self._own = destination.path(".shards"), destination.force, list[Path]()
        held = sorted(self._path.iterdir()) if self._path.is_dir() else [self._path] * self._path.exists()
        self._stays = self._path.exists() and not held  # gxi leaves no empty one, so this is the user's
        for path in held:
            if re.fullmatch(r"\d+-of-\d+", path.name) and path.is_file() and begins_as(path):
                self._own.append(path)
            elif not re.fullmatch(r"\.\d+-of-\d+\.[0-9a-f]{8}\.part", path.name):
                raise InputError(
                    f"--scheduler keeps its work in the folder {self._path}, but {path} is not gxi's. "
                    "Move it, or choose another --out."
                )
        self.earlier_count = int(self._own[0].name.rpartition("-")[2]) if self._own else None

    def load(self, job: Job, shard: tuple[int, int]) -> State | None:
        return self._checkpoint(job, shard).load(self._force)

    def save(self, job: Job, shard: tuple[int, int], state: State) -> None:
        self._path.mkdir(exist_ok=True)
        remove_abandoned((checkpoint := self._checkpoint(job, shard)).path)
        checkpoint.save(state)
        self._own.append(checkpoint.path)

    def clear(self) -> None:
        for path in self._own:
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # someone has put a file in it
            if not self._stays:
                self._path.rmdir()

    def _checkpoint(self, job: Job, shard: tuple[int, int]) -> Checkpoint:
        return Checkpoint(self._path / "{}-of-{}".format(*shard), f"{job.identity} {shard}")


@contextlib.contextmanager
def search_on_cluster(
    genotypes: Any,
    options: ScanOptions,
    scheduler: Any,
    destination: Destination | None,
    progress: Progress | None,
) -> Iterator[tuple[Job, State]]:
    """Finished shards are kept until the block ends well."""
    folder, inputs = _Folder(destination) if destination else None, Inputs.of(genotypes, options)
    if pipe := inputs.pipe():
        raise InputError(
            f"{flag(pipe[0])} is {pipe[1]}, a pipe that Dask's workers cannot read. Save it to a file."
        )
    # Here too, to find mistakes at once and to describe the listed pairs; this machine may have no GPU.
    job = prepare(genotypes, dataclasses.replace(options, backend="cpu", gpus=None))
    with connected(scheduler, options) as (client, running):
        fitted = job.model.fitted._replace(covariance=None)  # workers make no refit
        request = _Request(
            inputs.genotypes, dataclasses.replace(inputs.options, **running), job.identity, fitted
        )
        states = _run_shards(client, request, job, folder, progress)
    yield job, merged(states, job.quota, job.sample)
    if folder:
        folder.clear()


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class _Request:
    genotypes: Any
    options: ScanOptions
    identity: str
    fitted: Fitted  # so that every worker has the same model, whatever its processor

    def itself(self) -> "_Request":
        return self


def _run_shards(
    client: Any, request: _Request, job: Job, folder: _Folder | None, progress: Progress | None
) -> list[State]:
    options, n_workers = job.options, len(client.nthreads())
    permuted = (job.sample or job.pairs).grid.size * options.n_permutations
    work = (4 * job.pairs.grid.size + permuted) * job.study.n_samples
    # A resumed scan keeps its number of shards, whatever the cluster's size is now.
    count = folder.earlier_count if folder else None
    count = count or min(max(_LEAST_SHARDS, 4 * n_workers, int(work / _SHARD_WORK)), _MOST_SHARDS)
    shards = [(number, count) for number in range(1, count + 1)]
    states = {shard: state for shard in shards if folder and (state := folder.load(job, shard))}
    log.info(
        f"Plan: {job.pairs.n_tested:,} {options.noun}s with {options.permuting}, in "
        f"{count} shards of which {len(states)} are done, on {n_workers} Dask workers."
    )

    # A task, unlike scattered data, can be run again if the worker that holds it dies.
    sent = client.submit(_Request.itself, request, pure=False)
    futures = {
        client.submit(_search, sent, shard, pure=False): shard for shard in shards if shard not in states
    }
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            states[futures[future]] = state = future.result()
            if folder:
                folder.save(job, futures[future], state)
            if progress:
                progress(len(states) / count)
    except LostSurvivors:
        if folder:
            folder.clear()  # any of them may be that GPU's
        raise
    except (distributed.KilledWorker, distributed.CancelledError) as error:
        raise BackendError(
            f"The cluster could not finish a shard: {error} The same command resumes."
        ) from error
    finally:
        with contextlib.suppress(OSError, RuntimeError):  # the cluster may be gone
            client.cancel(list(futures))
            client.run(_forget, job.identity, on_error="ignore")
    return list(states.values())


def _search(request: _Request, shard: tuple[int, int]) -> State:
    if (key := (request.identity, threading.get_ident())) not in _prepared:
        options = dataclasses.replace(request.options, **worker_share(request.options))
        job = prepare(request.genotypes, options, request.fitted)
        if job.identity != request.identity:
            address = distributed.get_worker().address
            raise BackendError(f"The worker {address} sees other input files, or has another version of gxi.")
        _prepared[key] = job
    return search_shard(_prepared[key], shard)


def _forget(identity: str) -> None:
    for key in [key for key in _prepared if key[0] == identity]:
        del _prepared[key]
