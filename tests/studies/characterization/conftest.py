import json

import pytest

from eemark.cli.main import main
from eemark.studies.characterization.file import write_machine_file
from tests.studies.characterization.machines import fitted


@pytest.fixture
def machine_file(tmp_path):
    write_machine_file(tmp_path / "machine.toml", *fitted())
    return tmp_path / "machine.toml"


@pytest.fixture
def characterize(capsys):
    """Runs the command in this process, for a person and then for a script."""

    def call(*arguments, status=0):
        words = ["characterize", *map(str, arguments)]
        assert main(words) == status, capsys.readouterr().err
        call.text = "".join(capsys.readouterr())
        if status:
            return call.text
        assert main([*words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return call
