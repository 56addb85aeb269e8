"""Whose each finding is, and the part of a run that is one owner's."""

import csv
import io
import json
from dataclasses import replace

import pytest

from compliance_operator.core.errors import CommandError
from compliance_operator.core.report import formats
from compliance_operator.core.report.by_owner import by_owner
from compliance_operator.core.report.counts import Counts
from compliance_operator.core.report.shares import of_owner, require_owner
from compliance_operator.core.results.faults import faults_of_grant
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.owners import Owners, share_of
from compliance_operator.core.results.records import CLUSTER
from tests.core.report.runs import broken, exception, stored_run
from tests.fixtures.builtin_output import builtin_evaluation, cluster_evaluation
from tests.fixtures.objects import PRIVILEGED, pod_spec, workload
from tests.fixtures.teams import default_account, objects_of

OWNERS = Owners({"shop": "retail", "outlet": "retail", "bank": "finance"}, "platform")
STRAY = workload("Pod", "stray", pod_spec(PRIVILEGED), "unlabelled")
OBJECTS = [*objects_of("shop", "bank"), default_account("shop"), STRAY]


def owned_run(objects=OBJECTS, worker=None, **more):
    cluster = replace(cluster_evaluation(objects), owners=OWNERS.by_namespace)
    stored = stored_run({"worker-1": worker or builtin_evaluation("worker"), CLUSTER: cluster}, **more)
    origin = stored.run.origin.model_copy(update={"cluster_owner": OWNERS.of_cluster})
    return replace(stored, run=stored.run.model_copy(update={"origin": origin}))


def text(report, name):
    return b"".join(each if isinstance(each, bytes) else each.encode() for each in formats.render(report, name, "en"))


def granted_to(*subjects):
    return NamedObject("ClusterRoleBinding", "ci", faults=faults_of_grant("ClusterRole root", ["everything"], subjects))


@pytest.mark.parametrize(
    ("named", "owner"),
    [
        (None, "platform"),
        (NamedObject("Pod", "a", "shop"), "retail"),
        (NamedObject("Namespace", "bank"), "finance"),
        (NamedObject("Pod", "a", "unlabelled"), "platform"),
        (NamedObject("ClusterRole", "shop"), "platform"),
        (granted_to("ServiceAccount shop/a", "User system:serviceaccount:outlet:b"), "retail"),
        (granted_to("Group system:serviceaccounts:bank"), "finance"),
        (granted_to("Group system:serviceaccounts"), "platform"),
        (granted_to("ServiceAccount shop/a", "ServiceAccount bank/a"), "platform"),
        (granted_to("ServiceAccount shop/a", "User alice"), "platform"),
        (granted_to("User ServiceAccount shop/a"), "platform"),
    ],
)
def test_who_answers_for_what(named, owner):
    assert OWNERS.of(named) == owner


def test_a_shared_binding_shows_each_team_its_own_subjects_however_far_down_they_stand():
    shared = granted_to(*(f"User person-{number}" for number in range(30)), "ServiceAccount shop/a")
    assert share_of(shared, ["shop"]).detail == "ClusterRole root allows everything to ServiceAccount shop/a"
    assert "person" not in repr(share_of(shared, ["shop"]))
    assert share_of(shared, ["bank"]) is None


def test_the_view_by_owner_counts_each_finding_once_and_agrees_with_the_csv():
    report = owned_run().report()
    rows = [row for row in csv.DictReader(io.StringIO(text(report, "csv").decode())) if row["standing"] == "open"]
    counted = {each.name: each.open.total() for each in by_owner(report)}
    assert counted == {owner: sum(row["owner"] == owner for row in rows) for owner in OWNERS.names}
    assert sum(counted.values()) == Counts.of(report.entries).open_total == len(rows)
    assert {row["owner"] for row in rows if row["nodeName"] == "worker-1"} == {"platform"}
    assert [each["name"] for each in json.loads(text(report, "json"))["owners"]] == list(counted)
    assert b"By owner:" in text(report, "table")


@pytest.mark.parametrize("name", ["html", "json", "table", "csv", "sarif", "junit", "oscal"])
def test_a_teams_report_has_its_findings_and_no_name_of_another(name):
    both = [
        {"kind": "Deployment", "namespace": "bank", "name": "vault"},
        {"kind": "*", "namespace": "shop", "name": "*"},
    ]
    report = owned_run(exceptions=[exception("both", "Waiver", ["5.2.6"], scanner=None, objects=both)]).report()
    shown = text(of_owner(report, "retail", OWNERS), name)
    assert b"cart" in shown
    assert b"ServiceAccount shop/deployer" in shown
    assert [word for word in (b"vault", b"stray", b"4.2.1") if word in shown] == []


def test_the_clusters_owner_has_the_nodes_and_all_that_is_no_one_teams():
    part = of_owner(owned_run().report(), "platform", OWNERS)
    named = {each.named.name for entry in part.entries if not entry.manual for each in entry.objects}
    assert named == {"stray", "shop-ci", "unlabelled"}
    assert [node.name for node in part.nodes] == ["worker-1", CLUSTER]


def test_no_owners_part_of_an_error_run_is_compliant():
    def verdict(worker):
        report = owned_run([STRAY], worker).report()
        return of_owner(report, "retail", OWNERS).verdict

    assert verdict(None) == "Compliant"
    assert verdict(broken(builtin_evaluation("worker"))) == "Error"


def test_a_misspelt_owner_or_a_run_without_owners_is_no_empty_report():
    assert require_owner(owned_run().report(), "Retail") == "retail"
    with pytest.raises(CommandError, match="it has finance, platform, retail"):
        require_owner(owned_run().report(), "retial")
    with pytest.raises(CommandError, match="recorded no owners"):
        require_owner(stored_run({CLUSTER: cluster_evaluation(OBJECTS)}).report(), "retail")
