"""What `approve` and `reject` share: showing a request, and deciding exactly what was shown."""

import argparse
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from pydantic import ValidationError

from compliance_operator.api.request import ComplianceExceptionRequest, Decision
from compliance_operator.cli.common.cluster import add_cluster_arguments, user_of
from compliance_operator.core.errors import CommandError
from compliance_operator.core.results.seal import sha256
from compliance_operator.core.text.printable import one_line
from compliance_operator.core.text.streams import columns
from compliance_operator.core.text.words import counted, timestamp
from compliance_operator.engine.rules.catalog import Catalog
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import Json
from compliance_operator.runtime.transport import ApiError
from compliance_operator.store.kinds import REQUESTS

_ATTEMPTS = 5


class Asked(NamedTuple):
    """A request, and the user who looks at it."""

    request: ComplianceExceptionRequest
    user: str

    @property
    def digest(self) -> str:
        """It differs after any edit of the spec, and for another request of the same name."""
        return sha256(f"{self.request.metadata.uid} {self.request.metadata.generation}".encode())[:16]


def add_request_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the ComplianceExceptionRequest")
    parser.add_argument("-n", "--namespace", required=True, type=str.lower, metavar="NS", help="its namespace")
    add_cluster_arguments(parser)


async def undecided(client: Client, namespace: str, name: str) -> Asked:
    """The API server would refuse these too. This says so before anyone reads the request."""
    if not namespace or not name or not (found := await client.get(REQUESTS.within(namespace), name)):
        raise CommandError(f"there is no request {namespace}/{name}; `kubectl get cexr -A` lists them")
    request, user = _read(found), await user_of(client)
    if decision := request.decision:
        raise CommandError(f"{decision.by} has already {decision.outcome.lower()} {request.key}")
    if request.spec.requested_by == user:
        raise CommandError(f"you, {user}, asked for {request.key}, and nobody decides their own request")
    return Asked(request, user)


def in_words(request: ComplianceExceptionRequest) -> Iterator[str]:
    """All of it, and each text on one line, so that none can pass for another field."""
    spec, titles = request.spec, _titles(request.spec.benchmark)
    days = (spec.expires - datetime.now(UTC)).total_seconds() / 86400
    lasts = f"in {counted(round(days), 'day')}" if days > 0 else "past"
    objects = [each.within(request.metadata.namespace) for each in spec.objects]
    for pattern in objects:
        yield one_line(str(pattern)) + "\n"
        yield from (f"    {one_line(fault)}\n" for fault in pattern.accepts)
    # Last, so that a long list cannot push it off the screen.
    yield "\n"
    rows = [
        ("Request:", f"{request.key}, for the {counted(len(objects), 'object')} above"),
        ("Asked by:", spec.requested_by),
        ("Benchmark:", spec.benchmark),
        *(("Check:", f"{each} {titles.get(each.lower(), '')}") for each in spec.check_ids),
        ("Owner:", spec.owner),
        ("Expires:", f"{timestamp(spec.expires)} ({lasts})"),
        ("Reason:", spec.reason),
    ]
    yield from columns(rows)


async def decide(client: Client, asked: Asked, outcome: Literal["Approved", "Rejected"], reason: str = "") -> None:
    decision = Decision(outcome=outcome, by=asked.user, generation=asked.request.metadata.generation, reason=reason)
    for attempts_left in reversed(range(_ATTEMPTS)):
        found = await unchanged(client, asked)
        # With its resourceVersion, so that nothing comes between that look and this write.
        found["status"] = found.get("status", {}) | {"decision": decision.stored()}
        try:
            await client.replace(REQUESTS.within(asked.request.metadata.namespace), found, "status")
            return
        except ApiError as error:
            if error.status != 409 or not attempts_left:
                raise


async def unchanged(client: Client, asked: Asked) -> Json:
    """The request as it is stored now, if that is still the one that was shown."""
    shown = asked.request.metadata
    found = await client.get(REQUESTS.within(shown.namespace), shown.name)
    if not found or (found["metadata"]["uid"], found["metadata"]["generation"]) != (shown.uid, shown.generation):
        raise CommandError(f"{asked.request.key} was changed or deleted after it was shown: look at it again")
    return found


def _read(found: Json) -> ComplianceExceptionRequest:
    try:
        return ComplianceExceptionRequest.model_validate(found)
    except ValidationError as error:
        raise CommandError(f"cannot read {'.'.join(map(str, error.errors()[0]['loc']))} of the request") from None


def _titles(benchmark: str) -> dict[str, str]:
    catalog = Catalog.load()
    rows = catalog.benchmark(benchmark).rows if benchmark.lower() in catalog.benchmark_names else ()
    return {row.text.id.lower(): row.text.description for row in rows}
