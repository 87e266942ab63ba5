"""From a wheel, in another folder, as an ordinary user."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

import pytest

from eemark import load_result
from tests.support import ROOT

NOBODY = 65534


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


def as_ordinary_user():
    """Root keeps the right to read, since Python itself may be installed in root's home."""
    if os.geteuid() != 0:
        return []
    if not shutil.which("setpriv"):
        pytest.skip("setpriv is not installed")
    keep = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *keep]


def test_quick_runs_in_any_folder(installed, mpi):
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
        [*as_ordinary_user(), *line, "-o", output], cwd=installed, env=environment, check=True
    )
    assert load_result(output).scores.combined > 0
    assert output.stat().st_uid != 0
    assert list(installed.glob(".cache/eemark/engine-*"))
    assert list(installed.glob("site/eemark/_shipped/profiles/campaigns/*.toml"))
