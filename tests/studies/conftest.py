import pytest

from tests.conftest import make_eemark
from tests.studies.made_up import Maker


@pytest.fixture(scope="session")
def make(tmp_path_factory, build_dir):
    eemark = make_eemark(tmp_path_factory.mktemp("model-run"), build_dir)
    return Maker(eemark.json("run", eemark.profile("copy_double"), "-n", 1, "--meter", "model"))
