"""What every command that talks to a cluster shares."""

import argparse
import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from compliance_operator.cli.common.kubeconfig_options import add_cluster_arguments as add_cluster_arguments
from compliance_operator.core.errors import CommandError
from compliance_operator.runtime.client import Client, connect
from compliance_operator.runtime.credentials import Credentials, CredentialsError, ambient
from compliance_operator.runtime.resources import Resource
from compliance_operator.runtime.transport import ApiError

T = TypeVar("T")


def credentials_of(arguments: argparse.Namespace) -> Credentials:
    return ambient(arguments.kubeconfig, arguments.context)


def with_cluster(arguments: argparse.Namespace, command: Callable[[Client], Awaitable[T]]) -> T:
    """Run the command with a client. Whatever goes wrong with the cluster becomes a CommandError."""

    async def connected() -> T:
        async with connect(credentials_of(arguments)) as client:
            return await command(client)

    try:
        return asyncio.run(connected())
    except (ApiError, CredentialsError) as error:
        raise CommandError(str(error)) from None


async def user_of(client: Client) -> str:
    """The name by which the API server knows the caller."""
    reviews = Resource("authentication.k8s.io/v1", "selfsubjectreviews", "SelfSubjectReview")
    return str((await client.create(reviews, reviews.new({})))["status"]["userInfo"]["username"])


def add_scan_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the ComplianceScan")


def add_run_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scan-id", metavar="ID", help="the run, as `history` lists it; default: the latest that ended"
    )
