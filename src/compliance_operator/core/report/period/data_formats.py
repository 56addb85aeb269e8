"""A period as JSON, as CSV, and as the table of `history --check`."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from compliance_operator.core.report.by_subject import NEVER_MET
from compliance_operator.core.report.formats.csv import csv_lines
from compliance_operator.core.report.period import wording
from compliance_operator.core.report.period.findings import Cover, Episode
from compliance_operator.core.report.period.model import (
    STATES,
    STATES_OF_A_RUN,
    CheckRow,
    ControlRow,
    Period,
    Row,
    RunRow,
)
from compliance_operator.core.text.printable import one_line
from compliance_operator.core.text.streams import columns, json_chunks
from compliance_operator.core.text.words import some_names, timestamp

FORMAT_VERSION = 1
_COLUMNS = (
    *("record", "id", "benchmark", "description", "severity", "outcome", "from", "until", "seconds"),
    *("heldInEveryRun", *(f"runs.{state}" for state in STATES_OF_A_RUN)),
    *("subject", "atLeast", "due", "wasOverdue", "exception", "owner", "requestedBy", "approvedBy", "detail"),
    *("scanName", "clusterName", "signatureChecked"),
)


def as_json(period: Period) -> Iterator[str]:
    coverage, span = period.coverage, period.coverage.span
    document = {
        "formatVersion": FORMAT_VERSION,
        "scanName": period.scan_name,
        "clusterName": period.cluster,
        **_times(span.start, span.end),
        "signatureChecked": period.signature_checked,
        "caveats": list(wording.caveats_of(period)),
        "breaks": [each.as_json() for each in coverage.breaks],
        "closedByLaterRun": coverage.is_closed,
        "uncoveredSeconds": coverage.uncovered_seconds,
        "uncovered": ({**_times(each.start, each.end), "cause": each.cause} for each in coverage.gaps),
        "benchmarkChanges": [
            {"time": timestamp(each.time), "scanID": each.scan_id, "before": each.before, "after": each.after}
            for each in period.changes
        ],
        "outcomes": period.outcomes,
        "runs": map(_run, period.runs),
        "checks": map(_check, period.checks),
        "framework": period.framework,
        "controls": map(_control, period.controls),
    }
    return json_chunks(document, indent_items=False)


def _times(start: datetime, end: datetime) -> dict[str, Any]:
    return {"from": timestamp(start), "until": timestamp(end), "seconds": int((end - start).total_seconds())}


def _run(run: RunRow) -> dict[str, Any]:
    return {
        "scanID": run.scan_id,
        "scanStartTime": timestamp(run.started),
        "result": run.verdict,
        "benchmark": run.benchmark,
        "digest": run.digest,
        "number": run.number,
        "beforeTheChain": run.number is None,
        "scannedNodes": run.scanned_nodes,
        "skippedNodes": [node.stored() for node in run.skipped],
        "failure": run.failure or None,
    }


def _row(row: Row) -> dict[str, Any]:
    return {
        "id": row.id,
        "description": row.description,
        "outcome": row.outcome,
        "heldInEveryRun": row.held_in_every_run,
        "runs": row.runs,
        "seconds": row.seconds,
        "timeline": [{**_times(start, end), "state": state} for start, end, state in row.timeline],
    }


def _check(check: CheckRow) -> dict[str, Any]:
    findings = [{"subjects": each.subjects, **_episode(each)} for each in check.episodes]
    return _row(check) | {
        "benchmark": check.benchmark,
        "ids": check.ids,
        "severity": check.severity,
        "findings": findings,
    }


def _episode(episode: Episode) -> dict[str, Any]:
    return {
        "manual": episode.manual,
        **_times(episode.first_seen, episode.until),
        "atLeast": episode.at_least,
        "due": episode.due and timestamp(episode.due),
        "wasOverdue": episode.was_overdue,
        "ending": episode.ending,
        "exceptions": [_cover(each) for each in episode.covers],
    }


def _cover(cover: Cover) -> dict[str, Any]:
    excuse = cover.excuse
    terms = {"name": excuse.name, "type": excuse.type, "owner": excuse.owner, "reason": excuse.reason}
    approval = excuse.approval and excuse.approval.stored()
    return terms | {"approval": approval, "expires": timestamp(excuse.expires)} | _times(cover.start, cover.end)


def _control(control: ControlRow) -> dict[str, Any]:
    checks = [
        {"id": check.id, "benchmark": check.benchmark, "outcome": check.outcome, "mappedBy": source or None}
        for check, source in control.checks
    ]
    return _row(control) | {"checks": checks}


def as_csv(period: Period) -> Iterator[str]:
    """The first column says what a row is about."""
    common = {"scanName": period.scan_name, "clusterName": period.cluster, "signatureChecked": period.signature_checked}
    yield csv_lines([_COLUMNS])
    for record in _records(period):
        yield csv_lines([[_cell((record | common).get(name)) for name in _COLUMNS]])


def _cell(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _records(period: Period) -> Iterator[dict[str, Any]]:
    coverage, whole = period.coverage, _times(period.coverage.span.start, period.coverage.span.end)
    yield {"record": "period", **whole, "detail": wording.coverage_in_words(coverage)}
    yield from ({"record": "caveat", "detail": each} for each in (*wording.caveats_of(period), NEVER_MET))
    for each in coverage.breaks:
        yield {"record": "break", "id": each.scan_id, "outcome": each.kind, "detail": each.detail}
    for stretch, run in period.stretches:
        times = _times(stretch.start, stretch.end)
        if run:
            facts = {"id": run.scan_id, "benchmark": run.benchmark, "outcome": run.verdict}
            yield {"record": "run", **facts, **times, "detail": wording.trouble_in_words(run)}
        else:
            yield {"record": "uncovered", "outcome": stretch.cause, **times}
    for time, scan_id, before, after in period.changes:
        yield {"record": "benchmarkChange", "id": scan_id, "from": timestamp(time), "detail": f"{before} to {after}"}
    for control in period.controls:
        checks = "; ".join(f"{check.id} ({source})" if source else check.id for check, source in control.checks)
        yield {"record": "control", **_summary(control), **whole, "benchmark": period.framework, "detail": checks}
    for check in period.checks:
        named = {"id": check.id, "benchmark": check.benchmark, "severity": check.severity}
        yield {"record": "check", **_summary(check), **whole, **named}
        yield from (named | record for episode in check.episodes for record in _finding_records(episode))


def _summary(row: Row) -> dict[str, Any]:
    named = {"id": row.id, "description": row.description, "outcome": row.outcome}
    return named | {"heldInEveryRun": row.held_in_every_run} | {f"runs.{state}": row.runs[state] for state in STATES}


def _finding_records(episode: Episode) -> Iterator[dict[str, Any]]:
    outcome = episode.ending or ("excused" if episode.ends_excused else "open")
    records = [{"record": "manual" if episode.manual else "finding", **_episode(episode), "outcome": outcome}]
    for cover in map(_cover, episode.covers):
        terms = {"exception": cover["name"], "outcome": cover["type"], "detail": cover["reason"]}
        records.append({"record": "exception", **cover, **terms, **(cover["approval"] or {})})
    return (record | {"subject": subject} for subject in episode.subjects for record in records)


def as_table(period: Period) -> Iterator[str]:
    for check in period.checks:
        yield one_line(f"{check.id} ({check.benchmark}): {check.description}") + "\n"
        runs = ", ".join(f"{check.runs[state]:,} {wording.STATE_WORDS[state]}" for state in STATES if check.runs[state])
        yield f"Outcome: {wording.OUTCOME_WORDS[check.outcome]}. Runs: {runs}.\n\n"
        lines = [(timestamp(start), timestamp(end), wording.STATE_WORDS[state]) for start, end, state in check.timeline]
        yield from columns([("FROM", "UNTIL", "STATE"), *lines])
        if check.episodes:
            yield "\n"
            yield from columns([("FIRST SEEN", "ON", "THEN", "EXCEPTIONS"), *map(_episode_line, check.episodes)])
        yield "\n"
    notes: Iterable[str] = (
        *(
            f"The benchmark changed from {each.before} to {each.after} in run {each.scan_id}."
            for each in period.changes
        ),
        *(each.detail for each in period.coverage.breaks),
        *wording.caveats_of(period),
    )
    yield from (f"{one_line(note)}\n" for note in notes)


def _episode_line(episode: Episode) -> tuple[str, ...]:
    excuses = "; ".join(dict.fromkeys(wording.excuse_in_words(cover.excuse) for cover in episode.covers))
    return (
        timestamp(episode.first_seen),
        some_names(episode.subjects),
        wording.episode_in_words(episode),
        excuses or "-",
    )
