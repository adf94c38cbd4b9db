"""The interaction of a variant with a numeric exposure, in the exposure's own units."""

import numpy as np

from gxi_gpu.native.bits import MISSING, Array
from gxi_gpu.null_model.design import Term, numeric_term
from gxi_gpu.null_model.model import NullModel
from gxi_gpu.study.study import Study


def effect_per_unit(study: Study, model: NullModel, row: int, exposure: Array) -> tuple[float, float]:
    """The coefficient of dosage × exposure and its standard error, in the samples that have both."""
    dosage = study.cells(np.array([[row]]))[0]
    known = (dosage != MISSING) & ~np.isnan(exposure)
    if not known.any() or not np.ptp(dosage[known]) or not np.ptp(exposure[known]):
        return np.nan, np.nan
    mains = np.array([dosage[known], exposure[known]])
    product = (mains - mains.mean(axis=1, keepdims=True)).prod(axis=0)
    unit, spreads = product.std() or 1.0, model.fitted.spreads
    terms = [numeric_term("main effects", mains), Term("product", product[None] / unit)]
    design = model.fitted.fit.design.among(known).plus(terms)
    effect, error = model.trait.among(known).last_effect(design, None if spreads is None else spreads[known])
    return effect / unit, error / unit
