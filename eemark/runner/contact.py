"""How agents on other nodes reach the driver. A job on one node opens no port."""

from __future__ import annotations

import hmac
import json
import os
import secrets
import socket
import sys
from contextlib import suppress

from eemark.runner.wire import Link

CONTACT_VARIABLE = "EEMARK_CONTACT"
ADDRESS_VARIABLE = "EEMARK_DRIVER_ADDRESS"
_PATIENCE_SECONDS = 10.0


class Reception:
    """A listening port, and the secret that an agent must present at it."""

    def __init__(self) -> None:
        named = os.environ.get(ADDRESS_VARIABLE)
        self.listener = socket.create_server((named or "", 0), backlog=socket.SOMAXCONN)
        self._secret = secrets.token_hex(16)
        address, port = named or socket.gethostname(), self.listener.getsockname()[1]
        self.contact = json.dumps([address, port, self._secret]).encode().hex()

    def admit(self) -> Link | None:
        """Accept one caller, and return its link if it knows the secret."""
        connection, _ = self.listener.accept()
        connection.settimeout(_PATIENCE_SECONDS)
        with suppress(OSError):
            given = connection.recv(len(self._secret), socket.MSG_WAITALL)
            if hmac.compare_digest(given, self._secret.encode()):
                return _steady(connection)
        connection.close()
        return None


def call_driver() -> Link:
    """Connect to the driver that the environment names."""
    if CONTACT_VARIABLE not in os.environ:
        sys.exit(f"eemark: the launcher did not pass {CONTACT_VARIABLE} on to this node")
    address, port, secret = json.loads(bytes.fromhex(os.environ.pop(CONTACT_VARIABLE)))
    try:
        connection = socket.create_connection((address, port), _PATIENCE_SECONDS)
    except OSError as error:
        sys.exit(
            f"eemark: {socket.gethostname()} cannot reach the driver at {address}: {error}. "
            f"Set {ADDRESS_VARIABLE} to an address of the driver that the nodes can reach."
        )
    connection.sendall(secret.encode())
    return _steady(connection)


def _steady(connection: socket.socket) -> Link:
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
    return Link(connection)
