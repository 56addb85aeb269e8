"""Show what a team's request asks, and reject it. The team reads your name and
your reason in the request's status, and can change the request to ask again.

examples:
  %(prog)s -n shop waive-cis-1.12-5.2.2-shop-3fa9c1 --reason "Use a CSI volume."
"""

import argparse

from compliance_operator.cli.common.cluster import with_cluster
from compliance_operator.cli.common.output import write
from compliance_operator.cli.common.requests import add_request_arguments, decide, in_words, undecided
from compliance_operator.core.errors import CommandError
from compliance_operator.core.text.printable import one_line
from compliance_operator.runtime.client import Client

_LONGEST_REASON = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_request_arguments(parser)
    parser.add_argument("--reason", required=True, type=one_line, help="why, for the team")


def run(arguments: argparse.Namespace) -> int:
    if not 1 <= len(arguments.reason) <= _LONGEST_REASON:
        raise CommandError(f"--reason must have from 1 to {_LONGEST_REASON:,} characters")

    async def reject(client: Client) -> None:
        asked = await undecided(client, arguments.namespace, arguments.name)
        write("-", in_words(asked.request))
        await decide(client, asked, "Rejected", arguments.reason)
        write("-", ["\n", one_line(f"Rejected by {asked.user}."), "\n"])

    with_cluster(arguments, reject)
    return 0
