"""How agents on other nodes reach the driver. A job on one node opens no port."""

from __future__ import annotations

import hmac
import json
import os
import resource
import secrets
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress

from eemark.runner.wire import Link

CONTACT_VARIABLE = "EEMARK_CONTACT"
ADDRESS_VARIABLE = "EEMARK_DRIVER_ADDRESS"
_PATIENCE_SECONDS = 10.0
_POSITION = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID")


class Reception:
    """A listening port, and the secret that an agent must present at it.

    An agent that does is sent `variables`, so that no launcher has to carry a password.
    """

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # each node takes one
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        named = os.environ.get(ADDRESS_VARIABLE)
        self.listener = socket.create_server((named or "", 0), backlog=socket.SOMAXCONN)
        self._secret = secrets.token_hex(16)
        address, port = named or socket.gethostname(), self.listener.getsockname()[1]
        self.contact = json.dumps([address, port, self._secret]).encode().hex()

    def admit(self) -> tuple[int, Link] | None:
        """Accept one caller. If it knows the secret, return its place in the launch, and link."""
        connection, _ = self.listener.accept()
        connection.settimeout(_PATIENCE_SECONDS)
        with suppress(OSError):
            given = connection.recv(len(self._secret), socket.MSG_WAITALL)
            if hmac.compare_digest(given, self._secret.encode()):
                link = Link(connection)
                position = link.ask({"variables": self._variables})["position"]
                _steady(connection)
                return position, link
        connection.close()
        return None


def call_driver() -> Link:
    """Connect to the driver that the environment names, and take over its variables."""
    if CONTACT_VARIABLE not in os.environ:
        sys.exit(f"eemark: the launcher did not pass {CONTACT_VARIABLE} on to this node")
    address, port, secret = json.loads(bytes.fromhex(os.environ.pop(CONTACT_VARIABLE)))
    link = Link(_connect(address, port))
    _steady(link.connection)
    link.connection.sendall(secret.encode())
    while not link.inbox:
        if not link.read():
            sys.exit(f"eemark: the driver at {address} has gone")
    os.environ.update(link.inbox.popleft()["variables"])
    places = (os.environ.get(name, "") for name in _POSITION)
    link.send({"position": int(next(filter(str.isdecimal, places), 0))})
    return link


def _connect(address: str, port: int) -> socket.socket:
    """A login node's name may mean nothing here, but Slurm says where the step came from."""
    for each in filter(None, (address, os.environ.get("SLURM_LAUNCH_NODE_IPADDR"))):
        try:
            return socket.create_connection((each, port), _PATIENCE_SECONDS)
        except OSError as error:
            problem = error
    sys.exit(
        f"eemark: {socket.gethostname()} cannot reach the driver at {address}: {problem}. "
        f"Set {ADDRESS_VARIABLE} to an address of the driver that the nodes can reach."
    )


def _steady(connection: socket.socket) -> None:
    """A node that loses power closes nothing; keep-alives notice within about a minute."""
    connection.settimeout(None)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    options = {
        socket.TCP_NODELAY: 1,
        socket.TCP_KEEPIDLE: 30,
        socket.TCP_KEEPINTVL: 10,
        socket.TCP_KEEPCNT: 3,
    }
    for option, value in options.items():
        connection.setsockopt(socket.IPPROTO_TCP, option, value)
