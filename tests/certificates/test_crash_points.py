"""A certificate's life ends the same, wherever the controller is killed."""

from functools import partial

import pytest

from compliance_operator.certificates.names import CERTIFICATES
from compliance_operator.runtime.resources import SECRETS
from tests.certificates.pki import issue
from tests.certificates.world import WILDCARD
from tests.faults.crash_points import CrashDriver, Life

pytestmark = pytest.mark.slow


class CertificateLife:
    def __init__(self, world):
        self.world, self.sites = world, (world.local, world.member)
        self.old, self.first, self.renewed = (issue(WILDCARD, days=days) for days in (5, 90, 180))

    async def create(self):
        for site in self.sites:
            await site.clear()
            await site.add_target("stale", self.old)
            await site.add_target("locked", self.old, immutable=True)
            await site.add_ingress("missing", "missing.example.com")
        await self.world.set_source(self.first)
        await self.world.create()
        await self.world.counts_are(current=4, leftAlone=2)

    async def rotate(self):
        await self.world.set_source(self.renewed)
        await self.world.status_when(lambda status: status["notAfter"] == self.renewed.not_after)
        for site in self.sites:
            assert {name for _, name in await site.holders(self.renewed)} == {"stale", "missing"}

    async def delete(self):
        await self.world.api.delete(CERTIFICATES, "wildcard")

    async def state(self):
        """All that is stored but Events, which a crash may lose."""
        certificate = await self.world.api.get(CERTIFICATES, "wildcard")
        status = certificate and certificate["status"] | {"lastSyncTime": ""}
        for condition in status["conditions"] if status else ():
            del condition["lastTransitionTime"]
        secrets = [
            (item["metadata"]["name"], item["metadata"].get("annotations"), item["data"])
            for site in self.sites
            async for item in site.api.items(SECRETS.within(site.namespace))
        ]
        return status, secrets


def detail(call):
    if call.resource == "events":
        return f"{call.body['reason']} {call.body['message'].split()[-1]}"
    return call.request.path.split("/")[4] + "/" + call.name if call.resource == "secrets" else call.name


async def test_every_crash_point(world, proxy, member_proxy, record_property):
    # One list of rules, so that the driver sees the writes to both clusters.
    member_proxy.rules, member_proxy.calls = proxy.rules, proxy.calls
    life = CertificateLife(world)
    steps = {step.__name__: step for step in (life.create, life.rotate, life.delete)}
    start = partial(world.start, kubeconfig=proxy.kubeconfig(world.controllers.token), wait=False)
    driver = CrashDriver(proxy, Life(steps, life.state, detail), start)

    record_property("crash_points", await driver.run())
    print(len(driver.hit), "points in", driver.lives, "lives")

    assert sorted(driver.hit) == sorted(driver.points)
    assert sum(" secrets " in point.write for point in driver.points) == 16
