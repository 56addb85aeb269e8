"""A record with many objects is stored in several parts, and read as one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from compliance_operator.core.results.checks import Check, Status, Summary
from compliance_operator.core.results.failure import scan_error
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.owners import share_of
from compliance_operator.core.results.records import MoreObjects, NodeRecord
from compliance_operator.core.results.seal import canonical, sha256

PART_BYTES = 600_000
_BYTES_AROUND_AN_OBJECT = 50


def _size(named: NamedObject) -> int:
    """No less than etcd will hold, where some characters take six bytes and a few twelve."""
    text = f"{named.kind}{named.namespace}{named.name}{named.detail}{''.join(named.faults)}"
    escaped = sum(map(text.count, '<>&"\\\n')) if text.isascii() else 2 * len(text)
    return _BYTES_AROUND_AN_OBJECT + len(text) + 6 * escaped + 3 * len(named.faults)


def split(record: NodeRecord, name: str) -> tuple[NodeRecord, dict[str, NodeRecord]]:
    """The record under `name`, and its parts by theirs.

    A part is named by its content, so one that an earlier attempt left behind is never taken for it.
    """
    size = sum(_size(named) for check in record.non_pass_results for named in check.objects)
    if not size or size + len(canonical(record.owners)) <= PART_BYTES:
        return record, {}
    kept = {"scan_id", "scan_name", "node_name", "node_type", "scan_start_time", "scan_end_time"}
    common = {field: value for field, value in record if field in kept}
    parts = {}
    for batch in _batches(record.non_pass_results):
        part = NodeRecord(**common, summary=Summary.of(), pass_count=0, more_objects=batch)
        parts[f"{name}-{sha256(canonical(part.stored()))[:10]}"] = part
    checks = [check.model_copy(update={"objects": []}) for check in record.non_pass_results]
    return record.model_copy(update={"non_pass_results": checks, "part_refs": list(parts)}), parts


def _batches(checks: Iterable[Check]) -> Iterator[list[MoreObjects]]:
    batch: dict[str, list[NamedObject]] = defaultdict(list)
    size = 0
    for check in checks:
        for named in check.objects:
            if size + _size(named) > PART_BYTES:
                yield [MoreObjects(id=check_id, objects=objects) for check_id, objects in batch.items()]
                batch, size = defaultdict(list), 0
            batch[check.id].append(named)
            size += _size(named)
    yield [MoreObjects(id=check_id, objects=objects) for check_id, objects in batch.items()]


class Joiner:
    """Takes records in any order that has the parts before their whole."""

    def __init__(self) -> None:
        self._parts: dict[str, NodeRecord] = {}
        self._same: Callable[[Any], Any] = cache(lambda value: value)

    def take(self, name: str, record: NodeRecord) -> NodeRecord | None:
        """None for a part."""
        if record.more_objects:
            more = [
                each.model_copy(update={"objects": list(map(self._lean, each.objects))}) for each in record.more_objects
            ]
            self._parts[name] = record.model_copy(update={"more_objects": more})
            return None
        return _joined(record, {ref: self._parts.pop(ref) for ref in record.part_refs if ref in self._parts})

    def _lean(self, named: NamedObject) -> NamedObject:
        """Most texts come again and again, and one copy of each takes a third of the memory."""
        kind, name, namespace, detail = map(self._same, (named.kind, named.name, named.namespace, named.detail))
        return NamedObject(kind, name, namespace, detail, faults=self._same(named.faults))


def _joined(record: NodeRecord, parts: Mapping[str, NodeRecord]) -> NodeRecord:
    """With a part missing, a waiver of the objects that are left could excuse a check. So that is an error."""
    if not record.part_refs:
        return record
    objects: dict[str, list[NamedObject]] = defaultdict(list)
    for more in (more for name in record.part_refs if name in parts for more in parts[name].more_objects):
        objects[more.id] += more.objects
    checks = [check.model_copy(update={"objects": objects[check.id]}) for check in record.non_pass_results]
    summary = record.summary
    if missing := [name for name in record.part_refs if name not in parts]:
        checks.append(scan_error("ResultsMissing", f"Part {missing[0]} of this result has been deleted. Scan again."))
        summary += Summary.of([Status.ERROR])
    return record.model_copy(update={"non_pass_results": checks, "summary": summary})


def within(record: NodeRecord, namespace: str) -> NodeRecord:
    """The cluster-wide checks as they stand for one namespace. Those that only others fail are passed there."""
    checks, passed = [], list(record.passed_ids)
    for check in record.non_pass_results:
        own = [share for named in check.objects if (share := share_of(named, [namespace]))]
        # What could not be told, or names no object at all, may be this namespace's as well as any other's.
        may_be_own = not check.objects and (check.is_finding or (check.awaits_person and check.reason))
        if own or may_be_own or check.status is Status.ERROR:
            checks.append(check.model_copy(update={"objects": own}))
        elif check.is_finding:
            passed.append(check.id)
    summary = Summary.of([*(check.status for check in checks), *(Status.PASS for _ in passed)])
    owners = {name: owner for name, owner in record.owners.items() if name == namespace}
    narrowed = {"non_pass_results": checks, "passed_ids": passed, "summary": summary, "owners": owners}
    return record.model_copy(update=narrowed)
