"""What a command shows: messages, progress and tables."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from gxi_gpu.io.log import duration

SHOWN_ROWS = 10
_SECONDS_TO_FIRST_LINE, _SECONDS_BETWEEN_LINES = 15.0, 60.0


def say(message: str) -> None:
    """On standard error, looked up each time so that a progress bar can keep messages above itself.

    A closed pipe or a lost terminal must not end a scan.
    """
    with contextlib.suppress(OSError):
        print(message, file=sys.stderr)


def show_table(table: Any, digits: int = 5) -> None:
    """A DataFrame on standard output, after a blank line."""
    # pandas would show a missing whole number as <NA>, whatever `na_rep` says.
    shown = table.assign(**table.select_dtypes("Int64").astype("string").fillna("NA"))
    print("", shown.to_string(index=False, na_rep="NA", float_format=f"{{:.{digits}g}}".format), sep="\n")


def show_result(result: Any) -> None:
    from gxi_gpu.results.columns import loci_table, strong_table
    from gxi_gpu.results.data import ALPHA
    from gxi_gpu.results.flags import FLAGS

    if len(result.listed.stat) and not result.is_shard:
        # The lead of each locus pair, or else one signal could fill every row.
        best = loci_table(result, slice(SHOWN_ROWS)).dropna(axis="columns", how="all")
        shown = best.filter(regex=r"^(SIZE|SNP\d|CHR\d|GENE\d|STAT|P_FWER|P_FWER_SE|BETA|SE|EXPLAINED)$")
        show_table(shown.assign(FLAGS=best["FLAGS"]), digits=4)
        size = (
            f"SIZE: The listed {result.options.noun}s that repeat this one, as through LD; the best is shown."
        )
        raised = set(",".join(best["FLAGS"]).split(","))
        notes = [size] * int(best["SIZE"].max() > 1) + [
            f"{name}: {FLAGS[name]}" for name in FLAGS if name in raised
        ]
        print("", *notes, *[""] * bool(notes), sep="\n")
    if len(strong := strong_table(result).query(f"P_ADJUSTED <= {ALPHA}")) and not result.is_shard:
        print("Pairs among the null model's own variants:")
        show_table(strong.head(SHOWN_ROWS).dropna(axis="columns", how="all"), digits=3)
        print()
    print(result.verdict)


def show_traits(found: Any) -> None:
    best = found.overview.head(2 * SHOWN_ROWS).dropna(axis="columns", how="all")
    show_table(best.filter(regex=r"^(TRAIT|SIGNALS|SNP\d|GENE\d|STAT|P_FWER|P_STUDY|FLAGS)$"), digits=4)
    print("", found.verdict, sep="\n")


@contextlib.contextmanager
def progress_bar(quiet: bool) -> Iterator[Callable[[float], None] | None]:
    """A bar in a terminal; a line each minute in a job's log."""
    if quiet or not sys.stderr.isatty():
        yield None if quiet else _ProgressLines()
        return
    from rich import console, progress

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
    with progress.Progress("Scanning", *columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1, visible=False)
        yield lambda share: bar.update(task, completed=share, visible=True)


class _ProgressLines:
    def __init__(self) -> None:
        self._start: tuple[float, float] | None = None  # a resumed scan starts part of the way
        self._due = _SECONDS_TO_FIRST_LINE

    def __call__(self, share: float) -> None:
        from gxi_gpu.native.compiled import working_clock

        started_at, first_share = self._start = self._start or (working_clock(), share)
        elapsed = working_clock() - started_at
        if elapsed > self._due and share > first_share:
            self._due = elapsed + _SECONDS_BETWEEN_LINES
            say(f"{share:.1%} done; about {duration(elapsed * (1 - share) / (share - first_share))} left.")
