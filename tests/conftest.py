import pytest

from compliance_operator.runtime.client import connect
from compliance_operator.runtime.credentials import ambient
from tests.cluster.cluster import Cluster
from tests.cluster.control_plane import ControlPlane
from tests.cluster.kubelet import Kubelets

SERVER_FIXTURES = {"control_plane", "planes", "browser"}
SERVER_CLASSES = {"ControlPlane", "S3Server"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test needs a server if one of its fixtures is one, or if its module starts its own.

    Tests that share servers go to one process: those of a module, and all those of the certificates' two clusters.
    """
    for item in items:
        group = "certificates" if "planes" in item.fixturenames else item.module.__name__
        item.add_marker(pytest.mark.xdist_group(group))
        if SERVER_FIXTURES & {*item.fixturenames} or SERVER_CLASSES & vars(item.module).keys():
            item.add_marker("server")


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    """With the chart installed. Each test process has its own."""
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        plane.install_chart("policyReports.enabled=true")
        plane.start_controller_manager()
        yield plane


@pytest.fixture(scope="session")
def operator_token(control_plane):
    return control_plane.token_of("compliance-operator")


@pytest.fixture
async def api(control_plane):
    async with connect(ambient(str(control_plane.kubeconfig))) as client:
        yield client


@pytest.fixture
async def cluster(control_plane, api, operator_token, tmp_path):
    """No nodes and no operator yet."""
    async with Kubelets(control_plane, api).running() as kubelets:
        cluster = Cluster(control_plane, api, kubelets, tmp_path, operator_token)
        yield cluster
        await cluster.clear()
        for operator in cluster.operators:
            print(operator.log[-6000:])


@pytest.fixture
async def running(cluster):
    """The nodes cp-1, worker-1 and worker-2, and an operator."""
    await cluster.add_three_nodes()
    await cluster.start_operator()
    return cluster
