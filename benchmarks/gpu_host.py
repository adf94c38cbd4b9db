"""What a GPU scan costs the host: the real engine, over an H100 whose kernels return at once.

    python benchmarks/gpu_host.py [--only host|biobank|spot-check] [--against CHECKOUT]

prints the tables in docs/gpu.md. With --against, another version of gxi is measured first. CuPy's own time
for a launch, and the scoring of survivors, are not in these figures.
"""

import argparse
import contextlib
import ctypes
import dataclasses
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import chi2

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--only", choices=("host", "biobank", "spot-check"))
parser.add_argument("--against", type=Path)
parser.add_argument("--checkout", type=Path, default=Path(__file__).parent.parent, help=argparse.SUPPRESS)
FLAGS = parser.parse_args()
sys.path.insert(0, str(FLAGS.checkout))

import gxi_gpu as gxi  # noqa: E402
from gxi_gpu.backends import cuda  # noqa: E402
from gxi_gpu.backends.cuda.counter import CudaCounter  # noqa: E402
from gxi_gpu.backends.cuda.device import Buffer  # noqa: E402
from gxi_gpu.backends.cuda.stream import Stream  # noqa: E402
from gxi_gpu.backends.protocol import Block, Survivors  # noqa: E402
from gxi_gpu.engine import job as jobs  # noqa: E402
from gxi_gpu.engine import keepers, maxt, pairs, resources, sweep, tiles  # noqa: E402
from gxi_gpu.options import ScanOptions  # noqa: E402

ON_DEVICE, FREE_MEMORY, MULTIPROCESSORS = 1 << 60, 78 << 30, 132
PERMUTED_GOAL = 2.1e11
COUNTS, GRIDS = Counter(), defaultdict(list)
release_the_gil = ctypes.CDLL(None).getpagesize  # as each of CuPy's calls does


class Queue:
    active = contextlib.nullcontext
    wait = staticmethod(release_the_gil)

    def allocate(self, size):
        return Buffer(ON_DEVICE, size, None)

    def pinned(self, size):
        return np.ones(size, np.uint8)

    def copy(self, target, source, size):
        if target < ON_DEVICE:
            ctypes.memset(target, 0, 16)  # no survivors
        release_the_gil()

    def compile(self, source, name, shared_bytes):
        return name

    def launch(self, kernel, grid, *rest):
        GRIDS[kernel].append(grid[0] * grid[1] * grid[2])
        release_the_gil()


H100 = SimpleNamespace(
    name="stand-in",
    architecture=90,
    multiprocessors=MULTIPROCESSORS,
    free_memory=FREE_MEMORY,
    shared_limit=227 << 10,
    queue=Queue,
)
cuda.find_devices = lambda most: [H100]
CudaCounter._fault = lambda *_: None  # the self-check


def row(*cells):
    print("|", " | ".join(map(str, (gxi.__version__, *cells))), "|", flush=True)


def heading(*names):
    print("\n| Version |", " | ".join(names), "|\n" + "|---" * (len(names) + 1) + "|")


