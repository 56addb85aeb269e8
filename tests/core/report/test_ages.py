"""Ages in the formats, in a plan of action and at a gate."""

import csv
import io
from dataclasses import replace
from functools import cache

from compliance_operator.core.report.gate import reasons_to_fail
from compliance_operator.core.results.owners import Owners
from compliance_operator.core.results.records import CLUSTER
from tests.core.report.runs import as_json, broken, rendered, stored_run
from tests.core.results.test_ages import PRIVILEGED, cluster, node, waiver

MAY, JUNE_27, JULY, AUGUST = (f"2026-{day}T14:30:22Z" for day in ("05-28", "06-27", "07-07", "08-06"))


@cache
def forty_days_on():
    first = stored_run({"a": node(), "b": node("PASS"), CLUSTER: cluster("web", "db")})
    found = {"a": node(), "b": node(), "c": broken(node()), CLUSTER: cluster("web", "db", "cache")}
    waived = waiver(PRIVILEGED, objects=[{"kind": "Deployment", "namespace": "shop", "name": "db"}])
    later = stored_run(found, days_later=40, after=first, exceptions=[waived], skipped={"d": "NotReady"})
    return replace(later.report(), owners=Owners({"shop": "shop-team"}, "platform"))


def rows_of(report, format_name):
    return list(csv.DictReader(io.StringIO(rendered(report, format_name).decode())))


def test_the_plan_has_each_finding_with_its_owner_dates_and_exception_and_what_was_not_checked():
    columns = ("state", "owner", "firstSeen", "due", "exception")
    rows = rows_of(forty_days_on(), "poam")
    assert {row["nodeName"] or row["name"]: tuple(row[each] for each in columns) for row in rows} == {
        "d": ("not-checked", "platform", "", "", ""),
        "c": ("not-checked", "platform", "", "", ""),
        "a": ("overdue", "platform", MAY, JUNE_27, ""),
        "b": ("open", "platform", JULY, AUGUST, ""),
        "web": ("overdue", "shop-team", MAY, JUNE_27, ""),
        "db": ("waived", "shop-team", MAY, JUNE_27, "w"),
        "cache": ("open", "shop-team", JULY, AUGUST, ""),
    }


def test_the_oscal_plan_says_the_same():
    plan = as_json(forty_days_on(), "oscal-poam")["plan-of-action-and-milestones"]
    by_id = {each["uuid"]: each for key in ("observations", "risks") for each in plan[key]}
    names = {each["uuid"]: each["description"] for each in plan["local-definitions"]["inventory-items"]}
    found = {}
    for item in plan["poam-items"]:
        props = {each["name"]: each["value"] for each in item["props"]}
        risk = by_id[item["related-risks"][0]["risk-uuid"]]
        for subject in by_id[item["related-observations"][0]["observation-uuid"]]["subjects"]:
            facts = props["owner"], props.get("first-seen"), risk.get("deadline"), risk["status"]
            found[names[subject["subject-uuid"]]] = (*facts, props.get("exception"))
    assert found == {
        **dict.fromkeys("cd", ("platform", None, None, "investigating", None)),
        "a": ("platform", MAY, JUNE_27, "open", None),
        "b": ("platform", JULY, AUGUST, "open", None),
        "Deployment shop/web": ("shop-team", MAY, JUNE_27, "open", None),
        "Deployment shop/db": ("shop-team", MAY, JUNE_27, "deviation-approved", "w"),
        "Deployment shop/cache": ("shop-team", JULY, AUGUST, "open", None),
    }


def test_a_plan_with_no_findings_still_has_the_verdict():
    (row,) = rows_of(stored_run({"a": node("PASS")}).report(), "poam")
    assert (row["description"], row["state"], row["result"]) == ("No findings", "", "Compliant")


def test_json_csv_and_the_table_agree_on_what_is_overdue():
    report = forty_days_on()
    saved = as_json(report, "json")
    on_nodes, on_objects = (each for each in saved["findings"] if each["standing"] == "open")
    assert (saved["overdueFindings"], saved["allowedDays"]) == (2, {"high": 30, "medium": 90, "low": 180})
    assert on_nodes["age"] == {"firstSeen": MAY, "days": 40, "atLeast": False, "due": JUNE_27, "overdue": True}
    assert [(each["nodes"], each["days"]) for each in on_nodes["agesOnNodes"]] == [(["a"], 40), (["b"], 0)]
    assert [each["name"] for each in on_objects["objects"] if each["age"]["overdue"]] == ["web"]
    assert [row["name"] or row["nodeName"] for row in rows_of(report, "csv") if row["overdue"] == "true"] == [
        "a",
        "web",
    ]
    assert "Overdue (2 findings)" in rendered(report, "table").decode()


def test_the_gate_fails_on_what_is_overdue_or_has_no_date():
    first = stored_run({"a": node(), "unscored": node(severity="info")})
    late = stored_run({"a": node()}, days_later=31, after=first)
    of_old_release = replace(first, run=first.run.model_copy(update={"ages": None}))
    assert [reasons_to_fail(["overdue"], each.report()) for each in (first, late, of_old_release)] == [
        [],
        ["1 overdue finding"],
        ["the run kept no date for 1 open finding, so they may be overdue"],
    ]
