"""The file of one I/O kernel, and its state before each iteration."""

from __future__ import annotations

import errno
import os
from pathlib import Path

from mpi4py import MPI

from eemark._base.errors import RunError
from eemark.kernels.references import Array


class ScratchFile:
    """A rank's own file, or with `group` one in which the group's ranks take blocks in turn.

    `content` is the block that a file to be read is made of; a file to be written has none.
    """

    def __init__(
        self, path: Path, cache: str, block: int, content: Array | None, group: MPI.Intracomm | None
    ) -> None:
        self._cache, self._content, self._group = cache, content, group
        self.start = block * group.rank if group else 0
        self.step = block * group.size if group else block
        self._made = 0
        path.parent.mkdir(mode=0o700, exist_ok=True)
        self._shared: MPI.File | None = None
        if group:
            self._descriptor = _open_together(path, group)
            mode = MPI.MODE_WRONLY if content is None else MPI.MODE_RDONLY
            self._shared = MPI.File.Open(group, str(path), mode)
        else:
            self._descriptor = _open_alone(path, cache == "direct")

    @property
    def handle(self) -> int:
        return self._shared.py2f() if self._shared else self._descriptor

    def prepare(self, calls: int) -> None:
        """Give every iteration the same start: an empty file, or a full one that is not cached."""
        if self._content is None:
            if self._shared:
                self._shared.Set_size(0)
            else:
                os.ftruncate(self._descriptor, 0)
        else:
            for call in range(self._made, calls):
                _write_all(self._descriptor, self._content, self.start + call * self.step)
            self._made = max(calls, self._made)
        os.fsync(self._descriptor)
        if self._group:
            self._group.Barrier()
        if self._cache != "cached":
            os.posix_fadvise(self._descriptor, 0, 0, os.POSIX_FADV_DONTNEED)

    def close(self) -> None:
        if self._shared:
            self._shared.Close()
        os.close(self._descriptor)


def _open_alone(path: Path, direct: bool) -> int:
    """The name goes at once, so the space is freed even if everything is killed."""
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT | (os.O_DIRECT if direct else 0), 0o600)
    except OSError as error:
        if direct and error.errno == errno.EINVAL:
            remedy = "Use --io-cache sync, or another --io-dir."
            raise RunError("this file system has no direct I/O", remedy=remedy) from None
        raise
    finally:
        path.unlink(missing_ok=True)


def _open_together(path: Path, group: MPI.Intracomm) -> int:
    if group.rank == 0:
        path.touch(0o600)
    group.Barrier()
    try:
        return os.open(path, os.O_RDWR)
    except FileNotFoundError:
        cause = "MPI-IO needs one file that all nodes share, and this folder is not shared"
        raise RunError(cause, remedy="Name a shared file system with --io-dir.") from None


def _write_all(descriptor: int, block: Array, offset: int) -> None:
    left = block.data.cast("B")
    while left:
        written = os.pwrite(descriptor, left, offset)
        left, offset = left[written:], offset + written
