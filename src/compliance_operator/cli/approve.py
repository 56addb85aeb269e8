"""Show what a team's request asks, and approve it if you say yes. The operator
then makes the waiver, which records who asked and who approved. You must have
the right to create exceptions, and the request must not be your own.

examples:
  kubectl get complianceexceptionrequests --all-namespaces
  %(prog)s -n shop waive-cis-1.12-5.2.2-shop-3fa9c1
"""

import argparse
import asyncio
import sys
import time
from datetime import UTC, datetime

from compliance_operator.api.request import ComplianceExceptionRequest
from compliance_operator.cli.common.cluster import with_cluster
from compliance_operator.cli.common.output import write
from compliance_operator.cli.common.requests import (
    Asked,
    add_request_arguments,
    decide,
    in_words,
    unchanged,
    undecided,
)
from compliance_operator.core.errors import CommandError
from compliance_operator.core.text.printable import one_line
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.transport import ApiError
from compliance_operator.store.kinds import EXCEPTIONS

_OPERATOR_SECONDS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_request_arguments(parser)
    parser.add_argument("--digest", help="approve with no question, if it is still the request shown with this digest")


def run(arguments: argparse.Namespace) -> int:
    async def look(client: Client) -> tuple[Asked, bool]:
        asked = await undecided(client, arguments.namespace, arguments.name)
        return asked, await _has_exception(client, asked.request)

    asked, replaces = with_cluster(arguments, look)
    request = asked.request
    replacing = [f"\nIt takes the place of the exception {request.exception_name}.\n"] * replaces
    write("-", [*in_words(request), *replacing])
    if request.spec.expires <= datetime.now(UTC):
        raise CommandError(f"{request.key} has expired: reject it, or have the team ask again")
    if request.status.phase == "Blocked" and request.status.observed_generation == request.metadata.generation:
        raise CommandError(f"{request.key} is blocked. {request.status.message}")
    if arguments.digest is None:
        _ask(asked)
    elif arguments.digest != asked.digest:
        raise CommandError(f"{request.key} is not what was shown with that digest: look at it again")
    write("-", [with_cluster(arguments, lambda client: _approve(client, asked))])
    return 0


async def _has_exception(client: Client, request: ComplianceExceptionRequest) -> bool:
    try:
        exception = await client.get(EXCEPTIONS, request.exception_name)
    except ApiError as error:
        if error.status == 403:
            return bool(request.status.exception)
        raise
    return exception is not None and "approval" in exception["spec"]


def _ask(asked: Asked) -> None:
    print(one_line(f"Approve it as {asked.user}? [y/N]"), end=" ", file=sys.stderr, flush=True)
    answer = sys.stdin.buffer.readline(100)
    if not answer.endswith(b"\n") or not sys.stdin.isatty():
        print(file=sys.stderr)
    if answer.strip().lower() not in (b"y", b"yes"):
        raise CommandError(f"nothing was approved. To approve just this later, add --digest {asked.digest}")


async def _approve(client: Client, asked: Asked) -> str:
    await decide(client, asked, "Approved")
    deadline = time.monotonic() + _OPERATOR_SECONDS
    while time.monotonic() < deadline:
        now = ComplianceExceptionRequest.model_validate(await unchanged(client, asked))
        status = now.status
        if now.is_settled:
            return one_line(f"{status.message} The exception {status.exception} applies from the next run on.") + "\n"
        if status.phase == "Blocked" and status.observed_generation == now.metadata.generation:
            raise CommandError(f"{now.key} is approved, but blocked. {status.message}")
        await asyncio.sleep(0.2)
    raise CommandError(
        f"{asked.request.key} is approved, but no operator has made its exception yet; one that runs will"
    )
