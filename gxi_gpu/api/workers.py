"""Finding or starting Dask workers, and giving each its share of its machine."""

import collections
import contextlib
import logging
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import psutil

from gxi_gpu.backends.cuda.cupy_device import count_gpus
from gxi_gpu.engine.resources import (
    LEAST_MEMORY,
    MIB,
    available_cores,
    available_memory,
    confinement,
    resources,
)
from gxi_gpu.errors import BackendError, InputError
from gxi_gpu.io import log
from gxi_gpu.options import RunOptions, parse_size, split_names

try:
    import distributed
except ImportError as error:
    raise BackendError("--scheduler needs Dask distributed. Install gxi with its `cluster` extra.") from error

_CORES_FOR_A_LOCAL_WORKER = 16
_OF_DASK_S_LIMIT = 0.6  # Dask begins to spill there, pauses at 0.8, and kills the worker at 0.95


@contextlib.contextmanager
def connected(scheduler: Any, options: RunOptions) -> Iterator[tuple[Any, dict[str, Any]]]:
    """A client, and the running options that its workers are to have in place of the user's."""
    with contextlib.ExitStack() as stack:
        client, own = scheduler, dict[str, Any]()
        if scheduler == "local":
            client, own = stack.enter_context(_local_workers(options))
        elif not isinstance(scheduler, distributed.Client):
            try:
                client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
            except (OSError, ValueError, TypeError) as error:
                raise InputError(
                    f"--scheduler is {scheduler!r}, and no Dask scheduler answers there: {error}"
                ) from error
        _count_neighbours(client)
        yield client, own


def worker_share(options: RunOptions) -> dict[str, Any]:
    """On a worker: the threads and memory of one of its shards. Each of its threads runs one."""
    worker = distributed.get_worker()
    n_sharing, limit = (
        getattr(worker, "gxi_neighbours", worker.state.nthreads),
        worker.memory_manager.memory_limit,
    )
    memory = available_memory() // n_sharing if options.memory is None else parse_size(options.memory)
    if limit:
        memory = min(memory, int(_OF_DASK_S_LIMIT * limit / worker.state.nthreads))
    threads = options.threads or max(1, available_cores() // n_sharing)
    return {"threads": threads, "memory": max(memory, LEAST_MEMORY) // MIB}


def _count_neighbours(client: Any) -> None:
    """Workers on one host share its cores and memory, unless a batch system has given each its own."""
    places, n_threads = client.run(_place), collections.Counter[Any]()
    for place, own_threads, _ in places.values():
        n_threads[place] += own_threads
    client.run(_set_neighbours, dict(n_threads))
    if small := [
        address for address, (place, own, share) in places.items() if share < own / n_threads[place] / 2
    ]:
        log.warning(
            f"{len(small):,} Dask workers, such as {small[0]}, may use only a small part of their machine's "
            "memory, and so perhaps of its cores. Start them with --memory-limit 0."
        )


def _place(dask_worker: Any) -> tuple[Any, int, float]:
    """Where it runs, its threads, and the share of the memory there that Dask allows it."""
    share = (dask_worker.memory_manager.memory_limit or float("inf")) / available_memory()
    return (socket.gethostname(), confinement()), dask_worker.state.nthreads, share


def _set_neighbours(n_threads: dict[Any, int], dask_worker: Any) -> None:
    dask_worker.gxi_neighbours = n_threads.get(_place(dask_worker)[0], dask_worker.state.nthreads)


@contextlib.contextmanager
def _local_workers(options: RunOptions) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Separate commands: Dask's child processes would run the user's script again, and hear its Ctrl-C."""
    have, devices = resources(options), _devices(options)
    n_workers = len(devices) or min(have.threads, max(2, have.threads // _CORES_FOR_A_LOCAL_WORKER))
    own = {
        "threads": max(1, have.threads // n_workers),
        "memory": max(have.memory // (n_workers + 1), LEAST_MEMORY) // MIB,
        "gpus": 1 if options.gpus else None,  # so that a worker with no GPU says so
    }
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with contextlib.ExitStack() as stack:
        # The cluster's own silence ends before its event loop does, and that logs each closed connection.
        stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
        cluster = distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", scheduler_kwargs=quiet, silence_logs=False
        )
        client = stack.enter_context(distributed.Client(stack.enter_context(cluster), set_as_default=False))
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        command = [sys.executable, "-P", "-m", "dask", "worker", cluster.scheduler_address, "--nthreads=1"]
        command += ["--memory-limit=0", "--host=127.0.0.1", "--no-dashboard", "--death-timeout=60"]
        command += ["--dashboard-address=127.0.0.1:0", f"--local-directory={folder}"]
        said, processes = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace")), []
        for device in devices or [{}] * n_workers:
            environment = (
                os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))} | device
            )
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": said, "stderr": said}
            processes.append(psutil.Popen(command, env=environment, start_new_session=True, **streams))
            stack.callback(_end, processes[-1])
        while len(client.nthreads()) < n_workers:
            if any(process.poll() is not None for process in processes):
                said.seek(0)
                raise BackendError(f"A Dask worker did not start: {said.read().strip()[-300:]}")
            time.sleep(0.05)
        yield client, own


def _end(process: psutil.Popen) -> None:
    with contextlib.suppress(psutil.Error):
        for one in [process, *process.children(recursive=True)]:
            one.kill()
    process.wait()


def _devices(options: RunOptions) -> list[dict[str, str]]:
    """A scan takes most of the memory of every GPU that it sees, so each local worker is shown one."""
    gpus = options.gpus or (count_gpus() if options.backend in ("auto", "cuda") else 0)
    visible = split_names(os.environ.get("CUDA_VISIBLE_DEVICES", list(map(str, range(gpus)))))
    if len(visible) < gpus:
        raise BackendError(f"--gpus is {gpus}, but CUDA_VISIBLE_DEVICES lists {len(visible)}. Lower it.")
    return [{"CUDA_VISIBLE_DEVICES": device} for device in visible[:gpus]]
