# Made by scripts/write_stub.py from the options and the functions. Edit those, and run it again.
from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

from distributed import Client
from numpy import ndarray
from numpy.typing import ArrayLike
from pandas import DataFrame

from gxi_gpu import plot as plot
from gxi_gpu.api.forecast import Forecast as Forecast
from gxi_gpu.api.result import Result as Result
from gxi_gpu.api.tables import TableBlock as TableBlock
from gxi_gpu.errors import BackendError as BackendError
from gxi_gpu.errors import GxiError as GxiError
from gxi_gpu.errors import GxiWarning as GxiWarning
from gxi_gpu.errors import InputError as InputError
from gxi_gpu.methods.findings import Findings as Findings
from gxi_gpu.methods.pair import Combination as Combination
from gxi_gpu.methods.replication import Replication as Replication
from gxi_gpu.results.traits import Traits as Traits
from gxi_gpu.simulation.simulating import Simulation as Simulation

__version__: str

def ambience(
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame, *,
    out: str | PathLike[str] | None = None, force: bool = False, id_name: str | None = None,
    sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno_name: str | Sequence[str] | None = None, event_name: str | Sequence[str] | None = None,
    censor_at: float | None = None, case: str | None = None, missing_phenotype: str | None = None,
    quantitative: bool = False, rank_transform: bool = False, maf: float | None = None,
    mac: int | None = None, geno: float | None = None, mind: float | None = None, hwe: float | None = None,
    nonfounders: bool = False, keep: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    remove: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    extract: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    exclude: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    chr: str | Sequence[str] | None = None, autosome_num: int | None = None, include_x: bool = False,
    tag_r2: float | None = None, backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto',
    threads: int | None = None, gpus: int | None = None, memory: str | int | None = None, seed: int = 0,
    theta: int = 50, tau: int = 3, start: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pair_permutations: int = 0
) -> Findings:
    """AMBIENCE's greedy search of the `genotypes`: the combinations kept and their subsets, by KWII.

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    pheno : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet that holds the trait.
    pheno_name : str | Sequence[str] | None, default None
        The trait's column; a scan takes several.
    event_name : str | Sequence[str] | None, default None
        The trait is a time, and this column says if the event was seen.
    censor_at : float | None, default None
        The trait is a time, and is censored from this one on.
    case : str | None, default None
        The value that means a case, or the event.
    missing_phenotype : str | None, default None
        More values that mean missing.
    quantitative : bool, default False
        Take the trait for a measurement, whatever its values.
    rank_transform : bool, default False
        Replace a quantitative trait by its normal scores.
    maf : float | None, default None
        Least minor allele frequency.
    mac : int | None, default None
        Least minor allele count.
    geno : float | None, default None
        Largest share missing for a variant.
    mind : float | None, default None
        Largest share missing for a sample.
    hwe : float | None, default None
        Least Hardy-Weinberg p-value.
    nonfounders : bool, default False
        Count nonfounders too in `maf`, `mac` and `hwe`.
    keep : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these samples.
    remove : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these samples.
    extract : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these variants.
    exclude : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these variants.
    chr : str | Sequence[str] | None, default None
        Use only these chromosomes, as in 1-4,7.
    autosome_num : int | None, default None
        Autosomes in the species.
    include_x : bool, default False
        Scan chromosome X too, with sex as a stratum.
    tag_r2 : float | None, default None
        Keep tag SNPs at this r².
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.
    seed : int, default 0
        Seed of the permutations.
    theta : int, default 50
        Combinations kept at each order.
    tau : int, default 3
        The highest order.
    start : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Also keep the first θ pairs of this pairs.tsv.
    pair_permutations : int, default 0
        Permutations for each combination's own p-value.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", out="study")
    >>> gxi.ambience("study", tau=2).table.loc[0, ["SNP1", "SNP2"]].tolist()
    ['SNP3', 'SNP7']
    """

def dry_run(
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame = None, *,
    id_name: str | None = None, sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno_name: str | Sequence[str] | None = None, event_name: str | Sequence[str] | None = None,
    censor_at: float | None = None, case: str | None = None, missing_phenotype: str | None = None,
    quantitative: bool = False, rank_transform: bool = False, maf: float | None = None,
    mac: int | None = None, geno: float | None = None, mind: float | None = None, hwe: float | None = None,
    nonfounders: bool = False, keep: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    remove: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    extract: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    exclude: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    chr: str | Sequence[str] | None = None, autosome_num: int | None = None, include_x: bool = False,
    tag_r2: float | None = None, covar: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    covar_name: str | Sequence[str] | None = None, strata: str | None = None, pcs: str | int = 'auto',
    condition: str | Sequence[str] | None = 'auto',
    condition_pairs: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    kinship: str | PathLike[str] | ArrayLike | DataFrame | None = 'auto',
    model: str | PathLike[str] | None = None, env: str | Sequence[str] | None = None,
    stat: Literal['mbmdr', 'kwii', 'pai', 'boost', 'logistic'] = 'mbmdr',
    adjust: Literal['codominant', 'additive', 'none'] = 'codominant',
    contrast: Literal['rest', 'h-l', 'all'] = 'rest', cell_p: float = 0.1, min_cell: int = 10,
    no_cap: bool = False, backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto',
    threads: int | None = None, gpus: int | None = None, memory: str | int | None = None,
    order: Literal[2, 3] = 2, top: int = 1000, permutations: int | str = 'auto', seed: int = 0,
    pair_permutations: int = 0, set_a: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    set_b: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pairs: str | PathLike[str] | ArrayLike | DataFrame | None = None, min_distance: float = 0.0,
    shard: str | tuple[int, int] | None = None, dimensions: str | tuple[int, int] | None = None
) -> Forecast:
    """What `scan` would take for these `genotypes` on this machine, from a short sample of the work.

    With `dimensions` in place of `genotypes`, the work is timed on simulated calls.

    Parameters
    ----------
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    pheno : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet that holds the trait.
    pheno_name : str | Sequence[str] | None, default None
        The trait's column; a scan takes several.
    event_name : str | Sequence[str] | None, default None
        The trait is a time, and this column says if the event was seen.
    censor_at : float | None, default None
        The trait is a time, and is censored from this one on.
    case : str | None, default None
        The value that means a case, or the event.
    missing_phenotype : str | None, default None
        More values that mean missing.
    quantitative : bool, default False
        Take the trait for a measurement, whatever its values.
    rank_transform : bool, default False
        Replace a quantitative trait by its normal scores.
    maf : float | None, default None
        Least minor allele frequency.
    mac : int | None, default None
        Least minor allele count.
    geno : float | None, default None
        Largest share missing for a variant.
    mind : float | None, default None
        Largest share missing for a sample.
    hwe : float | None, default None
        Least Hardy-Weinberg p-value.
    nonfounders : bool, default False
        Count nonfounders too in `maf`, `mac` and `hwe`.
    keep : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these samples.
    remove : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these samples.
    extract : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these variants.
    exclude : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these variants.
    chr : str | Sequence[str] | None, default None
        Use only these chromosomes, as in 1-4,7.
    autosome_num : int | None, default None
        Autosomes in the species.
    include_x : bool, default False
        Scan chromosome X too, with sex as a stratum.
    tag_r2 : float | None, default None
        Keep tag SNPs at this r².
    covar : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet of covariates.
    covar_name : str | Sequence[str] | None, default None
        The covariates' columns.
    strata : str | None, default None
        Permute within this column's groups.
    pcs : str | int, default 'auto'
        Principal components to adjust for.
    condition : str | Sequence[str] | None, default 'auto'
        Variants whose main effects are adjusted for.
    condition_pairs : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Pairs whose interactions are adjusted for.
    kinship : str | PathLike[str] | ArrayLike | DataFrame | None, default 'auto'
        Relatedness: a PLINK or GCTA matrix, or from the calls.
    model : str | PathLike[str] | None, default None
        Keep the fitted null model here, or reuse it.
    env : str | Sequence[str] | None, default None
        Scan these factors against every variant.
    stat : Literal['mbmdr', 'kwii', 'pai', 'boost', 'logistic'], default 'mbmdr'
        The ranking statistic.
    adjust : Literal['codominant', 'additive', 'none'], default 'codominant'
        Main effects to adjust for.
    contrast : Literal['rest', 'h-l', 'all'], default 'rest'
        What the labelled cells face.
    cell_p : float, default 0.1
        A cell is H or L below this p-value.
    min_cell : int, default 10
        Least samples in a labelled cell.
    no_cap : bool, default False
        The statistic as published, with no cap. Slow.
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.
    order : Literal[2, 3], default 2
        Pairs or triples.
    top : int, default 1000
        How many of the best to list.
    permutations : int | str, default 'auto'
        N permutations of every pair (0 for none), or of a sample of pairs. auto samples in large scans.
    seed : int, default 0
        Seed of the permutations.
    pair_permutations : int, default 0
        Permutations for each listed pair's own p-value.
    set_a : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Only pairs with one of these variants.
    set_b : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        With `set_a`: the other variant of each pair.
    pairs : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Only these pairs, such as an earlier pairs.tsv.
    min_distance : float, default 0.0
        Leave out pairs closer than this.
    shard : str | tuple[int, int] | None, default None
        Do only part K of N, for a merge.
    dimensions : str | tuple[int, int] | None, default None
        For a dry run with no genotypes, as in 500000x5000.

    Examples
    --------
    >>> study = gxi.simulate(snps=100)
    >>> gxi.dry_run(study.genotypes, pheno=study.trait).pairs
    4950
    >>> gxi.dry_run(dimensions=(50_000, 200), quantitative=True)[3:]
    ('quantitative', 'sampled')
    """

