import pytest

from e2e.support import release


@pytest.fixture(scope="package", autouse=True)
def short_grace_period():
    """So that a node that cannot start gives up its slot in less than the default two minutes."""
    with release.upgraded("scanJob.startGracePeriod=30s"):
        yield
