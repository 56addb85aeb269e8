"""Decide when a run starts: creation, an edit, the trigger, the schedule, and what holds it back. Pure."""

import hashlib
from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from compliance_operator.api import names
from compliance_operator.api.results import Plan
from compliance_operator.api.scan import ComplianceScan, Phase
from compliance_operator.core.results.evaluation import ScannerName
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.core.schedule import InvalidSchedule, allowed_schedule
from compliance_operator.scans.observed import UnreadableScan, is_running
from compliance_operator.scans.run import status
from compliance_operator.scans.run.planning import INVALID_SCHEDULE, INVALID_SPEC, SPEC_REASONS, schedule_advice
from compliance_operator.scans.run.status import Draft

# They say when to run and what to keep, so a run is the same whatever they are.
_NOT_OF_A_RUN = {"schedule", "time_zone", "suspend", "max_history"}
_SUSPENDED = Failure(
    reason="Suspended", message="The edited spec has not run, because spec.suspend is true. Unset it, or trigger a run."
)


class Release(NamedTuple):
    """How the operator was installed, for a message that gives a command."""

    name: str = "compliance-operator"
    namespace: str = "compliance-operator-system"


_USUAL_RELEASE = Release()


class SingletonScope(StrEnum):
    CLUSTER = "cluster"
    SCANNER = "scanner"
    BENCHMARK = "benchmark"


def decide(
    scan: ComplianceScan,
    others: Iterable[ComplianceScan],
    scope: SingletonScope,
    now: datetime,
    new_scan_id: str,
    shortest: timedelta = timedelta(),
    *,
    last_plan: Plan | None = None,
    obstacle: Failure | None = None,
    release: Release = _USUAL_RELEASE,
) -> Draft:
    """The status that the scan should have before anything else is done. It is unchanged when there is no news.

    `last_plan` is the latest run's, if that is still stored. While there is an `obstacle`, a run that is due waits.
    """
    draft = Draft(scan.status, now)
    trigger = trigger_digest(scan)
    triggered = trigger not in ("", scan.status.last_trigger)
    draft.set(last_trigger=trigger)
    if is_running(scan.status):
        if triggered:
            draft.event("TriggerIgnored", f"Run {scan.status.last_scan_id} is still going. Trigger again after it.")
        return draft

    ran = _generation_that_ran(draft, scan, last_plan)
    has_run = ran == scan.metadata.generation
    draft.observe(scan.metadata.generation).ran(ran)
    draft.set(scan_history=status.kept_history(scan.status.scan_history, scan.spec.max_history))
    _show_schedule(draft, scan, shortest)
    why = _reason_to_start(scan, triggered, has_run, draft.status.next_schedule_time, now)
    rivals = [
        other
        for other in others
        if other.metadata.uid != scan.metadata.uid and _place_of(other, scope) == _place_of(scan, scope)
    ]
    if blocker := _blocker(scan, rivals, wants_to_start=bool(why)):
        _ignore(draft, blocker, _way_to_run_both(scan, blocker, release), triggered)
        # A younger scan is in the way only until its run ends.
        _show_outlook(draft, has_run, will_run=_age(scan) < _age(blocker))
    elif obstacle:
        # A trigger that is not recorded stays on the scan, and starts the run later.
        _hold_back(draft.set(last_trigger="" if triggered else trigger), obstacle)
        _show_outlook(draft, has_run, will_run=False)
    elif why:
        _start(draft, scan, new_scan_id, why, shortest)
        _show_outlook(draft, has_run and not _has_bad_spec(scan), will_run=True)
    elif not has_run:
        _hold_back(draft, _SUSPENDED)
        _show_outlook(draft, has_run, will_run=False)
    else:
        draft.without(status.PROGRESSING, status.RECONCILING)
        if not _has_bad_spec(scan):
            draft.without(status.STALLED)
    return draft


def refuse(scan: UnreadableScan, now: datetime) -> Draft:
    draft = Draft(scan.status, now).observe(scan.metadata.generation)
    draft.without(status.PROGRESSING, status.RECONCILING).set(phase=Phase.FAILED, last_scan_result=Verdict.ERROR)
    message = f"{scan.problem}. Correct it, and check that the CRDs are this release's."
    status.show_failed(draft, Failure(reason=INVALID_SPEC, message=message))
    return draft


def trigger_digest(scan: ComplianceScan) -> str:
    """The annotation can be any text, of any length."""
    value = scan.metadata.annotations.get(names.TRIGGER)
    return "" if value is None else hashlib.sha256(value.encode()).hexdigest()[:16]


def _generation_that_ran(draft: Draft, scan: ComplianceScan, plan: Plan | None) -> int:
    """The plan comes first, because version 0.1.0 put each new generation on the conditions, whether it ran or not."""
    if not plan:
        return complete.observed_generation if (complete := draft.shown(status.COMPLETE)) else 0
    is_same = plan.scan.model_dump(exclude=_NOT_OF_A_RUN) == scan.spec.model_dump(exclude=_NOT_OF_A_RUN)
    # Any edit may be what a failed run needed.
    return scan.metadata.generation if is_same and not draft.shown(status.FAILED) else plan.generation


