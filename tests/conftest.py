import contextlib
import json
import os
from pathlib import Path

import pytest
from jostle.workers.protocol import loading


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with loading():
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def forget_saved_sets(tmp_path_factory):
    """Or else `jostle score` would refuse the examples' data from then on."""
    yield
    home = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    for file in Path(os.environ.get("JOSTLE_CACHE", home / "jostle")).glob("saved-sets/*.json"):
        with contextlib.suppress(FileNotFoundError):
            folder = Path(os.fsdecode(bytes(json.loads(file.read_text())["folder"])))
            if folder.is_relative_to(tmp_path_factory.getbasetemp()):
                file.unlink()
