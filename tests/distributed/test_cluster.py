import os

from musigain_distributed.cluster import connect


def test_a_process_can_start_ray_again_and_gets_its_environment_back():
    before = {name: os.environ.get(name) for name in ("HOME", "RAY_AUTH_TOKEN")}
    for _ in range(2):
        with connect(1) as workers:
            assert workers.get(*workers.submit(os.getenv, "HOME")) == before["HOME"]
    assert {name: os.environ.get(name) for name in before} == before
