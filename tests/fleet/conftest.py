import tempfile
from contextlib import closing
from pathlib import Path

import docker
import pytest


@pytest.fixture
def engine():
    with closing(docker.from_env()) as client:
        yield client


@pytest.fixture
def short_path():
    """For Unix sockets, whose paths are limited to about 100 bytes."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def light_cluster(own_cluster):
    """Makes a server whose workers use bubblewrap, for faults that do not concern Docker."""
    return lambda **env: own_cluster(RUNYARD_SANDBOX="bubblewrap", **env)