def import_genotypes(
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame,
    out: str | PathLike[str], force: bool = False, *, id_name: str | None = None,
    sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    columns: str | Sequence[str] | None = None
) -> Path:
    """Pack the `genotypes` into a store at `out`, for many scans. Returns its path, which ends in `.h5`.

    `force` replaces an earlier store.

    Parameters
    ----------
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    columns : str | Sequence[str] | None, default None
        A table's traits and covariates that look like calls.

    Examples
    --------
    >>> study = gxi.simulate(out="study")
    >>> gxi.import_genotypes("study.bed", "packed").name
    'packed.h5'
    """

def iter_tables(
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame, *,
    id_name: str | None = None, sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno_name: str | Sequence[str] | None = None, event_name: str | Sequence[str] | None = None,
    censor_at: float | None = None, case: str | None = None, missing_phenotype: str | None = None,
    quantitative: bool = False, rank_transform: bool = False, maf: float | None = None,
    mac: int | None = None, geno: float | None = None, mind: float | None = None, hwe: float | None = None,
    nonfounders: bool = False, keep: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    remove: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    extract: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    exclude: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    chr: str | Sequence[str] | None = None, autosome_num: int | None = None, include_x: bool = False,
    tag_r2: float | None = None, backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto',
    threads: int | None = None, gpus: int | None = None, memory: str | int | None = None
) -> Iterator[TableBlock]:
    """The table of every pair of the `genotypes`, once, block by block. `pair_tables` describes the axes.

    Parameters
    ----------
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    pheno : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet that holds the trait.
    pheno_name : str | Sequence[str] | None, default None
        The trait's column; a scan takes several.
    event_name : str | Sequence[str] | None, default None
        The trait is a time, and this column says if the event was seen.
    censor_at : float | None, default None
        The trait is a time, and is censored from this one on.
    case : str | None, default None
        The value that means a case, or the event.
    missing_phenotype : str | None, default None
        More values that mean missing.
    quantitative : bool, default False
        Take the trait for a measurement, whatever its values.
    rank_transform : bool, default False
        Replace a quantitative trait by its normal scores.
    maf : float | None, default None
        Least minor allele frequency.
    mac : int | None, default None
        Least minor allele count.
    geno : float | None, default None
        Largest share missing for a variant.
    mind : float | None, default None
        Largest share missing for a sample.
    hwe : float | None, default None
        Least Hardy-Weinberg p-value.
    nonfounders : bool, default False
        Count nonfounders too in `maf`, `mac` and `hwe`.
    keep : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these samples.
    remove : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these samples.
    extract : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these variants.
    exclude : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these variants.
    chr : str | Sequence[str] | None, default None
        Use only these chromosomes, as in 1-4,7.
    autosome_num : int | None, default None
        Autosomes in the species.
    include_x : bool, default False
        Scan chromosome X too, with sex as a stratum.
    tag_r2 : float | None, default None
        Keep tag SNPs at this r².
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.

    Examples
    --------
    >>> study = gxi.simulate(snps=100, out="study")
    >>> sum(len(block.tables) for block in gxi.iter_tables("study"))
    4950
    """

def load_result(
    path: str | PathLike[str]
) -> Result:
    """Read the result file at `path`, named with or without its `.h5`.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> result = gxi.scan("study", out="run", no_report=True)
    >>> gxi.load_result("run.h5").pairs.equals(result.pairs)
    True
    """

