"""More than two classes. There is no null model, and backends sum a column of labels for each class."""

import numpy as np

from gxi_gpu.backends.protocol import Response
from gxi_gpu.backends.responses import plain_response
from gxi_gpu.native import bits
from gxi_gpu.native.bits import Array, Planes
from gxi_gpu.native.tables import K, N, Tables
from gxi_gpu.null_model.permutations import shuffled
from gxi_gpu.null_model.regression import Fit
from gxi_gpu.null_model.trait import CellsOf, Columns, Trait
from gxi_gpu.stats.entropy import Information


class CategoricalTrait(Trait):
    kind = "categorical"

    def observed(self, fit: Fit | None = None) -> Response:
        return self._by_class(self.values[None])

    def permuted(self, seed: int, permutations: range, groups: Array, fit: Fit | None = None) -> Response:
        numbers, n_bits = self.values.astype(np.uint32), len(self.classes).bit_length()
        return self._by_class(
            bits.unpack_integers(shuffled(numbers, n_bits, groups, seed, permutations), len(numbers))
        )

    def _by_class(self, numbers: Array) -> Response:
        planes: Planes = np.stack(
            [bits.pack(numbers == number) for number in range(len(self.classes))], axis=1
        )
        return plain_response(planes.reshape(-1, 1, planes.shape[-1]), len(self.values))

    def information(self, tables: Tables) -> Information:
        counts, sums, step = tables.sums[:, N].T, tables.sums[:, K].T, len(self.classes)
        return Information(counts[:, ::step], sums.reshape(len(sums), -1, step).transpose(0, 2, 1))

    def cell_table(self, tables: Tables, cell_of: CellsOf) -> Columns:
        return {f"N_{name}": table[K] for name, table in zip(self.classes, tables.sums, strict=True)}
