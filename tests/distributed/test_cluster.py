import os
import signal

import grpc
import psutil
import pytest
import ray
from ray.core.generated import gcs_service_pb2, gcs_service_pb2_grpc

from musigain_distributed.cluster import connect
from musigain_distributed.embedded import PRIVATE
from musigain_distributed.training.rendezvous import bind_gloo_to_node_address
from tests.jobs.command_line import wait_until


def status_of_call_with(token):
    with grpc.insecure_channel(ray.get_runtime_context().gcs_address) as channel:
        call = gcs_service_pb2_grpc.NodeInfoGcsServiceStub(channel).GetAllNodeInfo.future(
            gcs_service_pb2.GetAllNodeInfoRequest(), 30, [("authorization", f"Bearer {token}")]
        )
        return call.code()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.system
def test_an_interrupted_start_leaves_nothing_and_the_next_has_its_own_token(monkeypatch):
    def sigterm_while_starting(node):
        started.extend(set(psutil.Process().children(recursive=True)) - earlier)
        signal.raise_signal(signal.SIGTERM)

    # conftest has preset these for the whole session, which would hide a failure to set them.
    for name in PRIVATE:
        monkeypatch.delenv(name)
    monkeypatch.setenv("RAY_AUTH_TOKEN", "the-users-own")
    before = {name: os.environ.get(name) for name in ("HOME", *PRIVATE)}
    earlier, started = set(psutil.Process().children(recursive=True)), []
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(ray._private.node.Node, "start_ray_processes", sigterm_while_starting)
            with pytest.raises(KeyboardInterrupt), connect(1):
                pass
        assert started
        wait_until(lambda: all(map(has_ended, started)), 10)

        with connect(1) as workers:
            assert workers.get(*workers.submit(os.getenv, "HOME")) == before["HOME"]
            assert status_of_call_with("the-users-own") == grpc.StatusCode.UNAUTHENTICATED
            assert status_of_call_with(PRIVATE["RAY_AUTH_TOKEN"]) == grpc.StatusCode.OK
            assert signal.getsignal(signal.SIGTERM) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGTERM, handler)
    assert {name: os.environ.get(name) for name in before} == before


@pytest.mark.parametrize(("chosen", "expected"), [(None, "eth1"), ("ib0", "ib0")])
def test_gloo_takes_the_interface_of_the_nodes_address(monkeypatch, chosen, expected):
    (entry, *_), *_ = psutil.net_if_addrs().values()
    addresses = {"lo": "127.0.1.1", "eth0": "192.0.2.1", "eth1": "192.0.2.7", "ib0": "192.0.2.9"}
    interfaces = {name: [entry._replace(address=address)] for name, address in addresses.items()}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: interfaces)
    monkeypatch.setattr(ray.util, "get_node_ip_address", lambda: "192.0.2.7")
    monkeypatch.delenv("GLOO_SOCKET_IFNAME")
    if chosen:
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", chosen)
    bind_gloo_to_node_address()
    assert os.environ["GLOO_SOCKET_IFNAME"] == expected