def logic(
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame, *,
    out: str | PathLike[str] | None = None, force: bool = False, id_name: str | None = None,
    sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno_name: str | Sequence[str] | None = None, event_name: str | Sequence[str] | None = None,
    censor_at: float | None = None, case: str | None = None, missing_phenotype: str | None = None,
    quantitative: bool = False, rank_transform: bool = False, maf: float | None = None,
    mac: int | None = None, geno: float | None = None, mind: float | None = None, hwe: float | None = None,
    nonfounders: bool = False, keep: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    remove: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    extract: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    exclude: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    chr: str | Sequence[str] | None = None, autosome_num: int | None = None, include_x: bool = False,
    tag_r2: float | None = None, backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto',
    threads: int | None = None, gpus: int | None = None, memory: str | int | None = None, seed: int = 0,
    leaves: int = 6, folds: int = 5
) -> Findings:
    """Logic regression on the `genotypes`: the best Boolean tree of each size, and the best size.

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    pheno : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet that holds the trait.
    pheno_name : str | Sequence[str] | None, default None
        The trait's column; a scan takes several.
    event_name : str | Sequence[str] | None, default None
        The trait is a time, and this column says if the event was seen.
    censor_at : float | None, default None
        The trait is a time, and is censored from this one on.
    case : str | None, default None
        The value that means a case, or the event.
    missing_phenotype : str | None, default None
        More values that mean missing.
    quantitative : bool, default False
        Take the trait for a measurement, whatever its values.
    rank_transform : bool, default False
        Replace a quantitative trait by its normal scores.
    maf : float | None, default None
        Least minor allele frequency.
    mac : int | None, default None
        Least minor allele count.
    geno : float | None, default None
        Largest share missing for a variant.
    mind : float | None, default None
        Largest share missing for a sample.
    hwe : float | None, default None
        Least Hardy-Weinberg p-value.
    nonfounders : bool, default False
        Count nonfounders too in `maf`, `mac` and `hwe`.
    keep : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these samples.
    remove : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these samples.
    extract : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these variants.
    exclude : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these variants.
    chr : str | Sequence[str] | None, default None
        Use only these chromosomes, as in 1-4,7.
    autosome_num : int | None, default None
        Autosomes in the species.
    include_x : bool, default False
        Scan chromosome X too, with sex as a stratum.
    tag_r2 : float | None, default None
        Keep tag SNPs at this r².
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.
    seed : int, default 0
        Seed of the permutations.
    leaves : int, default 6
        The most leaves that a tree may have.
    folds : int, default 5
        Folds of the cross-validation.

    Examples
    --------
    >>> both_needed = ".1,.1,.1/.1,.5,.5/.1,.5,.5"
    >>> study = gxi.simulate(penetrance=both_needed, maf=0.3, causal="SNP3,SNP7", out="study")
    >>> gxi.logic("study", leaves=3).table.query("BEST == 1").TREE.item()
    'SNP3>0 and SNP7>0'
    """

def mdr(
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame, *,
    out: str | PathLike[str] | None = None, force: bool = False, id_name: str | None = None,
    sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno_name: str | Sequence[str] | None = None, event_name: str | Sequence[str] | None = None,
    censor_at: float | None = None, case: str | None = None, missing_phenotype: str | None = None,
    quantitative: bool = False, rank_transform: bool = False, maf: float | None = None,
    mac: int | None = None, geno: float | None = None, mind: float | None = None, hwe: float | None = None,
    nonfounders: bool = False, keep: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    remove: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    extract: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    exclude: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    chr: str | Sequence[str] | None = None, autosome_num: int | None = None, include_x: bool = False,
    tag_r2: float | None = None, backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto',
    threads: int | None = None, gpus: int | None = None, memory: str | int | None = None, seed: int = 0,
    covar: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    covar_name: str | Sequence[str] | None = None, strata: str | None = None, pcs: str | int = 0,
    condition: str | Sequence[str] | None = 'none',
    condition_pairs: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    kinship: str | PathLike[str] | ArrayLike | DataFrame | None = 'auto',
    model: str | PathLike[str] | None = None, env: str | Sequence[str] | None = None,
    orders: int | str | tuple[int, int] = '1-5', folds: int = 10, permutations: int = 1000
) -> Findings:
    """Multifactor dimensionality reduction of the `genotypes`: the best model of each order, and of all.

    With covariates, or a trait that is not binary, it is GMDR. `cells` has the best model's odds ratios.

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    pheno : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet that holds the trait.
    pheno_name : str | Sequence[str] | None, default None
        The trait's column; a scan takes several.
    event_name : str | Sequence[str] | None, default None
        The trait is a time, and this column says if the event was seen.
    censor_at : float | None, default None
        The trait is a time, and is censored from this one on.
    case : str | None, default None
        The value that means a case, or the event.
    missing_phenotype : str | None, default None
        More values that mean missing.
    quantitative : bool, default False
        Take the trait for a measurement, whatever its values.
    rank_transform : bool, default False
        Replace a quantitative trait by its normal scores.
    maf : float | None, default None
        Least minor allele frequency.
    mac : int | None, default None
        Least minor allele count.
    geno : float | None, default None
        Largest share missing for a variant.
    mind : float | None, default None
        Largest share missing for a sample.
    hwe : float | None, default None
        Least Hardy-Weinberg p-value.
    nonfounders : bool, default False
        Count nonfounders too in `maf`, `mac` and `hwe`.
    keep : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these samples.
    remove : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these samples.
    extract : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these variants.
    exclude : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these variants.
    chr : str | Sequence[str] | None, default None
        Use only these chromosomes, as in 1-4,7.
    autosome_num : int | None, default None
        Autosomes in the species.
    include_x : bool, default False
        Scan chromosome X too, with sex as a stratum.
    tag_r2 : float | None, default None
        Keep tag SNPs at this r².
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.
    seed : int, default 0
        Seed of the permutations.
    covar : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet of covariates.
    covar_name : str | Sequence[str] | None, default None
        The covariates' columns.
    strata : str | None, default None
        Permute within this column's groups.
    pcs : str | int, default 0
        Principal components to adjust for.
    condition : str | Sequence[str] | None, default 'none'
        Variants whose main effects are adjusted for.
    condition_pairs : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Pairs whose interactions are adjusted for.
    kinship : str | PathLike[str] | ArrayLike | DataFrame | None, default 'auto'
        Relatedness: a PLINK or GCTA matrix, or from the calls.
    model : str | PathLike[str] | None, default None
        Keep the fitted null model here, or reuse it.
    env : str | Sequence[str] | None, default None
        Scan these factors against every variant.
    orders : int | str | tuple[int, int], default '1-5'
        How many variants a model may have.
    folds : int, default 10
        Folds of the cross-validation.
    permutations : int, default 1000
        Permutations; 0 for none.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", out="study")
    >>> gxi.mdr("study", orders="1-2", permutations=99).verdict[:28]
    'The best model is SNP3, SNP7'
    """

def merge(
    shards: Sequence[Result | str | PathLike[str]] | Result | str | PathLike[str], *,
    out: str | PathLike[str] | None = None, force: bool = False,
    genes: str | PathLike[str] | ArrayLike | DataFrame | None = None, no_report: bool = False
) -> Result:
    """Join the `shards` of one scan, as results or as their files, into the result that one run would give.

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    genes : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Genes to name and draw: GFF3, GTF or BED.
    no_report : bool, default False
        Skip the HTML report.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> halves = [gxi.scan("study", shard=(part, 2)) for part in (1, 2)]
    >>> gxi.merge(halves).pairs.equals(gxi.scan("study").pairs)
    True
    """

