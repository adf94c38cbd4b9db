"""What the figures share: type, colours, and files that a journal takes."""

import contextlib
import functools
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, cast

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from gxi_gpu.errors import InputError
from gxi_gpu.native.bits import Array
from gxi_gpu.options import naming_keywords
from gxi_gpu.results.data import ResultData, Signals
from gxi_gpu.results.wording import HIGH, LOW
from gxi_gpu.version import FIGURE_MARK

Drawing = TypeVar("Drawing", bound=Callable[..., Figure])
Loci = int | Sequence[int] | None  # how many of the best rows of `loci`, or a list of their LOCUS numbers

# From Okabe and Ito's palette. No meaning rests on colour alone: shapes and letters repeat it.
VERMILION, BLUE, GREY, PALE = HIGH, LOW, "#8C8C8C", "#D9D9D9"
PAGE_WIDTH = 7.0  # inches: two columns of a journal
MOST_LOCI = 60

_SETTINGS: Any = {
    "font.size": 8,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a name may hold dollar signs
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "gxi",
    "savefig.dpi": 300,
}
_METADATA: dict[str, Any] = {
    "pdf": {"Creator": FIGURE_MARK, "CreationDate": None},
    "svg": {"Creator": FIGURE_MARK, "Date": None},
    "png": {"Software": FIGURE_MARK},
}


class StyledFigure(Figure):
    """Keeps its settings when it is saved, and shows itself in a notebook."""

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with shared_style():
            super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        return as_bytes(self, "png", dpi=130)


@contextlib.contextmanager
def shared_style() -> Iterator[None]:
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def drawing(draw: Drawing) -> Drawing:
    """Draw in the shared style, whatever the user's Matplotlib settings, and only what has a meaning."""

    @functools.wraps(draw)
    def styled(given: Any, *arguments: Any, **keywords: Any) -> Figure:
        with shared_style(), naming_keywords():
            # What `gxi.pair` returns holds a result.
            if (result := getattr(given, "result", given)) is None:
                raise InputError("The figures show two or three variants, and a trait that has a null model.")
            if result.is_shard or not len(result.listed.stat):
                raise InputError(f"There is nothing to draw. {result.verdict}")
            return draw(result, *arguments, **keywords)

    return cast(Drawing, styled)


def new_figure(width: float, height: float) -> Figure:
    return StyledFigure((width, height), layout="constrained")


def canvas(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or those of a new figure of this size."""
    return panels(ax, 1, 1, width, height)[0]


def panels(
    ax: Axes | Sequence[Axes] | None, count: int, most_columns: int, width: float, height: float
) -> list[Axes]:
    """Axes for `count` panels of about this size. One axes of the caller's gives its place to them all."""
    n_columns, n_rows = min(count, most_columns), -(-count // most_columns)
    if ax is None:
        figure = new_figure(min(width * n_columns, PAGE_WIDTH), height * n_rows)
        return [figure.add_subplot(n_rows, n_columns, number + 1) for number in range(count)]
    given = list(np.ravel(np.array(ax, object)))
    if not all(isinstance(own, Axes) for own in given) or len(given) not in (1, count):
        raise InputError(f"`ax` must be one Matplotlib axes{f', or a list of {count}' * (count > 1)}.")
    if len(given) == count:
        return given
    if (place := given[0].get_subplotspec()) is None:
        raise InputError(f"`ax` must be a subplot, or a list of {count} axes.")
    grid, owner = place.subgridspec(n_rows, n_columns), given[0].figure
    given[0].remove()
    return [owner.add_subplot(grid[number]) for number in range(count)]


def legend_above(axes: Axes, n_columns: int, **keywords: Any) -> None:
    if "handles" in keywords or axes.get_legend_handles_labels()[0]:
        axes.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=n_columns, borderaxespad=0.2, **keywords
        )


def plain_log_ticks(axis: Axis) -> None:
    low, high = sorted(axis.get_view_interval())
    steps = (1, 2, 3, 5, 7) if high < 12 * low else (1, 2, 5) if high < 200 * low else (1,)
    axis.set_major_locator(LogLocator(subs=steps, numticks=20))
    axis.set_major_formatter(lambda value, _: f"{value:,.10g}" if 1 <= value < 1e6 else f"{value:g}")
    axis.set_minor_locator(NullLocator())


def chosen_loci(result: ResultData, loci: Loci, default: int) -> Array:
    """Rows of the table of locus pairs, from 0."""
    n_loci, wanted = len(result.grouping.leads), np.asarray(default if loci is None else loci)
    if wanted.dtype.kind not in "iu" or not 1 <= (wanted.size if wanted.ndim else wanted) <= MOST_LOCI:
        raise InputError(f"--loci is {loci!r}; it must be a whole number from 1 to {MOST_LOCI}.")
    if wanted.ndim and not 1 <= wanted.min() <= wanted.max() <= n_loci:
        raise InputError(f"--loci is {loci!r}, but LOCUS runs from 1 to {n_loci}.")
    return wanted.ravel() - 1 if wanted.ndim else np.arange(min(int(wanted), n_loci))


def require_signals(result: ResultData) -> Signals:
    if not result.signals:
        raise InputError(
            "The result lacks this figure's data: it is of format 1, or was merged without its study."
        )
    return result.signals


def as_bytes(figure: Figure, format: str, **keywords: Any) -> bytes:
    """With no date inside, so that the same result gives the same file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=format, metadata=_METADATA[format], **keywords)
    return buffer.getvalue()
