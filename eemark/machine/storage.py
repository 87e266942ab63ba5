"""The file system under a folder."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import Any

from eemark._base.errors import InputError

IN_MEMORY = ("tmpfs", "ramfs", "devtmpfs")


def describe_folder(folder: Path) -> dict[str, Any]:
    """Return the type and free space of the file system where I/O kernels will work."""
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        remedy = "Create it, or name another with --io-dir."
        raise InputError("not a folder that you can write to", place=str(folder), remedy=remedy)
    source, kind = _mount(folder.resolve())
    local = source.startswith("/dev/") or kind in (*IN_MEMORY, "overlay", "zfs")
    return {
        "filesystem": kind,
        "device": f"{os.uname().nodename} {source}" if local else source,
        "free_bytes": shutil.disk_usage(folder).free,
    }


def _mount(folder: Path) -> tuple[str, str | None]:
    mounts: dict[Path, tuple[str, str | None]] = {Path("/"): ("", None)}
    for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines():
        source, point, kind = line.split()[:3]
        mounts[Path(re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), point))] = source, kind
    return next(mounts[each] for each in (folder, *folder.parents) if each in mounts)
