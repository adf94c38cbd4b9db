"""`gxi scan` as a user meets it."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gxi_gpu as gxi
from gxi_gpu.cli.commands import app
from tests import support

COLUMNS = (
    "SNP1 CHR1 POS1 ALLELES1 SNP2 CHR2 POS2 ALLELES2 N STAT P_FWER KWII LRT LRT_DF LRT_NEG_LOG10_P R2 HLO "
    "CASES CONTROLS FLAGS"
)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_scan_writes_its_files_and_says_what_it_found(small, tmp_path):
    done = support.gxi("scan", small.with_suffix(""), "--out", tmp_path / "run", "--no-report")
    assert "435 pairs" in done.stderr
    assert done.stdout.splitlines()[-1].startswith(
        "1 independent signal among the 435 pairs tested is significant"
    )
    table = pd.read_csv(tmp_path / "run.pairs.tsv", sep="\t")
    assert " ".join(table.columns) == COLUMNS
    assert table.loc[0, ["SNP1", "SNP2", "P_FWER"]].tolist() == ["rs1", "rs5", 0.001]

    loaded, fresh = gxi.load_result(tmp_path / "run.h5"), gxi.scan(small)
    pd.testing.assert_frame_equal(loaded.pairs, fresh.pairs, check_dtype=False)
    np.testing.assert_array_equal(loaded.null_maxima, fresh.null_maxima)
    for name in ("STAT", "KWII", "LRT", "R2"):
        np.testing.assert_allclose(table[name], fresh.pairs[name], rtol=1e-7)
    log = (tmp_path / "run.log").read_text()
    for expected in (
        gxi.__version__,
        "999 full permutations",
        "Backend: ",
        "cases",
        "435 pairs",
        "peak memory",
    ):
        assert expected in log


def test_numpy_backend_needs_no_compiler(small, tmp_path):
    flags = ["--permutations", 9, "--top", 20, "--pcs", 1, "--no-report", "--quiet"]
    done = support.gxi("scan", small, "--out", tmp_path / "slow", *flags, env={"NUMBA_DISABLE_JIT": "1"})
    assert not done.stdout
    assert "Backend: numpy" in (tmp_path / "slow.log").read_text()
    gxi.scan(small, out=tmp_path / "fast", permutations=9, top=20, pcs=1, no_report=True)
    assert (tmp_path / "slow.pairs.tsv").read_bytes() == (tmp_path / "fast.pairs.tsv").read_bytes()


def test_mistakes_exit_with_2_and_leave_earlier_output(small, tmp_path):
    out, broken = tmp_path / "out", shutil.copytree(small.parent, tmp_path / "broken")
    out.mkdir()
    gxi.scan(small, out=out / "run", no_report=True)
    earlier = contents(out)
    (broken / "study.bed").write_bytes(small.read_bytes()[:-5])
    controls = shutil.copytree(small.parent, tmp_path / "controls")
    (controls / "study.fam").write_text("".join(f"0 s{n} 0 0 0 1\n" for n in range(400)))
    for arguments, message in (
        ([small], "--force"),
        ([tmp_path / "absent", "--force"], "absent"),
        ([broken / "study", "--force"], "study.bed"),
        ([controls / "study", "--force"], "study.fam"),
        ([small, "--force", "--stat", "mdr"], "choose from mbmdr"),
        ([small, "--force", "--backend", "cuda"], "--backend cpu"),
    ):
        done = support.gxi(
            "scan", *arguments, "--out", out / "run", status=2, env={"CUDA_VISIBLE_DEVICES": ""}
        )
        assert message in done.stderr
        assert contents(out) == earlier


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"permutations": -1}, "`permutations` is -1"),
        ({"permutations": 10**9}, "10,000,000"),
        ({"top": 2.5}, "whole number"),
        ({"cell_p": float("nan")}, "`cell_p`"),
        ({"permutation": 9}, "Did you mean 'permutations'"),
        ({"memory": "lots"}, "`memory`"),
        ({"memory": "64M"}, "at least 512M"),
        ({"shard": "0/3"}, "K from 1"),
        ({"pcs": -1}, "`pcs`"),
        ({"order": 2.0}, "choose from 2, 3"),
        ({"no_cap": "no"}, "True or False"),
        ({"out": "no/such/folder/run"}, "no folder"),
    ],
)
def test_impossible_options_are_named(small, flags, message):
    with pytest.raises(gxi.InputError, match=message):
        gxi.scan(small, **flags)


def test_output_never_replaces_the_store_that_is_read(small, tmp_path):
    gxi.import_genotypes(small, tmp_path / "study.h5")
    with pytest.raises(gxi.InputError, match="is an input"):
        gxi.scan(tmp_path / "study", out=tmp_path / "study", force=True)


def test_a_dry_run_writes_nothing(small, tmp_path):
    done = support.gxi("scan", small, "--dry-run", "--out", tmp_path / "run")
    assert [line.split(":")[0] for line in done.stdout.splitlines()] == [
        "Pairs",
        "Trait",
        "P-values",
        "Memory",
        "Time",
    ]
    assert "435" in done.stdout
    assert not contents(tmp_path)


def test_help_imports_nothing_heavy():
    imported = support.gxi("scan", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "gxi_gpu.options" in imported
    assert "numpy" not in imported


def test_real_null_and_stratified_studies_have_no_finding():
    for study, flags in (("snpstats_t1d_null/t1d", {"permutations": 99}), ("hapmap_ceu_yri/hapmap", {})):
        result = gxi.scan(support.shared(f"real/{study}"), chr="1-4", **flags)
        assert not (result.pairs["P_FWER"] <= 0.05).any()


def test_numpy_scalars_are_taken_as_plain_values(small):
    given = {"permutations": np.int16(99), "top": np.uint8(9), "order": np.int32(2), "no_cap": np.False_}
    options = gxi.scan(small, chr=[1, 2], **given).options
    assert [getattr(options, name) for name in (*given, "chr")] == [99, 9, 2, False, "1,2"]


def test_one_wild_value_is_refused_before_it_can_blur_the_rest(small):
    trait = np.append(np.random.default_rng(0).normal(size=399), 123456)
    with pytest.raises(gxi.InputError, match="`missing_phenotype=123456`"):
        gxi.scan(small, pheno=trait)
    for remedy, n_samples in (({"missing_phenotype": "123456"}, 399), ({"rank_transform": True}, 400)):
        assert gxi.scan(small, pheno=trait, permutations=0, **remedy).about.study.n_samples == n_samples


def test_a_closed_pipe_or_a_plain_terminal_costs_no_result(small, tmp_path):
    command = [sys.executable, "-m", "gxi_gpu", "scan", small, "--out", tmp_path / "run", "--no-report"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        process.stderr.close()
    assert (tmp_path / "run.pairs.tsv").exists()
    assert "--tag-r2" in support.gxi("scan", "--help", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_every_command_takes_the_running_flags(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in (
        f"pair {small} rs1 rs5 --permutations 9",
        f"mdr {small} --orders 1 --permutations 9 --out run",
        f"rpm {small} --order 1 --permutations 9 --out run",
        f"ambience {small} --tau 1 --out run",
        f"import {small} --out store.h5",
        "simulate --out simulated",
    ):
        done = CliRunner().invoke(app, f"{command} --threads 1 --memory 1G --backend cpu")
        assert done.exit_code == 0, done.output
    with pytest.raises(gxi.InputError, match="at least 512M"):
        gxi.pair(small, "rs1", "rs5", memory="64M")


@pytest.mark.parametrize("covariate", [False, True])
def test_a_pair_that_fits_a_few_samples_exactly_has_no_likelihood_ratio(covariate):
    """In the first pair each sample has a cell of its own, but for two that the covariate tells apart."""
    genotypes = np.array([[0, 0, 0], [0, 1, 0], [1, 0, 1], [1, 1, 1], [2, 0, 0], [2, 1, 1], [2, 1, 0]])
    n_samples, trait = 6 + covariate, np.array([0.3, 1.9, -0.7, 0.4, 2.6, -1.1, 0.8])
    flags = {"covar": np.array([3.0, 1, 4, 1, 5, 9, 2])} if covariate else {}
    pairs = gxi.scan(genotypes[:n_samples], pheno=trait[:n_samples], **flags).pairs.set_index(
        ["SNP1", "SNP2"]
    )
    assert pairs.loc[("SNP1", "SNP2"), "LRT_DF"] == 2
    assert pairs.loc[("SNP1", "SNP2"), ["LRT", "LRT_NEG_LOG10_P"]].isna().all()
    assert 0 < pairs.loc[("SNP2", "SNP3"), "LRT_NEG_LOG10_P"] < 5
