"""How large some pairs' interactions are, on the trait's own scale."""

import functools

import numpy as np
import pandas as pd

from gxi_gpu.engine.combinations import combination_tile, count, in_parts
from gxi_gpu.engine.resources import listed_rows, lone_matrix_thread
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model import NullModel, refit_product
from gxi_gpu.null_model.exposure import effect_per_unit
from gxi_gpu.null_model.survival import SurvivalTrait
from gxi_gpu.options import StatisticOptions
from gxi_gpu.stats import details, make_plan
from gxi_gpu.stats.plan import genotype_counts
from gxi_gpu.study import Study

_CURVE_STEPS = 100


def dosage_steps(counts: Array) -> Array:
    """(tables, order): 2 for a variant with no heterozygote, whose unit is a whole genotype."""
    return np.where(genotype_counts(counts)[..., 1], 1, 2)


def product_effects(study: Study, model: NullModel, members: Array, counts: Array, threads: int) -> Array:
    """(2, pairs): the coefficient of the product of the dosages, and its standard error."""
    found, plain = [np.empty((2, 0))], model.trait.observed()
    if model.refits:
        with lone_matrix_thread():
            found.append(np.array(refit_product(study, model, members, threads)))
    else:
        plan = make_plan(StatisticOptions(stat="logistic"), members.shape[1], plain.binary)
        for some in in_parts(members, listed_rows(study.n_samples)):
            product = details(tables := count(combination_tile(study, some), plain), plan)
            found.append(np.array([product.effect, product.error]) * model.trait.effect_unit(tables))
    return np.hstack(found) * dosage_steps(counts).prod(axis=1)


def effect_sizes(
    study: Study, model: NullModel, members: Array, counts: Array, lrt: Array, threads: int
) -> pd.DataFrame:
    """A row for each of these pairs, whose tables' `counts` and likelihood-ratio tests are known."""
    size, explained = listed_rows(study.n_samples), [np.empty(0)]
    for some, tests in zip(in_parts(members, size), in_parts(lrt, size), strict=True):
        tables = functools.partial(count, combination_tile(study, some))
        explained.append(model.trait.explained(model.exact_fit, tables, tests))
    effect, error = product_effects(study, model, members, counts, threads)
    return pd.DataFrame({"effect": effect, "error": error, "explained": np.concatenate(explained)})


def survival_curves(study: Study, model: NullModel, members: Array) -> pd.DataFrame:
    """For a censored trait: each cell's Kaplan–Meier curve, at times that say nothing of any one sample."""
    if not isinstance(trait := model.trait, SurvivalTrait) or not len(members):
        return pd.DataFrame()
    times = np.linspace(0, trait.times.max(), _CURVE_STEPS + 1)[1:]
    curves = np.array(
        [trait.survival_curves(own, 3 ** members.shape[1], times) for own in study.cells(members)]
    )
    locus, cell, step = np.nonzero(~np.isnan(curves))
    return pd.DataFrame(
        {"locus": locus, "cell": cell, "time": times[step], "survival": curves[locus, cell, step]}
    )


def exposure_effects(study: Study, model: NullModel, members: Array, counts: Array) -> pd.DataFrame:
    """For the pairs of a variant and a numeric exposure: the product with the exposure as it was measured."""
    found, steps = {}, dosage_steps(counts)
    for index, rows in enumerate(members):
        exposures = [study.exposures.get(name) for name in study.variants["id"].iloc[rows]]
        if len(rows) == 2 and sum(own is None for own in exposures) == 1:
            side = int(exposures[0] is not None)
            effects = effect_per_unit(study, model, rows[side], np.asarray(exposures[1 - side]))
            found[index] = np.multiply(effects, steps[index, side])
    return (
        pd.DataFrame.from_dict(found, "index", float, ["unit_effect", "unit_error"])
        if found
        else pd.DataFrame()
    )
