"""Linkage disequilibrium: the squared correlation of two variants' allele counts."""

import numpy as np

from gxi_gpu.native.bits import Array, Planes, pack
from gxi_gpu.native.compiled import compiled, count_bits
from gxi_gpu.study.study import Study

CORRELATED_CHI_SQUARE = 16  # samples × r², which chance alone seldom reaches
_AT_ONCE = 256


def r_squared(calls: Planes, rows: Array, n_samples: int) -> tuple[Array, Array]:
    """`rows` index `calls`. Each row's first variant is compared with its others.

    Gives r² over the samples that have both calls, and their number, each shaped as `rows[:, 1:]`. A row
    is padded by repeating its first variant, which costs nothing and gives 0, as one that does not vary does.
    """
    r2, sizes = np.zeros((2, len(rows), rows.shape[1] - 1))
    _correlate(np.ascontiguousarray(calls), np.ascontiguousarray(rows, np.intp), n_samples, r2, sizes)
    return r2, sizes


def r_squared_with(
    study: Study, row: int, others: Array, left_out: Array | None = None
) -> tuple[Array, Array]:
    """As `r_squared`, for one variant of a study and any number of others, without the samples `left_out`."""
    mask = np.uint64(0) if left_out is None else pack(left_out)
    found = np.zeros((2, len(others)))
    for start in range(0, len(others), _AT_ONCE):
        calls = study.read_calls(np.append(row, others[start : start + _AT_ONCE])) | mask
        found[:, start : start + _AT_ONCE] = np.vstack(
            r_squared(calls, np.arange(len(calls))[None], study.n_samples)
        )
    return found[0], found[1]


def correlations(study: Study, row: int, others: Array) -> Array:
    """The r² of one variant with others, however weak; but 0 where chance could explain it."""
    r2, sizes = r_squared_with(study, row, others)
    return np.where(others == row, 1, r2 * (r2 * sizes >= CORRELATED_CHI_SQUARE))


@compiled
def _correlate(calls: Planes, rows: Array, n_samples: int, r2: Array, sizes: Array) -> None:
    for index in range(len(rows)):
        for column in range(1, rows.shape[1]):
            x, y = rows[index, 0], rows[index, column]
            if x == y:
                continue
            missing = x_ones = x_twos = y_ones = y_twos = product = 0
            for word in range(calls.shape[2]):
                absent = calls[x, 0, word] & calls[x, 1, word] | calls[y, 0, word] & calls[y, 1, word]
                x_one, x_two = calls[x, 0, word] & ~absent, calls[x, 1, word] & ~absent
                y_one, y_two = calls[y, 0, word] & ~absent, calls[y, 1, word] & ~absent
                missing += count_bits(absent)
                x_ones += count_bits(x_one)
                x_twos += count_bits(x_two)
                y_ones += count_bits(y_one)
                y_twos += count_bits(y_two)
                product += (
                    count_bits(x_one & y_one)
                    + 2 * count_bits(x_one & y_two | x_two & y_one)
                    + 4 * count_bits(x_two & y_two)
                )
            n, sum_x, sum_y = n_samples - missing, x_ones + 2 * x_twos, y_ones + 2 * y_twos
            covariance = float(n * product - sum_x * sum_y)
            variances = float(n * (x_ones + 4 * x_twos) - sum_x * sum_x) * (
                n * (y_ones + 4 * y_twos) - sum_y * sum_y
            )
            sizes[index, column - 1] = n
            if variances > 0:
                r2[index, column - 1] = covariance * covariance / variances
