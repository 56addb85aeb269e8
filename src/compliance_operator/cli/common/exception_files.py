"""ComplianceExceptions from files, held to what the cluster would accept."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from compliance_operator.api.exception import ComplianceException
from compliance_operator.api.names import API_VERSION
from compliance_operator.cli.common.inputs import shown_name
from compliance_operator.cli.common.own_benchmarks import SUFFIXES, documents_in
from compliance_operator.core.errors import CommandError
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.acceptance import Pins, hold
from compliance_operator.core.results.editions import Edition
from compliance_operator.core.results.exceptions import AppliedException, ExceptionTerms
from compliance_operator.core.results.faults import fault_digests, subject_digest
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.records import NodeRecord

_KIND = ComplianceException.__name__


class InForce(NamedTuple):
    applied: Sequence[AppliedException]
    pins: Mapping[str, Pins]  # by name
    others: Sequence[str]  # the names of those that are not

    def held_to(self, record: NodeRecord) -> list[AppliedException]:
        return hold(self.applied, self.pins, record)[0]

    def unbounded(self, report: Report) -> list[str]:
        """Those that excused an object with nothing to hold it to."""
        return sorted(
            {
                each.name
                for each, subject, named in _excused(report)
                if subject not in self.pins[each.name] and not any(p.accepts and p.matches(named) for p in each.objects)
            }
        )


def exceptions_in(
    names: Sequence[str], edition: Edition, own_ids: Collection[str], now: datetime, baseline: Report | None
) -> InForce:
    """`own_ids` mean the same under every benchmark. Raises CommandError."""
    # As with `kubectl apply`, a later one of a name renews the earlier.
    found = {each.metadata.name: each for name in names for file in _files(name) for each in _read(file)}
    applied = {}
    for name, each in found.items():
        if now < each.spec.expires and each.status.phase != "Rejected":
            is_own = set(each.spec.check_ids) <= set(own_ids)
            if terms := AppliedException(name=name, **dict(each.spec)) if is_own else each.applied_to(edition):
                # Only the operator can vouch for that.
                applied[name] = terms.model_copy(update={"approval": None})
    pins = {name: found[name].pins for name in applied}
    # A file has no status to remember what a waiver first applied to, so the baseline does, until it is renewed.
    for then, subject, named in _excused(baseline) if baseline else ():
        if then.name in applied and applied[then.name].expires.replace(microsecond=0) <= then.expires:
            pins[then.name][subject] = pins[then.name].get(subject, frozenset()).union(fault_digests(named, subject))
    return InForce([*applied.values()], pins, sorted(found.keys() - applied.keys()))


def _excused(report: Report) -> Iterator[tuple[AppliedException, str, NamedObject]]:
    """Each with the key of its pin."""
    for entry in report.entries:
        for named, _, exception in entry.objects:
            if exception:
                yield exception, subject_digest(exception.written_id(entry.id), named), named


def _files(name: str) -> list[str]:
    if not Path(name).is_dir():
        return [name]
    return sorted(str(path) for path in Path(name).glob("[!.]*") if path.suffix.lower() in SUFFIXES)


def _read(file: str) -> Iterator[ComplianceException]:
    item: Any
    for line, item in documents_in(file):
        place = f"{shown_name(file)}:{line}"
        kind = item.get("kind") if isinstance(item, dict) else None
        if kind == "Kustomization" or Path(file).stem == "kustomization":
            continue
        if kind != _KIND or item.get("apiVersion") != API_VERSION:
            raise CommandError(f"{place}: is no {_KIND} of {API_VERSION}")
        try:
            exception = ComplianceException.model_validate(item)
            # A misspelt `objects` would leave a waiver of the whole check.
            ExceptionTerms.model_validate(item["spec"], extra="forbid", by_name=False, by_alias=True)
        except ValidationError as error:
            first = error.errors()[0]
            path = ".".join(map(str, first["loc"] if error.title == _KIND else ("spec", *first["loc"])))
            cause = "must be filled in" if first["type"] == "string_pattern_mismatch" else first["msg"]
            raise CommandError(f"{place}: {path}: {cause}") from None
        yield exception
