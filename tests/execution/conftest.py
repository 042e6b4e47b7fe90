import pytest

from execution.kit import Site


@pytest.fixture
def site():
    server = Site()
    yield server
    server.stop()