def pair(
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame,
    *snps: str | Sequence[str], out: str | PathLike[str] | None = None, force: bool = False,
    id_name: str | None = None, sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno_name: str | Sequence[str] | None = None, event_name: str | Sequence[str] | None = None,
    censor_at: float | None = None, case: str | None = None, missing_phenotype: str | None = None,
    quantitative: bool = False, rank_transform: bool = False, maf: float | None = None,
    mac: int | None = None, geno: float | None = None, mind: float | None = None, hwe: float | None = None,
    nonfounders: bool = False, keep: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    remove: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    extract: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    exclude: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    chr: str | Sequence[str] | None = None, autosome_num: int | None = None, include_x: bool = False,
    tag_r2: float | None = None, backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto',
    threads: int | None = None, gpus: int | None = None, memory: str | int | None = None, seed: int = 0,
    covar: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    covar_name: str | Sequence[str] | None = None, strata: str | None = None, pcs: str | int = 'auto',
    condition: str | Sequence[str] | None = 'auto',
    condition_pairs: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    kinship: str | PathLike[str] | ArrayLike | DataFrame | None = 'auto',
    model: str | PathLike[str] | None = None, env: str | Sequence[str] | None = None,
    stat: Literal['mbmdr', 'kwii', 'pai', 'boost', 'logistic'] = 'mbmdr',
    adjust: Literal['codominant', 'additive', 'none'] = 'codominant',
    contrast: Literal['rest', 'h-l', 'all'] = 'rest', cell_p: float = 0.1, min_cell: int = 10,
    no_cap: bool = False, permutations: int = 100000
) -> Combination:
    """Everything about one combination of the `genotypes`: two or more `snps`, named singly or in a list.

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    pheno : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet that holds the trait.
    pheno_name : str | Sequence[str] | None, default None
        The trait's column; a scan takes several.
    event_name : str | Sequence[str] | None, default None
        The trait is a time, and this column says if the event was seen.
    censor_at : float | None, default None
        The trait is a time, and is censored from this one on.
    case : str | None, default None
        The value that means a case, or the event.
    missing_phenotype : str | None, default None
        More values that mean missing.
    quantitative : bool, default False
        Take the trait for a measurement, whatever its values.
    rank_transform : bool, default False
        Replace a quantitative trait by its normal scores.
    maf : float | None, default None
        Least minor allele frequency.
    mac : int | None, default None
        Least minor allele count.
    geno : float | None, default None
        Largest share missing for a variant.
    mind : float | None, default None
        Largest share missing for a sample.
    hwe : float | None, default None
        Least Hardy-Weinberg p-value.
    nonfounders : bool, default False
        Count nonfounders too in `maf`, `mac` and `hwe`.
    keep : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these samples.
    remove : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these samples.
    extract : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these variants.
    exclude : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these variants.
    chr : str | Sequence[str] | None, default None
        Use only these chromosomes, as in 1-4,7.
    autosome_num : int | None, default None
        Autosomes in the species.
    include_x : bool, default False
        Scan chromosome X too, with sex as a stratum.
    tag_r2 : float | None, default None
        Keep tag SNPs at this r².
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.
    seed : int, default 0
        Seed of the permutations.
    covar : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet of covariates.
    covar_name : str | Sequence[str] | None, default None
        The covariates' columns.
    strata : str | None, default None
        Permute within this column's groups.
    pcs : str | int, default 'auto'
        Principal components to adjust for.
    condition : str | Sequence[str] | None, default 'auto'
        Variants whose main effects are adjusted for.
    condition_pairs : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Pairs whose interactions are adjusted for.
    kinship : str | PathLike[str] | ArrayLike | DataFrame | None, default 'auto'
        Relatedness: a PLINK or GCTA matrix, or from the calls.
    model : str | PathLike[str] | None, default None
        Keep the fitted null model here, or reuse it.
    env : str | Sequence[str] | None, default None
        Scan these factors against every variant.
    stat : Literal['mbmdr', 'kwii', 'pai', 'boost', 'logistic'], default 'mbmdr'
        The ranking statistic.
    adjust : Literal['codominant', 'additive', 'none'], default 'codominant'
        Main effects to adjust for.
    contrast : Literal['rest', 'h-l', 'all'], default 'rest'
        What the labelled cells face.
    cell_p : float, default 0.1
        A cell is H or L below this p-value.
    min_cell : int, default 10
        Least samples in a labelled cell.
    no_cap : bool, default False
        The statistic as published, with no cap. Slow.
    permutations : int, default 100000
        Permutations, at most; 0 for none.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", out="study")
    >>> gxi.pair("study", "SNP3", "SNP7", permutations=999).p
    0.001
    """

def pair_tables(
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame,
    pairs: Iterable[tuple[str, str]], *, id_name: str | None = None,
    sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno_name: str | Sequence[str] | None = None, event_name: str | Sequence[str] | None = None,
    censor_at: float | None = None, case: str | None = None, missing_phenotype: str | None = None,
    quantitative: bool = False, rank_transform: bool = False, maf: float | None = None,
    mac: int | None = None, geno: float | None = None, mind: float | None = None, hwe: float | None = None,
    nonfounders: bool = False, keep: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    remove: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    extract: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    exclude: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    chr: str | Sequence[str] | None = None, autosome_num: int | None = None, include_x: bool = False,
    tag_r2: float | None = None, backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto',
    threads: int | None = None, gpus: int | None = None, memory: str | int | None = None
) -> ndarray:
    """The counts of some `pairs` of the `genotypes`, shaped (pairs, 3, 3, 2).

    The last axes are the first variant's minor alleles, the second's, and control or case.

    Parameters
    ----------
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    pheno : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet that holds the trait.
    pheno_name : str | Sequence[str] | None, default None
        The trait's column; a scan takes several.
    event_name : str | Sequence[str] | None, default None
        The trait is a time, and this column says if the event was seen.
    censor_at : float | None, default None
        The trait is a time, and is censored from this one on.
    case : str | None, default None
        The value that means a case, or the event.
    missing_phenotype : str | None, default None
        More values that mean missing.
    quantitative : bool, default False
        Take the trait for a measurement, whatever its values.
    rank_transform : bool, default False
        Replace a quantitative trait by its normal scores.
    maf : float | None, default None
        Least minor allele frequency.
    mac : int | None, default None
        Least minor allele count.
    geno : float | None, default None
        Largest share missing for a variant.
    mind : float | None, default None
        Largest share missing for a sample.
    hwe : float | None, default None
        Least Hardy-Weinberg p-value.
    nonfounders : bool, default False
        Count nonfounders too in `maf`, `mac` and `hwe`.
    keep : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these samples.
    remove : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these samples.
    extract : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these variants.
    exclude : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these variants.
    chr : str | Sequence[str] | None, default None
        Use only these chromosomes, as in 1-4,7.
    autosome_num : int | None, default None
        Autosomes in the species.
    include_x : bool, default False
        Scan chromosome X too, with sex as a stratum.
    tag_r2 : float | None, default None
        Keep tag SNPs at this r².
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.

    Examples
    --------
    >>> study = gxi.simulate(cases=150, controls=250, out="study")
    >>> gxi.pair_tables("study", [("SNP1", "SNP2")]).sum(axis=(1, 2))
    array([[250, 150]])
    """

