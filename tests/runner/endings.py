"""Finding a run's processes, and what it left behind."""

from contextlib import suppress
from pathlib import Path

from eemark import load_result
from tests.support import wait_for


def processes_of(eemark):
    """Return the command lines, by process id, of all that this test's commands started."""
    tag = f"EEMARK_STATE_DIR={eemark.environment['EEMARK_STATE_DIR']}\0".encode()
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if tag in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_text()
    return found


def find_ranks(eemark):
    lines = processes_of(eemark)
    return [pid for pid, line in lines.items() if "runner.rank" in line and "shim" not in line]


def find_agent(driver):
    children = Path(f"/proc/{driver}/task/{driver}/children").read_text().split()
    return next(int(pid) for pid in children if "agent" in Path(f"/proc/{pid}/cmdline").read_text())


def assert_nothing_left(eemark):
    """No process, no scratch file, and no result that does not open."""
    wait_for(lambda: not processes_of(eemark), "the run's processes to end")
    assert not list(eemark.folder.glob("eemark-scratch-*"))
    for folder in eemark.folder.glob("results/*"):
        assert not load_result(folder).complete
