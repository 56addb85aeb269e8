"""What `fleet` prints."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from compliance_operator import __version__
from compliance_operator.core.report.fleet import EXPIRING, Fleet, Member
from compliance_operator.core.report.model import Coverage, TrendPoint, applicable_pass_rate
from compliance_operator.core.results.checks import Severity
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.core.text.pages import page_templates, style_sheet
from compliance_operator.core.text.printable import one_line, printable
from compliance_operator.core.text.streams import columns, json_chunks
from compliance_operator.core.text.words import some_names, timestamp

FORMAT_VERSION = 1
_SIGNS = {Verdict.COMPLIANT: "C", Verdict.NON_COMPLIANT: "N", Verdict.ERROR: "E"}
_MOST_SHARED = 25


def _age(now: datetime, ended: datetime | None) -> str:
    if not ended:
        return "-"
    age = max(now - ended, timedelta())
    return f"{age.days}d" if age.days else f"{age.seconds // 3600}h" if age.seconds >= 3600 else f"{age.seconds // 60}m"


def _open(point: TrendPoint) -> int:
    return sum(count for _, count in point.findings)


def _nodes(coverage: Coverage | None) -> str:
    if not coverage:
        return "-"
    return f"{coverage.scanned:,}/{coverage.matching:,}" + f", {coverage.skipped:,} skipped" * bool(coverage.skipped)


def as_table(fleet: Fleet) -> Iterator[str]:
    rows: list[tuple[object, ...]] = [
        ("CLUSTER", "SCAN", "STATE", "VERDICT", "AGE", "BENCHMARK", "OPEN", "HIGH", "TREND", "NODES")
    ]
    for each in fleet.members:
        counts = [each.counts.open_total, each.counts.open[Severity.HIGH]] if each.counts else ["-", "-"]
        trend = "".join(_SIGNS[each.trend[month].verdict] if month in each.trend else "." for month in fleet.months)
        known = (each.verdict or "-", _age(fleet.now, each.ended), each.benchmark or "-")
        rows.append((each.cluster, each.scan or "-", each.state, *known, *counts, trend, _nodes(each.coverage)))
    yield from columns(rows)
    yield f"\nThe trend is each month's last run from {fleet.months[0]}: C Compliant, N NonCompliant, E Error.\n"
    yield from (f"{caveat}\n" for caveat in fleet.caveats)
    yield from (f"{one_line(f'{each.cluster} {each.scan}: {each.detail}')}\n" for each in fleet.members if each.detail)
    if shared := fleet.shared[:_MOST_SHARED]:
        yield "\nFindings that most clusters share:\n"
        lines = [(len(one.clusters), *one.finding, one.severity, one.description) for one in shared]
        yield from columns([("CLUSTERS", "BENCHMARK", "ID", "SEVERITY", "CHECK"), *lines])
    if expiring := fleet.expiring:
        yield f"\nExceptions that expire within {EXPIRING.days} days, or have since their run:\n"
        soon = [(timestamp(one.expires), cluster, one.name, one.owner) for one, cluster in expiring]
        yield from columns([("EXPIRES", "CLUSTER", "EXCEPTION", "OWNER"), *soon])


def as_json(fleet: Fleet) -> Iterator[str]:
    return json_chunks(
        {
            "formatVersion": FORMAT_VERSION,
            "time": timestamp(fleet.now),
            "caveats": list(fleet.caveats),
            "counts": dict(fleet.counts),
            "clusters": (_member(fleet, member) for member in fleet.members),
            "sharedFindings": (
                {
                    **one.finding._asdict(),
                    "severity": one.severity,
                    "description": one.description,
                    "clusters": one.clusters,
                }
                for one in fleet.shared
            ),
            "expiringExceptions": (
                {"cluster": cluster, "name": one.name, "owner": one.owner, "expires": timestamp(one.expires)}
                for one, cluster in fleet.expiring
            ),
        }
    )


def _member(fleet: Fleet, member: Member) -> dict[str, Any]:
    return {
        "clusterName": member.cluster,
        "scanName": member.scan or None,
        "state": member.state,
        "detail": member.detail,
        "result": member.verdict,
        "scanID": member.scan_id or None,
        "scanEndTime": member.ended and timestamp(member.ended),
        "ageSeconds": member.ended and int((fleet.now - member.ended).total_seconds()),
        "benchmark": member.benchmark,
        "applicablePassRate": member.rate,
        "openFindings": member.open_findings,
        "counts": member.counts and member.counts._asdict(),
        "coverage": member.coverage and member.coverage._asdict(),
        "signatureChecked": member.signature_checked,
        "chain": member.link and member.link.stored(),
        "beforeTheChain": bool(member.verdict and not member.link),
        "breaks": [each.as_json() for each in member.breaks],
        "trend": [
            {"month": month, "scanID": point.scan_id, "result": point.verdict, "openFindings": _open(point)}
            | {"applicablePassRate": applicable_pass_rate(point.summary)}
            for month in fleet.months
            if (point := member.trend.get(month))
        ],
    }


def as_html(fleet: Fleet) -> Iterator[str]:
    from markupsafe import Markup

    def shown(value: object) -> object:
        return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value

    page = page_templates(Path(__file__).with_name("fleet_templates"), finalize=shown).get_template("fleet.html.j2")
    helpers = {"open_in": _open, "some_names": some_names, "timestamp": timestamp}
    facts = {"version": __version__, "most_shared": _MOST_SHARED, "days": EXPIRING.days}
    return page.generate(fleet=fleet, style=Markup(style_sheet()), **helpers, **facts)
