"""From a wheel, in another folder, as an ordinary user."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

import pytest

from eemark import load_result
from tests.support import NOBODY, ROOT, require


@pytest.fixture(scope="module")
def installed():
    with tempfile.TemporaryDirectory(prefix="eemark test ") as name:
        line = [
            sys.executable,
            "-m",
            "hatchling",
            "build",
            "--target",
            "wheel",
            "--directory",
            name,
        ]
        subprocess.run(line, cwd=ROOT, check=True, capture_output=True)
        with zipfile.ZipFile(next(Path(name).glob("*.whl"))) as wheel:
            wheel.extractall(Path(name, "site"))
        Path(name).chmod(0o777)
        yield Path(name)


def as_ordinary_user(spare):
    """Python may lie in root's home. A mount namespace shows it, and no more, to the user."""
    if os.geteuid() != 0:
        return []
    if subprocess.run([require("unshare"), "--mount", "true"]).returncode:
        pytest.skip("cannot make a mount namespace here")
    needed = [Path(sys.base_prefix), Path(sys.prefix)]
    closed = {up for path in needed for up in path.parents if not up.stat().st_mode & 1}
    steps = [["mkdir", "-p", spare / str(n)] for n in range(2)]
    steps += [["mount", "--bind", path, spare / str(n)] for n, path in enumerate(needed)]
    steps += [["mount", "-t", "tmpfs", "none", up] for up in closed if not closed & {*up.parents}]
    for n, path in enumerate(needed):
        steps += [["mkdir", "-p", path], ["mount", "--bind", spare / str(n), path]]
    script = " && ".join([*(shlex.join(map(str, step)) for step in steps), 'exec "$@"'])
    drop = [require("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return ["unshare", "--mount", "sh", "-c", script, "sh", *drop]


def test_quick_runs_in_any_folder(installed, mpi, tmp_path):
    environment = {
        "PATH": os.defpath,
        "HOME": str(installed),
        "EEMARK_STATE_DIR": str(installed / "state"),
        "PYTHONPATH": f"{installed / 'site'}:{sysconfig.get_path('purelib')}",
    }
    line = [
        sys.executable,
        "-m",
        "eemark",
        "run",
        "quick",
        "--set",
        "general.size=4M",
        "--mpi",
        mpi,
    ]
    output = installed / Path(mpi).name
    subprocess.run(
        [*as_ordinary_user(tmp_path), *line, "-o", output],
        cwd=installed,
        env=environment,
        check=True,
    )
    assert load_result(output).scores.combined > 0
    assert output.stat().st_uid != 0
    assert list(installed.glob(".cache/eemark/engine-*"))
    assert list(installed.glob("site/eemark/_shipped/profiles/campaigns/*.toml"))
