"""A waiver as CEL: for the object that is being admitted, the faults that it accepts."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from compliance_operator.core.results.acceptance import Pins
from compliance_operator.core.results.exceptions import AppliedException, ObjectPattern
from compliance_operator.core.results.faults import faults_beyond, faults_of, subject_digest
from compliance_operator.core.results.kinds import WORKLOAD_KINDS
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.engine.admission.source import literal
from compliance_operator.engine.facts.workloads import OWN_GROUPS

ANY_FAULT = "*"
ACCEPTED = "variables.compliance_accepted"
_LONGEST_TABLE = 50_000  # characters; the API server takes twice that in one expression
_WHOLE_CHECK = ObjectPattern(kind="*", namespace="*", name="*")


class Exclusion(NamedTuple):
    waiver: str
    expires: datetime
    # Each is kind/namespace/name, or a regular expression for that, and then the faults. The first that fits counts.
    rows: Sequence[Sequence[str]]


def needs_findings(waiver: AppliedException) -> bool:
    """What it accepts is then stored only as digests, of which the objects themselves must give the words."""
    return any(not pattern.accepts for pattern in waiver.objects)


def exclusion_for(waiver: AppliedException, pins: Pins, check_id: str, found: Sequence[NamedObject]) -> Exclusion:
    """`found` are the objects that fail the check now."""
    rows = [[_selector(each), *(f for f in each.accepts if f != ANY_FAULT)] for each in waiver.objects if each.accepts]
    unlisted = [pattern for pattern in waiver.objects if not pattern.accepts]
    check_id = waiver.written_id(check_id)  # which is what its pins go by
    for named in found:
        if any(pattern.matches(named) for pattern in unlisted):
            subject = subject_digest(check_id, named)
            beyond = faults_beyond(named, subject, pins[subject]) if subject in pins else ()
            accepted = (fault for fault in faults_of(named) if fault not in (*beyond, ANY_FAULT))
            rows.append([f"{named.kind.lower()}/{named.namespace}/{named.name}", *accepted])
    # A scan would accept whatever such an object does when it first sees it.
    for pattern in unlisted if waiver.objects else [_WHOLE_CHECK]:
        if subject_digest(check_id, NamedObject(pattern.kind, pattern.name, pattern.namespace)) not in pins:
            rows.append([_selector(pattern), ANY_FAULT])
    return Exclusion(waiver.name, waiver.expires, rows)


def _selector(pattern: ObjectPattern) -> str:
    text = f"{pattern.kind.lower()}/{pattern.namespace}/{pattern.name}"
    return f"^{'[^/]*'.join(map(re.escape, text.split('*')))}$" if "*" in text or text[0] == "^" else text


def variables_of(exclusions: Sequence[Exclusion]) -> Iterator[tuple[str, str]]:
    """The last is ACCEPTED, with one row for each waiver."""
    if not exclusions:
        return
    # As in a report, another API's controller answers for its workloads, and a kind that passes for ours has its group.
    controllers = (
        f"object.kind in {literal(list(WORKLOAD_KINDS))} && owner.?controller.orValue(false)"
        f" && !(owner.apiVersion in ['v1', 'apps/v1', 'batch/v1'])"
    )
    yield "compliance_owners", f"object.metadata.?ownerReferences.orValue([]).filter(owner, {controllers})"
    yield "compliance_top", "size(variables.compliance_owners) > 0 ? variables.compliance_owners[0] : object"
    version, kind = "variables.compliance_top.apiVersion", "variables.compliance_top.kind"
    yield "compliance_group", f"{version}.contains('/') ? {version}.split('/')[0] : ''"
    group = "variables.compliance_group"
    yield (
        "compliance_subject",
        f"({literal(OWN_GROUPS)}[?{kind}].orValue({group}) == {group} ? {kind} : {kind} + '.' + {group}).lowerAscii()"
        " + '/' + object.metadata.?namespace.orValue('') + '/'"
        " + (size(variables.compliance_owners) > 0 ? variables.compliance_top.name : object.metadata.name)",
    )
    subject = "variables.compliance_subject"
    fits = f"row[0] == {subject} || row[0].startsWith('^') && {subject}.matches(row[0])"
    for number, exclusion in enumerate(exclusions):
        tables = {f"compliance_waiver_{number}_{part}": text for part, text in enumerate(_tables(exclusion))}
        yield from tables.items()
        rows = " + ".join(f"variables.{name}" for name in tables)
        yield f"compliance_waiver_{number}", f"({rows}).filter(row, {fits})[?0].orValue([])"
    yield "compliance_accepted", f"[{', '.join(f'variables.compliance_waiver_{n}' for n in range(len(exclusions)))}]"


def _tables(exclusion: Exclusion) -> Iterator[str]:
    lines: list[str] = []
    size = 0
    for line in map(literal, exclusion.rows):
        if lines and size + len(line) > _LONGEST_TABLE:
            yield "[{}]".format(",\n ".join(lines))
            lines, size = [], 0
        lines.append(line)
        size += len(line)
    yield "[{}]".format(",\n ".join(lines))
