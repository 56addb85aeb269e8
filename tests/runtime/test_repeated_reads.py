"""A request that the API server answers with a 500."""

from collections import Counter

import pytest

from compliance_operator.runtime.client import connect
from compliance_operator.runtime.credentials import ambient
from compliance_operator.runtime.transport import ApiError
from compliance_operator.store.kinds import SCANS
from tests.faults.proxy import Proxy, refusal


async def test_a_read_is_repeated_twice_and_a_write_is_not(control_plane):
    calls, failures = Counter(), 2

    async def fail_at_first(call, forward):
        calls[call.method] += 1
        return refusal(500, "InternalError") if calls[call.method] <= failures else await forward()

    async with (
        Proxy(control_plane).running() as proxy,
        connect(ambient(str(proxy.kubeconfig(control_plane.admin_token)))) as client,
    ):
        with proxy.applying(fail_at_first):
            assert await client.serves(SCANS)
            calls, failures = Counter(), 3
            with pytest.raises(ApiError, match="injected"):
                await client.get(SCANS, "absent")
            with pytest.raises(ApiError, match="injected"):
                await client.delete(SCANS, "absent")

    assert calls == {"GET": 3, "DELETE": 1}
