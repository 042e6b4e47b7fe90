import pytest

from execution.kit import Site
from support.services import IMAGE, require_sandbox


@pytest.fixture
def site():
    server = Site()
    yield server
    server.stop()


@pytest.fixture
def sandbox(request, project):
    require_sandbox(request.param)
    project.configure(run={"sandbox": request.param} | ({"image": IMAGE} if request.param == "docker" else {}))
    return request.param
