"""Runs any MPI program: its time and energy, without scores."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from eemark._base.errors import InputError
from eemark._base.files import checksum
from eemark.results.result import Result
from eemark.results.store import Store
from eemark.runner.builds import build_dir
from eemark.runner.job import Job
from eemark.runner.launchers.own_line import MPIEXECS, OwnLine
from eemark.runner.rank_line import rank_line
from eemark.runner.record.document import Subject
from eemark.runner.record.finish import launch_and_store
from eemark.runner.session import Progress, Session
from eemark.toolchain.cache import digest
from eemark.toolchain.mpi import Mpi, is_bundled, mpi4py_environment
from eemark.toolchain.process import run_tool

_LINKED_MPI = re.compile(r"^\s*(libmpi(?:ch|_cray|_gnu\w*)?\.so\.(\d+)) => (\S*)", re.MULTILINE)
_UNSEEN = (
    "Nothing shows that the ranks formed one MPI job, and a program for another MPI would run as "
    "separate ones. Give --library to have that checked."
)


def run_command(
    command: Sequence[str],
    job: Job,
    output: str | Path | None = None,
    *,
    name: str | None = None,
    stdout: int | None = 1,
    progress: Progress | None = None,
) -> Result:
    """Run `command` under the job's launcher. Its output goes to the descriptor `stdout`.

    With None, the output is only shown if the program fails.
    """
    if not command:
        raise InputError(
            "no command is given", remedy="Put it after --, as in: eemark exec -- ./app"
        )
    if not (program := shutil.which(command[0])):
        remedy = "Give its path, as in ./app, or put it on PATH."
        raise InputError("no such program", place=command[0], remedy=remedy)
    name = name or _program_name(command)
    with Store(output, name) as store, Session(job, progress) as session:
        own_line = isinstance(session.launcher, OwnLine)
        linked = check_command(session, command)
        wanted = session.runtime_needs_library or session.metering.uses_model
        library = None
        if wanted or session.runtime.clock():  # the agent must learn the ranks' CPUs
            session.progress("building", 0, 0)
            library = session.builds.runtime_library().path
        if not (library or own_line or linked) and session.layout.ranks > 1:
            session.notes.append(_UNSEEN)
        session.prepare(
            store.staging, library=bool(library), ranks=None if own_line else session.layout.ranks
        )
        variables, folders = mpi4py_environment(session.mpi, build_dir(job))
        line = rank_line(session, command, library, variables, folders, foreign=True)
        work = {
            "name": name,
            "fingerprint": _fingerprint(program, command),
            "kernel_revision": None,
        }
        subject = Subject("exec", {"work": work | {"command": list(command)}}, bool(library))
        sys.stdout.flush()
        return launch_and_store(session, store, subject, line, stdout=stdout)


def check_command(session: Session, command: Sequence[str]) -> bool:
    """Refuse a command that cannot run as this job. Say whether it is linked to the job's MPI."""
    if _is_launch_line(command) and not isinstance(session.launcher, OwnLine):
        remedy = "Leave it out, since eemark starts the ranks; or give --launcher none."
        raise InputError("every rank would start a launcher", place=command[0], remedy=remedy)
    programs = filter(None, map(shutil.which, command))
    return sum(_is_linked_to(session.mpi, each) for each in programs) > 0


def _is_launch_line(command: Sequence[str]) -> bool:
    return Path(command[0]).name.startswith((*MPIEXECS, "srun"))


def _program_name(command: Sequence[str]) -> str:
    started = filter(shutil.which, command[1:]) if _is_launch_line(command) else iter(())
    return Path(next(started, command[0])).name


def _fingerprint(program: str, command: Sequence[str]) -> str:
    """The words alone would be the same for a rebuilt program, or for another file as input."""
    contents = []
    for path in (Path(program), Path("/dev/stdin")):
        with suppress(OSError):
            if path.is_file():
                contents.append(checksum(path))
    return digest(*command, contents)


def _is_linked_to(mpi: Mpi, program: str) -> bool:
    """Refuse another MPI's program: it could run as N jobs of one rank, and still exit 0."""
    if not (linked := _LINKED_MPI.search(run_tool(["ldd", program])[1])):
        return False
    abi = "openmpi" if linked[2] in ("20", "40") else "mpich"
    if abi != mpi.abi:
        theirs = "Open MPI" if abi == "openmpi" else "MPICH"
        cause = f"built for {theirs} ({linked[1]}), but this job uses {mpi.version}"
        remedy = "Name the program's own mpicc with --mpi."
        if is_bundled(Path(linked[3])):
            remedy = "It was built with the mpicc that comes with eemark: give --mpi bundled."
        raise InputError(cause, place=program, remedy=remedy)
    return True
