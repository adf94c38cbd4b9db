"""Names and numbers as the figures and the page show them."""

from typing import NamedTuple

import numpy as np

from gxi_gpu.native.bits import Array
from gxi_gpu.registry import STATISTICS
from gxi_gpu.results.data import ALPHA, ResultData
from gxi_gpu.results.genes import gene_names
from gxi_gpu.stats.mbmdr import LETTERS
from gxi_gpu.stats.plan import genotype_counts

LOW, HIGH = "#0072B2", "#D55E00"  # Okabe and Ito's blue and vermilion
_TINT = 0.55  # of those, behind text
_TELLING_CELL = 5  # samples; the mean of fewer does not stretch the colours


class Variant(NamedTuple):
    name: str
    place: str  # empty if unknown
    genotypes: list[str]  # or a factor's levels
    gene: str = ""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.gene})" if self.gene else self.name


class Cell(NamedTuple):
    label: str  # H, L or O
    samples: int
    mean: float  # of the trait, so the share of cases if it is binary; NaN in an empty cell
    estimate: list[float]  # its mean or odds ratio, and the ends of a 95% interval
    bars: dict[str, int]  # counts to draw; with none, the mean is shown


class CellGrid(NamedTuple):
    """One listed pair's table, without the genotypes that no sample has.

    A triple has a square for each genotype of its first variant.
    """

    trait: str
    variants: list[Variant]
    squares: list[list[list[Cell]]]  # by square, row and column

    @property
    def title(self) -> str:
        return " × ".join(variant.label for variant in self.variants)

    def square_title(self, square: int) -> str:
        first = self.variants[0]
        return f"{first.label} = {first.genotypes[square]}" if len(self.variants) == 3 else ""

    @property
    def cells(self) -> list[Cell]:
        return [cell for square in self.squares for row in square for cell in row]

    @property
    def tallest(self) -> int:
        """The scale of the bars."""
        return max(max([1, *cell.bars.values()]) for cell in self.cells)

    def fill(self, cell: Cell, full: bool = False) -> str:
        """White at the table's mean; the redder above it, and the bluer below."""
        filled = [own for own in self.cells if own.samples]
        if not cell.samples:
            return "#FFFFFF"
        centre = np.average([own.mean for own in filled], weights=[own.samples for own in filled])
        farthest = max(abs(own.mean - centre) * (own.samples >= _TELLING_CELL) for own in filled)
        depth = min(abs(cell.mean - centre) / (farthest or np.inf), 1) * (1 if full else _TINT)
        channels = bytes.fromhex((HIGH if cell.mean > centre else LOW)[1:])
        return "#" + bytes(round(255 + depth * (own - 255)) for own in channels).hex()

    def number(self, value: float) -> str:
        """A mean, with enough digits to tell the cells apart."""
        if np.isnan(value):
            return "–"
        means = np.array([cell.mean for cell in self.cells if cell.samples])
        decimals = 2 - int(np.floor(np.log10(np.ptp(means) or abs(means[0]) or 1)))
        text = f"{value:.{max(decimals, 0)}f}"
        return (text if len(text) <= 8 and decimals <= 5 else f"{value:.3g}").replace("-", "−")

    def estimate_of(self, cell: Cell) -> tuple[str, str]:
        """And its interval, if it has one."""
        value, low, high = (_ratio(own) if cell.bars else self.number(own) for own in cell.estimate)
        return value, "" if np.isnan(cell.estimate[1]) else f"{low} to {high}"


def _ratio(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:.2g}" if value < 10 else f"{value:,.0f}"


def plain(text: object, most: int = 24) -> str:
    """Printable, and cut in the middle if too long, since names such as 1:123:ACGT:A differ at both ends."""
    shown = str(text)
    if len(shown) > most:
        shown = f"{shown[: most * 2 // 3]}…{shown[-((most - 1) // 3) :]}"
    return shown if shown.isprintable() else "".join(c if c.isprintable() else "�" for c in shown)


def series(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def statistic_name(result: ResultData) -> str:
    return STATISTICS[result.options.stat].title


def label_meanings(result: ResultData) -> dict[str, str]:
    what = result.about.trait.level
    return {"H": f"{what} above expected", "L": f"{what} below expected", "O": "no evidence"}


def effect_units(result: ResultData, rows: Array, steps: Array) -> list[str]:
    """What a product term counts of each of these variants. `steps` are from `dosage_steps`."""
    study, units = result.about.study, []
    for row, alleles, step in zip(rows, result.variants["alleles"].loc[rows], steps, strict=True):
        if row >= study.first_factor:
            first, *others = study.levels[row - study.first_factor]
            units.append(f"{others[0]} vs {first}" if len(others) == 1 else f"per level towards {others[1]}")
        else:
            major, _, minor = str(alleles).partition("/")
            units.append(f"per {minor}" if step == 1 else f"{minor}/{minor} vs {major}/{major}")
    return units


def locus_title(result: ResultData, locus: int) -> str:
    """`locus` counts from 0."""
    rank = result.grouping.leads[locus]
    title = "Signal" if result.signals and result.p_fwer[rank] <= ALPHA else f"Locus {result.options.noun}"
    p = "" if np.isnan(result.p_fwer[rank]) else f", P_FWER {result.p_text(rank)}"
    return f"{title} {locus + 1}{p}" if result.about.n_tested > 1 else ""


def grid_of(result: ResultData, rank: int) -> CellGrid:
    listed = result.listed.take(slice(rank, rank + 1))
    counts, bars = listed.cells.counts, listed.cells.bars()
    facts = LETTERS[listed.labels[0]], counts[0], listed.cells.means[0], listed.cells.intervals(0).T
    cells = [
        Cell(label, samples, mean, estimate, {name: int(own[0, place]) for name, own in bars.items()})
        for place, (label, samples, mean, estimate) in enumerate(
            zip(*(own.tolist() for own in facts), strict=True)
        )
    ]
    # With no sample in the whole table, the first genotype stands for it.
    seen = [np.flatnonzero(margin).tolist() or [0] for margin in genotype_counts(counts)[0]]
    variants = [
        own._replace(genotypes=[own.genotypes[copies] for copies in kept])
        for own, kept in zip((variant_of(result, row) for row in listed.members[0]), seen, strict=True)
    ]
    firsts, rows, columns = [[0], *seen][-3:]
    squares = [
        [[cells[9 * first + 3 * row + column] for column in columns] for row in rows] for first in firsts
    ]
    return CellGrid(plain(result.about.study.trait), variants, squares)


def variant_of(result: ResultData, index: int) -> Variant:
    row, factor = result.variants.loc[index], index - result.about.study.first_factor
    words = [plain(word, 5) for word in str(row["alleles"]).split("/")]
    if factor >= 0:
        genotypes = [plain(level, 10) for level in result.about.study.levels[factor]]
    elif len(words) == 2 and all(words) and words[0] != words[1]:
        genotypes = [f"{words[first]}/{words[second]}" for first, second in ((0, 0), (0, 1), (1, 1))]
    else:
        genotypes = ["0", "1", "2"]
    known = row[["chrom", "pos"]].notna().all() and row["chrom"] != "0"
    gene = (
        "" if result.genes is None else plain(gene_names(result.genes, result.variants.loc[[index]])[0], 16)
    )
    return Variant(
        plain(row["id"]), f"{plain(row['chrom'])}:{row['pos']:,}" if known else "", genotypes, gene
    )
