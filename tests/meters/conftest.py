import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def root(monkeypatch):
    """An empty stand-in node, which every user can enter."""
    mask = os.umask(0o022)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        monkeypatch.setenv("EEMARK_SYSROOT", folder)
        yield Path(folder)
    os.umask(mask)


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Put shell scripts first on the PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
        return folder / name

    return write
