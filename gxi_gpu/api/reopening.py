"""Reading a scan's study again: on Dask's workers, and to merge its shards."""

import dataclasses
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gxi_gpu.engine.combinations import statistics
from gxi_gpu.engine.job import Job, prepare
from gxi_gpu.errors import InputError
from gxi_gpu.io import log
from gxi_gpu.options import Options, RunOptions, ScanOptions
from gxi_gpu.results.data import ResultData
from gxi_gpu.store.opening import genotype_paths

_CHECKED_PAIRS = 16


class Inputs(NamedTuple):
    """What a scan was given, with its files' paths made absolute."""

    genotypes: Any
    options: ScanOptions

    @classmethod
    def of(cls, genotypes: Any, options: ScanOptions) -> "Inputs":
        files: dict[str, Any] = {name: str(path.absolute()) for name, path in options.files().items()}
        paths = [str(path.absolute()) for path in genotype_paths(genotypes)]
        return cls(paths or genotypes, dataclasses.replace(options, **files))

    @classmethod
    def from_paths(cls, paths: dict[str, Any], options: ScanOptions) -> "Inputs":
        return cls(paths["genotypes"], ScanOptions.among(options.as_record() | paths))

    def paths(self) -> dict[str, Any] | None:
        """For a shard's file. None if any input was data in memory."""
        files = {name: getattr(self.options, name) for name in self.options.files()}
        in_memory = any(str(value).startswith("<") for value in self.options.as_record().values())
        return (
            {"genotypes": self.genotypes, **files}
            if genotype_paths(self.genotypes) and not in_memory
            else None
        )

    def pipe(self) -> tuple[str, Path] | None:
        """The first option whose file can be read only once, and that file."""
        for name, path in self.options.files().items():
            if (
                path.is_fifo()
                or path.is_socket()
                or path.parent in map(Path, ("/dev", "/dev/fd", "/proc/self/fd"))
            ):
                return name, path
        return None


def reopened(result: ResultData, inputs: Inputs | None) -> Job:
    """The job of a result, checked against it. Nothing is written."""
    if inputs is None:
        raise InputError("The shards do not say where their data is.")
    if pipe := inputs.pipe() or next(
        (("", own) for own in genotype_paths(inputs.genotypes) if own.is_fifo()), None
    ):
        raise InputError(f"{pipe[1]} is a pipe.")
    model = inputs.options.files().get("model")
    here: dict[str, Any] = RunOptions(backend="cpu").as_record() | {
        "model": model if model and model.exists() else None
    }
    with log.journal(Options(), drop=logging.WARNING):
        job = prepare(inputs.genotypes, dataclasses.replace(inputs.options, **here))
    # Not by the identity, as a mixed model may differ in its last bits on another processor.
    best = result.listed.take(slice(_CHECKED_PAIRS))
    if job.study.fingerprint != result.about.study.fingerprint or not np.allclose(
        statistics(job.study, best.members, job.response, job.options), best.stat, rtol=1e-3
    ):
        raise InputError("Its files have changed since the scan.")
    return job
