"""Install the pinned Kubernetes programs from conda-forge into the folder given. Needs no root."""

import asyncio
import sys
from pathlib import Path

import rattler

PACKAGES = [
    "kubernetes-server ==1.34.3",
    "kubernetes-node ==1.34.3",
    "kubernetes-client ==1.34.3",
    "kubernetes-helm ==4.2.0",
    "kustomize ==5.8.1",
    "etcd ==3.4.16",
    "prometheus ==2.34.0",
    "jq ==1.8.1",
]


async def install(prefix: Path) -> None:
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1])))
