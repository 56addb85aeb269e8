import asyncio
import json
import re
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from compliance_operator.api.certificate import MAX_TARGET_ROWS
from compliance_operator.certificates.names import CERTIFICATES
from tests.certificates.pki import issue
from tests.certificates.world import WILDCARD
from tests.cluster.waiting import eventually

TARGETS = 2000


def of_usual_size(days):
    authority = issue(subject="CA", ca=True, days=900, key=rsa.generate_private_key(65537, 4096))
    return issue(WILDCARD, days=days, issuer=authority, key=rsa.generate_private_key(65537, 2048))


@pytest.mark.slow
@pytest.mark.parametrize("where", ["local", "member"])
async def test_two_thousand_targets_fit_128_mib_and_a_small_status(world, where, record_property):
    site, old = getattr(world, where), of_usual_size(5)
    namespaces = [await site.add_namespace() for _ in range(100)]
    # As kubectl apply leaves it: even the watch of metadata carries a copy of each Secret.
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"data": old.data})}
    numbers = iter(range(TARGETS))

    async def fill():
        for number in numbers:
            name, namespace = f"app-{number}", namespaces[number % len(namespaces)]
            await site.add_ingress(name, f"{name}.example.com", namespace=namespace)
            await site.add_secret(name, old.data, namespace=namespace, annotations=applied)

    await asyncio.gather(*(fill() for _ in range(8)))
    await site.add_target("zz-locked", old, immutable=True)
    await world.join()
    controller = await world.start("--log-level=info")
    await world.create()
    for pair in (of_usual_size(90), of_usual_size(180)):
        await world.set_source(pair)

        async def is_reported(pair=pair):
            return (await world.api.get(CERTIFICATES, "wildcard")).get("status", {}).get("notAfter") == pair.not_after

        await eventually(is_reported, 600)
        status = await world.counts_are(current=TARGETS, leftAlone=1)
        assert len(await site.holders(pair)) == TARGETS

    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{controller.process.pid}/status").read_text())[1]) / 1024
    size = len(json.dumps(status, separators=(",", ":"))) / 1024
    record_property("peak_mib", round(peak, 1))
    print(f"{where}: peak RSS {peak:.1f} MiB, status {size:.1f} KiB")
    assert peak < 128
    assert size < 64
    assert (len(status["targets"]), status["targets"][0]["secretName"]) == (MAX_TARGET_ROWS, "zz-locked")
    assert "200 of 2,001 are listed" in (await world.cli("show", "wildcard")).stdout
