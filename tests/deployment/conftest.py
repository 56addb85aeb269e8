import secrets

import pytest


@pytest.fixture
def namespace(control_plane):
    name = f"hooks-{secrets.token_hex(4)}"
    control_plane.kubectl("create", "namespace", name)
    yield name
    control_plane.kubectl("delete", "namespace", name, "--wait=false")
