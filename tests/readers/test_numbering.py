import numpy as np
import pyarrow as pa

from musigain.readers.numbering import SORT_IN_HALVES_FROM, sorted_distinct


def test_many_texts_with_repeats_and_nulls_are_numbered_in_order():
    numbers = np.random.default_rng(0).integers(0, 50_000, 2 * SORT_IN_HALVES_FROM)
    texts = [f"é{number}" if number % 9 else None for number in numbers]
    distinct, place = sorted_distinct(pa.array(texts))
    expected = sorted(set(texts) - {None})
    assert distinct.to_pylist() == expected
    assert [expected[index] if index >= 0 else None for index in place] == texts
