"""The HTML report: one file that needs no network, and no JavaScript except for its filters."""

import base64
import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from heapq import nsmallest
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

from jinja2 import Environment
from markupsafe import Markup

from compliance_operator import __version__
from compliance_operator.core.knowledge.frameworks import MODEL_LABELLED, NIST, framework
from compliance_operator.core.knowledge.references import tells_how_to_check
from compliance_operator.core.report import overview
from compliance_operator.core.report.by_owner import by_owner
from compliance_operator.core.report.by_subject import Control, by_control, by_namespace
from compliance_operator.core.report.change_rows import change_rows
from compliance_operator.core.report.counts import Counts, excused_by, findings_in
from compliance_operator.core.report.departures import LABELS, departures_of, redefinitions_in_words
from compliance_operator.core.report.fix_first import fix_first
from compliance_operator.core.report.marks import Marks
from compliance_operator.core.report.model import Report, applicable_pass_rate
from compliance_operator.core.report.overview import disagreements
from compliance_operator.core.report.sentences import explained
from compliance_operator.core.report.steps import steps_in_words
from compliance_operator.core.report.translation import translator
from compliance_operator.core.results.checks import Severity
from compliance_operator.core.results.drift.changes import ChangeKind
from compliance_operator.core.results.evaluation import ScannerName
from compliance_operator.core.results.outcomes import Entry, Evidence, Offender, Outcome, Standing
from compliance_operator.core.text.pages import page_templates, style_sheet
from compliance_operator.core.text.printable import printable

TEMPLATES = Path(__file__).parent.parent / "templates"
_MOST_OBJECTS = 10


def render(report: Report, language: str = "en") -> Iterator[str]:
    labels = {} if language == "en" else json.loads(_asset(f"labels.{language}.json"))

    def translate(text: str, one: str = "", **fields: Any) -> str:
        """`one` is the English for n=1."""
        pattern: str = labels.get(text) or (one if one and fields["n"] == 1 else text)
        return pattern.format(**{name: _shown(value) for name, value in fields.items()})

    def first_objects(entry: Entry) -> list[Offender]:
        def place(one: Offender) -> tuple[bool, ...]:
            return bool(one.exception), one.named.key not in entry.departures, not report.is_new(entry, one)

        return nsmallest(_MOST_OBJECTS, entry.objects, key=place)

    ours = translator(language, with_patterns=report.run.scanner is ScannerName.BUILTIN)

    def remediation(entry: Entry, evidence: Evidence | None = None) -> str:
        evidence = evidence or next(iter(entry.evidence), Evidence(advice=entry.rule.remediation))
        return "\n".join([*steps_in_words(evidence.findings, language), ours(evidence.advice)]).strip()

    numbers = {entry: number for number, entry in enumerate((*report.entries, *report.left_out))}

    @cache
    def entries_of(outcome: Outcome) -> str:
        """Lets the filter find a node's checks, though long lists of nodes are cut."""
        return f"{sum(1 << numbers[entry] for entry in set(outcome.entries)):x}"

    script, controls = _asset("filter.js") + _asset("navigation.js"), by_control(report)
    page = _environment().get_template("report.html.j2")
    stream = page.stream(
        _=translate,
        language=language,
        report=report,
        run=report.run,
        drift=report.drift,
        counts=Counts.of(report.entries),
        fixes=fix_first(report),
        owners=by_owner(report),
        marks=Marks(report, numbers),
        excused_by=excused_by(numbers),
        partly_excused={
            entry: count for entry in report.having(Standing.OPEN) if (count := findings_in(entry, Standing.EXCUSED))
        },
        disagreements=disagreements(report),
        repeats=overview.repeated_exceptions(report),
        matrix=overview.section_matrix(report),
        nodes=overview.worst_first(report.nodes),
        facts=overview.provenance_facts(report),
        namespaces=by_namespace(report),
        controls=controls,
        controls_of=_controls_by_check(numbers, controls),
        framework="" if report.framework in ("", NIST) else framework(report.framework).title,
        departures=departures_of(report.run),
        ours=ours,
        remediation=remediation,
        remark=translator(language),
        anchors=_anchors(numbers),
        first_objects=first_objects,
        numbers=numbers,
        entries_of=entries_of,
        style=Markup(style_sheet()),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )
    stream.enable_buffering(200)
    return iter(stream)


def compile_templates() -> None:
    for name in _environment().list_templates(extensions=["j2"]):
        _environment().get_template(name)


@cache
def _environment() -> Environment:
    environment = page_templates(TEMPLATES, finalize=_shown)
    environment.globals.update(
        ChangeKind=ChangeKind,
        Severity=Severity,
        Standing=Standing,
        anchor=_anchor,
        cache=cache,
        change_rows=change_rows,
        cohorts=overview.cohorts,
        day_of=lambda moment: f"{moment.astimezone(UTC):%Y-%m-%d}",
        departure_labels=LABELS,
        explained=explained,
        findings_in=findings_in,
        first_names=_first_names,
        model_labelled=MODEL_LABELLED,
        rate=applicable_pass_rate,
        redefinitions_in_words=redefinitions_in_words,
        tells_how_to_check=tells_how_to_check,
        tiles=overview.tiles,
        version=__version__,
    )
    return environment


def _controls_by_check(entries: Iterable[Entry], controls: Iterable[Control]) -> dict[str, dict[str, None]]:
    """All that a reader may search for as a control: NIST's, the CCIs, and the chosen framework's requirements."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in entries:
        found[entry.id] |= dict.fromkeys([*entry.rule.controls, *entry.rule.ccis])
    for control in controls:
        for entry in chain.from_iterable(control.checks.values()):
            found[entry.id][control.name] = None
    return found


def _anchor(text: str) -> str:
    return re.sub(r"[^-.A-Za-z0-9]", "_", text)


def _anchors(entries: Iterable[Entry]) -> dict[Entry, str]:
    """A check's most pressing entry has the plain one, so that a link to it holds from run to run."""
    anchors, seen = {}, Counter[str]()
    for entry in entries:
        name = f"check-{_anchor(entry.id)}"
        anchors[entry] = f"{name}~{seen[name] + 1}" if seen[name] else name
        seen[name] += 1
    return anchors


def _first_names(names: Sequence[str], room: int) -> Sequence[str]:
    """As many as fit in `room` characters, and at least one."""
    widths = accumulate(len(name) + 2 for name in names)
    return names[: next((max(1, count) for count, width in enumerate(widths) if width > room), len(names))]


def _shown(value: Any) -> Any:
    """Every value on the page goes through this, before it is escaped."""
    if isinstance(value, Markup):
        return value
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"{value:,}" if isinstance(value, int) else value


def _asset(name: str) -> str:
    return (TEMPLATES / name).read_text(encoding="utf-8")
