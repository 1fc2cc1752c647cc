"""Choosing the network interface for gloo, which GPU runs use too.

Left alone, gloo binds to the address of the host's name. Debian and Ubuntu often map that to
127.0.1.1, where no other host can reach it.
"""

import ipaddress
import os
import socket
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import psutil

VARIABLE = "GLOO_SOCKET_IFNAME"


def bind_gloo(address: str | None) -> None:
    """Make gloo use the interface that holds this host's `address`, unless the user named one."""
    held = {name: [it.address for it in found] for name, found in psutil.net_if_addrs().items()}
    if not os.environ.get(VARIABLE) and (name := interface_of(address, held)):
        os.environ[VARIABLE] = name


def interface_of(address: str | None, interfaces: Mapping[str, Sequence[str]]) -> str | None:
    """Return the name of the interface that holds `address`, or None."""
    return next((name for name, held in interfaces.items() if address in held), None)


def resolve(host: str) -> str | None:
    with suppress(OSError):
        return str(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0][4][0])
    return None


def outermost(addresses: Iterable[str | None]) -> str | None:
    """Of the addresses that hosts have found for one name, return one that all of them can reach.

    The named host itself may have found a loopback address.
    """
    found = filter(None, addresses)
    return min(found, key=lambda it: ipaddress.ip_address(it).is_loopback, default=None)


def source_towards(address: str | None) -> str | None:
    """Return this host's address on the route to `address`. Nothing is sent."""
    if address:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((address, 9))
            return str(probe.getsockname()[0])
    return None
