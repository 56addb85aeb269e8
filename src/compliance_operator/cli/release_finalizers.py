"""Stop the operator, and detach every run from its scan, so that the runs stay even if the scans are deleted too.
Then take away the namespaces' reports, which nothing would renew, and the finalizer that version 0.1.0 put on scans.

An operator that is installed later gives each run back to the scan of its name, and makes the reports again.
"""

import argparse
import asyncio

from compliance_operator.api.names import FINALIZER
from compliance_operator.cli.common.cluster import add_cluster_arguments, with_cluster
from compliance_operator.core.errors import CommandError
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import PODS, Json, Resource
from compliance_operator.runtime.transport import ApiError
from compliance_operator.store import custody
from compliance_operator.store.kinds import HEARTBEATS, RESULTS, SCANS
from compliance_operator.store.teams.withdrawal import withdraw

_DEPLOYMENTS = Resource("apps/v1", "deployments", "Deployment")
_NOT_ENDED = "status.phase!=Failed,status.phase!=Succeeded"
_POLL_SECONDS = 0.5
_PASSES = 10
_WITHDRAWAL_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", required=True, help="the operator's namespace")
    parser.add_argument("--deployment", default="compliance-operator", help="its Deployment (default: %(default)s)")
    parser.add_argument(
        "--wait", type=float, default=60, metavar="SECONDS", help="for its pods to end (default: %(default)s)"
    )
    add_cluster_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    async def release(client: Client) -> int:
        await _stop_operator(client, arguments.namespace, arguments.deployment, arguments.wait)
        if detached := await _detach_runs(client):
            print(f"Runs detached: {detached}.")
        await _withdraw_reports(client)
        return await _release_scans(client)

    print(f"Scans released: {with_cluster(arguments, release)}.")
    return 0


async def _stop_operator(client: Client, namespace: str, name: str, seconds: float) -> None:
    """While it runs, it undoes what this command does."""
    try:
        scale = await client.patch(_DEPLOYMENTS.within(namespace), name, {"spec": {"replicas": 0}}, "scale")
    except ApiError as error:
        if error.status != 404:
            raise
        print(f"There is no Deployment {name} in {namespace} to stop.")
        return
    # The Deployment stops counting a pod as soon as it is told to end, so ask for the pods themselves.
    pods, selector = PODS.within(namespace), scale["status"]["selector"]
    try:
        async with asyncio.timeout(seconds):
            while [pod async for pod in client.items(pods, labels=selector, fields=_NOT_ENDED)]:
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        # A pod on a dead node never ends, and must not block an uninstall.
        print(f"A pod of {name} is still there after {seconds:g} s. If it is running, run this command again.")


async def _detach_runs(client: Client) -> int:
    detached = 0
    for _ in range(_PASSES):
        try:
            if not (owned := [run for run in await custody.kept_runs(client) if run.owner_uids]):
                return detached
            for run in owned:
                await custody.hand_over(client, run, None)
                detached += 1
        except ApiError as error:
            if error.status == 404 and not await client.serves(RESULTS):
                return detached  # the CRD was deleted first
            if error.status not in (404, 409):  # the next list shows what became of it
                raise
    raise CommandError("the runs keep changing: an operator is still running")


async def _withdraw_reports(client: Client) -> None:
    """They are only copies, so one that will not go must not block an uninstall."""
    try:
        async with asyncio.timeout(_WITHDRAWAL_SECONDS):
            for name in [each["metadata"]["name"] async for each in client.items(HEARTBEATS, metadata_only=True)]:
                await withdraw(client, name)
    except (ApiError, TimeoutError):
        if await client.serves(HEARTBEATS):
            print("Some namespaces still have a report. `kubectl delete findings --all -A` takes them away.")


async def _release_scans(client: Client) -> int:
    released = 0
    for _ in range(_PASSES):
        held = await _held_scans(client)
        if not held:
            return released
        for metadata in held:
            others = [finalizer for finalizer in metadata["finalizers"] if finalizer != FINALIZER]
            patch = {"metadata": {"finalizers": others, "resourceVersion": metadata["resourceVersion"]}}
            try:
                await client.patch(SCANS, metadata["name"], patch)
                released += 1
            except ApiError as error:
                if error.status not in (404, 409):  # the next list shows what became of it
                    raise
    raise CommandError("the finalizers keep coming back: an operator is still running")


async def _held_scans(client: Client) -> list[Json]:
    try:
        scans = [scan["metadata"] async for scan in client.items(SCANS, metadata_only=True)]
    except ApiError as error:
        if error.status != 404:
            raise
        return []  # the CRD was deleted first
    return [metadata for metadata in scans if FINALIZER in metadata.get("finalizers", ())]
