"""Whether the API server vouches for the names in requests and approvals."""

from datetime import datetime, timedelta

from compliance_operator.api.names import GROUP
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import ADMISSION_BINDINGS, ADMISSION_POLICIES

# The chart makes them, each with a binding of the same name.
_POLICIES = (f"requests.{GROUP}", f"approvals.{GROUP}")
# An API server looks for new policies once a second, and times are cut to whole seconds.
_TAKES_EFFECT = timedelta(seconds=3)


async def names_enforced_since(client: Client) -> datetime | None:
    """None if one of the chart's policies is missing or unbound, as before Kubernetes 1.30."""
    found = []
    for name in _POLICIES:
        if not (policy := await client.get(ADMISSION_POLICIES, name, metadata_only=True)):
            return None
        binding = await anext(client.items(ADMISSION_BINDINGS, fields=f"metadata.name={name}"), None)
        if not binding or "Deny" not in binding["spec"]["validationActions"]:
            return None
        found += [policy, binding]
    return max(datetime.fromisoformat(each["metadata"]["creationTimestamp"]) for each in found) + _TAKES_EFFECT
