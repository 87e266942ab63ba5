"""Messages between driver, agents and ranks: one JSON object per line."""

from __future__ import annotations

import json
import os
import socket
from collections import deque
from typing import Any

from eemark._base.errors import EemarkError, InputError, RunError

Message = dict[str, Any]

# Every process of a job carries this variable, which is how they are found and ended.
JOB_VARIABLE = "EEMARK_JOB"


class Link:
    """One end of a connection. `inbox` holds the messages that have arrived whole."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.inbox: deque[Message] = deque()
        self._partial = bytearray()

    def fileno(self) -> int:
        return self.connection.fileno()

    def send(self, message: Message) -> None:
        self.connection.sendall(json.dumps(message).encode() + b"\n")

    def read(self) -> bool:
        """Take what has arrived, waiting if nothing has. Return False once the other end goes."""
        try:
            chunk = self.connection.recv(1 << 20)
        except OSError:
            return False
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline:
            self.inbox.extend(map(json.loads, bytes(self._partial + whole).split(b"\n")))
            self._partial.clear()
        self._partial += rest
        return bool(chunk)

    def ask(self, message: Message) -> Message:
        """Send `message` and wait for its answer."""
        self.send(message)
        while not self.inbox:
            if not self.read():
                raise ConnectionError("the other end has gone")
        return self.inbox.popleft()


def agent_address(job: str) -> str:
    """Return where this node's agent listens for ranks: a socket that leaves no file behind."""
    return f"\0eemark-{job}-{os.uname().nodename}"[:100]


def error_message(error: EemarkError) -> Message:
    """Pack an error for the driver."""
    return {"type": "error", "input": isinstance(error, InputError), **vars(error)}


def unpack_error(message: Message, host: str) -> EemarkError:
    """Undo `error_message`, and say on which host it happened."""
    kind = InputError if message.get("input") else RunError
    return kind(
        message["cause"],
        place=": ".join(filter(None, (host, message.get("place")))),
        remedy=message.get("remedy", ""),
        excerpt=message.get("excerpt", ""),
    )
