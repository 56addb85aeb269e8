"""The page's counts and words mean what a reader takes them to mean."""

import re
from dataclasses import replace

from lxml import html

from compliance_operator.core.report.shares import of_owner
from compliance_operator.core.results.objects import ManifestObject
from tests.core.report.runs import (
    as_json,
    builtin_run,
    cis,
    eventful_run,
    openscap_run,
    recorded_run,
    rendered,
    stig,
    stored_run,
    workload,
)
from tests.core.report.scenes import after_a_rollout, following
from tests.core.scanners.support import RECORDED, needs_recordings
from tests.fixtures.builtin_output import cluster_evaluation


def page_of(report):
    return html.fromstring(rendered(report, "html"))


def words(element):
    return " ".join(element.text_content().split())


def tiles(page):
    return {item.text.strip(): int(item[0].text) for item in page.find_class("counts")[0]}


def fields(page, check_id):
    return {
        label.text: label.getnext().text_content() for label in page.get_element_by_id(f"check-{check_id}").iter("dt")
    }


def kube_bench_run():
    return recorded_run(
        control_plane="kube-bench/control-plane-cis-1.12.json", cluster="kube-bench/cluster-policies-cis-1.12.json"
    )


@needs_recordings
def test_the_rules_that_the_stigs_content_lacks_are_counted_and_named():
    page = page_of(openscap_run().report())
    named = page.xpath("//*[@id='left-out']//*[@class='title']/text()")
    assert tiles(page)["Not checked"] == len(named) == 32
    assert "The Kubernetes dashboard is not installed" in named
    assert "leaves out 32 rules" in words(page.get_element_by_id("verdict"))


def test_manual_checks_count_as_not_checked_and_not_as_warnings():
    page = page_of(stored_run({"worker-1": cis()}).report())
    assert page.xpath("//*[@id='manual']//@data-id") == ["4.2.8"]
    assert (tiles(page)["Not checked"], tiles(page)["Warn"]) == (1, 1)


@needs_recordings
def test_the_rate_leaves_out_the_rules_that_do_not_apply():
    report = openscap_run().report("worker")
    assert "Compliance rate 90.0% 9 of the 10 results" in words(page_of(report).get_element_by_id("summary"))
    assert (as_json(report)["passRate"], as_json(report)["applicablePassRate"]) == (15.0, 90.0)
    assert re.search(r"worker .* 90\.0%", rendered(openscap_run().report(), "table").decode())


@needs_recordings
def test_a_stig_failure_says_what_was_found():
    assert "protectKernelDefaults" in str(fields(page_of(openscap_run().report()), "V-242434"))
    page = page_of(openscap_run().report("control-plane"))
    found = [fields(page, check_id).get("Found") for check_id in page.xpath("//*[@id='findings']//@data-id")]
    assert found
    assert not {None, "fail"} & set(found)


def test_results_that_hold_no_value_say_so():
    shown = fields(page_of(stored_run({"worker-1": stig(results={"V-900005": "fail"})}).report()), "V-900005")
    assert not {"Found", "Expected"} & set(shown)
    assert "do not record what it saw" in shown["Reason"]


@needs_recordings
def test_redaction_leaves_kube_benchs_text_whole():
    page = page_of(kube_bench_run().report())
    printed = "".join(path.read_text() for path in RECORDED.glob("kube-bench/c*-cis-1.12.json"))
    for check_id in ("1.2.30", "5.1.5", "5.1.6"):
        shown = fields(page, check_id)
        assert "[redacted]" not in str(shown)
        assert shown["Remediation"].splitlines()[-1].strip() in printed


def test_no_word_has_two_meanings_in_the_tiles():
    page = page_of(builtin_run().report())
    severities = {item[0].tail for item in page.find_class("severities")[0]}
    assert "info" in severities
    assert not severities & {label.lower() for label in tiles(page)}


def test_only_what_says_how_to_check_stands_under_that_label():
    assert "deny-all policy" in fields(page_of(eventful_run().report()), "5.3.2")["Remediation"]
    ours = page_of(builtin_run().report())
    assert fields(ours, "3.1.1")["How to check"].startswith("Check that")
    assert "How to check" not in fields(ours, "5.2.3")


def test_one_nodes_report_counts_only_its_own_exceptions():
    def excused(node):
        rows = page_of(eventful_run().report(node)).xpath("//*[@id='exceptions']//tr[td]")
        return {row.findtext(".//b"): words(row[-1]) for row in rows}

    assert excused("") == {"old-image": "1 finding", "single-sign-on": "1 check"}
    assert (excused("worker-1"), excused("worker-2")) == ({"old-image": "1 finding"}, {})


def test_a_rollout_is_a_row_for_each_thing_that_changed_below_the_findings():
    page = page_of(after_a_rollout())
    rows = [(words(row[0]), words(row[1]), len(row[2][0])) for row in page.xpath("//*[@id='changes']//tr[td]")]
    assert rows == [
        ("new", "Deployment shop/search, Deployment shop/web-v2 Did not fail in the run before.", 7),
        ("new", "Deployment shop/cart Did not fail in the run before.", 1),
        ("fixed", "Deployment shop/web-v1 No longer fails, or is gone.", 7),
    ]
    sections = page.xpath("//section/@id")
    assert sections.index("fix-first") < sections.index("findings") < sections.index("changes")


