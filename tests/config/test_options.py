import re
from enum import Enum
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import musigain
from musigain import Graph, InputError
from musigain.config.settings import Settings, TrainingSettings
from musigain.readers.options import ReadOptions

PATH = Graph.from_tables({"src": ["a", "b"], "dst": ["b", "c"]})


def test_text_numpy_and_python_values_give_the_same_settings():
    ways = (
        {"epochs": 3, "margin": 1.0, "other_types": False},
        {"epochs": "3", "margin": "1", "other_types": "No"},
        {"epochs": np.int32(3), "margin": np.int64(1), "other_types": np.False_},
        {"epochs": 3.0, "margin": 1, "other_types": 0},
        {"epochs": pa.scalar(3), "margin": Fraction(1), "other_types": False},
    )
    for training in ways:
        found = Settings().updated({"training": training}).training
        assert repr((found.epochs, found.margin, found.other_types)) == "(3, 1.0, False)"


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ("007", "007"),
        ([7, "x"], ("7", "x")),
        (np.array(["a"]), ("a",)),
        ({"a"}, ("a",)),
        (None, ()),
        (pa.chunked_array([["a"], ["b"]]), ("a", "b")),
        (Enum("Kind", {"ARTIST": "artist"}, type=str).ARTIST, "artist"),
    ],
)
def test_names_are_one_text_or_any_collection(given, names):
    assert ReadOptions().updated({"exclude": given}).exclude == names


def test_a_change_keeps_what_it_does_not_name_at_every_depth():
    first = ReadOptions().updated({"table": {"nodes": {"song": {"id": "no"}, "tag": {"id": "t"}}}})
    nodes = first.updated({"table": {"nodes": {"song": {"name": "title"}}}}).table.nodes
    assert (nodes["song"].id, nodes["song"].name, nodes["tag"].id) == ("no", "title", "t")
    assert first.table.nodes["song"].name is None


def test_options_that_are_constructed_directly_are_checked_too():
    with pytest.raises(InputError, match="epochs must be a whole number, not True"):
        TrainingSettings(epochs=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: musigain.label(PATH, sources=2.5), "sources must be a whole number, 'auto' or"),
        (lambda: musigain.label(PATH, seed="one"), "seed must be a whole number, not 'one'"),
        (lambda: musigain.train(PATH, None, (), start_from="run/"), "start_from must be a Model"),
        (lambda: Graph.from_mapped({}, None), "mapping must be a mapping, not None"),
        (lambda: musigain.label(PATH, weights=[1]), "weights must be a mapping, not [1]"),
        (lambda: musigain.train(PATH, None, (), training=3), "training must be a mapping of"),
        (lambda: musigain.train(PATH, None, (), network={"residual": "nope"}), "network.residual"),
        (lambda: musigain.predict("songs.csv", "link-prediction"), "graph must be a Graph, not"),
        (lambda: musigain.predict(PATH, ["link-prediction"]), "task must be text"),
        (lambda: musigain.compare(PATH, None, (), seeds=0), "seeds must be at least 1, not 0"),
        (lambda: musigain.compare(PATH, None, (), runtime=4), "runtime must be a Runtime or null"),
        (lambda: musigain.read_graph("x.csv", text={"quote": 0}), "Did you mean 'text.quotes'?"),
        (lambda: Graph.from_mapped({}, {"nodes": {"song": "no"}}), "table.nodes.song must be a"),
        (lambda: Graph.from_mapped({}, {}), "table: A mapping needs at least one node type"),
    ],
)
def test_python_calls_name_the_bad_argument(call, message):
    with pytest.raises(InputError, match=re.escape(message)):
        call()
