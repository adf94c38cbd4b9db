"""Sampled permutations: the choice of method, the tiles, their peaks, and the tail that is fitted to them."""

import dataclasses
import itertools
import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import gxi_gpu as gxi
from gxi_gpu.engine import maxt, monitor, peaks, sample, sweep
from gxi_gpu.engine.combinations import combination_tile
from gxi_gpu.engine.grid import Grid
from gxi_gpu.engine.job import prepare
from gxi_gpu.engine.maxt import Ranking, Records
from gxi_gpu.engine.own_p import planned
from gxi_gpu.engine.scanning import search_shard
from gxi_gpu.options import ScanOptions
from tests import support
from tests.backend_cases import Case, study_of

FLAGS = {"permutations": "sampled", "top": 50, "no_report": True}


@pytest.fixture
def tiny_samples(monkeypatch):
    """A few dozen variants then make a sample of a few dozen tiles."""
    monkeypatch.setattr(sample, "_FEWEST_PAIRS", 100)
    monkeypatch.setattr(sample, "_TILES", 20)
    monkeypatch.setattr(peaks, "_KEPT", 3000)


@pytest.fixture(scope="module")
def study(write_study):
    return write_study(300, 2100)


@pytest.fixture(scope="module")
def whole(study, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("sampled") / "run"
    return gxi.scan(study, out=prefix, **FLAGS | {"no_report": False}), prefix


def pairs_of(grid, *span):
    regions = (region for region, _ in grid.regions(range(*span or [grid.size])))
    return [
        (*sorted((anchor, partner)),)
        for patch in itertools.chain.from_iterable(region.patches(False) for region in regions)
        for (anchor,), first, stop in zip(patch.anchors, patch.first, patch.stop, strict=True)
        for (partner,) in patch.partners[first:stop]
    ]


@pytest.mark.parametrize(
    ("trait", "flags"),
    [
        ("binary", {"backend": "numpy", "stat": "kwii"}),
        ("confounded", {"threads": 3}),
        ("normal", {"set_a": [f"SNP{n}" for n in range(1, 25)], "set_b": [f"SNP{n}" for n in range(15, 58)]}),
    ],
)
def test_the_peaks_are_the_highest_of_all_tables_scored_one_by_one(tiny_samples, trait, flags):
    genotypes, keywords = study_of(Case(trait=trait, n_variants=60, missing=0.02, duplicates=True))
    frame = pd.DataFrame(genotypes, columns=[f"SNP{n + 1}" for n in range(60)])
    job = prepare(frame, ScanOptions(**keywords | flags | {"permutations": "sampled"}))
    members = np.array(pairs_of(job.sample.grid, job.sample.neighbours_start))
    assert len(members) == len({*map(tuple, members)} & {*pairs_of(job.pairs.grid)}) == job.sample.n_pairs

    response = job.model.permuted(job.options.seed, range(1024))
    scored = planned(job.plan, combination_tile(job.study, members), response, np.full(len(members), -np.inf))
    tiles = np.sort(job.sample.stretch_of[members], axis=1).T
    highest = pd.DataFrame(scored).groupby(list(tiles)).max().to_numpy().ravel()
    keys = np.argsort(-highest, kind="stable")[:1500]
    found = search_shard(dataclasses.replace(job, budget=job.budget._replace(batch=400)), (1, 1))
    assert_array_equal(found.peaks.key, keys)
    assert_array_equal(found.peaks.stat, highest[keys])

    near = np.array([pair for pair in pairs_of(job.pairs.grid) if pair[1] - pair[0] <= 16])
    scored = planned(job.plan, combination_tile(job.study, near), response, np.full(len(near), -np.inf))
    assert_array_equal(maxt.null_maxima(found.records, 1024), scored.max(axis=0))


@pytest.mark.parametrize("within", [False, True])
def test_a_band_of_neighbours_is_cut_into_blocks(within):
    order, first = np.arange(300) * 7 % 300, np.arange(0, 300, 1 if within else 11)
    second = first if within else np.setdiff1d(np.arange(300), first)
    band, rank = sample._neighbours(order, first, second, 4, 16), np.argsort(order)
    wanted = {(*sorted((a, b)),) for a in first for b in second if 0 < abs(rank[a] - rank[b]) <= 4}
    assert sorted(pairs_of(Grid([band], 1))) == sorted(wanted)
    assert max(max(len(patch.anchors), len(patch.partners)) for patch in band.patches(False)) == 16


def test_stretches_follow_the_genome_and_are_used_evenly(tiny_samples):
    genotypes, keywords = study_of(Case(n_variants=200))
    names, places = [f"v{n}" for n in range(200)], np.arange(200) * 37 % 200
    where = pd.DataFrame({"SNP": names, "CHR": 1 + places // 100, "POS": 1000 * (1 + places % 100)})
    keywords |= {"permutations": "sampled", "map": where, "min_distance": 30}
    job = prepare(pd.DataFrame(genotypes, columns=names), ScanOptions(**keywords))
    spans = pd.Series(places).groupby(job.sample.stretch_of).agg(["min", "max", "size"])
    assert (spans["max"] - spans["min"] + 1 == spans["size"]).all()
    members = np.array(pairs_of(job.sample.grid, job.sample.neighbours_start))
    apart = np.ptp(places[members], axis=1) >= 30
    assert job.sample.n_pairs == (apart | (np.ptp(places[members] // 100, axis=1) > 0)).sum()
    uses = np.bincount(np.unique(np.sort(job.sample.stretch_of[members]), axis=0).ravel())
    assert np.ptp(uses) <= 2


def fitted(maxima, sampled, scale="plain", of_neighbours=()):
    keys = np.argsort(-maxima.ravel())[: peaks.n_kept(sampled)]
    numbers = np.arange(len(of_neighbours))
    neighbours = Records(numbers, 0 * numbers, np.asarray(of_neighbours))
    return peaks.fit_tail(Ranking(maxima.ravel()[keys], keys), neighbours, len(maxima), sampled, scale, 100)


@pytest.mark.parametrize("widening", [0, 0.08])
def test_the_tail_and_its_error_match_known_maxima(widening):
    """Tiles differ in their level. With `widening`, each permutation also scales all of its peaks."""
    rng, sampled = np.random.default_rng(0), 0.05
    factors = np.exp(widening * stats.norm.ppf((np.arange(10_000) + 0.5) / 10_000))

    def true_p(stat):
        return -np.expm1(-64 / sampled * np.exp(0.3**2 / 8 - (stat / factors - 20) / 2)).mean()

    truth, found = optimize.brentq(lambda stat: true_p(stat) - 0.05, 20, 100), []
    for _ in range(120):
        maxima = rng.gumbel(rng.normal(20, 0.3, (64, 1)), 2, (64, 1024)) * rng.choice(factors, 1024)
        tail = fitted(maxima, sampled)
        found.append((tail.p(truth), tail.error(truth)))
    p, error = np.transpose(found)
    assert 0.048 < p.mean() < 0.058
    assert p.std() == pytest.approx(error.mean(), rel=0.15)
    assert_allclose(tail.p(tail.threshold(np.array([0.5, 0.05, 1e-4]))), [0.5, 0.05, 1e-4])


def test_the_fit_is_scipy_s_censored_gumbel(monkeypatch):
    monkeypatch.setattr(peaks, "_GROUPS", 1)
    maxima = np.random.default_rng(0).gumbel(20, 2, (64, 1024))
    tail, highest = fitted(maxima, 0.005), np.sort(maxima.ravel())[-8192:]
    censored = stats.CensoredData(highest[1:], left=np.full(maxima.size - 8191, highest[0]))
    place, scale = stats.gumbel_r.fit(censored)
    assert tail.threshold(0.05) == pytest.approx(
        stats.gumbel_r.isf(1 - 0.95 ** (0.005 / 64), place, scale), abs=0.01
    )


@pytest.mark.parametrize(
    ("scale", "statistic"),
    [("chi-square", lambda p: stats.chi2.isf(p, 4)), ("Student", lambda p: 2 * stats.f.isf(p, 2, 100))],
)
def test_each_scale_follows_its_own_tail(scale, statistic):
    """Each tile has 100 independent statistics. On the plain scale, both would be far off."""
    maxima = statistic(-np.expm1(np.log(np.random.default_rng(0).random((64, 1024))) / 100))
    truth = statistic(-np.log(0.95) / (64 * 100 / 0.002))
    tail, plain = (fitted(maxima, 0.002, own) for own in (scale, "plain"))
    assert abs(tail.p(truth) - 0.05) < 2 * tail.error(truth) < abs(plain.p(truth) - 0.05)


def test_neighbours_with_a_heavier_tail_decide_the_p():
    rng, truth = np.random.default_rng(0), stats.gumbel_r.isf(0.05, 45, 4)
    maxima = rng.gumbel(20, 2, (64, 1024))
    tail = fitted(maxima, 0.1, of_neighbours=rng.gumbel(45, 4, 1024))
    assert fitted(maxima, 0.1).p(truth) < 0.001
    assert abs(tail.p(truth) - 0.05) < 2 * tail.error(truth) < 0.014


def test_sampled_p_values_agree_with_full_permutation_on_real_genotypes():
    path, flags = support.shared("real/snpstats_chr10/chr10_full.bed"), {"pcs": 0, "condition": "none"}
    names = [line.split()[1] for line in path.with_suffix(".bim").read_text().splitlines()[:2100]]
    flags |= {"extract": names, "keep": [line.split()[1] for line in path.with_suffix(".fam").open()][::4]}
    maxima = gxi.scan(path, permutations=1024, top=1, seed=1, **flags).null_maxima
    tail = gxi.scan(path, permutations="sampled", top=1, **flags).about.tail
    for level in (0.5, 0.2, 0.05):
        threshold = tail.threshold(level)
        of_both = np.hypot(tail.error(threshold), np.sqrt(level * (1 - level) / len(maxima)))
        assert (maxima > threshold).mean() == pytest.approx(level, abs=3 * of_both)


def test_every_output_says_that_the_p_values_are_sampled(whole):
    result, prefix = whole
    best = result.pairs.iloc[0]
    assert (best.SNP1, best.SNP2) == ("rs1", "rs5")
    assert result.about.p_values == "sampled permutation"
    assert not len(result.null_maxima)
    assert_array_equal(result.pairs.P_FWER <= 0.05, result.threshold <= result.pairs.STAT)
    assert result.pairs.P_FWER.is_monotonic_increasing
    assert "sampled permutations" in result.verdict
    assert "1,024 sampled permutations" in prefix.with_suffix(".log").read_text()
    page = prefix.with_suffix(".html").read_text()
    assert all(
        words in page for words in ("P_FWER_SE", "1,024 sampled permutations", "had a standard error of 0.0")
    )
    legend = [text.get_text() for text in gxi.plot.null_distribution(result).axes[0].get_legend().texts]
    assert "sampled permutations" in legend[0]
    loaded = gxi.load_result(prefix)
    pd.testing.assert_frame_equal(loaded.pairs, result.pairs, check_exact=True)
    assert (loaded.verdict, loaded.threshold) == (result.verdict, result.threshold)


def test_a_p_near_the_level_is_marked_and_none_is_below_the_floor(tiny_samples, small, monkeypatch):
    def shifted(*arguments):
        tail = peaks.fit_tail(*arguments)._replace(scale="plain")
        by = second - tail.threshold(0.05)
        *tiles, neighbours = (fit._replace(start=fit.start + by) for fit in (*tail.tiles, tail.neighbours))
        return tail._replace(tiles=tiles, neighbours=neighbours)

    second = gxi.scan(small, permutations=0).pairs.STAT[1]
    monkeypatch.setattr("gxi_gpu.results.about.fit_tail", shifted)
    result = gxi.scan(small, permutations="sampled")
    pairs = result.pairs
    assert pairs.P_FWER[0] == 1e-4
    assert np.isnan(pairs.P_FWER_SE[0])
    assert_array_equal(
        pairs.FLAGS.str.contains("BORDERLINE"), (pairs.P_FWER - 0.05).abs() < 2 * pairs.P_FWER_SE
    )
    assert "BORDERLINE" in pairs.FLAGS[1]
    assert "p ≤ 0.0001" in result.verdict
    assert "--permutations 999 settles it" in result.verdict
    assert any("--permutations 999 would take about" in line for line in result.log)


def test_peaks_with_no_tail_give_no_p_values(tiny_samples, tmp_path):
    genotypes, keywords = study_of(Case(n_samples=12, n_variants=60))
    result = gxi.scan(genotypes, out=tmp_path / "run", **keywords | {"permutations": "sampled"})
    assert result.pairs.P_FWER.isna().all()
    assert result.threshold is None
    assert "Scan with --permutations 999" in result.verdict
    assert "No family-wise p-values" in (tmp_path / "run.html").read_text()


def test_shards_give_the_same_bytes(study, whole, tmp_path):
    shards = [gxi.scan(study, shard=(n, 3), out=tmp_path / f"part{n}", **FLAGS) for n in (1, 2, 3)]
    assert shards[0].pairs.P_FWER.isna().all()
    merged = gxi.merge([tmp_path / f"part{n}" for n in (3, 1, 2)], out=tmp_path / "run", no_report=True)
    assert (tmp_path / "run.pairs.tsv").read_bytes() == whole[1].with_suffix(".pairs.tsv").read_bytes()
    assert merged.about.tail == whole[0].about.tail


@pytest.mark.parametrize("past", [0.1, 0.85], ids=["in the tiles", "among the neighbours"])
def test_a_stopped_scan_resumes_to_the_same_bytes(study, whole, tmp_path, monkeypatch, past):
    def stop_once(self, batch, run, done, size, real=monitor.ScanMonitor.keep_going, sent=[]):  # noqa: B006
        if batch.start >= 0 and done + run.pairs_done >= past * size and not sent:
            sent.append(signal.raise_signal(signal.SIGINT))
        return real(self, batch, run, done, size)

    monkeypatch.setattr(sweep, "_TICK_SECONDS", 0.002)
    monkeypatch.setattr(monitor.ScanMonitor, "keep_going", stop_once)
    with pytest.raises(KeyboardInterrupt):
        gxi.scan(study, out=tmp_path / "run", threads=1, **FLAGS)
    result = gxi.scan(study, out=tmp_path / "run", **FLAGS)
    assert any(line.startswith("Resuming") for line in result.log)
    assert (tmp_path / "run.pairs.tsv").read_bytes() == whole[1].with_suffix(".pairs.tsv").read_bytes()


def test_dask_gives_the_same_tail(tiny_samples, small):
    distributed = support.module("distributed")
    with distributed.Client(
        processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None
    ) as client:
        spread = gxi.scan(small, scheduler=client, **FLAGS)
    assert spread.about.tail == gxi.scan(small, **FLAGS).about.tail is not None


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ({"stat": "pai"}, "main effect"),
        ({"adjust": "none"}, "main effect"),
        ({"adjust": "additive"}, "main effect"),
        ({"no_cap": True}, "no cap"),
        ({"order": 3}, "triples"),
        ({"pairs": "listed.txt"}, "chosen pairs"),
        ({"env": "smoker"}, "chosen pairs"),
    ],
)
def test_where_the_method_does_not_hold_auto_permutes_in_full(flags, reason):
    size = 10**10, 5000, True
    assert sample.settled(ScanOptions(**flags), *size) == 999
    with pytest.raises(gxi.InputError, match=f"{reason}.*--permutations 999"):
        sample.settled(ScanOptions(permutations="sampled", **flags), *size)


def test_auto_samples_only_large_scans(small):
    assert gxi.scan(small).options.permutations == 999
    assert sample.settled(ScanOptions(), 4096**2 // 2, 5000, True) == 999
    assert sample.settled(ScanOptions(), 4096**2 // 2, 5000, False) == "sampled"
    assert sample.settled(ScanOptions(), 10_000**2 // 2, 1000, True) == "sampled"
    with pytest.raises(gxi.InputError, match="too few tiles"):
        gxi.scan(small, permutations="sampled")


@pytest.mark.parametrize("value", [-1, 1.5, "many", "", None, True, 10**7 + 1])
def test_other_values_of_permutations_are_refused(value):
    with pytest.raises(gxi.InputError, match="auto, sampled or a whole number"):
        ScanOptions(permutations=value)


def test_a_study_is_planned_from_its_dimensions():
    said = support.gxi("scan", "--dry-run", "--dimensions", "500,000 x 200").stdout
    assert "Pairs: 124,999,750,000\nTrait: binary\nP-values: 1,024 sampled permutations" in said
    for flags, message in (
        ({}, "either genotypes or"),
        ({"dimensions": "5000"}, "variants by samples"),
        ({"dimensions": (500, 500), "maf": 0.1}, "needs a real study"),
        ({"dimensions": (10**6, 500), "order": 3}, "at most 20,000"),
    ):
        with pytest.raises(gxi.InputError, match=message):
            gxi.dry_run(**flags)