def test_containers_in_another_order_are_no_change_and_one_fewer_is():
    def cluster(*names):
        containers = [{"name": name, "image": "shop/app:1"} for name in names]
        return {"(cluster)": cluster_evaluation([workload("shop", "web", containers=containers)])}

    earlier = stored_run(cluster("app", "proxy"), days_later=-1)
    assert following(earlier, cluster("proxy", "app")).drift.changes == []
    changes = page_of(following(earlier, cluster("app"))).xpath("//*[@id='changes']//tr[td]")
    assert [words(row[1]) for row in changes] == ["Deployment shop/web Still fails, but not as before."]


def test_a_finding_has_its_open_object_first_and_accounts_for_every_waiver():
    page = page_of(after_a_rollout())
    text = words(page.get_element_by_id("check-5.2.3"))
    assert text.index("shop/cart") < text.index("ops/agent-0") < text.index("Remediation") < text.index("Waiver")
    assert (text.count("Waiver"), "2 more are listed under Exceptions" in text) == (5, True)
    for shown in (text, words(page.get_element_by_id("exceptions"))):
        assert "Requested by olga@example.com · approved by ada@example.com" in shown


def test_the_counts_of_findings_and_of_manual_checks_agree_wherever_they_stand():
    page = page_of(after_a_rollout())

    def added(section, pattern):
        return sum(map(int, re.findall(pattern, words(page.get_element_by_id(section)))))

    assert added("verdict", r"(\d+) findings are open") == added("findings", r"· (\d+) findings") == 122
    assert added("owners", r"(\d+) (?:high|medium|low)") == 122
    excused = {"verdict": "findings are excused", "excused": "findings are excused", "exceptions": "finding"}
    assert {added(section, rf"(\d+) {unit}") for section, unit in excused.items()} == {7}
    page = page_of(eventful_run().report())
    rows = page.xpath("//*[@id='manual']//@data-id")
    assert added("verdict", r"(\d+) manual checks wait") == added("manual", r"Manual checks (\d+) checks") == len(rows)


def test_a_finding_says_when_it_was_first_seen_and_is_due():
    page = page_of(after_a_rollout())

    def ages(check_id):
        return [words(line) for line in page.get_element_by_id(f"check-{check_id}").find_class("ages")[0]]

    assert ages("1.2.14") == ["2026-04-18 (40 days before the run) overdue · due 2026-05-18"]
    assert ages("5.2.7") == [
        "2026-04-18 (40 days before the run) due 2026-07-17 · 8 objects",
        "2026-05-28 due 2026-08-26 · 2 objects",
    ]
    stored = stored_run({"worker-1": cis()})
    of_an_earlier_release = replace(stored, run=stored.run.model_copy(update={"ages": None}))
    assert fields(page_of(of_an_earlier_release.report()), "4.1.9")["First seen"].strip() == "2026-05-28 or earlier"


def test_a_pass_has_no_note_about_failing_in_any_format_but_keeps_one_that_casts_doubt_on_it():
    notes = {"1.1.12": "fails until", "4.1.2": "also passes when"}
    worker = cis(all_pass=True)
    checks = [worker.checks[0].model_copy(update={"id": check_id}) for check_id in notes]
    passing = stored_run({"worker-1": replace(worker, checks=checks)}).report()
    for format_name in ("html", "json"):
        text = rendered(passing, format_name).decode()
        assert [note in text for note in notes.values()] == [False, True]
    assert "fails until" in fields(page_of(builtin_run().report()), "1.1.12")["Note"]


def test_a_teams_page_says_whose_it_is_and_names_no_other_team():
    whole = replace(after_a_rollout(), drift=None)
    page = page_of(of_owner(whole, "storefront", whole.owners))
    assert words(page.find(".//h1")) == "weekly / storefront"
    assert "This owner only" in words(page.get_element_by_id("coverage"))
    assert not re.search(r"ops/|ops-|platform|cluster-admins|cp-1", html.tostring(page.find(".//main")).decode())


def test_an_object_that_two_overlays_define_is_listed_with_each_place():
    report = stored_run({"(cluster)": cluster_evaluation([workload("shop", "web")])}).report()
    entry = report.chosen(["5.2.7"])[0]
    places = [ManifestObject("Deployment", "web", "shop", "root", "base/web.yaml", 3, group) for group in ("eu", "us")]
    entry.objects = [entry.objects[0]._replace(named=named) for named in places]
    page = page_of(replace(report, command="check manifests"))
    for section in ("check-5.2.7", "namespaces"):
        shown = page.get_element_by_id(section).find_class("place")
        assert [each.text for each in shown] == ["base/web.yaml:3, in eu", "base/web.yaml:3, in us"]
