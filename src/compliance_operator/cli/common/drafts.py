"""What `attest` and `waive` share: drafts of exceptions, which the cluster refuses until a person completes them."""

import argparse
import re
import textwrap
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from compliance_operator.api import names
from compliance_operator.cli.common.cluster import (
    add_cluster_arguments,
    add_run_argument,
    with_cluster,
)
from compliance_operator.cli.common.output import add_output_argument, remark
from compliance_operator.cli.common.report_options import require_node
from compliance_operator.cli.common.saved_reports import names_a_report, saved_report_in
from compliance_operator.core.errors import CommandError
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.seal import sha256
from compliance_operator.core.text.printable import printable
from compliance_operator.core.text.words import timestamp
from compliance_operator.runtime.client import Client
from compliance_operator.store.kinds import EXCEPTIONS, REQUESTS
from compliance_operator.store.teams.reading import scan_as_allowed

_MOST_DAYS = 3650


def add_draft_arguments(parser: argparse.ArgumentParser, node_help: str) -> None:
    parser.add_argument("name", metavar="NAME", help="the ComplianceScan, or a report in JSON, such as report.json")
    add_run_argument(parser)
    parser.add_argument("--node", default="", help=node_help)
    parser.add_argument("--owner", default="", help="who answers for them, if that is one person or team")
    parser.add_argument("--days", type=int, default=90, metavar="N", help="days until they expire; default: 90")
    add_output_argument(parser)
    add_cluster_arguments(parser)


def report_to_draft_from(arguments: argparse.Namespace, namespace: str = "") -> Report:
    if not 1 <= arguments.days <= _MOST_DAYS:
        raise CommandError(f"--days must be from 1 to {_MOST_DAYS}")
    target = Path(arguments.output)
    if arguments.output not in ("-", "/dev/stdout") and target.is_file() and target.stat().st_size:
        raise CommandError(f"{target} exists, and may hold someone's answers: choose another name, or delete it")

    async def read(client: Client) -> Report:
        scan = await scan_as_allowed(client, arguments.name, namespace)
        return await scan.report(scan.ended_run(arguments.scan_id), only_node=arguments.node, namespace=namespace)

    if not names_a_report(arguments.name):
        report = with_cluster(arguments, read)
    elif arguments.scan_id:
        raise CommandError("--scan-id chooses among a scan's runs, and so cannot go with a file")
    else:
        report = saved_report_in(arguments.name, arguments.node, namespace)
    require_node(report)
    for problem in report.problems:
        remark(f"Warning: {problem}")
    return report


def draft(
    arguments: argparse.Namespace, name: str, spec: Mapping[str, Any], guidance: Iterable[str], seen: str = ""
) -> str:
    """With `requestedBy` in the spec, it is a request in the namespace that the arguments name."""
    expires = timestamp(datetime.now(UTC) + timedelta(days=arguments.days))
    terms = {**spec, "expires": expires, "owner": arguments.owner}
    terms["reason"] = terms.pop("reason", "")
    metadata = {"name": name, **({"annotations": {names.SEEN: seen}} if seen else {})}
    exception = EXCEPTIONS.new(metadata, spec=terms)
    if "requestedBy" in spec:
        del terms["type"]
        terms["objects"] = [{key: each[key] for key in ("kind", "name", "accepts")} for each in spec["objects"]]
        exception = REQUESTS.new(metadata | {"namespace": arguments.namespace}, spec=terms)
    lines = [line for text in guidance for line in printable(text).splitlines()]
    comment = "".join(f"# {part}\n" for line in lines for part in textwrap.wrap(line, 100, break_on_hyphens=False))
    return f"---\n{comment}{as_yaml(exception)}"


def as_yaml(item: Mapping[str, Any]) -> str:
    return yaml.dump(item, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


class _Dumper(yaml.SafeDumper):
    """Quotes what Go would take for a number or a boolean though Python does not, such as a namespace named y."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"([yYnN]|[-+]?[.0-9_]+[eE][-+]?[0-9]+|0[0-9]+|0o[0-7]+)$"), None
)


def draft_name(*parts: str) -> str:
    """The same for the same parts, so that applying a new draft renews the old exception."""
    wanted = "-".join(filter(None, parts)).lower()
    if len(wanted) <= 253 and re.fullmatch(r"[a-z0-9]+((-+|\.)[a-z0-9]+)*", wanted):
        return wanted
    return f"{re.sub(r'[^a-z0-9]+', '-', wanted)[:200].rstrip('-')}-{sha256(wanted.encode())[:8]}"
