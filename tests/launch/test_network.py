import os
import sys

import pytest

from hgnn_dist.launch import network

INTERFACES = {
    "lo": ["127.0.0.1", "::1"],
    "docker0": ["172.17.0.1"],
    "ens5": ["10.0.3.7", "fd00::7", "02:42:ac:11:00:02"],
}


@pytest.mark.parametrize(
    ("address", "name"),
    [("10.0.3.7", "ens5"), ("fd00::7", "ens5"), ("10.0.3.70", None), (None, None)],
)
def test_the_interface_is_the_one_that_holds_the_address(address, name):
    assert network.interface_of(address, INTERFACES) == name


def test_the_masters_own_loopback_name_yields_to_what_other_hosts_found():
    assert network.outermost(["127.0.1.1", None, "10.0.3.7"]) == "10.0.3.7"
    assert network.outermost(["127.0.1.1", "127.0.1.1"]) == "127.0.1.1"
    assert network.outermost([None]) is None


@pytest.mark.skipif(sys.platform != "linux", reason="needs all of 127.0.0.0/8 on loopback")
@pytest.mark.parametrize(("given", "used"), [("", "lo"), ("ib0", "ib0")])
def test_gloo_follows_the_route_unless_the_user_has_chosen(monkeypatch, given, used):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", given)
    network.bind_gloo(network.source_towards(network.resolve("127.0.1.1")))
    assert os.environ["GLOO_SOCKET_IFNAME"] == used
