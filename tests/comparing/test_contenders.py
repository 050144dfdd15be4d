import pytest

from musigain import InputError
from musigain.comparing.contenders import CONTENDERS, encoder_settings, ranker_settings
from musigain.config.settings import Settings

VARIANTS = ["tangnn", "tangnn-lc", "tangnn-flc", "tangnn-nai", "tangnn-tai"]
PEERS = ["gcn", "sgc", "gat", "jk-net", "sgformer", "graphsage", "gin"]


def rankers(*against):
    return list(ranker_settings(against, Settings()))


def encoders(*against):
    return list(encoder_settings(against, "link-prediction", {}))


def test_baselines_are_those_of_the_problem():
    assert encoders("baselines") == VARIANTS + PEERS
    assert rankers("baselines") == rankers("untrained", "learners", "paper-features")
    assert len(rankers("baselines")) == 1 + 7 + 13 + 14


def test_a_group_of_encoders_is_the_same_for_ranking_and_for_a_task():
    for group, names in (("peers", PEERS), ("top-m", ["musigain-top-m", *VARIANTS])):
        assert encoders(group) == names
        assert rankers(group) == ["MUSIGAIN", *names]


def test_each_contender_comes_once_where_it_was_first_named():
    assert rankers("gin", "musigain", "peers") == ["MUSIGAIN", "gin", *PEERS[:-1]]
    assert encoders("gin", "musigain", "peers") == ["gin", "musigain", *PEERS[:-1]]


@pytest.mark.parametrize(
    ("against", "fault"),
    [(["pagerank"], "can only rank nodes"), (["sage"], "'graphsage'"), ([], "at least one")],
)
def test_what_cannot_learn_a_task_is_refused(against, fault):
    with pytest.raises(InputError, match=fault):
        encoders(*against)


def test_every_network_is_a_valid_and_distinct_change():
    names = [name for name, contender in CONTENDERS.items() if contender.kind == "network"]
    assert len(set(map(repr, ranker_settings(names, Settings()).values()))) == len(names)


def test_top_m_reaches_only_the_encoders_that_have_one():
    found = encoder_settings(["tangnn", "gcn"], "link-prediction", {"network": {"top_m": 10}})
    assert [settings.network.top_m for settings in found.values()] == [10, 0]
