"""`eemark report`, as a user calls it."""

import json
import shutil
from pathlib import Path

import pytest

from eemark._base.errors import InputError
from eemark.cli.main import command_parser
from eemark.report.write import render
from tests.report.support import report


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the command in this process, which has matplotlib loaded already."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        args = command_parser("report").parse_args(list(map(str, arguments)))
        assert args.main(args) == 0

    return run


def test_the_page_is_the_same_from_anywhere_and_needs_no_mpi(eemark, traced, tmp_path):
    shutil.copytree(traced, tmp_path / "moved")
    (tmp_path / "matplotlibrc").write_text("font.size: 20\ntext.usetex: True\n")
    elsewhere = {"TZ": "Asia/Tokyo", "PYTHONHASHSEED": "7", "PATH": "", "MPI4PY_LIBMPI": "/none"}
    printed = eemark("report", "moved", env=elsewhere).stdout
    assert "imbalanced took" in printed and printed.endswith("Wrote report.html\n")
    page = (tmp_path / "report.html").read_bytes()
    assert page == render(report(traced), "html")
    assert str(traced.parent).encode() not in page


def test_figures_repeat_and_go_to_a_file_or_a_folder(command, traced):
    shutil.copytree(traced, "run", ignore=shutil.ignore_patterns("trace"))
    command("run", "-o", "all.pdf")
    command("run", "--format", "svg")
    assert Path("all.pdf").read_bytes() == render(report("run"), "pdf")
    assert b"CreationDate" not in Path("all.pdf").read_bytes()
    names = sorted(path.name for path in Path("figures").iterdir())
    assert names == ["power.svg", "ranks.svg"]


@pytest.mark.parametrize(
    ("options", "file", "start"),
    [
        (["-o", "new/a.CSV"], "new/a.CSV", "machine,workload,runtime,source"),
        (["-o", "a.md", "--title", "Tender"], "a.md", "# Tender\n"),
        (["-o", "a.txt", "--format", "tex"], "a.txt", "% Tables by eemark"),
        (["--format", "json"], "report.json", '{\n "format": 1'),
    ],
)
def test_the_suffix_or_the_option_chooses_the_format(command, traced, options, file, start):
    command(traced, *options)
    assert Path(file).read_text().startswith(start)


def test_json_prints_one_object_and_writes_nothing(command, traced, capsys, tmp_path):
    command(traced, "--json")
    printed = json.loads(capsys.readouterr().out)
    assert (
        printed["runs"][0]["joules"] == json.loads((traced / "result.json").read_text())["joules"]
    )
    assert printed["files"] == list(tmp_path.iterdir()) == []


def test_a_dash_is_standard_output(command, traced, capsys):
    command(traced, "-o", "-", "--format", "csv")
    assert capsys.readouterr().out.encode() == render(report(traced), "csv")


def test_a_report_replaces_a_report_and_never_a_result(command, study):
    folder = study("a", "baseline", 1, 100)
    for name in ("report.json", "report.csv") * 2:
        command(folder, "-o", folder / name)
    before = (folder / "000" / "result.json").read_bytes()
    with pytest.raises(InputError, match="lies among the results"):
        command(folder, "-o", folder / "000" / "result.json")
    assert (folder / "000" / "result.json").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "a.docx"], "cannot tell the format"),
        (["-o", "file/a.md"], "cannot write here"),
        (["-o", "-"], "takes one format"),
        (["nowhere"], "no such file or folder"),
        (["offer.tar.gz"], "not a submission"),
        (["--tariff", "0.2"], "for submissions"),
        (["--close-ups", "-1"], "whole number"),
    ],
)
def test_mistakes_are_explained(command, traced, options, cause):
    Path("file").touch()
    with pytest.raises(InputError, match=cause):
        command(traced, *options)
