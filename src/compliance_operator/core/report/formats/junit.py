"""JUnit XML for CI systems: a suite for each node, and a test for each check or each object that fails it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from compliance_operator.core.report.model import NodeReport, Report
from compliance_operator.core.report.sentences import evidence_in_words, exception_in_words, title_of
from compliance_operator.core.results.objects import ManifestObject
from compliance_operator.core.results.outcomes import Entry, Evidence, Standing
from compliance_operator.core.text.printable import one_line, printable

_ELEMENTS = {
    Standing.ERROR: "error",
    Standing.OPEN: "failure",
    Standing.MANUAL: "skipped",
    Standing.EXCUSED: "skipped",
    Standing.NEUTRAL: "skipped",
    Standing.PASSED: "",
}


def render(report: Report) -> Iterator[str]:
    standings = [each for entry in report.entries for each in _standings(entry) * len(entry.nodes)]
    totals = _counts([*standings, *(Standing.ERROR for _ in report.problems)])
    root = Element(
        "testsuites",
        totals,
        name=one_line(f"{report.run.origin.cluster_name} {report.run.benchmark or report.run.scanner}"),
    )
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield _opening(root) + "\n"
    if report.caveats:
        # No test, so that the totals stay those of the checks.
        remarks = Element("testsuite", _counts([]), name="(caveats)")
        SubElement(remarks, "system-out").text = printable("\n".join(report.caveats_in_full))
        yield _text(remarks)
    if report.problems:
        yield _text(_problems(report.problems))
    for node in report.nodes:
        yield from _suite(node)
    yield "</testsuites>\n"


def _counts(standings: Iterable[Standing]) -> dict[str, str]:
    counts = Counter(_ELEMENTS[standing] for standing in standings)
    totals = {"tests": counts.total(), "failures": counts["failure"], "errors": counts["error"]}
    return {name: str(count) for name, count in {**totals, "skipped": counts["skipped"]}.items()}


def _problems(problems: list[str]) -> Element:
    """A run that failed must not look green because the nodes that it reached passed."""
    suite = Element("testsuite", _counts(Standing.ERROR for _ in problems), name="(run)")
    for problem in map(one_line, problems):
        case = SubElement(suite, "testcase", classname="(run)", name=problem.partition(":")[0])
        SubElement(case, "error", message=problem)
    return suite


def _standings(entry: Entry) -> list[Standing]:
    """Of its tests on one node."""
    return [each.standing for each in entry.objects if not entry.manual] or [entry.standing]


def _suite(node: NodeReport) -> Iterator[str]:
    name = one_line(node.name)
    counts = _counts(each for entry in node.outcome.entries for each in _standings(entry))
    yield f"  {_opening(Element('testsuite', counts, name=name))}\n"
    for entry, evidence, named in node.rows():
        case = Element("testcase", classname=one_line(str(named or name)), name=title_of(entry))
        place = ""
        if isinstance(named, ManifestObject):
            case.attrib |= {"file": one_line(named.file), "line": str(named.line or 1)}
            # CI systems merge tests of one name.
            case.set("classname", one_line(f"{named}, in {named.group}" if named.group else str(named)))
            place = named.place
        if tag := _ELEMENTS[entry.standing]:
            result = SubElement(case, tag, message=one_line(_message(entry, evidence)))
            if tag != "skipped":
                result.set("type", entry.status)
                result.text = printable(f"{place}\n{evidence_in_words(evidence)}\n\n{evidence.remediation}".strip())
        yield _text(case, level=2)
    yield "  </testsuite>\n"


def _opening(element: Element) -> str:
    return tostring(element, encoding="unicode", short_empty_elements=False).removesuffix(f"</{element.tag}>")


def _message(entry: Entry, evidence: Evidence) -> str:
    if entry.exception:
        return f"{entry.status}: {exception_in_words(entry.exception)}"
    if entry.standing is Standing.MANUAL:
        return f"{entry.status}: a person must check this"
    return f"{entry.status}: {evidence.reason or f'severity {entry.severity}'}"


def _text(element: Element, level: int = 1) -> str:
    indent(element, level=level)
    return f"{'  ' * level}{tostring(element, encoding='unicode')}\n"
