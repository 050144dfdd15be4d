"""Counter-based random numbers: a value depends on its key alone, never on a thread or a stream."""

import numba
import numpy as np

from musigain_labels.execution.jit import Array, kernel


@kernel
def mix(key: np.uint64, counter: int) -> np.uint64:
    """Derive a new 64-bit key, with SplitMix64's finaliser."""
    z = numba.uint64(key) + (numba.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def derive_key(*counters: int) -> np.uint64:
    key = np.uint64(0)
    for counter in counters:
        key = np.uint64(mix(key, counter))
    return key


def hash_rows(indptr: Array, values: Array, key: np.uint64) -> Array:
    """One hash for each row of a ragged array of integers, such as the bytes of ids."""
    hashes = np.empty(len(indptr) - 1, np.uint64)
    _hash_rows(indptr, values, key, hashes)
    return hashes


@kernel
def _hash_rows(indptr: Array, values: Array, key: np.uint64, hashes: Array) -> None:
    for row in range(len(hashes)):
        state = key
        for entry in range(indptr[row], indptr[row + 1]):
            state = mix(state, values[entry])
        hashes[row] = state
