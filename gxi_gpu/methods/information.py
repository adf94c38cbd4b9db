"""A trait with no null model: its permutations, and the information that combinations hold on it."""

import numpy as np
import pandas as pd

from gxi_gpu.backends.protocol import Response, Tile
from gxi_gpu.backends.responses import plain_response
from gxi_gpu.engine.combinations import combination_tile, count, in_parts, rows_at_once
from gxi_gpu.engine.own_p import sequential_p
from gxi_gpu.native.bits import Array
from gxi_gpu.native.tables import N
from gxi_gpu.null_model import trait_of
from gxi_gpu.null_model.trait import Trait
from gxi_gpu.stats.entropy import Information
from gxi_gpu.stats.plan import cell_genotypes
from gxi_gpu.study import Study


class PlainTrait:
    """A study's trait with no null model, permuted within the strata."""

    def __init__(self, study: Study, seed: int = 0) -> None:
        self._study, self._seed = study, seed
        self._groups = pd.factorize(np.zeros(study.n_samples) if study.strata is None else study.strata)[0]
        self.trait: Trait = trait_of(study)
        self.observed = self.trait.observed()

    def permuted(self, batch: range) -> Response:
        return self.trait.permuted(self._seed, batch, self._groups)

    def information(self, tile: Tile, response: Response | None = None) -> Information:
        return self.trait.information(count(tile, response or self.observed))

    def cell_table(self, members: Array) -> pd.DataFrame:
        """A row for each cell of one combination."""
        tables = count(combination_tile(self._study, members[None]), self.observed)
        genotypes = {f"G{number}": copies for number, copies in enumerate(cell_genotypes(len(members)), 1)}
        columns = self.trait.cell_table(tables, lambda: self._study.cells(members[None]))
        return pd.DataFrame(genotypes | {"N": tables.sums[0, N]} | columns)

    def summary(self, members: Array) -> pd.DataFrame:
        """N, KWII and PAI, in bits, of each of these combinations."""
        parts = []
        for part in in_parts(members, rows_at_once(members.shape[1], self.observed)):
            found = self.information(combination_tile(self._study, part))
            kwii, pai = found.in_bits(found.kwii()), found.in_bits(found.pai())
            parts.append(pd.DataFrame({"N": found.sizes.astype(np.int64), "KWII": kwii, "PAI": pai}))
        return pd.concat(parts, ignore_index=True)

    def own_p_values(self, members: Array, name: str, permutations: int, threads: int = 1) -> Array:
        """Of `kwii` or `pai`."""
        columns = self.observed.n_columns

        def statistic(tile: Tile, response: Response, floors: Array) -> Array:
            step = columns * rows_at_once(members.shape[1], self.observed)
            parts = (plain_response(part, response.n_samples) for part in in_parts(response.planes, step))
            values = (getattr(self.information(tile, part), name)() for part in parts)
            return np.hstack([value.reshape(len(floors), -1) for value in values])

        return sequential_p(
            self._study, members, statistic, self.observed, self.permuted, permutations, threads
        )
