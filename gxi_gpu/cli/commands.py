"""The commands. Each parses and prints; a function of the API does the work, and is imported only then."""

import contextlib
import platform
from typing import Annotated, Any

import typer

import gxi_gpu as gxi
from gxi_gpu.cli.flags import GENOTYPES, Genotypes, app, command
from gxi_gpu.cli.terminal import SHOWN_ROWS, progress_bar, show_result, show_table, show_traits
from gxi_gpu.errors import InputError, OneTrait, Stopped
from gxi_gpu.io.log import counted, duration
from gxi_gpu.methods.options import (
    AmbienceOptions,
    LogicOptions,
    MdrOptions,
    PairOptions,
    ReplicateOptions,
    RpmOptions,
)
from gxi_gpu.options import (
    AllTraits,
    ImportOptions,
    Options,
    Output,
    Planning,
    ReportOptions,
    RunOptions,
    ScanOptions,
    ScanOutput,
    Spreading,
)
from gxi_gpu.simulation.options import SimulateOptions
from gxi_gpu.simulation.power_options import PowerOptions


@command("scan", ScanOutput, AllTraits, ScanOptions, Spreading, Planning)
def scan(
    genotypes: Annotated[list[str] | None, GENOTYPES] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only estimate pairs, memory and time.")] = False,
    *,
    quiet: bool,
    **flags: Any,
) -> None:
    """Rank every pair, with family-wise p-values."""
    all_pheno = flags.pop("all_pheno")
    if dry_run and all_pheno:
        raise InputError("--dry-run plans one trait: name it with --pheno-name. Each takes about as long.")
    if dry_run:
        used = flags.keys() - {"out", "force", "no_report", "genes", "scheduler"}
        found = gxi.dry_run(genotypes or None, **{name: flags[name] for name in used})
        print(
            f"Pairs: {found.pairs:,}\nTrait: {found.trait}\n"
            f"P-values: {ScanOptions(permutations=found.permutations).permuting}\n"
            f"Memory: at most {found.memory >> 20:,} MiB\nTime: about {duration(found.seconds)}"
        )
        return
    if flags.pop("dimensions") is not None:
        raise InputError("--dimensions only plans a study. Give --dry-run with it.")
    if not genotypes:
        raise InputError("Say which genotypes to scan, as in gxi scan study --out run.")
    with progress_bar(quiet) as progress:
        try:
            result = _scanned(genotypes, all_pheno, _with_out(flags) | {"progress": progress})
        except Stopped as stop:
            typer.echo(stop, err=True)
            raise typer.Exit(128 + stop.signal) from None
    if not quiet:
        (show_traits if isinstance(result, gxi.Traits) else show_result)(result)


def _scanned(genotypes: list[str], all_pheno: bool, flags: dict[str, Any]) -> Any:
    spread = [name for name in ("shard", "scheduler") if flags[name] is not None]
    if all_pheno and spread:
        raise InputError(
            f"--{spread[0]} takes one trait. Name it with --pheno-name, and run each on its own."
        )
    if all_pheno or ("," in (flags["pheno_name"] or "") and not spread):
        with contextlib.suppress(OneTrait):
            own = {name: value for name, value in flags.items() if name not in ("shard", "scheduler")}
            return gxi.scan_traits(genotypes, all_pheno=all_pheno, **own)
    return gxi.scan(genotypes, **flags)


def _with_out(flags: dict[str, Any]) -> dict[str, Any]:
    if flags["out"] is None:
        raise InputError("Say where the results go, as in --out run.")
    return flags


@command("import", ImportOptions)
def import_(
    genotypes: Genotypes,
    out: Annotated[str, typer.Option("--out", metavar="FILE.h5", help="The store to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier store.")] = False,
    *,
    quiet: bool,
    **flags: Any,
) -> None:
    """Pack genotypes into a store once, for many scans."""
    gxi.import_genotypes(genotypes, out, force, **flags)


@command("merge", ScanOutput)
def merge(
    shards: Annotated[list[str], typer.Argument(metavar="SHARD.h5...", help="Every shard's result file.")],
    quiet: bool,
    **flags: Any,
) -> None:
    """Join the shards of one scan."""
    result = gxi.merge(shards, **_with_out(flags))
    if not quiet:
        show_result(result)


