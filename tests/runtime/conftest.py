import subprocess
from functools import cache
from pathlib import Path

import pytest

from eemark.toolchain.mpi import find_mpi

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="session")
def program(tmp_path_factory, build_dir):
    """Compiles one of programs/ for an MPI, once."""

    @cache
    def build(source, mpi="bundled", *more, compiler="cc"):
        found = find_mpi(mpi, build_dir)
        path = tmp_path_factory.mktemp("program") / Path(source).stem
        line = [
            compiler,
            "-O1",
            "-D_GNU_SOURCE",
            "-pthread",
            *found.compile_flags,
            PROGRAMS / source,
        ]
        subprocess.run([*line, "-o", path, *more, *found.link_flags, "-lm"], check=True)
        return path

    return build
