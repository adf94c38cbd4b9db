"""How often a scan's independent signals, support intervals and replications are right, on real genotypes.

    python benchmarks/findings.py --data FOLDER [--studies 300] [--only PATTERN] [--first SEED]

prints the rows of the tables in docs/calibration.md. FOLDER holds real/snpstats_chr10/chr10_full.bed,
real/mice_hs/mice.bed and real/yeast_cross/yeast.bed.
"""

import argparse
import functools
import multiprocessing
import re
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed
from threadpoolctl import threadpool_limits

import gxi_gpu as gxi
from gxi_gpu.io import log

FILES = {"Human": "snpstats_chr10/chr10_full", "Mice": "mice_hs/mice", "Yeast": "yeast_cross/yeast"}
STRETCHES, WIDTH, PERMUTATIONS = 6, 60, 199
PLANTED = {"one": [(0, 1)], "three": [(0, 1), (2, 3), (4, 5)], "shared": [(0, 1), (0, 2), (4, 5)], "none": []}


@functools.cache
def source(data, name):
    bed = open_bed(data / "real" / f"{FILES[name]}.bed", num_threads=1)
    calls = bed.read(dtype="float32")
    frequency, autosome = (
        np.nanmean(calls, axis=0) / 2,
        np.char.isdigit(bed.chromosome) & (bed.chromosome != "23"),
    )
    kept = (np.abs(frequency - 0.5) < 0.47) & autosome
    return calls[:, kept], np.abs(frequency[kept] - 0.5) < 0.25


