"""The manual's commands run as they are typed, and it names what exists."""

import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from gxi_gpu.options import ScanOptions, flag
from tests.support import ROOT, program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def run(folder, *command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def best_and_planted(folder, scan, study):
    best, truth = (
        pd.read_csv(folder / name, sep="\t").iloc[0] for name in (f"{scan}.pairs.tsv", f"{study}.truth.tsv")
    )
    return [best["SNP1"], best["SNP2"], best["P_FWER"]], [truth["SNP1"], truth["SNP2"], 0.001]


def test_the_tutorial(tmp_path):
    program("plink2")
    printed = run(tmp_path, "bash", "-euc", "".join(blocks("docs/tutorial.md", "sh")))
    run(tmp_path, sys.executable, "-c", "".join(blocks("docs/tutorial.md", "python")))
    found, planted = best_and_planted(tmp_path, "run", "sim")
    replication = pd.read_csv(tmp_path / "run.replication.tsv", sep="\t")
    assert found == planted and replication[["SNP1", "SNP2", "STATUS"]].to_numpy().tolist() == [
        [*planted[:2], "replicated"]
    ]
    assert blocks("docs/tutorial.md", "console")[0].splitlines()[-1] in printed
    assert list(tmp_path.glob("figures*.pdf"))
    assert (tmp_path / "effects.svg").exists()


def test_the_readme(tmp_path):
    """Set-up is left out, as it has run already; the study that the README names is the demo's."""
    demo = [
        line for line in (ROOT / "scripts/demo").read_text().splitlines() if line.startswith(".venv/bin/gxi ")
    ]
    commands = [
        line for block in blocks("README.md", "sh") for line in block.splitlines() if line.startswith("gxi ")
    ]
    assert commands
    script = "\n".join(["mkdir demo", *(line.removeprefix(".venv/bin/") for line in demo), *commands])
    run(tmp_path, "bash", "-euc", script)
    run(tmp_path, sys.executable, "-c", "".join(blocks("README.md", "python")))
    found, planted = best_and_planted(tmp_path, "demo/run", "demo/study")
    assert found == planted


def test_the_python_reference(tmp_path):
    run(tmp_path, sys.executable, "-c", "".join(blocks("docs/reference.md", "python")))
    assert (tmp_path / "run.pairs.tsv").exists()


def test_the_reference_names_every_flag():
    named = set(re.findall(r"--[a-z0-9-]+", (ROOT / "docs/reference.md").read_text()))
    assert {flag(field.name) for field in dataclasses.fields(ScanOptions)} <= named


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
