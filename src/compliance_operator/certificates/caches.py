"""What we watch in our own cluster, and whose work each change is.

A cluster is the unit of delivery, so that rival certificates are weighed together and a member's Ingresses are
listed once for all. A certificate is the unit of status.
"""

from collections.abc import Sequence
from typing import Any

from compliance_operator.api.certificate import KdcCertificate
from compliance_operator.certificates.claims import Offer, revision_of
from compliance_operator.certificates.names import CERTIFICATES, MEMBER_SELECTOR
from compliance_operator.certificates.observed import Ingress, Namespace, SecretVersion
from compliance_operator.certificates.secrets import WatchedSecrets
from compliance_operator.certificates.source import Source, read_source
from compliance_operator.runtime.backoff import Backoff
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.informer import Informer, WatchTiming
from compliance_operator.runtime.resources import INGRESSES, NAMESPACES, SECRETS
from compliance_operator.runtime.workqueue import WorkQueue


class Caches:
    def __init__(self, client: Client, namespace: str, own_cluster: str, timing: WatchTiming) -> None:
        self.own_cluster = own_cluster
        self.cluster_queue = WorkQueue(backoff=Backoff(first=1, longest=300), min_interval=0.25)
        self.status_queue = WorkQueue(min_interval=0.25)
        self._client = client
        # By namespace/name, for exactly the Secrets that some certificate copies from. None until it is read.
        self._sources: dict[str, Source | None] = {}

        self._certificates = Informer(
            client, CERTIFICATES, KdcCertificate.model_validate, self._certificate_changed, timing=timing, page_size=20
        )
        self.ingresses = Informer(client, INGRESSES, Ingress.of, self._own_cluster_changed, timing=timing)
        self.namespaces = Informer(
            client, NAMESPACES, Namespace.of, self._own_cluster_changed, timing=timing, metadata_only=True
        )
        self._secrets = Informer(
            client, SECRETS, SecretVersion.of, self._secret_changed, timing=timing, metadata_only=True, page_size=100
        )
        self.members = Informer(
            client,
            SECRETS.within(namespace),
            SecretVersion.of,
            self._member_changed,
            timing=timing,
            labels=MEMBER_SELECTOR,
            metadata_only=True,
        )
        self.targets = WatchedSecrets(client, self._secrets)
        self.all: Sequence[Informer[Any]] = [
            *(self._certificates, self.ingresses, self.namespaces, self._secrets, self.members)
        ]

    def is_synced(self) -> bool:
        return self._certificates.synced.is_set()

    def certificates(self) -> list[KdcCertificate]:
        return [each for each in self._certificates.values() if not each.metadata.deletion_timestamp]

    def certificate(self, name: str) -> KdcCertificate | None:
        found = self._certificates.get(name)
        return found if found and not found.metadata.deletion_timestamp else None

    def remember_certificate(self, answer: dict[str, Any]) -> None:
        self._certificates.remember(answer)

    def clusters(self) -> set[str]:
        return {self.own_cluster, *(member.name for member in self.members.values())}

    def source_keys(self) -> set[str]:
        return set(self._sources)

    async def source_of(self, certificate: KdcCertificate) -> Source:
        reference = certificate.spec.source_secret_ref
        source = self._sources.get(reference.key)
        if source is None or source.version != self._version_of(reference.key):
            item = await self._client.get(SECRETS.within(reference.namespace), reference.name)
            source = read_source(item)
            if item:
                self._secrets.remember(item)
            if reference.key in self._sources:
                self._sources[reference.key] = source
        return source

    def still_stands(self, offer: Offer) -> bool:
        now = self.certificate(offer.name)
        return bool(now and revision_of(now, self._version_of(now.spec.source_secret_ref.key)) == offer.revision)

    def review_statuses(self) -> None:
        for certificate in self.certificates():
            self.status_queue.add(certificate.metadata.name)

    def _version_of(self, key: str) -> str:
        secret = self._secrets.get(key)
        return secret.version if secret else ""

    def _visit_every_cluster(self) -> None:
        for cluster in self.clusters():
            self.cluster_queue.add(cluster)
        self.review_statuses()

    def _certificate_changed(self, old: KdcCertificate | None, new: KdcCertificate | None) -> None:
        if old and new and revision_of(old, "") == revision_of(new, ""):
            self.status_queue.add(new.metadata.name)
            return
        keys = (each.spec.source_secret_ref.key for each in self.certificates())
        self._sources = {key: self._sources.get(key) for key in keys}
        self._visit_every_cluster()

    def _own_cluster_changed(self, *_: object) -> None:
        self.cluster_queue.add(self.own_cluster)

    def _secret_changed(self, old: SecretVersion | None, new: SecretVersion | None) -> None:
        for key in {each.key for each in (old, new) if each}:
            if key in self._sources:
                self._visit_every_cluster()
            elif self.targets.is_target(key):
                self._own_cluster_changed()

    def _member_changed(self, old: SecretVersion | None, new: SecretVersion | None) -> None:
        for name in {each.name for each in (old, new) if each}:
            self.cluster_queue.add(name)
