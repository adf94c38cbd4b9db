"""Random calls and their errors, drawn 64 samples at a time."""

import numpy as np

from gxi_gpu.native import bits
from gxi_gpu.native.bits import Array, Planes

_DIGITS = 20  # chances are multiples of 2**-20


def random_planes(rng: np.random.Generator, chances: Array, n_samples: int) -> Planes:
    """A plane for each chance, which holds each sample with that chance.

    AND with a random word halves a bit's chance of being set, and OR halves its chance of being clear, so
    one of the two for each binary digit, the last first, builds any chance. OR is AND between complements.
    """
    steps = np.clip(np.rint(chances * 2**_DIGITS), 1, 2**_DIGITS - 1).astype(np.uint64)
    digits = -(steps[:, None] >> np.arange(_DIGITS, dtype=np.uint64) & 1)  # a word of ones for a 1
    changes = np.bitwise_xor(digits, np.pad(digits[:, 1:], [(0, 0), (0, 1)]))
    planes = np.repeat(digits[:, :1], bits.word_count(n_samples), axis=1)
    for change in changes.T:
        planes &= rng.bit_generator.random_raw(planes.shape)
        planes ^= change[:, None]
    planes[chances == 1] = ~np.uint64(0)
    return planes & bits.everyone(n_samples)


def random_calls(rng: np.random.Generator, frequencies: Array, n_samples: int) -> Planes:
    """(variants, 2, words) of minor allele counts in Hardy-Weinberg equilibrium."""
    alleles = random_planes(rng, np.repeat(frequencies, 2), n_samples)
    first, second = alleles[::2], alleles[1::2]
    return np.stack([first ^ second, first & second], axis=1)


def miscall(rng: np.random.Generator, calls: Planes, share: float, n_samples: int) -> None:
    """Take a minor allele from this share of the calls, where they have one."""
    moved = random_planes(rng, np.full(len(calls), share), n_samples) & (calls[:, 0] ^ calls[:, 1])
    calls[:, 0] ^= moved
    calls[:, 1] &= ~moved


def blank(rng: np.random.Generator, calls: Planes, share: float, n_samples: int) -> None:
    calls |= random_planes(rng, np.full(len(calls), share), n_samples)[:, None]
