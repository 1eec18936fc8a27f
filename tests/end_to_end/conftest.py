import pytest
from reviews_example import write_classifier
from support import run_json


@pytest.fixture(scope="session")
def real_library():
    return run_json("doctor")["target"]["path"]


@pytest.fixture(scope="session")
def real_run(tmp_path_factory):
    """A finished run on the real ONNX Runtime, and its summary."""
    folder = tmp_path_factory.mktemp("real") / "run"
    return folder, run_json("fuzz", "compiler", "--cases", 2500, "--seed", 1, "--out", folder)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """A small model of texts."""
    return write_classifier(tmp_path_factory.mktemp("reader"), "GRU")
