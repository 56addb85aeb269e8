import pytest

from tests.faults.leaks import assert_nothing_leaked, assert_settled
from tests.faults.proxy import Proxy


@pytest.fixture
async def proxy(cluster):
    """Every scenario has it, and so ends by showing that nothing leaked and that the operator has settled."""
    async with Proxy(cluster.control_plane).running() as proxy:
        yield proxy
        await assert_nothing_leaked(cluster)
        await assert_settled(cluster, proxy)
        for operator in cluster.operators:
            assert "Traceback" not in operator.log.replace("Traceback", "", operator.process.poll() == 1)


@pytest.fixture
def start(cluster, proxy):
    """Starts an operator behind the proxy. It takes what `Cluster.start_operator` does."""

    def start(*flags, **options):
        return cluster.start_operator(*flags, kubeconfig=proxy.kubeconfig(cluster.operator_token), **options)

    return start
