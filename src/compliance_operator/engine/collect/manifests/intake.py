"""Make an inventory from manifests that are not applied yet."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property

from compliance_operator.core.errors import CommandError
from compliance_operator.core.results.kinds import ADD_ON_KINDS, ADD_ON_POLICY_KINDS, KINDS, OTHER_KINDS
from compliance_operator.core.scanners.documents import BadDocument
from compliance_operator.engine.collect.examination import examiner_for
from compliance_operator.engine.collect.manifests.fields import invalid_field
from compliance_operator.engine.collect.manifests.found import Account, Manifest, Unread
from compliance_operator.engine.collect.manifests.reading import manifests_in
from compliance_operator.engine.facts.inventory import IN_NO_NAMESPACE, Inventory
from compliance_operator.engine.facts.pod_traits import Json
from compliance_operator.engine.facts.source_groups import groups_meant
from compliance_operator.engine.facts.workloads import pod_templates
from compliance_operator.engine.policies.objects import as_sent
from compliance_operator.engine.policies.scope import CLUSTER_WIDE, target_in_files
from compliance_operator.engine.policies.traits import NEWEST_VERSION
from compliance_operator.engine.rules.benchmarks import Benchmark

_KINDS_IN_LOWER_CASE = {kind.lower(): kind for kind in KINDS}
_GROUPS = {version.rpartition("/")[0] for version, _ in KINDS.values()} | {"extensions"}
_ADD_ONS = {
    (version.rpartition("/")[0], kind.partition(".")[0]): kind
    for kind, (versions, _) in ADD_ON_KINDS.items()
    for version in versions
}


class Manifests:
    def __init__(self, benchmark: Benchmark, account: Account | None = None, namespace: str = "") -> None:
        """`namespace` is that of an object that names none. If it is empty, that is not known."""
        self.read = 0
        self.placed = 0  # how many of those named no namespace
        self.sources: set[str] = set()  # the charts, overlays and loose files that gave any object
        self._namespace = namespace
        self.account = account or Account()
        self._examiner = examiner_for(benchmark, NEWEST_VERSION, live=False)
        self._inventory = Inventory(live=False, examiner=self._examiner)
        self._theirs = [policy for policy in self._examiner.policies if not policy.is_ours]
        # A Namespace can come after its objects. They wait, but only if a policy would look at it.
        self._must_wait = any(map(self._examiner.wants_namespaces, self._theirs))
        self._waiting: list[Manifest] = []
        self._namespaces: dict[str, dict[str, list[Json]]] = defaultdict(dict)  # by name and group

    @cached_property
    def inventory(self) -> Inventory:
        """Once all are added."""
        self._must_wait = False
        with closing(self._examiner):
            for manifest in self._waiting:
                self.take(manifest)
        self._inventory.add_shipped_bindings()
        return self._inventory

    def add(self, name: str, content: bytes) -> None:
        """One file, all of which must be valid. Raises CommandError, with the file and the line."""
        for manifest in manifests_in(name, io.BytesIO(content), self.account):
            self.take(manifest)
        if self.account.unread:
            raise CommandError(str(self.account.unread[0]))

    def take(self, manifest: Manifest) -> None:
        """One that is not valid is noted as unread."""
        try:
            self._take(manifest)
        except BadDocument as error:
            self.account.unread.append(Unread(manifest.file, manifest.line, error.cause))

    def _take(self, manifest: Manifest) -> None:
        item, file, line, group = manifest
        self.sources.add(group or file)
        kind, version = item["kind"], item["apiVersion"]
        read_as = kind
        if version.rpartition("/")[0].lower() not in _GROUPS or kind.lower() not in _KINDS_IN_LOWER_CASE:
            read_as = _ADD_ONS.get((version.rpartition("/")[0], kind), OTHER_KINDS)
        elif kind not in KINDS:
            raise BadDocument(
                f"has the kind {kind}, which Kubernetes spells {_KINDS_IN_LOWER_CASE[kind.lower()]}", line
            )
        if self._must_wait and read_as != "Namespace":
            self._waiting.append(manifest)
            return
        try:
            is_read = read_as in KINDS or read_as in ADD_ON_POLICY_KINDS or bool(pod_templates(read_as, item))
            target = None if read_as in KINDS else target_in_files(item, self._theirs)
            if not is_read and not target:
                self.account.passed_over[kind] += 1
                return
            sent, place = as_sent(item), (file, line, group)
            is_placed = self._place(sent, read_as)
            for _ in self._in_each_namespace(sent, read_as, group):
                if is_read:
                    self._inventory.add(read_as, sent, place)
                if target := target and target_in_files(sent, self._theirs):
                    self._inventory.add_verdicts(target, sent, self._examiner.of_object(target, sent), place)
            self.read += 1
            self.placed += is_placed
        except (AttributeError, LookupError, TypeError):
            raise BadDocument(f"is not a valid {kind}: {invalid_field(read_as, item)}", line) from None

    def _place(self, sent: Json, read_as: str) -> bool:
        """As `kubectl apply -n` does. Of a custom kind, only the name can suggest that it is in no namespace."""
        is_in_none = read_as in IN_NO_NAMESPACE or (read_as == OTHER_KINDS and CLUSTER_WIDE.fullmatch(sent["kind"]))
        if is_in_none or not self._namespace or sent["metadata"].get("namespace", "") != "":
            return False
        sent["metadata"]["namespace"] = self._namespace
        return True

    def _in_each_namespace(self, sent: Json, read_as: str, group: str) -> Iterator[None]:
        """Once, or if its Namespace is defined in several ways, once with each that it may get."""
        if read_as == "Namespace" and self._must_wait:
            own = self._namespaces[sent["metadata"]["name"]].setdefault(group, [])
            own += [] if sent in own else [sent]
        by_group = self._namespaces.get(sent["metadata"].get("namespace", ""), {})
        if read_as == "Namespace" or sum(map(len, by_group.values())) < 2:
            yield
            return
        for each in groups_meant(group, by_group):
            for definition in by_group[each]:
                self._examiner.give_namespace(definition)
                yield
