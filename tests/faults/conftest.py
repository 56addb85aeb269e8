from functools import partial

import pytest

from tests.cluster.kubelet import Behaviour
from tests.faults.leaks import assert_nothing_leaked, assert_settled
from tests.faults.proxy import Proxy


@pytest.fixture
async def proxy(cluster):
    """Every scenario has it, and so ends by showing that nothing leaked and that the operator has settled."""
    cluster.kubelets.behaviour.default_factory = partial(Behaviour, all_pass=True)
    async with Proxy(cluster.control_plane).running() as proxy:
        yield proxy
        await assert_nothing_leaked(cluster)
        await assert_settled(cluster, proxy)


@pytest.fixture
def start(cluster, proxy):
    """Starts an operator behind the proxy. It takes what `Cluster.start_operator` does."""

    def start(*flags, **options):
        return cluster.start_operator(*flags, kubeconfig=proxy.kubeconfig(cluster.operator_token), **options)

    return start


@pytest.fixture
async def operator(cluster, start):
    """With its default settings, and three nodes."""
    await cluster.add_three_nodes()
    return await start()