def power(
    *, progress: Callable[[float], None] | None = None, out: str | PathLike[str] | None = None,
    force: bool = False, model: str | Sequence[str] | None = None,
    penetrance: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    causal_maf: float | str | Sequence[float] | None = None, causal: str | Sequence[str] | None = None,
    samples: int | None = None, cases: int | None = None, controls: int | None = None,
    censored: float | None = None, snps: int | None = None,
    maf: float | str | Sequence[float] | None = None, seed: int = 0,
    genotypes: str | PathLike[str] | ArrayLike | DataFrame | None = None, maf_tolerance: float = 0.01,
    keep_samples: bool = False, noise: str | Sequence[str] | None = None,
    genotype_error: float | None = None, missing: float | None = None, phenocopy: float | None = None,
    heterogeneity: int | None = None, stat: str | Sequence[str] = 'mbmdr',
    adjust: Literal['codominant', 'additive', 'none'] = 'codominant',
    contrast: Literal['rest', 'h-l', 'all'] = 'rest', cell_p: float = 0.1, min_cell: int = 10,
    no_cap: bool = False, orders: int | str | tuple[int, int] = '1-5', folds: int = 10,
    backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto', threads: int | None = None,
    gpus: int | None = None, memory: str | int | None = None, datasets: int = 100,
    sample_sizes: float | str | Sequence[float] | None = None,
    test: Literal['fwer', 'pair', 'rank'] = 'fwer', alpha: float | str | Sequence[float] | None = '0.05',
    permutations: int | None = None, pool: bool = False, pcs: str | int = 'auto',
    condition: str | Sequence[str] | None = 'auto'
) -> DataFrame:
    """How often each method finds what was planted: a row for each sample size, method, level and measure.

    `progress` is called with the share of the work that is done.

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    model : str | Sequence[str] | None, default None
        null (the default), ritchie1 to ritchie6, or culverhouse5a to culverhouse7c; or several.
    penetrance : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Your own table, or its file: rows for 0, 1, 2 minor alleles, as in 0,.1,0/.1,0,.1/0,.1,0.
    causal_maf : float | str | Sequence[float] | None, default None
        Frequency at the causal SNPs (default: the model's).
    causal : str | Sequence[str] | None, default None
        The causal SNPs, in order (default: at random).
    samples : int | None, default None
        Samples (default: 400).
    cases : int | None, default None
        Cases (default: half).
    controls : int | None, default None
        Controls (default: half).
    censored : float | None, default None
        Draw a time to an event instead, with this share censored.
    snps : int | None, default None
        SNPs, with the causal ones (default: 10).
    maf : float | str | Sequence[float] | None, default None
        Frequency at the other SNPs, or a range (default: the model's; 0.05-0.5 for null data).
    seed : int, default 0
        Seed of all that is drawn.
    genotypes : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Plant the model in these genotypes.
    maf_tolerance : float, default 0.01
        How far a causal SNP's frequency may be from the model's.
    keep_samples : bool, default False
        Use each real sample once; do not resample.
    noise : str | Sequence[str] | None, default None
        Any of GE, MS, PC, GH, at the papers' levels.
    genotype_error : float | None, default None
        Share of calls moved a step towards the common homozygote.
    missing : float | None, default None
        Share of calls left blank.
    phenocopy : float | None, default None
        Share of cases with no genetic cause.
    heterogeneity : int | None, default None
        Copies of the model that share the cases.
    stat : str | Sequence[str], default 'mbmdr'
        One or more of mbmdr, kwii, pai, boost, logistic, mdr, rpm.
    adjust : Literal['codominant', 'additive', 'none'], default 'codominant'
        Main effects to adjust for.
    contrast : Literal['rest', 'h-l', 'all'], default 'rest'
        What the labelled cells face.
    cell_p : float, default 0.1
        A cell is H or L below this p-value.
    min_cell : int, default 10
        Least samples in a labelled cell.
    no_cap : bool, default False
        The statistic as published, with no cap. Slow.
    orders : int | str | tuple[int, int], default '1-5'
        How many variants a model may have.
    folds : int, default 10
        Folds of the cross-validation.
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.
    datasets : int, default 100
        Studies to simulate.
    sample_sizes : float | str | Sequence[float] | None, default None
        Repeat at these sizes, with the same share of cases.
    test : Literal['fwer', 'pair', 'rank'], default 'fwer'
        Judge by the family-wise p-value, by each pair's own, or by rank.
    alpha : float | str | Sequence[float] | None, default '0.05'
        Levels of significance.
    permutations : int | None, default None
        For each study (default: 999, or enough to pool).
    pool : bool, default False
        Pool the studies' permutations, as `test='pair'` always does.
    pcs : str | int, default 'auto'
        Principal components, as in gxi scan.
    condition : str | Sequence[str] | None, default 'auto'
        Conditioning, as in gxi scan.

    Examples
    --------
    >>> rates = gxi.power(model="ritchie2", datasets=3, permutations=99)
    >>> rates.loc[rates.MEASURE == "power", "RATE"].tolist()
    [1.0]
    """

def replicate(
    result: Result | str | PathLike[str],
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame, *,
    out: str | PathLike[str] | None = None, force: bool = False, id_name: str | None = None,
    sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno_name: str | Sequence[str] | None = None, event_name: str | Sequence[str] | None = None,
    censor_at: float | None = None, case: str | None = None, missing_phenotype: str | None = None,
    quantitative: bool = False, rank_transform: bool = False, maf: float | None = None,
    mac: int | None = None, geno: float | None = None, mind: float | None = None, hwe: float | None = None,
    nonfounders: bool = False, keep: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    remove: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    extract: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    exclude: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    chr: str | Sequence[str] | None = None, autosome_num: int | None = None, include_x: bool = False,
    tag_r2: float | None = None, covar: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    covar_name: str | Sequence[str] | None = None, strata: str | None = None, pcs: str | int = 'auto',
    condition: str | Sequence[str] | None = 'auto',
    condition_pairs: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    kinship: str | PathLike[str] | ArrayLike | DataFrame | None = 'auto',
    model: str | PathLike[str] | None = None, env: str | Sequence[str] | None = None,
    backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto', threads: int | None = None,
    gpus: int | None = None, memory: str | int | None = None, loci: int | None = None
) -> Replication:
    """Test the significant signals of a `result` in the `genotypes` of another cohort.

    The trait, the filters and the null model are the cohort's own, and are given as for a scan.

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    pheno : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet that holds the trait.
    pheno_name : str | Sequence[str] | None, default None
        The trait's column; a scan takes several.
    event_name : str | Sequence[str] | None, default None
        The trait is a time, and this column says if the event was seen.
    censor_at : float | None, default None
        The trait is a time, and is censored from this one on.
    case : str | None, default None
        The value that means a case, or the event.
    missing_phenotype : str | None, default None
        More values that mean missing.
    quantitative : bool, default False
        Take the trait for a measurement, whatever its values.
    rank_transform : bool, default False
        Replace a quantitative trait by its normal scores.
    maf : float | None, default None
        Least minor allele frequency.
    mac : int | None, default None
        Least minor allele count.
    geno : float | None, default None
        Largest share missing for a variant.
    mind : float | None, default None
        Largest share missing for a sample.
    hwe : float | None, default None
        Least Hardy-Weinberg p-value.
    nonfounders : bool, default False
        Count nonfounders too in `maf`, `mac` and `hwe`.
    keep : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these samples.
    remove : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these samples.
    extract : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these variants.
    exclude : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these variants.
    chr : str | Sequence[str] | None, default None
        Use only these chromosomes, as in 1-4,7.
    autosome_num : int | None, default None
        Autosomes in the species.
    include_x : bool, default False
        Scan chromosome X too, with sex as a stratum.
    tag_r2 : float | None, default None
        Keep tag SNPs at this r².
    covar : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet of covariates.
    covar_name : str | Sequence[str] | None, default None
        The covariates' columns.
    strata : str | None, default None
        Permute within this column's groups.
    pcs : str | int, default 'auto'
        Principal components to adjust for.
    condition : str | Sequence[str] | None, default 'auto'
        Variants whose main effects are adjusted for.
    condition_pairs : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Pairs whose interactions are adjusted for.
    kinship : str | PathLike[str] | ArrayLike | DataFrame | None, default 'auto'
        Relatedness: a PLINK or GCTA matrix, or from the calls.
    model : str | PathLike[str] | None, default None
        Keep the fitted null model here, or reuse it.
    env : str | Sequence[str] | None, default None
        Scan these factors against every variant.
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.
    loci : int | None, default None
        Try this many of the best rows (default: the significant ones).

    Examples
    --------
    >>> first = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", out="first")
    >>> second = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", seed=1, out="second")
    >>> gxi.replicate(gxi.scan("first"), "second").table[["SNP1", "SNP2", "STATUS"]]
       SNP1  SNP2      STATUS
    0  SNP3  SNP7  replicated
    """

