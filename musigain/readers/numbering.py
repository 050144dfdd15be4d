"""Give texts numbers in sorted order. This is most of the time that a large catalogue takes to read."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.readers.sheet import TEXT, trimmed
from musigain_labels.execution.jit import Array

SORT_IN_HALVES_FROM = 100_000


def encode(columns: Sequence[pa.ChunkedArray]) -> tuple[pa.Array, Array]:
    """Each column's distinct texts, trimmed, and the place among them of every row, end to end."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        encoded = list(pool.map(_encode, columns))
    codes, row, texts = np.empty(sum(map(len, columns)), np.int32), 0, 0
    for distinct, chunks in encoded:
        for chunk in chunks:
            np.add(chunk.indices, texts, out=codes[row : row + len(chunk)])
            row += len(chunk)
        texts += len(distinct)
    return pa.concat_arrays([distinct for distinct, _ in encoded]), codes


def _encode(column: pa.ChunkedArray) -> tuple[pa.Array, list[pa.DictionaryArray]]:
    chunks = pc.dictionary_encode(column, null_encoding="encode").chunks
    return trimmed(chunks[0].dictionary) if chunks else pa.array([], TEXT), chunks


def sorted_distinct(texts: pa.Array) -> tuple[pa.Array, Array]:
    """The texts in order and without repeats, and each one's place there. A null's place is -1."""
    order = _argsort(texts)
    ordered, place = texts.take(order), np.full(len(texts), -1, np.int32)
    is_new = np.append(True, np.asarray(pc.not_equal(ordered[1:], ordered[:-1])))[: len(ordered)]
    place[order] = np.cumsum(is_new, dtype=np.int32) - 1
    return ordered.filter(is_new), place


def _argsort(texts: pa.Array) -> Array:
    """Of those that are not null. Arrow sorts on one thread, so two halves are sorted at once."""
    known = len(texts) - texts.null_count
    if known < SORT_IN_HALVES_FROM:
        return np.asarray(pc.sort_indices(texts))[:known]
    sample = texts.drop_null().take(np.arange(0, known, known // 1000)).sort()
    halves = (
        pc.indices_nonzero(side(texts, sample[len(sample) // 2]))
        for side in (pc.less, pc.greater_equal)
    )
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return np.concatenate(
            list(pool.map(lambda rows: rows.take(pc.sort_indices(texts.take(rows))), halves))
        )
