"""What a report says to fix first, and the counts that it opens with."""

from compliance_operator.core.results.objects import ManifestObject
from tests.core.report.runs import as_json, builtin_run, cis, exception, rendered, stored_run, three_nodes, workload
from tests.fixtures.builtin_output import builtin_evaluation, cluster_evaluation

SECRET_READER = {
    "kind": "ClusterRole",
    "metadata": {"name": "reader"},
    "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}],
}


def binding(name, role, namespace=""):
    return {
        "kind": "RoleBinding" if namespace else "ClusterRoleBinding",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "Group", "name": name}],
    }


def report_of(*objects, **options):
    return stored_run({"(cluster)": cluster_evaluation(objects)}, **options).report()


def fixes(report):
    return {each["subject"]: each for each in as_json(report)["fixFirst"]}


def test_the_binding_behind_most_high_findings_comes_first_in_json_and_in_the_table():
    report = builtin_run().report()
    first, *_ = listed = list(fixes(report).values())
    assert first["object"] == {"kind": "ClusterRoleBinding", "namespace": "", "name": "everyone-is-admin"}
    assert first["closes"]["high"] == len(first["checks"]) == 9
    assert len(listed) == 5
    table = rendered(report, "table").decode()
    assert table.partition("Fix first:\n")[2].splitlines()[1].split()[:4] == ["9", "high", *first["subject"].split()]
    assert table.index("Fix first:") < table.index("NODE ")


def test_a_right_in_one_namespace_ranks_below_the_same_right_everywhere_and_above_a_lesser_severity():
    report = report_of(
        SECRET_READER,
        binding("a", "reader", "shop"),
        binding("b", "cluster-admin", "shop"),
        binding("z", "reader"),
        workload("shop", "web"),
    )
    expected = ["ClusterRoleBinding z", "RoleBinding shop/b", "RoleBinding shop/a", "Deployment shop/web"]
    assert list(fixes(report))[:4] == expected


def test_what_is_waived_is_not_to_be_fixed():
    waiver = exception(
        "w", "Waiver", ["5.1.2"], scanner="builtin", objects=[{"kind": "ClusterRoleBinding", "name": "z"}]
    )
    report = report_of(SECRET_READER, binding("y", "reader"), binding("z", "reader"), exceptions=[waiver])
    assert list(fixes(report)) == ["ClusterRoleBinding y"]
    assert (as_json(report)["counts"]["excused"], as_json(report)["excused"]) == (1, 0)


def test_an_object_in_a_file_is_given_with_its_place():
    report = report_of(SECRET_READER, binding("z", "reader"))
    (entry,) = report.chosen(["5.1.2"])
    entry.objects = [entry.objects[0]._replace(named=ManifestObject("ClusterRoleBinding", "z", file="a.yaml", line=7))]
    assert fixes(report)["ClusterRoleBinding z"]["place"] == "a.yaml:7"
    assert "a.yaml:7" in rendered(report, "table").decode().partition("Fix first:")[2].splitlines()[2]


def test_a_setting_is_one_fix_for_all_its_nodes():
    worker = builtin_evaluation("worker")
    report = stored_run({"a": worker, "b": worker}).report()
    for fix in fixes(report).values():
        assert fix["nodes"] == ["a", "b"]
        assert sum(fix["closes"].values()) == 2 * len(fix["checks"])
    assert any(subject.startswith("kubelet ") for subject in fixes(report))


def test_a_scanner_that_names_no_setting_gives_the_check_and_a_clean_run_gives_nothing():
    report = stored_run({"a": cis(statuses={"4.2.1": "FAIL"}), "b": cis()}).report()
    assert [(each["checks"], each["nodes"], each["setting"]) for each in fixes(report).values()][:3] == [
        (["4.1.9"], ["a", "b"], None),
        (["4.2.10"], ["a", "b"], None),
        (["4.2.1"], ["a"], None),
    ]
    clean = stored_run({"a": cis(all_pass=True)}).report()
    assert (fixes(clean), b"Fix first" in rendered(clean, "table")) == ({}, False)


def test_one_more_offender_moves_the_headline_and_not_the_released_field():
    one, two = (report_of(SECRET_READER, *(binding(name, "reader") for name in names)) for names in ("a", "ab"))
    assert [as_json(each)["counts"]["open"]["high"] for each in (one, two)] == [1, 2]
    assert as_json(one)["openFindings"] == as_json(two)["openFindings"]
    assert b"2 open (2 high, 0 medium" in rendered(two, "table")


def test_a_manual_check_counts_once_on_however_many_nodes():
    report = stored_run(three_nodes()).report()
    document = as_json(report)
    listed = {each["id"] for each in document["findings"] if each["standing"] == "manual"}
    assert document["counts"]["manual"] == len(listed) < document["openManualChecks"]
    assert f"Manual checks ({len(listed)} checks)" in rendered(report, "table").decode()