@command("report", ReportOptions)
def report(
    result: Annotated[str, typer.Argument(metavar="PREFIX.h5", help="A result of gxi scan or gxi merge.")],
    quiet: bool,
    **flags: Any,
) -> None:
    """Write the HTML report and the figures again, beside the result or at --out."""
    gxi.write_report(result, **flags)


@command("replicate", Output, ReplicateOptions)
def replicate(
    result: Annotated[str, typer.Argument(metavar="RESULT.h5", help="The discovery: a scan's result.")],
    genotypes: Genotypes,
    quiet: bool,
    **flags: Any,
) -> None:
    """Test a result's significant signals in another cohort."""
    table = gxi.replicate(result, genotypes, **_with_out(flags)).table
    if not quiet:
        shown = r"^(SNP\d|BETA_DISCOVERY|BETA_REPLICATION|P_REPLICATION|P_META|STATUS|NOTE)$"
        show_table(table.filter(regex=shown).head(SHOWN_ROWS), digits=3)


@command("simulate", Output, SimulateOptions)
def simulate(quiet: bool, **flags: Any) -> None:
    """Simulate a case-control study with known interactions."""
    gxi.simulate(**_with_out(flags))


@app.command()
def doctor() -> None:
    """Show which backends this machine has, whether they count right, and how to get what is missing."""
    from gxi_gpu.api.doctor import examine
    from gxi_gpu.engine.resources import resources

    (threads, memory), states = resources(RunOptions()), set()
    print(
        f"gxi {gxi.__version__}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    )
    print(f"By default a scan has {counted(threads, 'thread')} and {memory / 2**30:.1f} GiB of memory.")
    print("Checking each backend. The first time, compiling takes up to a minute.\n", flush=True)
    for finding in examine():
        print(f"{finding.backend:6} {finding.state:7} {finding.detail}", flush=True)
        states.add(finding.state)
    raise typer.Exit(int("FAULTY" in states))


def _add_method(name: str, options: type[Options], help: str) -> None:
    def method(genotypes: Genotypes, quiet: bool, **flags: Any) -> None:
        findings = getattr(gxi, name)(genotypes, **_with_out(flags))
        if not quiet:
            show_table(findings.table.head(SHOWN_ROWS).drop(columns="HL", errors="ignore"))

    method.__doc__ = help
    command(name, Output, options)(method)


_add_method("mdr", MdrOptions, "Multifactor dimensionality reduction: the best model, cross-validated.")
_add_method("rpm", RpmOptions, "The restricted partition method: rank pairs by the R² of merged cells.")
_add_method("logic", LogicOptions, "Logic regression: the best Boolean tree of genotypes, cross-validated.")
_add_method("ambience", AmbienceOptions, "AMBIENCE: a greedy search for combinations of any order.")


@command("pair", Output, PairOptions)
def pair(
    genotypes: Annotated[
        str, typer.Argument(metavar="GENOTYPES", help="A genotype file, a PLINK prefix or a store.")
    ],
    snps: Annotated[list[str], typer.Argument(metavar="SNP SNP...", help="The variants, or --env factors.")],
    quiet: bool,
    **flags: Any,
) -> None:
    """Everything about one combination, with its own permutation p-value."""
    found = gxi.pair(genotypes, snps, **flags)
    if quiet and flags["out"] is not None:
        return
    variants = found.variants.rename(columns=str.upper).dropna(axis="columns", how="all")
    variants.insert(0, "COLUMN", [f"G{number + 1}" for number in variants.index])
    for table in (variants, found.cells[found.cells["N"] > 0], found.statistics, found.spectrum):
        show_table(table)
    print("", found.verdict, sep="\n")


@command("power", Output, PowerOptions)
def power(quiet: bool, **flags: Any) -> None:
    """Power and false positive rates, from many simulated studies."""
    with progress_bar(quiet) as progress:
        table = gxi.power(progress=progress, **_with_out(flags))
    if not quiet:
        show_table(table)