def stretches(data, name, rng, step=1):
    """Runs of variants from far apart, each a chromosome; and a common variant near each one's middle."""
    calls, common = source(data, name)
    step, room = 3 if name == "Yeast" else step, calls.shape[1] // STRETCHES
    starts = room * np.arange(STRETCHES) + rng.integers(room // 2, size=STRETCHES)
    columns = rng.permutation(starts)[:, None] + step * np.arange(WIDTH)
    causal = WIDTH * np.arange(STRETCHES) + np.argmax(
        common[columns] / (1 + abs(np.arange(WIDTH) - WIDTH // 2)), axis=1
    )
    index = np.arange(columns.size)
    places = pd.DataFrame(
        {"SNP": [f"v{n}" for n in index], "CHR": 1 + index // WIDTH, "POS": 5000 * (1 + index)}
    )
    return pd.DataFrame(calls[:, columns.ravel()], columns=places["SNP"].tolist()), places, causal


def liability(genotypes, pairs, strengths, rng):
    """Each pair adds an interaction of any shape and no main effect. Its strength is a noncentrality."""
    total = rng.normal(size=len(genotypes))
    for pair, strength in zip(pairs, strengths, strict=False):
        first, second = genotypes.iloc[:, list(pair)].fillna(1).to_numpy(int).T
        mains, effect = (
            np.hstack([np.eye(3)[first], np.eye(3)[second]]),
            rng.normal(size=(3, 3))[first, second],
        )
        effect -= mains @ np.linalg.lstsq(mains, effect)[0]
        total += effect / np.linalg.norm(effect) * np.sqrt(strength)
    return total


def signals(data, seed, name, cases, planted, strengths, hidden=False):
    """Whether every planted pair is reported; any other signal; and each that has a significant pair.

    And then how often the strongest pair's support intervals hold its causes.
    """
    rng = np.random.default_rng(seed)
    genotypes, places, causal = stretches(data, name, rng)
    pairs = causal[np.array(PLANTED[planted])]
    trait = liability(genotypes, pairs, strengths, rng)
    trait = (trait > np.quantile(trait, 1 - cases)).astype(int) if cases else trait
    typed = genotypes.drop(columns=genotypes.columns[pairs.ravel()]) if hidden else genotypes
    flags = {"pheno": trait, "map": places, "permutations": PERMUTATIONS, "threads": 1}
    result = gxi.scan(typed, **flags)
    found = result.loci.head(result.n_significant)
    reported = [sorted(own) for own in found[["CHR1", "CHR2"]].to_numpy(int).tolist()]
    wanted = np.sort(1 + pairs // WIDTH).tolist()
    n_true, covered = sum(own in reported for own in wanted), np.nan
    if wanted[0] in reported:
        row, positions = found.iloc[reported.index(wanted[0])], 5000 * (1 + np.sort(pairs[0]))
        covered = np.mean(
            [row[f"SUPPORT_START{n}"] <= at <= row[f"SUPPORT_END{n}"] for n, at in enumerate(positions, 1)]
        )
    every = result.pairs if n_true == len(wanted) else gxi.scan(typed, top=10_000, **flags).pairs
    passing = np.sort(every.loc[every["P_FWER"] <= 0.05, ["CHR1", "CHR2"]].to_numpy(int)).tolist()
    return (
        n_true == len(wanted),
        len(reported) > n_true,
        n_true == sum(own in passing for own in wanted),
        covered,
    )


def replications(data, seed, name, cases, strength, sign=1, main=0.0):
    """The samples are halved. Whether any of the first half's best 5 replicates, and whether any is opposite.

    With no strength, the best are so by chance. `sign` turns the interaction round in the second half.
    """
    rng = np.random.default_rng(seed)
    genotypes, _, causal = stretches(data, name, rng)
    first = rng.random(len(genotypes)) < 0.5
    trait = liability(genotypes, [causal[:2]], [strength], rng) * np.where(first, 1, sign)
    trait += main * genotypes.iloc[:, causal].fillna(1).sum(axis=1).to_numpy()
    trait = (
        (trait > np.quantile(trait, 1 - cases)).astype(int)
        if cases
        else np.exp(trait * (not main) / 2) + trait
    )
    result = gxi.scan(genotypes[first].to_numpy(), pheno=trait[first], permutations=0, top=200, threads=1)
    table = gxi.replicate(
        result, genotypes[~first].to_numpy(), pheno=trait[~first], loci=1 if strength else 5, threads=1
    ).table
    return (table["STATUS"] == "replicated").any(), (table["STATUS"] == "opposite").any()


DESIGNS = {
    "Human, binary, one pair": (signals, "Human", 0.5, "one", [200]),
    "Human, quantitative, one very strong pair": (signals, "Human", 0, "one", [600]),
    "Human, binary, one untyped pair": (signals, "Human", 0.5, "one", [300], True),
    "Mice, binary, one pair": (signals, "Mice", 0.3, "one", [400]),
    "Yeast, quantitative, one pair": (signals, "Yeast", 0, "one", [300]),
    "Yeast, quantitative, one untyped pair": (signals, "Yeast", 0, "one", [300], True),
    "Human, quantitative, three pairs": (signals, "Human", 0, "three", [1200, 120, 120]),
    "Mice, binary, three pairs, two sharing a locus": (signals, "Mice", 0.5, "shared", [2000, 200, 200]),
    "Yeast, quantitative, three pairs, two sharing a locus": (
        signals,
        "Yeast",
        0,
        "shared",
        [1000, 100, 100],
    ),
    "Replication: human, binary, no effect": (replications, "Human", 0.5, 0),
    "Replication: human, 10% cases, no effect": (replications, "Human", 0.1, 0),
    "Replication: human, skewed, no effect": (replications, "Human", 0, 0),
    "Replication: mice, binary, main effects": (replications, "Mice", 0.3, 0, 1, 0.3),
    "Replication: yeast, quantitative, main effects": (replications, "Yeast", 0, 0, 1, 0.3),
    "Replication: human, binary, the same effect": (replications, "Human", 0.5, 200),
    "Replication: human, binary, the opposite effect": (replications, "Human", 0.5, 200, -1),
}


def _outcome(data, name, design, seed):
    function, *arguments = design
    return function(data, [zlib.crc32(name.encode()), seed], *arguments)


def run_designs(designs, description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, help="The seed of the first study.")
    parser.add_argument("--only", default="", help="Run the designs whose names match this pattern.")
    given = parser.parse_args()
    log.show = lambda level, message: None
    with threadpool_limits(1), multiprocessing.get_context("fork").Pool() as pool:
        for name in filter(re.compile(given.only).search, designs):
            started, seeds = time.monotonic(), range(given.first, given.first + given.studies)
            found = pool.map(functools.partial(_outcome, given.data, name, designs[name]), seeds, 5)
            print(
                f"| {name} | {' | '.join(f'{rate:.1%}' for rate in np.nanmean(found, axis=0))} |", flush=True
            )
            print(f"{time.monotonic() - started:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    run_designs(DESIGNS, __doc__)
