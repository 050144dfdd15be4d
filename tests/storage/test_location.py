import pytest

from musigain import Graph, InputError
from musigain.graph.store import load_graph, save_graph
from musigain.storage.location import Location


def test_a_stored_graph_comes_back_whole_or_not_at_all(tmp_path):
    table = {"no": ["007", "7"], "by": ["a", "b"], "out": ["1999", None], "bpm": [1.5, None]}
    mapping = {
        "nodes": {"song": {"id": "no", "date": "out", "features": ["bpm"]}, "artist": {"id": "by"}}
    }
    graph, folder = Graph.from_mapped(table, mapping), Location.of(tmp_path)
    save_graph(graph, folder)
    assert load_graph(folder).nodes.equals(graph.nodes)
    links = (folder / "links.parquet").read_parquet()
    (folder / "links.parquet").write_parquet(links[:1])
    with pytest.raises(InputError, match="damaged"):
        load_graph(folder)


def test_a_uri_keeps_its_query_and_may_hold_no_password():
    query = "?region=us-east-1&endpoint_override=127.0.0.1:9"
    inner = Location.of(f"s3://bucket/runs/{query}") / "first"
    assert (inner.absolute, inner.sibling("b").path) == (
        f"s3://bucket/runs/first{query}",
        "bucket/runs/b",
    )
    with pytest.raises(InputError, match="AWS_SECRET_ACCESS_KEY") as refusal:
        Location.of(f"s3://key:hunter/2@bucket/runs{query}")
    assert "hunter" not in str(refusal.value)
