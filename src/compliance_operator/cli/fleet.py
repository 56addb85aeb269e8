"""Show many clusters at once: each one's verdict and its age, the trend over 13
months, the findings that most share, and the exceptions that soon expire.

examples:
  %(prog)s --archive s3://evidence/k8s --public-key keys/ -o fleet.html
  %(prog)s --context prod --context staging --format table \\
    --public-key prod=prod.pem --public-key staging=staging.pem

Exits 0 when the page was written, whatever it shows, and 2 when there is none.
"""

import argparse
import asyncio
from datetime import UTC, datetime
from pathlib import Path

from compliance_operator.cli.common import dates
from compliance_operator.cli.common.keys import HOW_TO_NAME_KEYS, keyring_of
from compliance_operator.cli.common.output import add_output_argument, remark, write
from compliance_operator.cli.common.runs import add_archive_arguments, name_strays, strays_in_words
from compliance_operator.core.errors import CommandError
from compliance_operator.core.evidence.keyring import NOT_VERIFIED
from compliance_operator.core.report import fleet_formats
from compliance_operator.core.report.fleet import Fleet, Member, State
from compliance_operator.core.results.chain import USUALLY_KEPT
from compliance_operator.store.bucket import Bucket
from compliance_operator.store.fleet import RECENT_RUNS, Survey, without_runs

_FORMATS = {"html": fleet_formats.as_html, "table": fleet_formats.as_table, "json": fleet_formats.as_json}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_archive_arguments(parser)
    add("--context", action="append", default=[], metavar="NAME", help="read this cluster of the kubeconfig; repeat it")
    add("--kubeconfig", metavar="FILE", help="default: KUBECONFIG, or ~/.kube/config")
    add("--scan", default="", metavar="NAME", help="only the scans of this name")
    add("--stale-after", type=dates.duration, default="192h", metavar="DURATION", help="default: 192h, eight days")
    add("--expect", action="append", default=[], metavar="NAME", help="a cluster that should be in the archive")
    add("--since", type=dates.beginning, metavar="DATE", help="check the chain from this day; default: a year ago")
    add("--every-run", action="store_true", help=f"verify all archived runs, not just {RECENT_RUNS} and one a month")
    add("--format", type=str.lower, choices=list(_FORMATS), help="default: html, unless -o ends in .json")
    add_output_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.archive) == bool(arguments.context):
        raise CommandError("give either --archive URL, or --context NAME for each cluster")
    now = datetime.now(UTC)
    if arguments.context and (arguments.expect or arguments.every_run):
        raise CommandError("--expect and --every-run are about an archive, and so cannot go with --context")
    stale_after, since = arguments.stale_after, arguments.since or now - USUALLY_KEPT
    survey = Survey(now, stale_after, keyring_of(arguments), since, arguments.scan, arguments.every_run)
    members, warnings = asyncio.run(_members(survey, arguments))
    if not members:
        raise CommandError(f"the archive {arguments.archive} holds no such run")
    fleet = Fleet(members, now, caveats=[*[NOT_VERIFIED] * (not survey.keys), *warnings])
    name = arguments.format or ("json" if Path(arguments.output).suffix.lower() == ".json" else "html")
    write(arguments.output, _FORMATS[name](fleet))
    remark(f"Clusters: {', '.join(f'{count} {what}' for what, count in fleet.counts.items())}.")
    return 0


async def _members(survey: Survey, arguments: argparse.Namespace) -> tuple[list[Member], list[str]]:
    """With the warnings that are about no one cluster."""
    bucket = Bucket(arguments.archive) if arguments.archive else None
    clusters = await bucket.clusters() if bucket else list(dict.fromkeys(arguments.context))
    if survey.keys.unnamed and len(clusters) > 1:
        raise CommandError(f"a key vouches only for its own cluster, and there are {len(clusters)}: {HOW_TO_NAME_KEYS}")
    if not bucket:
        return await survey.of_contexts(arguments.kubeconfig, clusters), []
    members = await survey.of_archive(bucket, clusters)
    name_strays(bucket.strays)
    # In a bucket, a folder goes with its last file. Only the reader knows that it should be there.
    expected = {*arguments.expect, *survey.keys.by_cluster}
    if survey.only_scan and not expected and not bucket.scans and all(each.state is State.NO_RUN for each in members):
        return [], []
    members += [without_runs(cluster, survey.only_scan) for cluster in expected - {*clusters}]
    return members, strays_in_words(bucket.strays)
