"""Names as hashed character trigrams, which need no vocabulary and suit any script."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.graph import text_bytes
from musigain_labels.execution.hashing import mix
from musigain_labels.execution.jit import Array, i64, kernel


def trigrams(names: pa.ChunkedArray, buckets: int) -> Array:
    """[names, buckets] signed counts, scaled to unit length. A missing name is all zeros."""
    counts = np.zeros((len(names), buckets), np.float32)
    _count(*text_bytes(pc.utf8_lower(pc.utf8_normalize(names, "NFKD"))), counts)
    counts /= np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), 1)
    return counts


@kernel
def _count(indptr: Array, text: Array, counts: Array) -> None:
    for name in range(len(counts)):
        before = previous = current = 0  # characters, each as its UTF-8 bytes in one integer
        for place in range(indptr[name], indptr[name + 1]):
            current = (current << 8) | i64(text[place])
            if place + 1 == indptr[name + 1] or text[place + 1] & 0xC0 != 0x80:
                hashed = i64(mix(mix(np.uint64(before), previous), current) >> np.uint64(1))
                counts[name, (hashed >> 1) % counts.shape[1]] += 2 * (hashed & 1) - 1
                before, previous, current = previous, current, 0
