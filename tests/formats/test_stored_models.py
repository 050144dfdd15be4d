"""Every format of a model or a snapshot opens, and gives the scores that it gave when it was saved.

A new format adds a folder here, from a run on a generated catalogue. No folder is ever rewritten.
"""

from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import musigain
from musigain.graph.store import load_graph
from musigain.newcomers import snapshot
from musigain.ranking.model_file import FORMAT_VERSION
from musigain.storage.location import Location
from tests.samples import by_id, in_id_order


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_model_scores_as_it_did(version):
    folder = Path(__file__).with_name(str(version))
    model, stored = musigain.load_model(folder), pq.read_table(folder / "scores.parquet")
    assert model.network.head[-1].weight.any()
    scores = model.score(load_graph(Location.of(folder / "graph")))
    np.testing.assert_allclose(
        in_id_order(scores, "score"), in_id_order(stored, "score"), atol=1e-4
    )
    np.testing.assert_allclose(
        in_id_order(scores, "estimate"), in_id_order(stored, "estimate"), rtol=1e-2
    )


@pytest.mark.parametrize("version", range(1, snapshot.FORMAT_VERSION + 1))
def test_a_stored_snapshot_scores_new_rows_as_it_did(version):
    folder = Path(__file__).with_name(str(version))
    (stored,) = map(musigain.load_snapshot, folder.rglob("snapshot"))
    scores = stored.score_rows(pyarrow.csv.read_csv(folder.with_name("1") / "new.csv"))
    expected = pq.read_table(folder / "new-scores.parquet")
    assert by_id(scores, "score") == pytest.approx(by_id(expected, "score"), abs=1e-4)
    assert by_id(scores, "rank") == by_id(expected, "rank")
