"""Read a period's runs one at a time, to judge them, pack them or check a pack."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from tempfile import TemporaryFile
from typing import IO

from compliance_operator.core.evidence import pack
from compliance_operator.core.evidence.keyring import Keyring
from compliance_operator.core.evidence.reader import Archive
from compliance_operator.core.evidence.unsigned import unsigned_file_faults
from compliance_operator.core.evidence.writer import BadArchive
from compliance_operator.core.report.period.builder import PeriodBuilder
from compliance_operator.core.report.period.coverage import Coverage, Span
from compliance_operator.core.report.period.model import Period
from compliance_operator.core.results.chain import Break, BreakKind, Stub
from compliance_operator.core.text.words import some_names
from compliance_operator.store.bucket import Place
from compliance_operator.store.chain import stub_of
from compliance_operator.store.reading import RunGone
from compliance_operator.store.trail import Trail, break_for
from compliance_operator.store.verified import FailsVerification


async def read_period(trail: Trail, span: Span, framework: str) -> Period:
    builder = PeriodBuilder(Coverage(span, evicts=trail.evicts))
    for scan_id in span.among(trail.scan_ids):
        try:
            builder.add(*await trail.read(scan_id))
        except (FailsVerification, RunGone) as fault:
            builder.coverage.pass_over(break_for(scan_id, fault))
    return builder.finish(trail.name, framework)


async def write_pack(trail: Trail, span: Span, keys: Keyring, output: IO[bytes]) -> Coverage:
    """A damaged file is packed as it is: that it is damaged is evidence too."""
    cluster, found = await trail.folder(), dict[str, Stub | Break]()
    times = {"start": span.start, "end": span.end, "exported": span.now}
    label = pack.Label(cluster=cluster, scan_name=trail.name, runs=list(span.among(trail.scan_ids)), **times)
    with closing(pack.PackWriter(output, label)) as writer:
        for scan_id in label.runs:
            place = Place(cluster, trail.name, scan_id)
            with TemporaryFile() as file:
                try:
                    await trail.copy(scan_id, file)
                except (FailsVerification, RunGone) as fault:
                    found[scan_id] = break_for(scan_id, fault)
                    continue
                found[scan_id] = await asyncio.to_thread(_checked, place, file, keys)
                writer.add(place.key, file)
    return _coverage(span, found)


def check_pack(
    source: IO[bytes], keys: Keyring, span_of: Callable[[pack.Label], Span]
) -> tuple[pack.Label, Coverage, list[Stub]]:
    """Raises BadArchive if it is no pack as `export` writes them."""
    label, found = None, dict[Place, Stub | Break]()
    for path, file in pack.members(source):
        if path == pack.LABEL_PATH:
            label = pack.label_in(file)
        elif place := Place.at(path):
            found[place] = _checked(place, file, keys)
        else:
            raise BadArchive(f"{path} does not belong in the archive")
    if not label:
        raise BadArchive(f"{pack.LABEL_PATH} is missing")
    if others := [place.key for place in found if place[:2] != (label.cluster, label.scan_name)]:
        raise BadArchive(f"{some_names(others)}: not of the scan that {pack.LABEL_PATH} names")
    for place in {Place(label.cluster, label.scan_name, scan_id) for scan_id in label.runs} - found.keys():
        found[place] = Break(BreakKind.MISSING, place.scan_id, f"{place.key} is missing")
    span = span_of(label)
    coverage = _coverage(span, {place.scan_id: each for place, each in found.items()})
    # What lies outside the period that was asked for must be sound too.
    coverage.breaks += [each for each in found.values() if isinstance(each, Break) and each not in coverage.breaks]
    counted = {each.scan_id for each in coverage.stretches}
    return label, coverage, [each for each in found.values() if isinstance(each, Stub) and each.scan_id in counted]


def _checked(place: Place, file: IO[bytes], keys: Keyring) -> Stub | Break:
    """As thoroughly as `verify` checks one run."""
    try:
        archive = Archive(file)
        place.require(run := archive.verified_run(keys, place.cluster))
        report = archive.report()
        if faults := [*archive.raw_file_faults(), *unsigned_file_faults(archive, report)]:
            raise BadArchive(some_names(faults))
    except BadArchive as error:
        return Break(BreakKind.FAILS_VERIFICATION, place.scan_id, f"{place.key} fails verification: {error}")
    return stub_of(run, archive.result_spec)


def _coverage(span: Span, found: dict[str, Stub | Break]) -> Coverage:
    coverage = Coverage(span)
    for each in map(found.__getitem__, span.among(sorted(found))):
        if isinstance(each, Break):
            coverage.pass_over(each)
        else:
            coverage.take(each)
    coverage.finish()
    return coverage
