"""An OSCAL 1.1.3 plan of action and milestones.

Findings of one check that share their owner, dates and exception are one item, with an observation and a risk.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from compliance_operator import __version__
from compliance_operator.core.report.action_plan import Action, State, actions
from compliance_operator.core.report.formats.oscal_parts import catalogues, markup, new_id, props, without_empty
from compliance_operator.core.report.model import Report
from compliance_operator.core.report.sentences import exception_in_words
from compliance_operator.core.text.streams import json_chunks
from compliance_operator.core.text.words import some_names, timestamp

_MOST_EVIDENCE = 20
_STATUSES = {State.NOT_CHECKED: "investigating", State.WAIVED: "deviation-approved"}


def render(report: Report) -> Iterator[str]:
    return json_chunks({"plan-of-action-and-milestones": _Document(report).build()}, indent_items=False)


class _Item:
    def __init__(self, alike: Sequence[Action]) -> None:
        self.alike, self.first = alike, alike[0]
        self.observation_id, self.risk_id = new_id(), new_id()
        self.title = markup(f"{self.first.rule.id} {self.first.rule.description}")
        places = [place for each in alike if (place := _place(each))]
        self.description = markup(f"{self.first.state}: {some_names(places, 10) or self.first.found}")


class _Document:
    def __init__(self, report: Report) -> None:
        self.report, self.ended = report, timestamp(report.ended)
        groups: dict[Hashable, list[Action]] = defaultdict(list)
        for each in actions(report):
            check = each.rule.id, each.rule.description, each.severity
            groups[check, each.state, each.owner, each.age, each.exception and each.exception.name].append(each)
        places = dict.fromkeys(_place(each) for alike in groups.values() for each in alike)
        self.subject_ids = {place: new_id() for place in places if place}
        self.items = [_Item(alike) for alike in groups.values()]

    def build(self) -> dict[str, Any]:
        report, run = self.report, self.report.run
        verdict = markup(" ".join([f"Verdict: {report.verdict}.", *report.problems, *report.caveats_in_full]))
        metadata = {
            "title": markup(f"Plan of action: {run.origin.cluster_name} {run.scan_name}"),
            "last-modified": self.ended,
            "version": run.scan_id,
            "oscal-version": "1.1.3",
            "props": props(
                result=report.verdict,
                scanner=report.scanner,
                benchmark=run.benchmark,
                tool=f"compliance-operator {__version__}",
            ),
            "remarks": verdict,
        }
        inventory = ({"uuid": id_, "description": markup(place)} for place, id_ in self.subject_ids.items())
        # The schema wants at least one item.
        nothing = {"uuid": new_id(), "title": "No findings", "description": verdict}
        return without_empty(
            {
                "uuid": new_id(),
                "metadata": metadata,
                "system-id": {"id": run.origin.cluster_id or run.origin.cluster_name or "unknown"},
                "local-definitions": self.subject_ids and {"inventory-items": inventory},
                "observations": self.items and map(self.observation, self.items),
                "risks": self.items and map(self.risk, self.items),
                "poam-items": map(self.item, self.items) if self.items else [nothing],
            }
        )

    def observation(self, item: _Item) -> dict[str, Any]:
        places = dict.fromkeys(filter(None, map(_place, item.alike)))
        found = [text for text in dict.fromkeys(markup(each.found) for each in item.alike) if text]
        return without_empty(
            {
                "uuid": item.observation_id,
                "title": item.title,
                "description": item.description,
                "methods": ["TEST"],
                "subjects": [{"subject-uuid": self.subject_ids[place], "type": "inventory-item"} for place in places],
                "relevant-evidence": [{"description": text} for text in found[:_MOST_EVIDENCE]],
                "collected": self.ended,
                "remarks": found[_MOST_EVIDENCE:] and "More values were found. The CSV form of this plan has them all.",
            }
        )

    def risk(self, item: _Item) -> dict[str, Any]:
        first, age = item.first, item.first.age
        statement = exception_in_words(first.exception) if first.exception else first.rule.rationale
        response = {"uuid": new_id(), "lifecycle": "recommendation", "title": "Remediation"}
        remedy = markup(first.remediation)
        return without_empty(
            {
                "uuid": item.risk_id,
                "title": item.title,
                "description": item.description,
                "statement": markup(statement) or item.title,
                "status": _STATUSES.get(first.state, "open"),
                "deadline": age and age.due and timestamp(age.due),
                "remediations": remedy and [response | {"description": remedy}],
                "related-observations": [{"observation-uuid": item.observation_id}],
            }
        )

    def item(self, item: _Item) -> dict[str, Any]:
        first, age, exception = item.first, item.first.age, item.first.exception
        facts = {"check": first.rule.id, "severity": first.severity or "", "state": first.state, "owner": first.owner}
        if age:
            facts |= {"first-seen": timestamp(age.first_seen), "at-least": str(age.at_least).lower()}
            facts |= {"due": timestamp(age.due) if age.due else ""}
        if exception:
            facts |= {"exception": exception.name, "exception-expires": timestamp(exception.expires)}
        return without_empty(
            {
                "uuid": new_id(),
                "title": item.title,
                "description": item.description,
                "props": props(**facts) + catalogues(first.rule),
                "related-observations": [{"observation-uuid": item.observation_id}],
                "related-risks": [{"risk-uuid": item.risk_id}],
            }
        )


def _place(action: Action) -> str:
    return str(action.named or action.node)
