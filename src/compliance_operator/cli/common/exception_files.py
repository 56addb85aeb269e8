"""ComplianceExceptions from files, held to what the cluster would accept."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from compliance_operator.api.exception import ComplianceException
from compliance_operator.api.names import API_VERSION
from compliance_operator.cli.common.inputs import shown_name
from compliance_operator.cli.common.own_benchmarks import SUFFIXES, documents_in
from compliance_operator.core.errors import CommandError
from compliance_operator.core.results.acceptance import hold
from compliance_operator.core.results.editions import Edition
from compliance_operator.core.results.exceptions import AppliedException, ExceptionTerms
from compliance_operator.core.results.records import NodeRecord

_KIND = ComplianceException.__name__


class InForce(NamedTuple):
    exceptions: Sequence[ComplianceException]
    applied: Sequence[AppliedException]
    others: Sequence[str]  # the names of those that are not

    def held_to(self, record: NodeRecord) -> list[AppliedException]:
        return hold(self.applied, {each.metadata.name: each.pins for each in self.exceptions}, record)[0]


def exceptions_in(names: Sequence[str], edition: Edition, own_ids: Collection[str], now: datetime) -> InForce:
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
    return InForce([found[name] for name in applied], [*applied.values()], sorted(found.keys() - applied.keys()))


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
