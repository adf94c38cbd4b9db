"""A scan, made ready: its study, null model, pairs, statistic and backend."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gxi_gpu.backends.choice import choose_backend
from gxi_gpu.backends.protocol import Backend, Response
from gxi_gpu.engine.pairs import Pairs, choose_pairs
from gxi_gpu.engine.passes import Schedule
from gxi_gpu.engine.quota import Quota
from gxi_gpu.engine.resources import (
    MIB,
    Budget,
    Resources,
    block_rows,
    blocks_a_side,
    divide,
    lone_matrix_thread,
    resources,
)
from gxi_gpu.engine.sample import Sample, draw_sample, settled
from gxi_gpu.engine.spot_check import BLOCKS_HELD, SpotCheck
from gxi_gpu.engine.sweep import Search
from gxi_gpu.engine.tiles import BlockCache
from gxi_gpu.io import log
from gxi_gpu.null_model import NullModel, fit_null_model, trait_of
from gxi_gpu.null_model.model import Fitted
from gxi_gpu.options import ScanOptions, StatisticOptions
from gxi_gpu.stats import Plan, make_plan
from gxi_gpu.study import Study, load_study
from gxi_gpu.study.alleles import counting_as_listed
from gxi_gpu.study.memo import Memo
from gxi_gpu.version import __version__


@dataclass(frozen=True, eq=False)
class Job:
    options: ScanOptions
    study: Study
    model: NullModel
    pairs: Pairs
    backend: Backend
    resources: Resources
    budget: Budget

    @cached_property
    def response(self) -> Response:
        return self.model.observed()

    @property
    def plan(self) -> Plan:
        return make_plan(self.options, self.options.order, *self.response.form)

    @cached_property
    def spot_check(self) -> SpotCheck:
        """One for all of the shards that this job runs, as each would otherwise begin afresh."""
        return SpotCheck(self.backend, idle_core=self.resources.threads > len(self.backend.counters))

    @cached_property
    def sample(self) -> Sample | None:
        if not self.options.sampled:
            return None
        return draw_sample(self.study, self.pairs, self.response.binary, self.options.seed)

    @cached_property
    def quota(self) -> Quota:
        return Quota.of(self.study, self.pairs, self.options.top)

    def search(self) -> Search:
        counters, n_variants, room = self.backend.counters, self.study.n_variants, self.budget.blocks
        rows, side = block_rows(self.study.n_samples), blocks_a_side(self.study.n_samples)
        joined_room = -(-room // side) if room * rows >= n_variants else room // side - BLOCKS_HELD
        host_has_room = room * rows >= n_variants or joined_room >= len(counters) + 3
        joined = host_has_room and self.backend.most_rows(self.response) >= min(side * rows, n_variants)
        blocks = BlockCache(self.study, max(joined_room, 3) if joined else room)
        return Search(self.pairs, self.plan, counters, blocks, joined)

    def schedule(self, shard: tuple[int, int]) -> Schedule:
        options, grids = self.options, (self.pairs.grid, (self.sample or self.pairs).grid)
        span, permuted = (range(0) if self.model.summary.nothing_to_test else g.shard(*shard) for g in grids)
        batches = options.n_permutations, options.seed, self.budget.batch
        return Schedule(span, self.quota, *batches, self.sample, permuted)

    @cached_property
    def identity(self) -> str:
        """A hash of all that decides the result. Checkpoints and shards must agree on it."""
        names = [field.name for field in dataclasses.fields(StatisticOptions)]
        names += ["top", "permutations", "seed", "pair_permutations"]
        record = self.options.as_record()
        settings = [__version__, self.study.fingerprint, self.pairs.fingerprint, [*map(record.get, names)]]
        digest = hashlib.sha256(json.dumps(settings).encode())
        for name in ("chrom", "alleles"):
            digest.update("\t".join(self.study.variants[name].to_numpy(object, na_value="")).encode())
        digest.update(self.study.variants["pos"].to_numpy("<i8", na_value=0).tobytes())
        first = (
            self.model.permuted(self.options.seed, range(1)) if self.options.permutations else self.response
        )
        for array in (self.response.planes, self.response.weights, first.planes):
            digest.update(array.tobytes())
        return digest.hexdigest()


def prepare(
    genotypes: Any, options: ScanOptions, fitted: Fitted | None = None, memo: Memo | None = None
) -> Job:
    """`fitted` is this study's null model, if it has been fitted elsewhere."""
    have = resources(options)
    # First, so that a missing GPU is known before a long read.
    backend = choose_backend(options.backend, have.threads, options.gpus, have.spare // 4)
    study = load_study(genotypes, options, memory=have.spare, memo=memo)
    pairs = choose_pairs(study, options, block_rows(study.n_samples))
    study = counting_as_listed(study, pairs.alleles)
    top, plain = min(options.top, pairs.n_tested), trait_of(study).observed()
    permutations = settled(options, pairs.n_tested, study.n_samples, plain.binary)
    options = dataclasses.replace(options, permutations=permutations)
    sizes = study.n_samples, study.n_variants, top, plain.planes.shape[1], options.n_permutations
    budget = divide(have, *sizes)
    with lone_matrix_thread():
        fitted = fitted or fit_null_model(study, options, budget.free, budget.threads).fitted
    if held := fitted.covariance.n_bytes if fitted.covariance else 0:
        budget = divide(have._replace(memory=have.memory - held), *sizes)
        budget = budget._replace(memory=budget.memory + held)
    model = NullModel(trait_of(study), fitted, min(have.spare // 2, budget.working))
    if budget.threads < have.threads:
        log.warning(
            f"{have.memory // MIB:,}M of memory allows only {budget.threads} of {have.threads} threads."
        )
        backend = backend._replace(counters=backend.counters[: budget.threads])
    return Job(options, study, model, pairs, backend, have, budget)
