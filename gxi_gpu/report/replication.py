"""The report of `gxi replicate`."""

from gxi_gpu.methods.replication import Replication
from gxi_gpu.plot.replication import forest, side_by_side
from gxi_gpu.report.methods import null_model_sentences
from gxi_gpu.report.page import embedded
from gxi_gpu.report.summary import as_table, fill
from gxi_gpu.study.alleles import DECISIVE_MAF

_COLUMNS = (
    "LOCUS SNP# GENE# STATUS P_REPLICATION P_META BETA_DISCOVERY SE_DISCOVERY BETA_REPLICATION "
    "SE_REPLICATION BETA_META SE_META P_HET UNIT# N_DISCOVERY N_REPLICATION"
)


def render_replication(found: Replication) -> bytes:
    figures = {"forest": forest(found), "effects": side_by_side(found)} if len(found.tested) else {}
    page = fill(
        "replication.html",
        found.cohort,
        found=found,
        images=embedded(figures),
        table=as_table(found.table, _COLUMNS),
        notes=found.table.loc[found.table["NOTE"] != "", ["LOCUS", "NOTE"]].to_numpy().tolist(),
        null_model=" ".join(null_model_sentences(found.cohort)),
        decisive=DECISIVE_MAF,
    )
    return page.encode(errors="replace")
