"""What the commands about a period share."""

import argparse
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from compliance_operator.cli.common.output import not_verified, remark
from compliance_operator.cli.common.runs import strays_in_words, with_runs
from compliance_operator.core.errors import CommandError
from compliance_operator.core.evidence.keyring import NOT_VERIFIED
from compliance_operator.core.evidence.pack import Label
from compliance_operator.core.knowledge.frameworks import NIST
from compliance_operator.core.report.period.coverage import Coverage, Span
from compliance_operator.core.report.period.model import Period
from compliance_operator.core.report.period.wording import coverage_in_words
from compliance_operator.core.results.chain import start_of
from compliance_operator.core.text.words import timestamp
from compliance_operator.store.history import Runs
from compliance_operator.store.period import read_period
from compliance_operator.store.trail import Trail, trail_of


def span_of(arguments: argparse.Namespace, start: datetime, end: datetime | None = None) -> Span:
    """With those defaults. What lies in the future is no part of it."""
    # A run of this very second is in it.
    now = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
    start, end = arguments.start or start, min(arguments.end or end or now, now)
    if start >= end:
        raise CommandError(f"the period is empty: it begins at {timestamp(start)}, and ends at {timestamp(end)}")
    return Span(start, end, now, arguments.stale_after)


def span_of_pack(arguments: argparse.Namespace, label: Label) -> Span:
    """A run that was due only after the export is not overdue."""
    span = span_of(arguments, label.start, label.end)
    return replace(span, now=max(min(label.exported, span.now), span.end))


def span_in(trail: Trail, arguments: argparse.Namespace) -> Span:
    if not (first := next(filter(None, map(start_of, trail.scan_ids)), None)):
        raise CommandError(f"no run of {trail.name} has ended")
    return span_of(arguments, first)


def period_of(arguments: argparse.Namespace, framework: str = NIST) -> Period:
    async def read(runs: Runs) -> Period:
        trail = trail_of(runs)
        period = await read_period(trail, span_in(trail, arguments), framework)
        remarks = [*[NOT_VERIFIED] * (not arguments.public_key), *strays_in_words(trail.strays)]
        return replace(period, signature_checked=bool(arguments.public_key), remarks=remarks)

    return with_runs(arguments, read, near=())


def conclude(coverage: Coverage) -> int:
    """The exit code."""
    code = not_verified([each.detail for each in coverage.breaks])
    remark(coverage_in_words(coverage))
    return code
