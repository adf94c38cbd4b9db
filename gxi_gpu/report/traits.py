"""The overview of several traits."""

from collections.abc import Mapping

from gxi_gpu.plot.traits import MOST_TRAITS, best_of_each
from gxi_gpu.report.page import MOST_ROWS, embedded
from gxi_gpu.report.summary import as_table, fill
from gxi_gpu.results.traits import Traits

_FINDINGS = "TRAIT SNP# GENE# P_FWER P_STUDY BETA SE UNIT# EXPLAINED FLAGS CHR# POS#"
_OVERVIEW = "TRAIT KIND SAMPLES SIGNALS SNP# STAT P_FWER P_STUDY INFLATION FLAGS"


def render_traits(found: Traits, pages: Mapping[str, str]) -> bytes:
    """`pages` has the file name of each trait's own report, if it has one."""
    drawn = found.overview["P_STUDY"].notna().any()
    page = fill(
        "traits.html",
        next(iter(found.results.values())),
        found=found,
        cautions=[],
        images=embedded({"traits": best_of_each(found)} if drawn else {}),
        most_drawn=MOST_TRAITS,
        findings=as_table(found.findings.head(MOST_ROWS), _FINDINGS),
        overview=as_table(found.overview, _OVERVIEW),
        pages=pages,
    )
    return page.encode(errors="replace")