def rpm(
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame, *,
    out: str | PathLike[str] | None = None, force: bool = False, id_name: str | None = None,
    sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno_name: str | Sequence[str] | None = None, event_name: str | Sequence[str] | None = None,
    censor_at: float | None = None, case: str | None = None, missing_phenotype: str | None = None,
    quantitative: bool = False, rank_transform: bool = False, maf: float | None = None,
    mac: int | None = None, geno: float | None = None, mind: float | None = None, hwe: float | None = None,
    nonfounders: bool = False, keep: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    remove: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    extract: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    exclude: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    chr: str | Sequence[str] | None = None, autosome_num: int | None = None, include_x: bool = False,
    tag_r2: float | None = None, backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto',
    threads: int | None = None, gpus: int | None = None, memory: str | int | None = None, seed: int = 0,
    order: Literal[1, 2, 3] = 2, top: int = 1000, permutations: int = 999
) -> Findings:
    """The restricted partition method: rank every combination of the `genotypes` by its partition's R².

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    pheno : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet that holds the trait.
    pheno_name : str | Sequence[str] | None, default None
        The trait's column; a scan takes several.
    event_name : str | Sequence[str] | None, default None
        The trait is a time, and this column says if the event was seen.
    censor_at : float | None, default None
        The trait is a time, and is censored from this one on.
    case : str | None, default None
        The value that means a case, or the event.
    missing_phenotype : str | None, default None
        More values that mean missing.
    quantitative : bool, default False
        Take the trait for a measurement, whatever its values.
    rank_transform : bool, default False
        Replace a quantitative trait by its normal scores.
    maf : float | None, default None
        Least minor allele frequency.
    mac : int | None, default None
        Least minor allele count.
    geno : float | None, default None
        Largest share missing for a variant.
    mind : float | None, default None
        Largest share missing for a sample.
    hwe : float | None, default None
        Least Hardy-Weinberg p-value.
    nonfounders : bool, default False
        Count nonfounders too in `maf`, `mac` and `hwe`.
    keep : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these samples.
    remove : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these samples.
    extract : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these variants.
    exclude : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these variants.
    chr : str | Sequence[str] | None, default None
        Use only these chromosomes, as in 1-4,7.
    autosome_num : int | None, default None
        Autosomes in the species.
    include_x : bool, default False
        Scan chromosome X too, with sex as a stratum.
    tag_r2 : float | None, default None
        Keep tag SNPs at this r².
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.
    seed : int, default 0
        Seed of the permutations.
    order : Literal[1, 2, 3], default 2
        Variants in a combination.
    top : int, default 1000
        How many of the best to list.
    permutations : int, default 999
        Permutations; 0 for none.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7", out="study")
    >>> gxi.rpm("study", permutations=99).table.loc[0, ["SNP1", "SNP2"]].tolist()
    ['SNP3', 'SNP7']
    """

