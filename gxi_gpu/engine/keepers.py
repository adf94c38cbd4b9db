"""What each pass keeps of the scored tables, and so what a table must reach to be worth scoring.

All threads share one keeper. A table below its `floors` changes nothing, and `thresholds` gives each
column's least floor in a tile. They only rise, so a thread may use stale ones.
"""

import threading

import numpy as np

from gxi_gpu.backends.protocol import Tile
from gxi_gpu.engine import maxt, peaks
from gxi_gpu.engine.maxt import Ranking, Records
from gxi_gpu.engine.pairs import Pairs
from gxi_gpu.engine.quota import Quota
from gxi_gpu.engine.sample import Sample
from gxi_gpu.native.bits import Array


class Keeper:
    least: Array  # for each column, the least floor in any tile

    def thresholds(self, tile: Tile) -> Array:
        return self.least

    def floors(self, keys: Array, columns: Array) -> Array:
        return self.least[columns]

    def add(self, keys: Array, columns: Array, stats: Array) -> None:
        raise NotImplementedError


class TopKeeper(Keeper):
    """Pass 1: the listed pairs."""

    def __init__(self, quota: Quota, so_far: Ranking) -> None:
        self._quota, self._parts, self._n_waiting = quota, [so_far], 0
        self._lock = threading.Lock()
        self.ranking()

    def add(self, keys: Array, columns: Array, stats: Array) -> None:
        with self._lock:
            self._parts.append(Ranking(stats, keys))
            self._n_waiting += len(keys)
        if self._n_waiting > self._quota.top // 3:
            self.ranking()

    def ranking(self) -> Ranking:
        with self._lock:
            best, _ = self._quota.choose(self._parts)
            self._parts, self._n_waiting, self.least = [best], 0, np.full(1, self._quota.least(best))
            return best


class RecordKeeper(Keeper):
    """Pass 2: the records of one batch of permutations. Listed pairs are scanned like any other."""

    def __init__(self, listed: Ranking, batch: range, so_far: Records) -> None:
        self._batch, self._n_listed = batch, len(listed.key)
        self._rank_in_key_order = np.argsort(listed.key)
        self._sorted_keys = listed.key[self._rank_in_key_order]
        self._lock = threading.Lock()
        self._set(so_far)

    def floors(self, keys: Array, columns: Array) -> Array:
        ranks, floors = self._ranks(keys), self.least[columns]
        listed = ranks < self._n_listed
        permutations = self._permutations(columns[listed])
        floors[listed] = maxt.floors(self.records, permutations, ranks[listed], self._n_listed)
        return floors

    def add(self, keys: Array, columns: Array, stats: Array) -> None:
        new = Records(self._permutations(columns), self._ranks(keys), stats)
        with self._lock:
            self._set(maxt.joined([self.records, new]))

    def _set(self, records: Records) -> None:
        unlisted = records.take(records.rank == self._n_listed)
        thresholds = np.full(len(self._batch), -np.inf)
        thresholds[unlisted.permutation - self._batch.start] = unlisted.value
        self.records, self.least = records, thresholds

    def _permutations(self, columns: Array) -> Array:
        return columns.astype(np.int64) + self._batch.start

    def _ranks(self, keys: Array) -> Array:
        if not self._n_listed:  # a shard can list nothing, and yet have some of a sample
            return np.zeros(len(keys), np.int64)
        place = np.minimum(np.searchsorted(self._sorted_keys, keys), self._n_listed - 1)
        return np.where(self._sorted_keys[place] == keys, self._rank_in_key_order[place], self._n_listed)


class PeakKeeper(Keeper):
    """Pass 2 over a sample's tiles: the highest peaks, with those of one batch of permutations added."""

    def __init__(self, pairs: Pairs, sample: Sample, batch: range, so_far: Ranking) -> None:
        self._pairs, self._sample, self._batch = pairs, sample, slice(batch.start, batch.stop)
        self._all = np.full((len(sample.codes), peaks.PERMUTATIONS), -np.inf)
        self._all.flat[so_far.key] = so_far.stat
        self._in_hand, self._n_waiting = self._all[:, self._batch], 0
        self._n_kept, self._lock = peaks.n_kept(sample.share), threading.Lock()
        self.least = np.full(len(batch), peaks.LOWEST)
        self.peaks()

    def thresholds(self, tile: Tile) -> Array:
        (own,) = self._sample.tiles(np.hstack([tile.anchors.members[:1], tile.partners.members[:1]]))
        return np.maximum(self.least, self._in_hand[own])

    def floors(self, keys: Array, columns: Array) -> Array:
        return np.maximum(self.least[columns], self._in_hand[self._tiles(keys), columns])

    def add(self, keys: Array, columns: Array, stats: Array) -> None:
        with self._lock:
            np.maximum.at(self._in_hand, (self._tiles(keys), columns), stats)
            self._n_waiting += len(keys)
        if self._n_waiting > self._n_kept // 8:
            self.peaks()

    def peaks(self) -> Ranking:
        with self._lock:
            keys = np.flatnonzero(self._all >= self.least.min())
            best, self._n_waiting = peaks.joined([Ranking(self._all.flat[keys], keys)], self._sample.share), 0
            if len(best.stat) == self._n_kept:
                self.least = np.full_like(self.least, best.stat[-1])
            return best

    def _tiles(self, keys: Array) -> Array:
        return self._sample.tiles(self._pairs.members(keys))
