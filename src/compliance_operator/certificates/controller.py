"""The certificate controller, put together."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from prometheus_client import CollectorRegistry

from compliance_operator.api.certificate import CertificateStatus, KdcCertificate
from compliance_operator.certificates.caches import Caches
from compliance_operator.certificates.exporter import Exporter
from compliance_operator.certificates.metrics import CertificateGauges
from compliance_operator.certificates.names import CERTIFICATES
from compliance_operator.certificates.passes import Passes
from compliance_operator.certificates.status import ClusterOutcome, next_status
from compliance_operator.runtime import events
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.informer import WatchTiming
from compliance_operator.runtime.manager import Clock
from compliance_operator.runtime.supervision import Work, work_on, work_on_each


@dataclass(frozen=True)
class ControllerOptions:
    namespace: str
    own_cluster: str
    exporter: Exporter
    timing: WatchTiming
    resync_seconds: float
    status_workers: int


class CertificateController:
    def __init__(self, client: Client, options: ControllerOptions, registry: CollectorRegistry, clock: Clock) -> None:
        self._client = client
        self._options = options
        self._clock = clock
        self._caches = Caches(client, options.namespace, options.own_cluster, options.timing)
        self._outcomes: dict[str, ClusterOutcome] = {}
        self._passes = Passes(client, self._caches, options.exporter, clock, options.resync_seconds, self._outcomes)
        self.informers = self._caches.all
        registry.register(CertificateGauges(self._caches))

    def workers(self) -> Mapping[str, Work]:
        report = partial(work_on, self._caches.status_queue, self._reconcile_status, self.informers)
        return {
            "cluster workers": partial(
                work_on_each, self._caches.cluster_queue, self._passes.reconcile, self.informers
            ),
            **{f"status worker {number}": report for number in range(self._options.status_workers)},
        }

    async def _reconcile_status(self, name: str) -> None:
        if not (certificate := self._caches.certificate(name)):
            return
        source = await self._caches.source_of(certificate)
        outcomes = {cluster: self._outcomes.get(cluster) for cluster in self._caches.clusters()}
        status = next_status(certificate, source, outcomes, self._clock())
        if status and self._is_news(certificate.status, status):
            await self._store(certificate, status)

    def _is_news(self, old: CertificateStatus, new: CertificateStatus) -> bool:
        """A pass that changes nothing writes nothing, except that the periodic one moves lastSyncTime on."""
        if not old.last_sync_time or new.model_copy(update={"last_sync_time": old.last_sync_time}) != old:
            return True
        return self._clock() - old.last_sync_time > timedelta(seconds=max(self._options.resync_seconds / 2, 60))

    async def _store(self, certificate: KdcCertificate, status: CertificateStatus) -> None:
        metadata = certificate.metadata
        identity = {"name": metadata.name, "resourceVersion": metadata.resource_version}
        body = CERTIFICATES.new(identity, status=status.stored())
        self._caches.remember_certificate(await self._client.replace(CERTIFICATES, body, "status"))
        before, ready = certificate.status.ready, status.ready
        if ready and (not before or before.reason != ready.reason):
            event = events.Event(ready.reason, ready.message, warning=ready.status != "True")
            await events.record(self._client, CERTIFICATES.reference(metadata.name, metadata.uid), event, self._clock())
