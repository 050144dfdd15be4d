import numpy as np
import pytest

import musigain

TABLE_1 = {
    "pop": (5823, 1156, 2287, 2103, 945, 19567),
    "rock": (24612, 4923, 8367, 8645, 3580, 85432),
}


@pytest.mark.parametrize("name", TABLE_1)
def test_counts_are_the_papers(name):
    facts = musigain.inspect(musigain.Graph.from_tables(*musigain.generate(name)))
    types = facts["node_types"]
    counts = [types[type_] for type_ in ("song", "artist", "album", "relation")]
    assert (*counts, types["genre"] + types["emotion"], facts["edges"]) == TABLE_1[name]
    assert not facts["skipped"]
    assert facts["hubs"][0]["degree"] > 30 * 2 * facts["edges"] / facts["nodes"]


def test_low_degree_relations_hold_communities_together():
    labels = musigain.label(musigain.Graph.from_tables(*musigain.generate("pop")), "relation")
    assert labels["degree"][:20].to_pylist().count(2) >= 3
    assert labels["label"][19].as_py() > 4 * np.median(labels["label"])
    assert len(set(labels["name"].to_pylist())) == len(labels)


@pytest.mark.parametrize("seed", range(5))
def test_a_seed_decides_the_catalogue_even_at_the_smallest_scale(seed):
    first, again, other = (musigain.generate("pop", 0.01, s) for s in (seed, seed, seed + 1))
    assert first == again
    assert first != other
    assert len(first[0]) == 196