def scan(
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame, *,
    progress: Callable[[float], None] | None = None, out: str | PathLike[str] | None = None,
    force: bool = False, genes: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    no_report: bool = False, id_name: str | None = None,
    sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno_name: str | Sequence[str] | None = None, event_name: str | Sequence[str] | None = None,
    censor_at: float | None = None, case: str | None = None, missing_phenotype: str | None = None,
    quantitative: bool = False, rank_transform: bool = False, maf: float | None = None,
    mac: int | None = None, geno: float | None = None, mind: float | None = None, hwe: float | None = None,
    nonfounders: bool = False, keep: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    remove: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    extract: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    exclude: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    chr: str | Sequence[str] | None = None, autosome_num: int | None = None, include_x: bool = False,
    tag_r2: float | None = None, covar: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    covar_name: str | Sequence[str] | None = None, strata: str | None = None, pcs: str | int = 'auto',
    condition: str | Sequence[str] | None = 'auto',
    condition_pairs: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    kinship: str | PathLike[str] | ArrayLike | DataFrame | None = 'auto',
    model: str | PathLike[str] | None = None, env: str | Sequence[str] | None = None,
    stat: Literal['mbmdr', 'kwii', 'pai', 'boost', 'logistic'] = 'mbmdr',
    adjust: Literal['codominant', 'additive', 'none'] = 'codominant',
    contrast: Literal['rest', 'h-l', 'all'] = 'rest', cell_p: float = 0.1, min_cell: int = 10,
    no_cap: bool = False, backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto',
    threads: int | None = None, gpus: int | None = None, memory: str | int | None = None,
    order: Literal[2, 3] = 2, top: int = 1000, permutations: int | str = 'auto', seed: int = 0,
    pair_permutations: int = 0, set_a: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    set_b: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pairs: str | PathLike[str] | ArrayLike | DataFrame | None = None, min_distance: float = 0.0,
    shard: str | tuple[int, int] | None = None, scheduler: str | Client | None = None
) -> Result:
    """Test every pair of variants for interaction, and give the best ones family-wise p-values.

    `genotypes` is a file, a list of files, a PLINK prefix, a store, or a samples × variants array or
    DataFrame. `progress` is called with the share of the work that is done. Files are written only with
    `out`, and a stopped scan then resumes. Wherever a keyword takes a file, it also takes the data itself.

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    genes : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Genes to name and draw: GFF3, GTF or BED.
    no_report : bool, default False
        Skip the HTML report.
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    pheno : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet that holds the trait.
    pheno_name : str | Sequence[str] | None, default None
        The trait's column; a scan takes several.
    event_name : str | Sequence[str] | None, default None
        The trait is a time, and this column says if the event was seen.
    censor_at : float | None, default None
        The trait is a time, and is censored from this one on.
    case : str | None, default None
        The value that means a case, or the event.
    missing_phenotype : str | None, default None
        More values that mean missing.
    quantitative : bool, default False
        Take the trait for a measurement, whatever its values.
    rank_transform : bool, default False
        Replace a quantitative trait by its normal scores.
    maf : float | None, default None
        Least minor allele frequency.
    mac : int | None, default None
        Least minor allele count.
    geno : float | None, default None
        Largest share missing for a variant.
    mind : float | None, default None
        Largest share missing for a sample.
    hwe : float | None, default None
        Least Hardy-Weinberg p-value.
    nonfounders : bool, default False
        Count nonfounders too in `maf`, `mac` and `hwe`.
    keep : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these samples.
    remove : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these samples.
    extract : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these variants.
    exclude : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these variants.
    chr : str | Sequence[str] | None, default None
        Use only these chromosomes, as in 1-4,7.
    autosome_num : int | None, default None
        Autosomes in the species.
    include_x : bool, default False
        Scan chromosome X too, with sex as a stratum.
    tag_r2 : float | None, default None
        Keep tag SNPs at this r².
    covar : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet of covariates.
    covar_name : str | Sequence[str] | None, default None
        The covariates' columns.
    strata : str | None, default None
        Permute within this column's groups.
    pcs : str | int, default 'auto'
        Principal components to adjust for.
    condition : str | Sequence[str] | None, default 'auto'
        Variants whose main effects are adjusted for.
    condition_pairs : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Pairs whose interactions are adjusted for.
    kinship : str | PathLike[str] | ArrayLike | DataFrame | None, default 'auto'
        Relatedness: a PLINK or GCTA matrix, or from the calls.
    model : str | PathLike[str] | None, default None
        Keep the fitted null model here, or reuse it.
    env : str | Sequence[str] | None, default None
        Scan these factors against every variant.
    stat : Literal['mbmdr', 'kwii', 'pai', 'boost', 'logistic'], default 'mbmdr'
        The ranking statistic.
    adjust : Literal['codominant', 'additive', 'none'], default 'codominant'
        Main effects to adjust for.
    contrast : Literal['rest', 'h-l', 'all'], default 'rest'
        What the labelled cells face.
    cell_p : float, default 0.1
        A cell is H or L below this p-value.
    min_cell : int, default 10
        Least samples in a labelled cell.
    no_cap : bool, default False
        The statistic as published, with no cap. Slow.
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.
    order : Literal[2, 3], default 2
        Pairs or triples.
    top : int, default 1000
        How many of the best to list.
    permutations : int | str, default 'auto'
        N permutations of every pair (0 for none), or of a sample of pairs. auto samples in large scans.
    seed : int, default 0
        Seed of the permutations.
    pair_permutations : int, default 0
        Permutations for each listed pair's own p-value.
    set_a : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Only pairs with one of these variants.
    set_b : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        With `set_a`: the other variant of each pair.
    pairs : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Only these pairs, such as an earlier pairs.tsv.
    min_distance : float, default 0.0
        Leave out pairs closer than this.
    shard : str | tuple[int, int] | None, default None
        Do only part K of N, for a merge.
    scheduler : str | Client | None, default None
        Run on Dask; or 'local'.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7")
    >>> result = gxi.scan(study.genotypes, pheno=study.trait, permutations=99)
    >>> result.pairs[["SNP1", "SNP2", "P_FWER"]].head(1)
       SNP1  SNP2  P_FWER
    0  SNP3  SNP7    0.01
    """

def scan_traits(
    genotypes: str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike | DataFrame, *,
    progress: Callable[[float], None] | None = None, out: str | PathLike[str] | None = None,
    force: bool = False, genes: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    no_report: bool = False, all_pheno: bool = False, id_name: str | None = None,
    sample: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    map: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pheno_name: str | Sequence[str] | None = None, event_name: str | Sequence[str] | None = None,
    censor_at: float | None = None, case: str | None = None, missing_phenotype: str | None = None,
    quantitative: bool = False, rank_transform: bool = False, maf: float | None = None,
    mac: int | None = None, geno: float | None = None, mind: float | None = None, hwe: float | None = None,
    nonfounders: bool = False, keep: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    remove: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    extract: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    exclude: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    chr: str | Sequence[str] | None = None, autosome_num: int | None = None, include_x: bool = False,
    tag_r2: float | None = None, covar: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    covar_name: str | Sequence[str] | None = None, strata: str | None = None, pcs: str | int = 'auto',
    condition: str | Sequence[str] | None = 'auto',
    condition_pairs: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    kinship: str | PathLike[str] | ArrayLike | DataFrame | None = 'auto',
    model: str | PathLike[str] | None = None, env: str | Sequence[str] | None = None,
    stat: Literal['mbmdr', 'kwii', 'pai', 'boost', 'logistic'] = 'mbmdr',
    adjust: Literal['codominant', 'additive', 'none'] = 'codominant',
    contrast: Literal['rest', 'h-l', 'all'] = 'rest', cell_p: float = 0.1, min_cell: int = 10,
    no_cap: bool = False, backend: Literal['auto', 'cuda', 'cpu', 'numpy'] = 'auto',
    threads: int | None = None, gpus: int | None = None, memory: str | int | None = None,
    order: Literal[2, 3] = 2, top: int = 1000, permutations: int | str = 'auto', seed: int = 0,
    pair_permutations: int = 0, set_a: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    set_b: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    pairs: str | PathLike[str] | ArrayLike | DataFrame | None = None, min_distance: float = 0.0
) -> Traits:
    """Scan the `genotypes` for each of several traits, as `scan` would, and adjust for their number too.

    Name them in `pheno_name`, or give `all_pheno`. `progress` is called with the share of the work that is
    done. With `out`, each result is kept on disk rather than in memory, and a stopped run resumes.

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    genes : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Genes to name and draw: GFF3, GTF or BED.
    no_report : bool, default False
        Skip the HTML report.
    all_pheno : bool, default False
        Scan every column of the trait's sheet.
    id_name : str | None, default None
        The column of sample IDs.
    sample : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        A BGEN's .sample file.
    map : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Chromosomes and positions for a table.
    pheno : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet that holds the trait.
    pheno_name : str | Sequence[str] | None, default None
        The trait's column; a scan takes several.
    event_name : str | Sequence[str] | None, default None
        The trait is a time, and this column says if the event was seen.
    censor_at : float | None, default None
        The trait is a time, and is censored from this one on.
    case : str | None, default None
        The value that means a case, or the event.
    missing_phenotype : str | None, default None
        More values that mean missing.
    quantitative : bool, default False
        Take the trait for a measurement, whatever its values.
    rank_transform : bool, default False
        Replace a quantitative trait by its normal scores.
    maf : float | None, default None
        Least minor allele frequency.
    mac : int | None, default None
        Least minor allele count.
    geno : float | None, default None
        Largest share missing for a variant.
    mind : float | None, default None
        Largest share missing for a sample.
    hwe : float | None, default None
        Least Hardy-Weinberg p-value.
    nonfounders : bool, default False
        Count nonfounders too in `maf`, `mac` and `hwe`.
    keep : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these samples.
    remove : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these samples.
    extract : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Use only these variants.
    exclude : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Leave out these variants.
    chr : str | Sequence[str] | None, default None
        Use only these chromosomes, as in 1-4,7.
    autosome_num : int | None, default None
        Autosomes in the species.
    include_x : bool, default False
        Scan chromosome X too, with sex as a stratum.
    tag_r2 : float | None, default None
        Keep tag SNPs at this r².
    covar : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Sheet of covariates.
    covar_name : str | Sequence[str] | None, default None
        The covariates' columns.
    strata : str | None, default None
        Permute within this column's groups.
    pcs : str | int, default 'auto'
        Principal components to adjust for.
    condition : str | Sequence[str] | None, default 'auto'
        Variants whose main effects are adjusted for.
    condition_pairs : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Pairs whose interactions are adjusted for.
    kinship : str | PathLike[str] | ArrayLike | DataFrame | None, default 'auto'
        Relatedness: a PLINK or GCTA matrix, or from the calls.
    model : str | PathLike[str] | None, default None
        Keep the fitted null model here, or reuse it.
    env : str | Sequence[str] | None, default None
        Scan these factors against every variant.
    stat : Literal['mbmdr', 'kwii', 'pai', 'boost', 'logistic'], default 'mbmdr'
        The ranking statistic.
    adjust : Literal['codominant', 'additive', 'none'], default 'codominant'
        Main effects to adjust for.
    contrast : Literal['rest', 'h-l', 'all'], default 'rest'
        What the labelled cells face.
    cell_p : float, default 0.1
        A cell is H or L below this p-value.
    min_cell : int, default 10
        Least samples in a labelled cell.
    no_cap : bool, default False
        The statistic as published, with no cap. Slow.
    backend : Literal['auto', 'cuda', 'cpu', 'numpy'], default 'auto'
        Where to count.
    threads : int | None, default None
        Threads (default: the job's cores).
    gpus : int | None, default None
        GPUs to use (default: all).
    memory : str | int | None, default None
        Bound on memory, as in 16G.
    order : Literal[2, 3], default 2
        Pairs or triples.
    top : int, default 1000
        How many of the best to list.
    permutations : int | str, default 'auto'
        N permutations of every pair (0 for none), or of a sample of pairs. auto samples in large scans.
    seed : int, default 0
        Seed of the permutations.
    pair_permutations : int, default 0
        Permutations for each listed pair's own p-value.
    set_a : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Only pairs with one of these variants.
    set_b : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        With `set_a`: the other variant of each pair.
    pairs : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Only these pairs, such as an earlier pairs.tsv.
    min_distance : float, default 0.0
        Leave out pairs closer than this.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", causal="SNP3,SNP7")
    >>> sheet = study.sheet.assign(NOISE=study.trait[::-1])
    >>> gxi.scan_traits(study.genotypes, pheno=sheet, all_pheno=True).findings[["TRAIT", "SNP1", "SNP2"]]
        TRAIT  SNP1  SNP2
    0  STATUS  SNP3  SNP7
    """

