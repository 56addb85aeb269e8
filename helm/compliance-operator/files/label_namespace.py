"""Let scan pods past Pod Security. A chart cannot own the namespace that it is installed in, so a hook labels it."""

import asyncio
import sys

from compliance_operator.runtime.client import connect
from compliance_operator.runtime.credentials import ambient
from compliance_operator.runtime.resources import NAMESPACES

ENFORCE = "pod-security.kubernetes.io/enforce"
LABELS = {f"pod-security.kubernetes.io/{mode}": "privileged" for mode in ("enforce", "audit", "warn")}


async def label(name):
    async with connect(ambient()) as client:
        metadata = (await client.get(NAMESPACES, name))["metadata"]
        if ENFORCE in metadata["labels"]:
            print(f"The namespace {name} keeps its Pod Security level, {metadata['labels'][ENFORCE]}.")
            return
        patch = {"labels": LABELS | metadata["labels"], "resourceVersion": metadata["resourceVersion"]}
        await client.patch(NAMESPACES, name, {"metadata": patch})
        print(f"The namespace {name} now has the Pod Security level privileged.")


asyncio.run(label(sys.argv[1]))
