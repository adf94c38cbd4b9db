import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed
from numpy.testing import assert_allclose, assert_array_equal

import gxi_gpu as gxi
from gxi_gpu.engine import linkage
from gxi_gpu.options import StudyOptions
from gxi_gpu.results.loci import group_pairs
from gxi_gpu.stats.entropy import subsets
from gxi_gpu.study import load_study
from tests import support
from tests.results.studies import BLOCK, interacting_trait, linked_genotypes, write_bed

PLAIN = {"condition": "none", "pcs": 0, "threads": 1}
PLANTED = [(4, 33), (15, 57)]


@pytest.fixture(scope="module")
def planted():
    genotypes = linked_genotypes(1500, 6, seed=1, missing=0.02)
    return genotypes, interacting_trait(genotypes, PLANTED, seed=2)


def blocks_of(loci):
    return [sorted(int(name[1:]) // BLOCK for name in row) for row in loci[["SNP1", "SNP2"]].to_numpy()]


@pytest.mark.parametrize("layout", ["sorted", "shuffled", "one base apart", "no positions"])
def test_each_planted_signal_is_one_row(tmp_path, planted, layout):
    genotypes, trait = planted
    order = np.random.default_rng(3).permutation(60) if layout == "shuffled" else np.arange(60)
    pos = (1 + order) * {"one base apart": 1, "no positions": 0}.get(layout, 20_000)
    bed = write_bed(tmp_path / "s", genotypes[:, order], trait, pos=pos, names=[f"v{n}" for n in order])
    result = gxi.scan(bed, permutations=99, top=400, **PLAIN)

    found = result.loci[result.loci.P_FWER <= 0.01]
    assert sorted(blocks_of(found)) == [[0, 3], [1, 5]]
    assert found.SIZE.tolist() == found.SIGNIFICANT.tolist() == [100, 100]
    assert result.loci.SIZE.sum() == 400
    assert result.verdict.startswith("2 independent signals")
    shared = result.loci.columns.intersection(result.pairs.columns)
    leads = result.pairs.loc[result.loci.RANK - 1, shared].reset_index(drop=True)
    pd.testing.assert_frame_equal(result.loci[shared], leads)
    if layout == "no positions":
        assert found.START1.isna().all()
    else:
        for n in "12":
            first = found[f"SNP{n}"].str[1:].astype(int) // BLOCK * BLOCK + 1
            assert (found[f"START{n}"] == first * pos.min()).all()
            assert (found[f"END{n}"] == (first + BLOCK - 1) * pos.min()).all()


@pytest.mark.parametrize("block_rows", [40, 2048])
def test_spans_equal_those_from_pandas_correlations(tmp_path, monkeypatch, block_rows):
    rng = np.random.default_rng(4)
    genotypes = linked_genotypes(333, 18, seed=5, missing=0.1)
    genotypes[:, 20:75] = genotypes[:, [20]]  # longer than a step
    genotypes[:, 170:172] = genotypes[:, [100]]  # whole steps away, but among dense variants
    genotypes[:, 89] = genotypes[:, 90]  # on another chromosome
    chrom, pos = np.repeat([1, 2], 90), np.cumsum(rng.integers(1, 2000, 180))
    study = load_study(write_bed(tmp_path / "s", genotypes, np.arange(333) % 2, chrom, pos), StudyOptions())
    monkeypatch.setattr(linkage, "block_rows", lambda _: block_rows)

    linked = (pd.DataFrame(genotypes).replace(-1, np.nan).corr() ** 2 >= 0.1).to_numpy() & (
        chrom == chrom[:, None]
    )
    for rows in (np.arange(180), np.array([21, 100, 179])):
        spans = linkage.ld_spans(study, rows)
        assert_array_equal(spans["ld_start"], [pos[linked[row]].min() for row in rows])
        assert_array_equal(spans["ld_end"], [pos[linked[row]].max() for row in rows])


@pytest.mark.parametrize("order", [2, 3])
def test_grouping_equals_a_plain_loop(order):
    rng = np.random.default_rng(order)
    chrom, pos = rng.choice(["1", "2"], 40), rng.choice(np.arange(100, 200), 40, replace=False)
    start, end = pos - rng.integers(0, 25, 40), pos + rng.integers(0, 25, 40)
    variants = pd.DataFrame({"chrom": chrom, "pos": pos, "ld_start": start, "ld_end": end}, 3 * np.arange(40))
    members = np.array([np.sort(rng.choice(40, order, replace=False)) for _ in range(500)])

    along = [sorted(pair, key=lambda v: (chrom[v], pos[v])) for pair in members]
    leads, expected = [], []
    for pair in along:
        for number, lead in enumerate([*leads, pair]):  # noqa: B007
            if all(
                chrom[a] == chrom[b] and start[a] <= pos[b] <= end[a] for a, b in zip(lead, pair, strict=True)
            ):
                break
        leads += [pair] * (number == len(leads))
        expected.append(number)
    assert 20 < len(leads) < 400
    assert group_pairs(3 * members, variants).locus.tolist() == expected


def test_shards_merge_to_the_same_files(tmp_path, planted):
    bed, options = write_bed(tmp_path / "s", *planted), {"permutations": 19, "top": 150, **PLAIN}
    gxi.scan(bed, out=tmp_path / "whole", no_report=True, **options)
    for k in (1, 2, 3):
        gxi.scan(bed, out=tmp_path / f"part{k}", shard=(k, 3), **options)
    assert sorted(path.suffix for path in tmp_path.glob("part1*")) == [".h5", ".log"]
    merged = gxi.merge([tmp_path / f"part{k}.h5" for k in (3, 1, 2)], out=tmp_path / "merged")
    assert (tmp_path / "merged.loci.tsv").read_bytes() == (tmp_path / "whole.loci.tsv").read_bytes()
    assert merged.verdict.startswith("2 independent signals") and merged.verdict.endswith("raise --top.")
    assert merged.verdict in (tmp_path / "merged.html").read_text(encoding="utf-8")


def test_grouping_runs_without_the_compiler():
    code = """if True:
        import gxi_gpu as gxi
        from tests.results.studies import *
        calls = linked_genotypes(300, 2, seed=1)[:, 7:13]
        trait = interacting_trait(calls, [(0, 4)], seed=2)
        print(gxi.scan(calls, pheno=trait, backend="numpy", permutations=0).loci.SIZE[0])
    """
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=environment, cwd=support.ROOT
    )
    assert done.stdout == "9\n", done.stderr


def test_the_coat_colour_signal_of_mice_is_one_row():
    mice = support.shared("real/mice_hs/mice.bed")
    result = gxi.scan(mice, min_distance=1e6, permutations=0, **PLAIN)
    pairs = result.pairs.assign(LOCUS=result.grouping.locus + 1).query("CHR1 == '2' and CHR2 == '4'")
    with open_bed(mice) as bed:
        calls = pd.DataFrame(bed.read(), columns=bed.sid)
    leads = {"SNP1": "rs13476860_G", "SNP2": "rs6398138_G"}
    r2 = [calls[pairs[side]].corrwith(calls[name]).to_numpy() ** 2 for side, name in leads.items()]
    signal = pairs[np.min(r2, axis=0) > 0.1]
    assert len(signal) > 40 and signal.LOCUS.nunique() == 1
    assert result.loci.set_index("LOCUS").loc[signal.LOCUS.iloc[0], list(leads)].to_dict() == leads
    assert pairs.LOCUS.nunique() <= 6 < len(pairs) / 15


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("order", [2, 3])
def test_the_spectrum_equals_sums_of_entropies(order, binary):
    genotypes = linked_genotypes(400, 3, seed=6, missing=0.05)[:, [0, 1, 10, 20]]
    trait = interacting_trait(genotypes, [(0, 2)], seed=7)
    trait = trait if binary else 50 + trait + np.random.default_rng(8).normal(size=400)
    result = gxi.scan(genotypes, pheno=trait, order=order, permutations=0, **PLAIN)
    information = result.listed.cells.information()
    by_subset = {part: information.in_bits(information.kwii(part)) for part in subsets(tuple(range(order)))}
    assert len(by_subset) == 2**order - 1
    spectrum = np.column_stack(list(by_subset.values()))
    assert_allclose(spectrum[:, -1], result.pairs.KWII, atol=1e-7)

    def entropy(frame, given):
        cell_mean = frame.groupby(list(given)).y.transform("mean") if given else frame.y.mean()
        if binary:
            return -np.log2(np.where(frame.y, cell_mean, 1 - cell_mean)).mean()
        return np.log2(((frame.y - cell_mean) ** 2).mean()) / 2

    for members, row in zip(result.listed.members, spectrum, strict=True):
        frame = pd.DataFrame(genotypes[:, members]).assign(y=trait)[(genotypes[:, members] >= 0).all(axis=1)]
        for whole, bits in zip(by_subset, row, strict=True):
            parts = [part for part in [(), *by_subset] if set(part) <= set(whole)]
            expected = -sum((-1) ** (len(whole) - len(part)) * entropy(frame, part) for part in parts)
            assert bits == pytest.approx(expected, abs=1e-5)


def test_flags_name_the_reasons_for_caution(tmp_path):
    rng = np.random.default_rng(9)
    genotypes = rng.binomial(2, 0.4, (2000, 5))
    genotypes[:1500, 1] = genotypes[:1500, 0]
    trait = (rng.random(2000) < 0.2 + 0.2 * genotypes[:, 4]).astype(int)
    pos = [1_000_000, 9_000_000, 9_999_999, 9_999_999, 5_000_000]
    bed = write_bed(tmp_path / "s", genotypes, trait, [1, 1, 1, 2, 3], pos)
    flags = gxi.scan(bed, permutations=0, **PLAIN).pairs.set_index(["SNP1", "SNP2"]).FLAGS
    expected = {("v0", "v1"): "LD", ("v1", "v2"): "NEAR"} | {(f"v{n}", "v4"): "MAIN_EFFECT" for n in range(4)}
    assert flags[flags != ""].to_dict() == expected


def test_one_outlier_in_an_unlabelled_cell_is_sparse():
    rng = np.random.default_rng(10)
    genotypes, trait = rng.binomial(1, 0.4, (500, 2)), rng.normal(size=500)
    genotypes[0], genotypes[1:20, 0], genotypes[20:40, 1], trait[0] = 2, 2, 2, 9
    best = gxi.scan(genotypes, pheno=trait, stat="boost", permutations=0, **PLAIN).pairs.iloc[0]
    assert best.STAT > 40 and best.HLO[-1] == "O" and "SPARSE" in best.FLAGS


@pytest.mark.parametrize("permutations", [18, 19, 99, 110])
def test_the_threshold_is_where_the_single_step_p_reaches_5_percent(planted, permutations):
    result = gxi.scan(planted[0][:, ::5], pheno=planted[1], permutations=permutations, **PLAIN)
    if permutations < 19:
        assert result.threshold is None
        return
    at, above = (
        (1 + (result.null_maxima >= result.threshold + gap).sum()) / (permutations + 1) for gap in (0, 1e-7)
    )
    assert above <= 0.05 < at
