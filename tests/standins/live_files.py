"""Files whose reads and writes a Python object answers, for any process on the machine.

The object has `check_open(name, writing)`, `load(name, offset, size)` and
`store(name, offset, data)`, which raise OSError to refuse. File N of the folder is `names[N]`.
"""

import ctypes
import errno
import os
import select
import struct
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

_LOOKUP, _GETATTR, _SETATTR, _OPEN, _READ, _WRITE, _RELEASE, _INIT = 1, 3, 4, 14, 15, 16, 18, 26
_UNANSWERED = (2, 36, 42)  # forget, interrupt, batch forget
_ROOT, _FIRST_FILE = 1, 2
_DIRECT_IO, _NO_FLUSH = 1, 32
_MNT_DETACH = 2
_FOR_EVER = 1 << 20


class FuseFiles:
    """Just enough of the FUSE protocol for a flat folder. Mounting it needs root."""

    def __init__(self, folder, names, kernel):
        self._folder, self._names, self._kernel = os.fsencode(folder), names, kernel
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        options = f"fd={self._device},rootmode=40000,user_id=0,group_id=0,allow_other"
        if self._libc.mount(b"standin", self._folder, b"fuse", 0, options.encode()):
            os.close(self._device)
            raise OSError(ctypes.get_errno(), "cannot mount")
        self._stop = os.eventfd(0)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def add(self, name):
        """Serve one more file, and return its number."""
        self._names.append(name)
        return len(self._names) - 1

    def close(self):
        self._libc.umount2(self._folder, _MNT_DETACH)
        os.eventfd_write(self._stop, 1)
        self._thread.join()
        os.close(self._stop)

    def _serve(self):
        waiting = select.poll()
        for fd in (self._device, self._stop):
            waiting.register(fd, select.POLLIN)
        try:
            while self._stop not in dict(waiting.poll()):
                with suppress(BlockingIOError, FileNotFoundError):  # the caller was killed
                    self._reply(os.read(self._device, 1 << 16))
        except OSError as error:
            if error.errno not in (errno.ENODEV, errno.ECONNABORTED):  # unmounted
                raise
        finally:
            os.close(self._device)  # so that no caller waits for ever

    def _reply(self, request):
        _, operation, unique, node = struct.unpack_from("IIQQ", request)
        if operation in _UNANSWERED:
            return
        try:
            code, body = 0, self._answer(operation, node, request[40:])
        except OSError as error:
            code, body = -error.errno, b""
        os.write(self._device, struct.pack("IiQ", 16 + len(body), code, unique) + body)

    def _answer(self, operation, node, body):
        if operation == _INIT:
            return struct.pack("IIIIHHI40x", 7, 31, 0, 0, 0, 0, 4096)
        if operation == _LOOKUP and (name := body.rstrip(b"\0")).isdigit():
            node = int(name) + _FIRST_FILE
            return struct.pack("QQQQ8x", node, 0, _FOR_EVER, _FOR_EVER) + _attributes(node)
        if operation in (_GETATTR, _SETATTR):
            return struct.pack("Q8x", _FOR_EVER) + _attributes(node)
        if operation == _OPEN:
            writing = bool(struct.unpack_from("I", body)[0] & os.O_ACCMODE)
            self._kernel.check_open(self._names[node - _FIRST_FILE], writing)
            return struct.pack("QI4x", 0, _DIRECT_IO | _NO_FLUSH)
        if operation in (_READ, _WRITE):
            name = self._names[node - _FIRST_FILE]
            _, offset, size = struct.unpack_from("QQI", body)
            if operation == _READ:
                return self._kernel.load(name, offset, size)
            self._kernel.store(name, offset, body[40:])
            return struct.pack("I4x", size)
        if operation == _RELEASE:
            return b""
        raise OSError(errno.ENOENT if operation == _LOOKUP else errno.ENOSYS, "")


def _attributes(node):
    mode = 0o40755 if node == _ROOT else 0o100644
    return struct.pack("QQ44xII20x", node, 4096, mode, 1)


class PolledFiles:
    """Plain text files that a thread watches.

    It needs no privileges, but cannot return an error, shows a written value until it has seen
    it, and misses one that is overwritten within a millisecond.
    """

    def __init__(self, folder, names, kernel):
        self._kernel, self._stop = kernel, threading.Event()
        self._files = {
            name: os.open(Path(folder, str(number)), os.O_RDWR | os.O_CREAT, 0o644)
            for number, name in enumerate(names)
        }
        self._shown = dict.fromkeys(names, b"")
        self._turn = threading.Lock()
        self.poll()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()
        self.poll()
        while self._files:
            os.close(self._files.popitem()[1])

    def poll(self):
        """Hand over what was written, then show what the kernel made of it."""
        with self._turn:
            while self._take_writes():
                pass
            for name, fd in self._files.items():
                value = self._kernel.load(name, 0, 4096)
                if value != self._shown[name] and _first_line(fd) == self._shown[name]:
                    os.pwrite(fd, value, 0)
                    os.ftruncate(fd, len(value))
                    self._shown[name] = value

    def _watch(self):
        while not self._stop.wait(0.001):
            self.poll()

    def _take_writes(self):
        lines = {name: _first_line(fd) for name, fd in self._files.items()}
        # An empty file has been truncated, and is about to be written.
        written = {
            name: line for name, line in lines.items() if line not in (b"", self._shown[name])
        }
        for name, line in written.items():
            with suppress(OSError):
                self._kernel.store(name, 0, line)
        self._shown |= written
        return bool(written)


def _first_line(fd):
    return b"".join(os.pread(fd, 4096, 0).partition(b"\n")[:2])


@cache
def fuse_works():
    """Say whether this process may mount FUSE."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            FuseFiles(folder, [], None).close()
        except OSError:
            return False
    return True