def write_study(prefix, n_variants, n_samples):
    """A .bed in which a few thousand variants come again, with their samples rotated."""
    rng, drawn = np.random.default_rng(0), min(n_variants, 2**24 // n_samples)
    copies = rng.binomial(2, rng.uniform(0.05, 0.5, (drawn, 1)), (drawn, n_samples))
    codes = np.array([3, 2, 0], np.uint8)[copies].reshape(drawn, -1, 4)
    packed = np.bitwise_or.reduce(codes << np.arange(0, 8, 2, dtype=np.uint8), axis=2)
    with prefix.with_suffix(".bed").open("wb") as file:
        file.write(bytes([0x6C, 0x1B, 1]))
        for turn, start in enumerate(range(0, n_variants, drawn)):
            file.write(np.roll(packed, turn, axis=1)[: n_variants - start].tobytes())
    prefix.with_suffix(".bim").write_text("".join(f"1 rs{i} 0 {i + 1} A G\n" for i in range(n_variants)))
    cases = rng.random(n_samples) < 0.4
    prefix.with_suffix(".fam").write_text("".join(f"0 s{i} 0 0 0 {1 + y}\n" for i, y in enumerate(cases)))
    return prefix


def one_pass(job, search, permuted, seconds=np.inf):
    """Over the whole grid, or for so many seconds."""
    is_old = gxi.__version__ == "0.2.0"
    keeper = keepers.TopKeeper(1000 if is_old else job.quota, maxt.Ranking.empty())
    response = job.labels if is_old else job.response
    if permuted:
        response = (jobs.permuted_labels if is_old else type(job.model).permuted)(job.model, 0, range(999))
        listed = maxt.Ranking(np.ones(1), np.ones(1, np.int64))
        keeper = keepers.RecordKeeper(listed, range(999), maxt.Records.empty())
    COUNTS.clear(), GRIDS.clear()
    started, deadline = time.process_time(), time.monotonic() + seconds
    sweep.Sweep(search, response, keeper, range(search.pairs.grid.size)).run(
        lambda: time.monotonic() < deadline
    )
    return time.process_time() - started - COUNTS["reading"]


def counting(real, after):
    def sieve(counter, tile, response, thresholds):
        COUNTS["calls"] += 1
        return after(real(counter, tile, response, thresholds), tile, response, thresholds)

    return sieve


def show_host(folder):
    def read_block(*arguments, real=tiles.read_block):
        started = time.thread_time()
        block = real(*arguments)
        COUNTS["reading"] += time.thread_time() - started
        return block

    heading("Work", "CPU seconds", "Calls", "Launches")
    study, seconds = write_study(folder / "genome", 500_000, 5000), defaultdict(list)
    gxi.scan(study, backend="cpu", extract=["rs1", "rs2"], permutations=0)  # compiles

    def fit_null_model(*arguments, real=jobs.fit_null_model, **keywords):
        started = time.process_time()
        model = real(*arguments, **keywords)
        seconds["The null model"] = [time.process_time() - started]
        return model

    with (
        patch.object(tiles, "read_block", read_block),
        patch.object(jobs, "fit_null_model", fit_null_model),
        patch.object(CudaCounter, "sieve", counting(CudaCounter.sieve, lambda found, *_: found)),
    ):
        started = time.process_time()
        job = jobs.prepare(study, ScanOptions(backend="cuda", threads=4))
        loading, sizes = time.process_time() - started - seconds["The null model"][0], {}
        for permuted in (False,) * 5 + (True,):
            search = job.search()  # its blocks are read and uploaded afresh
            name = "999 permutations" if permuted else "The observed pass"
            if permuted:
                one_pass(job, search, False)
            seconds[name].append(one_pass(job, search, permuted))
            sizes[name] = f"{COUNTS['calls']:,}", f"{sum(map(len, GRIDS.values())):,}"
            seconds["Loading, and making blocks"] += [] if permuted else [loading + COUNTS["reading"]]
    for name, times in seconds.items():
        row(name, f"{np.median(times):.2f}", *sizes.get(name, ("", "")))


def show_biobank(folder):
    """The variants' planes take four times the GPU's cache. They are all one plane, and are not copied."""
    heading("Work", "Kernel", "Thread blocks for each multiprocessor", "Calls", "Calls that upload a block")
    n_samples, own = 500_000, threading.local()
    n_words = -(-n_samples // 512) * 8
    n_variants = 4 * (FREE_MEMORY // 2) // (3 * 8 * n_words)
    planes = np.packbits(np.arange(64 * n_words) < [[185_000], [45_000], [0]], axis=1).view(np.uint64)
    counts = np.tile(np.array([0.54, 0.37, 0.09, 0]) * n_samples, (n_variants, 1)).astype(np.int64)
    stand_in = SimpleNamespace(n_samples=n_samples, n_variants=n_variants, n_factors=0, counts=counts)

    def read_block(study, members):
        cell_of = np.tile(np.arange(3, dtype=np.int8), (len(members), 1))
        return Block(members, np.broadcast_to(planes, (len(members), 3, n_words)), cell_of, False)

    def upload(stream, array, target=None, real=Stream.upload):
        if array.shape[1:] != (3, n_words) or array.strides[0]:
            return real(stream, array, target)
        own.uploaded = True
        return stream.empty(array.nbytes)

    def note_upload(found, *_):
        COUNTS["uploading"] += own.__dict__.pop("uploaded", False)
        return found

    study, rng = write_study(folder / "biobank", 8, n_samples), np.random.default_rng(0)
    age = {"covar": pd.DataFrame({"age": rng.normal(size=n_samples)})}
    for name, flags, permuted, kernel in [
        ("Observed", {}, False, "product"),
        ("Observed, null model", age, False, "product"),
        ("999 permutations", {}, True, "permuted"),
    ]:
        job = jobs.prepare(study, options := ScanOptions(backend="cuda", threads=4, memory="64G", **flags))
        job = dataclasses.replace(
            job,
            study=stand_in,
            pairs=pairs.choose_pairs(stand_in, options, resources.block_rows(n_samples)),
            budget=resources.divide(job.resources, n_samples, n_variants, 1000, 1, 999),
        )
        with (
            patch.object(tiles, "read_block", read_block),
            patch.object(Stream, "upload", upload),
            patch.object(CudaCounter, "sieve", counting(CudaCounter.sieve, note_upload)),
        ):
            one_pass(job, job.search(), permuted, seconds=20)
        blocks, share = np.median(GRIDS[kernel]) / MULTIPROCESSORS, COUNTS["uploading"] / COUNTS["calls"]
        row(name, f"`{kernel}`", f"{blocks:.1f}", f"{COUNTS['calls']:,}", f"{share:.1%}")


def show_spot_check(folder):
    """The stand-in takes as long as an H100 should. The CPU's checking is real, but for its verdict."""
    from gxi_gpu.engine import spot_check

    gpu = threading.Lock()

    def pace(_, tile, response, sieve):
        n_tables = tile.n_pairs * response.n_columns
        with gpu:
            time.sleep(n_tables / PERMUTED_GOAL)
        if threading.current_thread() is threading.main_thread():  # the spot check's: as many as chance gives
            count = int(n_tables * chi2.sf(sieve.thresholds.mean(), 6) / 5)  # the bound's tail, as counted
        else:  # enough to make a list
            count = int(response.observed and tile.first[-1] < tile.stop[-1])
        anchor, partner = (
            np.full(min(count, 1 << 18), at, np.int32) for at in (tile.rows[-1], tile.first[-1])
        )
        found = Survivors(
            anchor, partner, np.arange(len(anchor), dtype=np.int32), np.float32(anchor + np.inf)
        )
        return found if count == len(anchor) else None

    heading("Spot check", "Seconds", "Its log line")
    study = write_study(folder / "long", 300_000, 5000)
    gxi.scan(study, backend="cpu", extract=["rs1", "rs2"])  # compiles
    for name, threads in [("None", 4), ("With no idle core", 4), ("With an idle core", 5)]:
        with (
            patch.object(CudaCounter, "sieve", counting(CudaCounter.sieve, pace)),
            patch.object(spot_check.Kept, "lost", lambda _, tables, exact: exact < 0),
            patch.object(spot_check.SpotCheck, "note", lambda *_: None) if name == "None" else patch.dict({}),
        ):
            started = time.perf_counter()
            result = gxi.scan(
                study, backend="cuda", threads=threads, condition="none", pcs=0, permutations=999
            )
        lines = [line for line in result.log if line.startswith("Spot check")]
        row(name, f"{time.perf_counter() - started:.1f}", "".join(lines))


PARTS = {"host": show_host, "biobank": show_biobank, "spot-check": show_spot_check}

for part in [FLAGS.only] if FLAGS.only else PARTS:
    if FLAGS.against and part != "spot-check":
        subprocess.run([sys.executable, __file__, "--only", part, "--checkout", FLAGS.against], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        PARTS[part](Path(scratch))
