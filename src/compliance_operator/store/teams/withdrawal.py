"""Take away the reports that nothing will renew, since `kubectl get` would show them as they were for ever."""

from compliance_operator.runtime.client import Client
from compliance_operator.store.kinds import HEARTBEATS, NAMESPACE_REPORTS


async def withdraw(client: Client, scan_name: str) -> None:
    """The heartbeat goes last, since it is how the rest is found again."""
    listed = client.items(NAMESPACE_REPORTS, fields=f"metadata.name={scan_name}", metadata_only=True, size=50)
    for namespace in [each["metadata"]["namespace"] async for each in listed]:
        await client.delete(NAMESPACE_REPORTS.within(namespace), scan_name)
    await client.delete(HEARTBEATS, scan_name)
