"""Marks for listed pairs, the same in every figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap

from gxi_gpu.native.bits import Array
from gxi_gpu.plot.style import BLUE, VERMILION
from gxi_gpu.results.data import ALPHA, ResultData

_MOST_VECTOR_MARKS = 2000
_CELLS = 250
_SHADES = {
    "o": LinearSegmentedColormap.from_list("blues", ["#C5DFF0", BLUE, "#002B45"]),
    "D": LinearSegmentedColormap.from_list("reds", ["#F0A030", VERMILION, "#5C1400"]),
}
_LETTER, _LINE = 0.068, 0.125  # inches
_DIRECTIONS = np.array([(0, 1), (1, 0), (-1, 0), (1, 1), (-1, 1), (0, -1), (1, -1), (-1, -1)])


def mark_pairs(
    axes: Axes,
    result: ResultData,
    ranks: Array,
    x: Array,
    y: Array,
    size: float,
    what: str,
    shade: bool = False,
) -> Sequence[ScalarMappable]:
    """Diamonds for significant pairs and dots for the others. Set the axes' limits first; `ranks` rises.

    With `shade`, a mark is darker for a larger statistic, and each kind's scale of shades is returned.
    """
    p, shades = result.p_fwer[ranks], []
    kinds = (
        (p > ALPHA, f"{what}, not significant", "o", BLUE),
        (np.isnan(p), what, "o", BLUE),
        (p <= ALPHA, f"{what}, significant", "D", VERMILION),
    )
    for chosen, label, marker, colour in kinds:
        if not chosen.any():
            continue
        # Of marks that would hide each other the best is drawn, so that any list takes a bounded time.
        cells = (_fractions(axes, x[chosen], y[chosen]) * _CELLS).astype(np.int64)
        visible = np.unique(cells @ [2 * _CELLS, 1], return_index=True)[1]
        shown = np.flatnonzero(chosen)[np.sort(visible)[::-1]]
        many, stat = len(shown) > _MOST_VECTOR_MARKS, result.listed.stat[ranks[shown]]
        style: Any = {
            "marker": marker,
            "s": (size / (1 + many)) ** 2 * (1.6 if shade and marker == "D" else 1),
            "linewidths": 0,
            "zorder": 3,
        }
        style |= {"rasterized": many, "clip_on": False}
        if shade and np.ptp(stat):
            shades.append(axes.scatter(x[shown], y[shown], c=stat, cmap=_SHADES[marker], **style))
            shown = shown[:0]  # what follows is then the legend's key alone
        axes.scatter(x[shown], y[shown], color=colour, label=label, **style)
    return shades


def label_marks(axes: Axes, x: Array, y: Array, texts: Sequence[str], ring: bool = False) -> None:
    """Each label takes the nearest place that no mark or earlier label has, with a line if that is far."""
    room = 0.9 * inches(axes)  # the layout may yet shrink the axes
    marks = _fractions(axes, x, y) * room
    taken = [(*mark, 0.05, 0.05) for mark in marks]  # centres and half sizes
    if ring:
        axes.scatter(
            x, y, s=50, facecolors="none", edgecolors="black", linewidths=0.6, zorder=4, clip_on=False
        )
    for point, mark, text in zip(zip(x, y, strict=True), marks, texts, strict=True):
        half, boxes = np.array([_LETTER * len(text) + 0.03, _LINE]) / 2, np.array(taken)
        gaps = 0.06 + 0.09 * np.arange(24)
        offsets = (_DIRECTIONS * (half + gaps[:, None, None])).reshape(-1, 2)
        centres = mark + offsets
        clashes = (np.abs(centres[:, None] - boxes[:, :2]) < half + boxes[:, 2:]).all(axis=2).any(axis=1)
        best = int((~clashes & (centres >= half).all(axis=1) & (centres <= room - half).all(axis=1)).argmax())
        taken.append((*centres[best], *half))
        line = {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0, "shrinkB": 3}
        axes.annotate(
            text,
            point,
            xytext=tuple(72 * offsets[best]),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=7,
            zorder=5,
            arrowprops=line if best >= len(_DIRECTIONS) else None,
            bbox={"boxstyle": "square,pad=0.05", "facecolor": "white", "edgecolor": "none", "alpha": 0.75},
        )


def inches(axes: Axes) -> Array:
    return np.array(axes.bbox.size) / axes.figure.dpi


def _fractions(axes: Axes, x: Array, y: Array) -> Array:
    """(marks, 2): how far along each axis."""
    return (axes.transScale + axes.transLimits).transform(np.column_stack([x, y]))
