"""The scan controller, put together."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry

from compliance_operator.api.config import JobSettings, OperatorConfig
from compliance_operator.core.importers.rule_library import RuleLibrary
from compliance_operator.engine.rules.catalog import Catalog
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.informer import Informer, WatchTiming
from compliance_operator.runtime.manager import Clock
from compliance_operator.runtime.supervision import Reconcile, Work, work_on, work_on_each
from compliance_operator.runtime.workqueue import WorkQueue
from compliance_operator.scans.caches import Caches
from compliance_operator.scans.context import Context
from compliance_operator.scans.publish import exception_status, namespace_reports, policy_reports
from compliance_operator.scans.publish.archiver import Archiver
from compliance_operator.scans.publish.benchmark_status import BenchmarkStatuses
from compliance_operator.scans.publish.metrics import RunCounters, StateGauges
from compliance_operator.scans.publish.requests import Requests
from compliance_operator.scans.publish.webhook import EXPIRIES, Notifier
from compliance_operator.scans.reconciler import Reconciler
from compliance_operator.scans.run.leftovers import Leftovers
from compliance_operator.scans.run.lifecycle import SingletonScope
from compliance_operator.scans.run.signing_key import KeyFiles
from compliance_operator.store.kinds import EXCEPTIONS

# A window of pods changes hundreds of times a second, and one look serves them all.
_MIN_RECONCILE_SECONDS = 0.05


@dataclass(frozen=True)
class ControllerOptions:
    namespace: str
    settings: JobSettings
    timing: WatchTiming
    workers: int
    scope: SingletonScope
    keys: KeyFiles | None
    rule_library: RuleLibrary | None
    publish_policy_reports: bool
    config: OperatorConfig = field(default_factory=OperatorConfig)
    webhook_url_file: Path | None = None


class ScanController:
    def __init__(self, client: Client, options: ControllerOptions, registry: CollectorRegistry, clock: Clock) -> None:
        self._options = options
        self._scan_queue = WorkQueue(min_interval=_MIN_RECONCILE_SECONDS)
        self._exception_queue = WorkQueue(min_interval=0.5)
        # What follows a run. Each has a queue of its own, so that an outage of one holds up nothing else.
        self._followers: dict[str, tuple[WorkQueue, Reconcile]] = {}

        def review_exceptions(*_: object) -> None:
            self._exception_queue.add("all")
            if notices := self._followers.get("webhook"):
                notices[0].add(EXPIRIES)

        def follow_up(scan_name: str) -> None:
            for queue, _ in self._followers.values():
                queue.add(scan_name)

        caches = Caches(client, options.namespace, options.timing, self._scan_queue, review_exceptions)
        exceptions = Informer(client, EXCEPTIONS, exception_status.trim, review_exceptions, timing=options.timing)
        context = Context(
            client,
            caches,
            self._scan_queue,
            clock,
            Catalog.load(),
            options.settings,
            options.rule_library,
            options.config,
        )
        self._context = context
        self._benchmarks = BenchmarkStatuses(context, options.timing)
        self._requests = Requests(context, options.timing)
        self.informers: list[Informer[Any]] = [*caches.all, exceptions, self._benchmarks.benchmarks]
        self._statuses = exception_status.ExceptionStatuses(context, exceptions, self._benchmarks.benchmarks.get)
        archiver = Archiver(context, registry) if options.config.archive.url else None
        if archiver:
            self._followers["archive"] = WorkQueue(), archiver.reconcile
        self._team_queue = WorkQueue()
        publish = partial(namespace_reports.publish, context, self._team_queue)
        self._followers["namespace report"] = self._team_queue, publish
        if options.publish_policy_reports:
            self._followers["policy report"] = WorkQueue(), partial(policy_reports.publish, context)
        if options.webhook_url_file:
            notifier = Notifier(context, self._statuses, options.webhook_url_file, registry)
            self._followers["webhook"] = WorkQueue(min_interval=1), notifier.reconcile
        self._reconciler = Reconciler(context, RunCounters(registry), options.scope, options.keys, follow_up, archiver)
        self._leftovers = Leftovers(context, archiver)
        caches.on_scan_change = self._leftovers.scan_changed
        registry.register(StateGauges(caches, self._statuses.exceptions, lambda: self._leftovers.unarchived, clock))

    def workers(self) -> Mapping[str, Work]:
        workers: dict[str, Work] = {f"scan worker {n}": self._work_on_scans for n in range(self._options.workers)}
        workers["exception worker"] = partial(work_on, self._exception_queue, self._statuses.reconcile, self.informers)
        workers["leftovers worker"] = self._work_on_leftovers
        for name, (queue, reconcile) in self._followers.items():
            workers[f"{name} worker"] = partial(work_on, queue, reconcile, self.informers)
        return {**workers, **self._benchmarks.workers(), **self._requests.workers()}

    async def _work_on_leftovers(self) -> None:
        # Scans may have been deleted while no operator was leading.
        self._leftovers.wake()
        self._team_queue.add(namespace_reports.EVERY_HEARTBEAT)
        await work_on_each(self._leftovers.queue, self._leftovers.reconcile, self.informers)

    async def _reconcile_scan(self, name: str) -> float | None:
        again_in = await self._reconciler.reconcile(name)
        if not self._context.caches.scans.get(name):
            # Only now is it certain that nothing more is being written for it.
            self._leftovers.wake()
            self._team_queue.add(namespace_reports.EVERY_HEARTBEAT)
        return again_in

    async def _work_on_scans(self) -> None:
        try:
            await work_on(self._scan_queue, self._reconcile_scan, self._context.caches.all)
        finally:
            # The nodes' steps must have stopped before the Lease is given up.
            await self._reconciler.stop()
