import pytest
from jostle.workers.protocol import loading


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with loading():
        return (yield)
