"""The null model's terms for ancestry: principal components, and curves in them."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from gxi_gpu.errors import InputError
from gxi_gpu.io import log
from gxi_gpu.io.log import counted
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model.components import MAX_VARIANTS, principal_components
from gxi_gpu.null_model.design import Term, numeric_term
from gxi_gpu.null_model.markers import thinned_variants
from gxi_gpu.study.study import Study

AUTO_COMPONENTS = 10
_MOST_CENTRES = 24
_SAMPLES_PER_CENTRE = 20
_CLUSTERING_STEPS = 20


class Ancestry(NamedTuple):
    components: Term | None
    curves: Term | None


def ancestry_terms(study: Study, count: int | None, n_effective: int) -> Ancestry:
    """With no `count`, the components are those that show real structure."""
    rows = study.once("thinned variants", None, lambda: thinned_variants(study, MAX_VARIANTS))
    most = min(len(rows), study.n_samples - 1)
    if count is not None and count > most:
        raise InputError(
            f"--pcs is {count}, but {study.n_samples:,} samples and {len(rows):,} common variants that are "
            f"not in LD give at most {most:,} components. Ask for fewer, or give components with --covar."
        )
    if not most:
        return Ancestry(None, None)
    values, real = study.once(
        "components", count, lambda: principal_components(study, rows, count or AUTO_COMPONENTS)
    )
    source = f"{counted(len(rows), 'common variant')}, thinned for LD"
    if not len(kept := values if count else values[real]):
        log.info(f"No principal component of {source}, shows ancestry.")
        return Ancestry(None, None)
    log.info(f"Principal components come from {source}.")
    n_centres = min(4 + 4 * int(real.sum()), _MOST_CENTRES, n_effective // _SAMPLES_PER_CENTRE)
    curves = _curves(values[real].T, n_centres) if real.any() and n_centres > 2 else None
    return Ancestry(numeric_term(counted(len(kept), "principal component"), kept), curves)


def _curves(points: Array, n_centres: int) -> Term:
    """Each sample's share in some overlapping clusters. Their sums can follow any smooth function.

    Few variants tell ancestry only roughly, and the trait then levels off at both ends of a component.
    """

    def squared_distances(centres: Array) -> Array:
        return np.vecdot(centres, centres) - 2 * points @ centres.T + np.vecdot(points, points)[:, None]

    # A component's sign is arbitrary, and must not decide where the clusters start.
    first = points[:, 0] * np.sign(np.sum(points[:, 0] ** 3))
    centres = np.array([points[part].mean(axis=0) for part in np.array_split(np.argsort(first), n_centres)])
    for _ in range(_CLUSTERING_STEPS):
        nearest = squared_distances(centres).argmin(axis=1)
        centres = np.array([points[nearest == centre].mean(axis=0) for centre in np.unique(nearest)])
    gaps = np.sort(((centres[:, None] - centres) ** 2).sum(axis=-1), axis=1)[:, min(1, len(centres) - 1)]
    shares = softmax(-squared_distances(centres) / max(np.median(gaps), 1e-9), axis=1)
    return Term("curves in ancestry", (shares - shares.mean(axis=0)).T[1:].copy())
