"""Error rates and power of survival scans, of P_STUDY and of GMDR, on real genotypes.

    python benchmarks/traits.py --data FOLDER [--studies 400] [--only PATTERN] [--first SEED]

prints the rows of the tables in docs/calibration.md. FOLDER is as for findings.py.
"""

import functools

import numpy as np
import pandas as pd
from calibration import ALPHA, is_significant
from findings import liability, run_designs, source, stretches
from scipy.special import chdtrc

import gxi_gpu as gxi
from gxi_gpu.engine.job import prepare
from gxi_gpu.engine.scanning import search_shard
from gxi_gpu.options import ScanOptions
from gxi_gpu.study.cox import RiskSets


@functools.cache
def ancestry(data, name):
    """Two groups, by the first principal component."""
    calls = source(data, name)[0][:, ::100]
    centred = np.nan_to_num(calls - np.nanmean(calls, axis=0))
    return 1.0 * (np.linalg.svd(centred, full_matrices=False)[0][:, 0] > 0)


def survival(data, seed, name, censored, main=0.0, leaving=0.0, strength=0.0, tied=False, env=False, step=1):
    """Whether any pair is significant. With a `strength`, whether the planted one is, and by Cox's test.

    `main` is one variant's log hazard ratio. `leaving` is that of dropping out, between the ancestries.
    """
    rng = np.random.default_rng(seed)
    genotypes, places, causal = stretches(data, name, rng, step)
    size, dosages = len(genotypes), genotypes.iloc[:, causal].fillna(1).to_numpy(int)
    covariates = pd.DataFrame({"age": rng.normal(size=size), "group": ancestry(data, name) if leaving else 0})
    log_hazards = main * dosages[:, 2] + 0.5 * covariates["age"].to_numpy()
    if strength:  # the same draws with and without the interaction leave it alone
        with_it, without = (
            liability(genotypes, [causal[:2]], [own / (1 - censored)], np.random.default_rng(seed))
            for own in (strength, 0)
        )
        log_hazards += with_it - without
    times = rng.exponential(size=size) * np.exp(-log_hazards)
    ends = rng.exponential(size=size) * np.exp(-leaving * covariates["group"].to_numpy())
    ends *= np.quantile(times / ends, 1 - censored)
    sheet = pd.DataFrame({"time": np.minimum(times, ends), "event": 1 * (times <= ends)})
    sheet["time"] = np.ceil(10 * sheet["time"].rank(pct=True)) if tied else sheet["time"]
    flags = {
        "pheno": sheet,
        "event_name": "event",
        "map": places if strength else None,  # or LD from ancestry can make a planted pair a haplotype
        "covar": covariates[["age", "group"][: 1 + bool(leaving)]],
    }
    job = prepare(
        genotypes, ScanOptions(permutations=0, top=1, threads=1, env="age" if env else None, **flags)
    )
    ranking = search_shard(job, (1, 1)).ranking
    found = is_significant(job, ranking.stat[0], seed[1])
    if not strength:
        return (found,)
    names = job.study.variants["id"].iloc[job.pairs.members(ranking.key)[0]]
    found &= sorted(int(own[1:]) // 60 for own in names) == [0, 1]
    first, second = dosages[:, :2].T
    lesser = np.column_stack([covariates["age"], dosages[:, 2], np.eye(3)[first], np.eye(3)[second]]).T
    risk_sets = RiskSets(sheet["time"].to_numpy(), sheet["event"].to_numpy(), np.zeros(size, int))
    one, other = (
        risk_sets.fit(own) for own in (lesser, np.vstack([lesser, np.eye(9)[3 * first + second].T]))
    )
    p = chdtrc(other.rank - one.rank, one.hazards.deviance - other.hazards.deviance)
    return found, p * job.pairs.n_tested <= ALPHA


def several(data, seed, name):
    """Whether any P_STUDY is significant among 20 traits that share 30% of their variance; and any P_FWER."""
    rng = np.random.default_rng(seed)
    genotypes = stretches(data, name, rng)[0].iloc[:500, :200]
    values = rng.normal(size=(500, 1)) * 0.3**0.5 + rng.normal(size=(500, 20)) * 0.7**0.5
    values[:, 2:] = values[:, 2:] > rng.uniform(-0.8, 0.8, 18)
    sheet = pd.DataFrame(values).add_prefix("y").mask(rng.random(values.shape) < 0.02)
    best = gxi.scan_traits(genotypes, pheno=sheet, all_pheno=True, top=1, threads=1, seed=seed[1]).overview
    return tuple((best[column] <= ALPHA).any() for column in ("P_STUDY", "P_FWER"))


def gmdr(data, seed, name, binary):
    """Whether MDR's best model is significant with ancestry as a covariate, and without."""
    rng = np.random.default_rng(seed)
    genotypes, group = stretches(data, name, rng)[0].iloc[:, ::36], ancestry(data, name)
    trait = group + rng.normal(size=len(group))
    flags = {
        "pheno": 1 * (trait > 0.5) if binary else trait,
        "orders": "1-2",
        "permutations": 99,
        "threads": 1,
    }
    return tuple(
        gxi.mdr(genotypes, **flags, **own).table["P"].min() <= ALPHA for own in ({"covar": group}, {})
    )


DESIGNS = {
    "20% censored": (survival, "Human", 0.2),
    "90% censored": (survival, "Human", 0.9),
    "60% censored, one ancestry 7 times as fast": (survival, "Human", 0.6, 0, 2),
    "20% censored, a hazard ratio of 2.5 an allele": (survival, "Human", 0.2, 0.92),
    "90% censored, a hazard ratio of 2.5 an allele": (survival, "Human", 0.9, 0.92),
    "Mice, 70% censored, ten distinct times, a hazard ratio of 2": (survival, "Mice", 0.7, 0.69, 0, 0, True),
    "`--env`, 70% censored, a hazard ratio of 2": (survival, "Human", 0.7, 0.69, 0, 0, False, True),
    "Power: 20% censored": (survival, "Human", 0.2, 0, 0, 45),
    "Power: 90% censored": (survival, "Mice", 0.9, 0, 0, 50),
    "Power: 60% censored, a hazard ratio of 2.5 an allele": (survival, "Human", 0.6, 0.92, 0, 50),
    "Power: the same, with variants far apart": (survival, "Human", 0.6, 0.92, 0, 50, False, False, 35),
    "P_STUDY": (several, "Human"),
    "GMDR, binary": (gmdr, "Human", True),
    "GMDR, quantitative": (gmdr, "Human", False),
}

if __name__ == "__main__":
    run_designs(DESIGNS, __doc__)