def _reason_to_start(
    scan: ComplianceScan, triggered: bool, has_run: bool, scheduled: datetime | None, now: datetime
) -> str:
    if scan.status.phase is None:
        return "the scan was created"
    if scan.status.phase is Phase.IGNORED:
        return "no other scan is active now"
    if triggered:
        return "it was triggered"
    if scheduled and scheduled <= now:
        return "it was scheduled"
    return "" if has_run or scan.spec.suspend else "the spec changed"


def _hold_back(draft: Draft, obstacle: Failure) -> None:
    if not (shown := draft.shown(status.PROGRESSING)) or shown.reason != obstacle.reason:
        draft.event(obstacle.reason, obstacle.message, warning=True)
    draft.condition(status.PROGRESSING, False, obstacle.reason, obstacle.message)


def _show_outlook(draft: Draft, has_run: bool, *, will_run: bool) -> None:
    """For a spec that has not run: a GitOps tool waits while it is on its way, and reports it if it is not."""
    cause = draft.shown(status.PROGRESSING)
    if has_run or not cause:
        draft.without(status.RECONCILING, status.STALLED)
    elif will_run:
        status.show_new_spec(draft)
    else:
        draft.without(status.RECONCILING).condition(status.STALLED, True, cause.reason, cause.message)


def _show_schedule(draft: Draft, scan: ComplianceScan, shortest: timedelta) -> None:
    """Counting from the last run's start gives one catch-up run, however many were missed."""
    spec, last_run = scan.spec, draft.status.last_scan_time
    draft.set(next_schedule_time=None)
    if not spec.schedule or not last_run:
        draft.without(status.SCHEDULED)
    elif spec.suspend:
        draft.condition(status.SCHEDULED, False, "Suspended", "spec.suspend is true.")
    else:
        try:
            draft.set(next_schedule_time=allowed_schedule(spec.schedule, spec.time_zone, shortest).next_after(last_run))
            draft.condition(status.SCHEDULED, True, "Scheduled")
        except InvalidSchedule as error:
            draft.condition(status.SCHEDULED, False, INVALID_SCHEDULE, schedule_advice(error))


def _blocker(scan: ComplianceScan, rivals: list[ComplianceScan], *, wants_to_start: bool) -> ComplianceScan | None:
    if not wants_to_start and _has_bad_spec(scan):
        return None
    elders = [rival for rival in rivals if _age(rival) < _age(scan) and not _has_bad_spec(rival)]
    running = [rival for rival in rivals if wants_to_start and is_running(rival.status)]
    return min(elders or running, key=_age, default=None)


def _age(scan: ComplianceScan) -> tuple[datetime | None, str]:
    return scan.metadata.creation_timestamp, scan.metadata.name


def _place_of(scan: ComplianceScan, scope: SingletonScope) -> object:
    """One scan is active in each place."""
    if scope is SingletonScope.CLUSTER:
        return None
    scanner = scan.status.active_scanner if is_running(scan.status) else scan.spec.scanner
    if scope is SingletonScope.SCANNER:
        return scanner
    return scanner, (scan.spec.profile if scanner is ScannerName.OPENSCAP else scan.spec.benchmark).lower()


def _has_bad_spec(scan: ComplianceScan) -> bool:
    return (
        scan.status.phase is Phase.FAILED
        and scan.status.observed_generation == scan.metadata.generation
        and any(each.type == status.FAILED and each.reason in SPEC_REASONS for each in scan.status.conditions)
    )


def _way_to_run_both(scan: ComplianceScan, blocker: ComplianceScan, release: Release) -> str:
    if _place_of(scan, SingletonScope.BENCHMARK) == _place_of(blocker, SingletonScope.BENCHMARK):
        return ""
    return (
        f" To let benchmarks run side by side, run `helm upgrade {release.name} helm/compliance-operator "
        f"--namespace {release.namespace} --reuse-values --set controller.singletonScope=benchmark`."
    )


def _ignore(draft: Draft, blocker: ComplianceScan, widen: str, triggered: bool) -> None:
    name = blocker.metadata.name
    message = (
        f"Only one scan is active at a time, and that is {name}. To scan again, run `kubectl compliance scan {name}`."
        f"{widen} Deleting {name} starts this one, but deletes its history too."
    )
    if draft.status.phase is not Phase.IGNORED:
        draft.event("Ignored", message, warning=True)
    elif triggered:
        draft.event("TriggerIgnored", message, warning=True)
    draft.set(phase=Phase.IGNORED, next_schedule_time=None).without(status.SCHEDULED)
    draft.condition(status.PROGRESSING, False, "Ignored", message)


def _start(draft: Draft, scan: ComplianceScan, scan_id: str, why: str, shortest: timedelta) -> None:
    draft.set(
        phase=Phase.PENDING,
        last_scan_id=scan_id,
        last_scan_time=draft.now.replace(microsecond=0),
        # The old verdict must not stand beside the new run's ID.
        last_scan_result=None,
        active_scanner=scan.spec.scanner,
        progress="",
    )
    _show_schedule(draft, scan, shortest)
    draft.without(status.FAILED, status.FULL_COVERAGE, status.SIGNED)
    draft.condition(status.COMPLETE, False, "Running").condition(status.PROGRESSING, True, "Planning")
    draft.event("ScanStarted", f"Run {scan_id} started, because {why}.")
