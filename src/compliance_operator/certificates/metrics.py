"""Gauges, read from the stored statuses at each scrape, so they are right after a restart."""

from collections.abc import Iterable

from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from compliance_operator.certificates.caches import Caches


class CertificateGauges(Collector):
    def __init__(self, caches: Caches) -> None:
        self._caches = caches

    def collect(self) -> Iterable[Metric]:
        # A standby has no caches, and must not report zeros.
        if not self._caches.is_synced():
            return ()

        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(name, meaning, labels=["certificate", *labels])

        source = gauge("compliance_certificate_expiry_timestamp_seconds", "When the source expires.")
        first = gauge("compliance_certificate_target_expiry_timestamp_seconds", "When the first target expires.")
        ready = gauge("compliance_certificate_ready", "1 if the condition Ready is True.")
        targets = gauge("compliance_certificate_targets", "Targets by state.", "state")
        certificates = self._caches.certificates()
        for certificate in certificates:
            name, status = [certificate.metadata.name], certificate.status
            for family, moment in ((source, status.not_after), (first, status.earliest_target_not_after)):
                if moment:
                    family.add_metric(name, moment.timestamp())
            ready.add_metric(name, bool(status.ready and status.ready.status == "True"))
            for state, count in status.target_counts or ():
                if state != "total":
                    targets.add_metric([*name, state], count)
        total = GaugeMetricFamily("compliance_certificates", "KdcCertificates.", len(certificates))
        return source, first, ready, targets, total
