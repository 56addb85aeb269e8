"""Prometheus metrics. The gauges are read from the caches at each scrape, so they are right after a restart."""

from collections import Counter as Tally
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import timedelta

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from compliance_operator.api import names
from compliance_operator.api.exception import ComplianceException
from compliance_operator.api.scan import HistoryEntry, Phase
from compliance_operator.core.results.deadlines import AllowedDays
from compliance_operator.core.results.evaluation import ScannerName
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.records import RunRecord
from compliance_operator.core.results.tally import TIMED_OUT
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.runtime.manager import Clock
from compliance_operator.scans.caches import Caches
from compliance_operator.scans.nodes.causes import JOB_REASONS
from compliance_operator.scans.run.keeping import BACKLOG_FULL

_MAX_SCANS = 50
EXPIRING = timedelta(days=14)
# A run that is Pending for longer is stuck, whatever the cause.
_UPLOAD = timedelta(minutes=10)
_FAILURE_KINDS = ("timeout", "job_failure", "parse_error", "planning")


class RunCounters:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._runs = Counter("compliance_scan_total", "Runs that ended.", ["scanner", "result"], registry=registry)
        self._duration = Histogram(
            "compliance_scan_duration_seconds",
            "How long runs took.",
            ["scanner"],
            buckets=(10, 30, 60, 120, 300, 600, 1200, 1800, 3600),
            registry=registry,
        )
        self._failures = Counter(
            "compliance_scan_failures_total", "Runs whose verdict is Error.", ["scanner", "reason"], registry=registry
        )
        self.reconciles = Counter("compliance_reconciles_total", "Reconciles of a scan.", registry=registry)
        self.errors = Counter(
            "compliance_reconcile_errors_total", "Reconciles that had to be retried.", ["phase"], registry=registry
        )
        # A series that first appears at 1 shows no increase.
        for scanner in ScannerName:
            self._duration.labels(scanner)
            for result in Verdict:
                self._runs.labels(scanner, result)
            for kind in _FAILURE_KINDS:
                self._failures.labels(scanner, kind)
        for phase in Phase:
            self.errors.labels(phase)

    def count(self, run: RunRecord, errors: Mapping[str, Failure]) -> None:
        self._runs.labels(run.scanner, run.result).inc()
        if run.scan_end_time:
            self._duration.labels(run.scanner).observe((run.scan_end_time - run.scan_start_time).total_seconds())
        if run.result is Verdict.ERROR:
            self._failures.labels(run.scanner, _failure_kind({error.reason for error in errors.values()})).inc()


def _failure_kind(node_reasons: set[str]) -> str:
    if TIMED_OUT in node_reasons:
        return "timeout"
    if node_reasons & JOB_REASONS:
        return "job_failure"
    return "parse_error" if node_reasons else "planning"


def _back_to_a_verdict(history: Sequence[HistoryEntry]) -> Iterable[HistoryEntry]:
    """A run that could not see a finding has not fixed it, so an Error does not speak alone."""
    for entry in history:
        yield entry
        if entry.result is not Verdict.ERROR:
            break


class StateGauges(Collector):
    def __init__(
        self,
        caches: Caches,
        exceptions: Callable[[], list[ComplianceException]],
        deleted_but_unarchived: Callable[[], Collection[str]],
        clock: Clock,
    ) -> None:
        self._caches = caches
        self._exceptions = exceptions
        self._deleted_but_unarchived = deleted_but_unarchived
        self._clock = clock

    def collect(self) -> Iterable[Metric]:
        # A standby has no caches, and must not report zeros.
        if self._caches.scans.synced.is_set():
            yield from self._scans()
            yield from self._exception_states()

    def _scans(self) -> Iterable[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(name, meaning, labels=["scan", *labels])

        findings = gauge(
            "compliance_findings", "Findings in the latest run that are not excused, over all nodes.", "severity"
        )
        new = gauge("compliance_new_findings", "Open findings that nobody has accepted with a baseline.")
        overdue = gauge(
            "compliance_overdue_findings", "Open findings past due, over all nodes and objects.", "severity"
        )
        overdue_from = gauge(
            "compliance_overdue_timestamp_seconds", "From when a finding is overdue, until a run shows otherwise."
        )
        coverage = gauge(
            "compliance_coverage_ratio", "The share of matching nodes that the latest run scanned with no error."
        )
        failed = gauge("compliance_last_run_failed", "1 if the latest run's verdict is Error.")
        success = gauge(
            "compliance_last_success_timestamp_seconds", "When a run last ended with no Error; 0 if none has."
        )
        unarchived = gauge("compliance_archive_failing", "1 if a run could not be archived. Absent with no archive.")
        blocked = gauge("compliance_archive_backlog_full", "1 if no run starts until the archive has taken older ones.")
        living = {names.label_value(scan.metadata.name) for scan in self._caches.scans.values()}
        for deleted in sorted(set(self._deleted_but_unarchived()) - living)[:_MAX_SCANS]:
            unarchived.add_metric([deleted], 1)
        active = [scan for scan in self._caches.scans.values() if scan.status.phase is not Phase.IGNORED]
        for scan in sorted(active, key=lambda scan: scan.metadata.name)[:_MAX_SCANS]:
            name, status = [scan.metadata.name], scan.status
            success.add_metric(name, status.last_successful_time.timestamp() if status.last_successful_time else 0)
            blocked.add_metric(name, any(each.reason == BACKLOG_FULL for each in status.conditions))
            for archived in (each for each in status.conditions if each.type == "Archived"):
                on_its_way = archived.reason == "Pending" and self._clock() - archived.last_transition_time < _UPLOAD
                unarchived.add_metric(name, archived.status != "True" and not on_its_way)
            for latest in status.scan_history[:1]:
                for severity, count in latest.findings:
                    findings.add_metric([*name, severity], count)
                runs = list(_back_to_a_verdict(status.scan_history))
                for severity in AllowedDays.model_fields:
                    overdue.add_metric([*name, severity], max(getattr(each.overdue, severity) for each in runs))
                if times := [each.overdue_time for each in runs if each.overdue_time]:
                    overdue_from.add_metric(name, min(times).timestamp())
                is_accepted = scan.metadata.annotations.get(names.BASELINE) == latest.scan_id
                new.add_metric(name, 0 if is_accepted else latest.new_findings)
                coverage.add_metric(name, latest.scanned_nodes / (latest.matching_nodes or 1))
                failed.add_metric(name, latest.result is Verdict.ERROR)
        return findings, new, overdue, overdue_from, coverage, failed, success, unarchived, blocked

    def _exception_states(self) -> Iterable[Metric]:
        now, exceptions = self._clock(), self._exceptions()
        counts = Tally(exception.status.phase for exception in exceptions)
        states = GaugeMetricFamily("compliance_exceptions", "ComplianceExceptions by state.", labels=["state"])
        for phase in ("Active", "Expired", "Unused", "Rejected"):
            states.add_metric([phase.lower()], counts[phase])
        expiring = sum(now < exception.spec.expires <= now + EXPIRING for exception in exceptions)
        return states, GaugeMetricFamily(
            "compliance_exceptions_expiring", "Those that expire within 14 days.", expiring
        )