def simulate(
    *, out: str | PathLike[str] | None = None, force: bool = False,
    model: str | Sequence[str] | None = None,
    penetrance: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    causal_maf: float | str | Sequence[float] | None = None, causal: str | Sequence[str] | None = None,
    samples: int | None = None, cases: int | None = None, controls: int | None = None,
    censored: float | None = None, snps: int | None = None,
    maf: float | str | Sequence[float] | None = None, seed: int = 0,
    genotypes: str | PathLike[str] | ArrayLike | DataFrame | None = None, maf_tolerance: float = 0.01,
    keep_samples: bool = False, noise: str | Sequence[str] | None = None,
    genotype_error: float | None = None, missing: float | None = None, phenocopy: float | None = None,
    heterogeneity: int | None = None, replicate: int = 1, store: bool = False
) -> Simulation:
    """Simulate one study, of cases and controls or of times. With `out`, it is written for PLINK.

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    model : str | Sequence[str] | None, default None
        null (the default), ritchie1 to ritchie6, or culverhouse5a to culverhouse7c; or several.
    penetrance : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Your own table, or its file: rows for 0, 1, 2 minor alleles, as in 0,.1,0/.1,0,.1/0,.1,0.
    causal_maf : float | str | Sequence[float] | None, default None
        Frequency at the causal SNPs (default: the model's).
    causal : str | Sequence[str] | None, default None
        The causal SNPs, in order (default: at random).
    samples : int | None, default None
        Samples (default: 400).
    cases : int | None, default None
        Cases (default: half).
    controls : int | None, default None
        Controls (default: half).
    censored : float | None, default None
        Draw a time to an event instead, with this share censored.
    snps : int | None, default None
        SNPs, with the causal ones (default: 10).
    maf : float | str | Sequence[float] | None, default None
        Frequency at the other SNPs, or a range (default: the model's; 0.05-0.5 for null data).
    seed : int, default 0
        Seed of all that is drawn.
    genotypes : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Plant the model in these genotypes.
    maf_tolerance : float, default 0.01
        How far a causal SNP's frequency may be from the model's.
    keep_samples : bool, default False
        Use each real sample once; do not resample.
    noise : str | Sequence[str] | None, default None
        Any of GE, MS, PC, GH, at the papers' levels.
    genotype_error : float | None, default None
        Share of calls moved a step towards the common homozygote.
    missing : float | None, default None
        Share of calls left blank.
    phenocopy : float | None, default None
        Share of cases with no genetic cause.
    heterogeneity : int | None, default None
        Copies of the model that share the cases.
    replicate : int, default 1
        Which of the seed's data sets, as gxi power counts.
    store : bool, default False
        Write PREFIX.h5, a store, in place of PLINK files.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie3", samples=1000, snps=50)
    >>> study.genotypes.shape, int(study.trait.sum()), len(study.truth)
    ((1000, 50), 500, 1)
    """

def write_report(
    result: Result | str | PathLike[str], *, out: str | PathLike[str] | None = None, force: bool = False,
    genes: str | PathLike[str] | ArrayLike | DataFrame | None = None,
    format: str | Sequence[str] | None = 'pdf', loci: int | None = None
) -> list[Path]:
    """Write the report of a `result`, and each figure in each format. Returns their paths.

    The prefix is `out`, or else that of the result file. An earlier report is replaced. A figure
    that would change needs `force`, since it may have been edited.

    Parameters
    ----------
    out : str | PathLike[str] | None, default None
        Start of the output files' names.
    force : bool, default False
        Replace earlier output.
    genes : str | PathLike[str] | ArrayLike | DataFrame | None, default None
        Genes to name and draw: GFF3, GTF or BED.
    format : str | Sequence[str] | None, default 'pdf'
        The figures' formats, beside the HTML.
    loci : int | None, default None
        How many locus pairs the figures show.

    Examples
    --------
    >>> study = gxi.simulate(model="ritchie2", out="study")
    >>> [path.name for path in gxi.write_report(gxi.scan("study"), out="run", format="svg")][:3]
    ['run.html', 'run.effects.svg', 'run.null.svg']
    """
