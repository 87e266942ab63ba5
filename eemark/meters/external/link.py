"""A text link to an instrument: a TCP socket, a serial port or a USBTMC device."""

from __future__ import annotations

import os
import re
import select
import socket
import termios
import time
import tty
from contextlib import suppress
from typing import NamedTuple

from eemark._base.availability import UnavailableError
from eemark._base.units import format_seconds
from eemark.meters.node.files import unavailable

_MAX_FRAME = 1 << 16
_CHECK = "Check the address and the cable, and that no other program holds the meter."


class Address(NamedTuple):
    """A host with its port, or a device's path with port 0."""

    name: str
    port: int = 0

    def __str__(self) -> str:
        return f"{self.name}:{self.port}" if self.port else self.name


def parse_address(text: str, default_port: int = 0) -> Address:
    """Read `/dev/ttyUSB0`, `host:port` or `[::1]:port`."""
    if text.startswith(("/", "./")):
        return Address(text)
    match = re.fullmatch(
        r"(?:\[([\da-fA-F:.]+)\]|(\w[\w-]{0,62}(?:\.[\w-]{1,63})*))(?::(\d+))?", text
    )
    port = int(match[3] or default_port) if match else 0
    if not match or not 0 < port < 65536:
        raise ValueError("Write HOST:PORT, or the path of a device such as /dev/ttyUSB0.")
    return Address(match[1] or match[2], port)


def parse_baud(text: str) -> int:
    """Read a serial port's speed."""
    if not text.isdecimal() or not int(text) or not hasattr(termios, f"B{text}"):
        raise ValueError("Write a standard speed, such as 9600, 57600 or 115200.")
    return int(text)


class Link:
    """Sends lines, and receives frames that end in any of the bytes `ends`."""

    def __init__(self, descriptor: int, name: str, timeout: float, ends: bytes = b"\r\n") -> None:
        self.name = name
        self.timeout = timeout
        self.line_end = "\n"
        self._descriptor = descriptor
        self._ends = re.compile(b"[%s]" % ends)
        self._partial = b""
        self._frames: list[str] = []  # the oldest last
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        # USBTMC asks the instrument only when it is read, and has a time-out of its own.
        self._pollable = "usbtmc" not in os.path.realpath(name)

    def close(self) -> None:
        os.close(self._descriptor)

    def send(self, *lines: str) -> None:
        for line in lines:
            os.write(self._descriptor, (line + self.line_end).encode())

    def ask(self, line: str) -> str:
        """Send a line and return the answer."""
        self.send(line)
        return self.next_frame()

    def next_frame(self) -> str:
        """Return the next frame, or raise if none comes in time."""
        deadline = time.monotonic() + self.timeout
        while not self._frames:
            if time.monotonic() > deadline:
                raise self.failure(f"no answer in {format_seconds(self.timeout)}")
            self._receive(deadline - time.monotonic())
        return self._frames.pop()

    def frames(self, patience: float = 0.25) -> list[str]:
        """Return the frames that have come, after a short wait if there are none."""
        if not self._frames:
            self._receive(patience)
        frames, self._frames = self._frames[::-1], []
        return frames

    def discard(self, quiet: float = 0.1) -> None:
        """Drop what an earlier client left behind, until the link has been quiet for a moment."""
        deadline = time.monotonic() + self.timeout
        while self._pollable and time.monotonic() < deadline and self._receive(quiet):
            self._frames.clear()
        self._frames, self._partial = [], b""

    def send_break(self) -> None:
        """Send a serial break, if the port can."""
        with suppress(termios.error):
            termios.tcsendbreak(self._descriptor, 0)

    def failure(self, cause: str, remedy: str = _CHECK) -> UnavailableError:
        """Return an error that names this link."""
        return UnavailableError("failed", cause, place=self.name, remedy=remedy)

    def _receive(self, patience: float) -> bool:
        if self._pollable and not self._poll.poll(max(0, patience) * 1000):
            return False
        data = os.read(self._descriptor, _MAX_FRAME)
        if not data:
            raise self.failure("the meter closed the connection")
        *whole, self._partial = self._ends.split(self._partial[-_MAX_FRAME:] + data)
        texts = [frame.decode("ascii", "replace").strip() for frame in reversed(whole)]
        self._frames[:0] = filter(None, texts)
        return True


def connect(
    address: Address,
    timeout: float,
    *,
    baud: int = 0,
    handshake: bool = False,
    ends: bytes = b"\r\n",
) -> Link:
    """Open a link. A serial port is set to `baud`, 8N1, with RTS/CTS if `handshake` is set."""
    try:
        if address.port:
            connection = socket.create_connection(address, timeout)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return Link(connection.detach(), str(address), timeout, ends)
        return Link(_open_device(address.name, baud, handshake), address.name, timeout, ends)
    except (PermissionError, FileNotFoundError) as error:
        refusal = unavailable(error, str(address), "Join the group that owns it, often dialout.")
        refusal.remedy = refusal.remedy if refusal.status == "denied" else _CHECK
        raise refusal from None
    except OSError as error:
        cause = f"cannot connect: {error.strerror or error}"
        raise UnavailableError("absent", cause, place=str(address), remedy=_CHECK) from error


def _open_device(path: str, baud: int, handshake: bool) -> int:
    import fcntl
    import stat

    descriptor = os.open(path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        # Commands are about to be written, which would spoil a file that was named by mistake.
        if not stat.S_ISCHR(os.fstat(descriptor).st_mode):
            raise OSError("it is not a serial or USB device")
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.isatty(descriptor):
            tty.setraw(descriptor)
            mode = termios.tcgetattr(descriptor)
            mode[0] &= ~(termios.IXOFF | termios.INLCR | termios.IGNCR)
            mode[2] &= ~(termios.CSTOPB | termios.CRTSCTS)
            mode[2] |= termios.CLOCAL | termios.CREAD | (termios.CRTSCTS if handshake else 0)
            mode[4] = mode[5] = getattr(termios, f"B{baud}") if baud else mode[5]
            termios.tcsetattr(descriptor, termios.TCSANOW, mode)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor
