"""The report: one HTML file that needs no other, and no network."""

import base64
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gxi_gpu import plot
from gxi_gpu.engine.linkage import is_placed
from gxi_gpu.engine.peaks import LEAST_SAMPLED_P
from gxi_gpu.engine.profiles import SUPPORT_LOD
from gxi_gpu.plot.regions import profiled
from gxi_gpu.plot.style import as_bytes, chosen_loci
from gxi_gpu.report.methods import methods, model_terms
from gxi_gpu.report.summary import as_table, fill
from gxi_gpu.results.columns import loci_table, pairs_table, strong_table
from gxi_gpu.results.data import ALPHA, ResultData
from gxi_gpu.results.flags import FLAGS
from gxi_gpu.results.wording import grid_of, label_meanings, plain, series

MOST_ROWS = 1000
_PIXELS = 123  # to an inch
_SIGNAL_COLUMNS = "LOCUS SNP# GENE# P_FWER BETA SE UNIT# BETA_PER_UNIT SE_PER_UNIT EXPLAINED FLAGS"
_LOCI_COLUMNS = (
    "LOCUS SIZE SNP# GENE# STAT P_FWER P_FWER_SE P_PERM LRT_NEG_LOG10_P BETA SE EXPLAINED FLAGS CHR# POS# "
    "SIGNIFICANT"
)
_STRONG_COLUMNS = "SNP# SCALE P_ADJUSTED CHR#"
_PAIR_COLUMNS = (
    "RANK LOCUS SNP# STAT P_FWER P_FWER_SE P_PERM LRT_NEG_LOG10_P OR HR BETA FLAGS CHR# POS# N KWII R2"
)


def page_figures(result: ResultData, loci: int | None = None) -> dict[str, Figure]:
    """By the names that their files get."""
    if not len(result.listed.stat):
        return {}
    figures, n_regional = {"effects": plot.effects(result, loci)}, min(loci or 3, profiled(result))
    if result.signals and len(result.signals.curves):
        figures["survival"] = plot.kaplan_meier(result, loci and n_regional)
    if n_regional and (loci or result.n_passing) and _has_ld(result):
        figures["regional"] = plot.regional(result, loci and n_regional)
    if result.n_significant > 1:
        figures["network"] = plot.network(result)
    if result.about.tail or len(result.null_maxima):
        figures["null"] = plot.null_distribution(result, loci)
    else:
        figures["ranking"] = plot.ranking(result)
    figures |= {"map": plot.genome_map(result, loci), "kwii": plot.kwii_spectrum(result, loci)}
    if result.signals:
        figures["manhattan"] = plot.manhattan(result, loci)
    return figures | ({"qq": plot.qq(result)} if result.about.check else {})


def _has_ld(result: ResultData) -> bool:
    """Or else genes, since with neither a regional plot would show nothing."""
    leads = result.variants.loc[result.listed.members[result.grouping.leads[:3]].ravel()]
    own_place = np.where(is_placed(leads), leads["pos"].fillna(0), leads.index)
    return result.genes is not None or bool((own_place != leads[["ld_start", "ld_end"]].to_numpy().T).any())


def embedded(figures: Mapping[str, Figure]) -> dict[str, tuple[str, int]]:
    """Each as SVG in base 64, with its width in pixels.

    As an image, each is a document of its own: its styles and IDs cannot touch the page's.
    """
    return {
        name: (
            base64.b64encode(as_bytes(figure, "svg", dpi=150)).decode(),
            int(_PIXELS * figure.get_figwidth()),
        )
        for name, figure in figures.items()
    }


def render_page(
    result: ResultData, loci: int | None = None, figures: Mapping[str, Figure] | None = None
) -> bytes:
    """`loci` is how many locus pairs are shown in full. `figures` saves drawing `page_figures` again."""
    figures = page_figures(result, loci) if figures is None else figures
    leads = result.grouping.leads[chosen_loci(result, loci, 6 if result.options.order == 2 else 4)]
    loci_rows, pairs = (
        loci_table(result, slice(MOST_ROWS)),
        pairs_table(result, slice(MOST_ROWS), cells=False),
    )
    pairs.insert(0, "LOCUS", result.grouping.locus[:MOST_ROWS] + 1)
    pairs.insert(0, "RANK", pairs.index + 1)
    found = loci_rows.head(result.n_significant)
    page = fill(
        "page.html",
        result,
        images=embedded(figures),
        signals=as_table(
            found.assign(P_FWER=[result.p_text(rank - 1).removeprefix("= ") for rank in found["RANK"]]),
            _SIGNAL_COLUMNS,
        ),
        supports=_supports(found.head(10), result.options.order),
        support_lod=SUPPORT_LOD,
        least_p=LEAST_SAMPLED_P,
        cards=[(loci_rows.iloc[index], grid_of(result, rank)) for index, rank in enumerate(leads)],
        loci=as_table(loci_rows, _LOCI_COLUMNS),
        pairs=as_table(pairs, _PAIR_COLUMNS),
        strong=as_table(
            strong_table(result).query(f"P_ADJUSTED <= {ALPHA}").head(MOST_ROWS), _STRONG_COLUMNS
        ),
        flags={
            name: FLAGS[name] for name in FLAGS if name in ",".join([*pairs["FLAGS"], *loci_rows["FLAGS"]])
        },
        meanings=label_meanings(result),
        terms=model_terms(result),
        methods=methods(result),
    )
    return page.encode(errors="replace")


def _supports(loci: pd.DataFrame, order: int) -> list[tuple[int, str]]:
    """In words, for each of these locus pairs that has any."""
    found = []
    for row in loci.to_dict("records"):
        ends = [
            [row.get(f"{name}{n}") for name in ("CHR", "SUPPORT_START", "SUPPORT_END")]
            for n in range(1, order + 1)
        ]
        if spans := [f"{plain(chrom)}:{start:,}–{end:,}" for chrom, start, end in ends if start != end]:
            found.append((row["LOCUS"], series(spans)))
    return found
