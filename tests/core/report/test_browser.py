"""The HTML report in a real Chromium."""

import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from compliance_operator.core.report.fleet import Fleet
from compliance_operator.core.report.fleet_formats import as_html
from tests.core.report.runs import (
    builtin_run,
    cis,
    eventful_run,
    long_name,
    many_nodes,
    many_workloads,
    openscap_run,
    rendered,
    stored_run,
    three_nodes,
    with_history,
)
from tests.core.report.scenes import after_a_rollout, after_a_waiver_expired, compliant_run, fleet_of_five, following
from tests.core.report.test_hostile_text import hostile_run
from tests.core.scanners.support import needs_recordings, tool

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. No test's page may ask for anything but itself, or have an error or a blocked load."""
    path, pages, requests, complaints = tmp_path / "report.html", [], [], []

    def open_page(report, at="", **options):
        path.write_bytes("".join(as_html(report)).encode() if isinstance(report, Fleet) else rendered(report, "html"))
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(path.as_uri() + at)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert (set(requests), complaints) == ({path.as_uri()}, [])


def checks(page):
    return page.locator("[data-entry]:visible").evaluate_all("all => all.map(one => one.dataset.id)")


def nodes(page):
    return page.locator("[data-entries]:visible td:first-child").all_text_contents()


def objects(page):
    """Those that the findings list, each with its check."""
    return page.locator(".offenders li:visible").evaluate_all(
        "all => all.map(one => `${one.closest('.check').dataset.id} ${one.childNodes[1].data.trim()}`)"
    )


def total(page):
    return int(re.search(r"Filtered: (\d+) of", page.inner_text("#shown"))[1])


def test_search_finds_words_values_and_whole_ids(show):
    page = show(eventful_run().report())
    page.fill("#search", "PROFILING api")
    assert (checks(page), nodes(page)) == (["1.2.15"], ["cp-1"])
    page.fill("#search", "agent-x7k2p")
    assert checks(page) == ["5.2.5"]
    page.fill("#search", "1.2.1")
    assert checks(page) == ["1.2.1"]
    page.fill("#search", "no such words")
    assert checks(page) == []
    expect(page.locator("#shown")).to_contain_text("0 of")


def test_filters_combine_and_clear(show):
    page = show(eventful_run().report())
    page.select_option("#standing", "excused")
    assert checks(page) == ["3.1.1", "4.1.9"]
    page.select_option("#standing", "open")
    page.fill("#node", "worker-2")
    assert (checks(page), nodes(page)) == (["4.1.9", "4.2.1", "4.2.10", "4.2.13"], ["worker-2"])
    page.select_option("#severity", "info")
    assert checks(page) == ["4.2.13"]
    page.click("button[type=reset]")
    expect(page.locator("[data-entries]:visible")).to_have_count(5)
    assert {"scan-error", "1.2.5", "5.3.2"} <= set(checks(page))


def test_without_javascript_all_is_there_but_the_filters(show):
    page = show(eventful_run().report(), java_script_enabled=False)
    expect(page.locator("#filters")).to_be_hidden()
    expect(page.get_by_text("--profiling=true")).to_be_visible()
    page.click("#manual [data-id='5.3.2'] summary")
    expect(page.get_by_text("deny-all policy")).to_be_visible()


def test_dark_is_for_the_screen_and_print_unfolds_every_check(show):
    page = show(eventful_run().report(), color_scheme="dark")
    brightness = "() => Number(getComputedStyle(document.body).color.match(/\\d+/)[0])"
    assert page.evaluate(brightness) > 200
    expect(page.get_by_text("deny-all policy")).to_be_hidden()
    page.emulate_media(media="print")
    assert page.evaluate(brightness) < 50
    assert "deny-all policy" in page.inner_text("#manual")
    expect(page.locator("#search")).to_be_hidden()


def test_markup_in_results_does_not_run(show):
    page = show(hostile_run().report())
    assert page.evaluate("window.ran") is None
    assert "<script>window.ran=1</script>" in page.inner_text("#findings")


def test_five_thousand_nodes_fit_in_five_megabytes_and_any_one_can_be_found(show, tmp_path):
    page = show(stored_run(many_nodes(5000)).report())
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.select_option("#standing", "open")
    page.fill("#node", long_name(4960))
    assert (checks(page), nodes(page)) == (["4.1.1", "4.1.9", "4.2.10", "4.2.13"], [long_name(4960)])
    page.fill("#node", "")
    page.fill("#search", "4.1.1")
    assert sorted(nodes(page)) == sorted(long_name(number) for number in range(80, 5000, 80))


def test_the_findings_of_two_thousand_workloads_stay_folded_and_any_one_can_be_found(show, tmp_path):
    page = show(stored_run(many_workloads(2000)).report())
    assert (tmp_path / "report.html").stat().st_size < 3_000_000
    assert page.evaluate("document.querySelectorAll('[data-of]').length") == 2000 * 7 + 200
    assert page.evaluate("document.querySelectorAll('.namespace[open]').length") == 0
    page.fill("#search", "team-199/ service-1999")
    failed = ["5.1.6", "5.2.6", "5.2.7", "5.2.8", "5.2.9", "5.6.2", "5.6.3"]
    assert (checks(page), objects(page)) == (failed, [f"{check} team-199/service-1999" for check in failed])
    page.fill("#search", "team-19 5.2.7")
    page.click("#findings button:text('and 85 more')")
    assert len(set(objects(page))) == 110


def test_a_link_to_a_check_opens_there_also_when_it_is_folded(show):
    page = show(eventful_run().report(), "#check-5.3.2")
    expect(page.get_by_text("deny-all policy")).to_be_in_viewport()
    page.click("#findings [data-id='4.2.1'] summary a")
    assert page.url.endswith("#check-4.2.1")
    expect(page.locator("#findings [data-id='4.2.1'] dl")).to_be_in_viewport()
    page.evaluate("location.hash = 'check-4.2.4'")
    expect(page.locator("#all [data-id='4.2.4']")).to_be_in_viewport()


def test_a_link_to_what_a_filter_hides_lifts_the_filter_and_back_restores_it(show):
    page = show(eventful_run().report())
    page.select_option("#standing", "excused")
    page.click("nav a[href='#manual']")
    expect(page.locator("#manual h2")).to_be_in_viewport()
    assert (page.input_value("#standing"), "1.2.5" in checks(page)) == ("", True)
    for step in (page.go_back, page.reload):
        step()
        expect(page.locator("#standing")).to_have_value("excused")
        assert checks(page) == ["3.1.1", "4.1.9"]


def test_back_from_another_page_shows_no_filter_that_is_not_applied(show):
    page = show(eventful_run().report())
    page.fill("#search", "1.2.1")
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#search"), checks(page)) == ("1.2.1", ["1.2.1"])


def test_counts_follow_the_filter_and_the_results_stay_in_view(show):
    page = show(eventful_run().report("worker-2"))
    page.fill("#search", "4.2.10")
    assert checks(page) == ["4.2.10"]
    assert "1 of 12 rows" in page.inner_text("#shown")
    assert page.locator("[data-count]:visible").all_inner_texts() == ["1 check"]

    page = show(builtin_run().report())
    unfiltered = page.locator("[data-count]").all_text_contents()
    page.locator("#manual").scroll_into_view_if_needed()
    page.fill("#search", "profiling")
    assert page.locator("#findings h3:visible").all_inner_texts() == ["low 3 checks"]
    expect(page.locator("#search")).to_be_in_viewport()
    expect(page.locator("#findings [data-id='1.2.15']")).to_be_in_viewport()
    page.click("button[type=reset]")
    expect(page.locator("[data-count]")).to_have_text(unfiltered)


def test_skipped_and_errored_nodes_are_one_click_from_the_verdict(show):
    page = show(builtin_run().report())
    assert "2 of 5 nodes" in page.inner_text("#coverage")
    page.click("#coverage >> text=2 skipped")
    expect(page.locator("#skipped tbody tr")).to_have_text(
        [re.compile("windows-1.*NotLinux"), re.compile("worker-3.*NotReady")]
    )
    page.click("#coverage >> text=1 with errors")
    expect(page.get_by_text("The scanner ran out of memory.")).to_be_in_viewport()
    page.fill("#node", "worker-2")
    assert (checks(page), nodes(page)) == (["scan-error"], ["worker-2"])
    assert page.inner_text("#nodes tr:not([hidden]) td[class]") == "Error"


def test_at_phone_width_only_a_table_with_a_hint_is_wider_than_the_screen(show):
    for report in (with_history(), builtin_run("stig-v2r4").report()):
        page = show(report, viewport={"width": 360, "height": 740})
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        tables = page.locator(".scroll").evaluate_all(
            "all => all.map(box => [getComputedStyle(box).overflowX, box.previousElementSibling.matches('.hint'),"
            " box.previousElementSibling.checkVisibility()].join())"
        )
        assert set(tables) == {"auto,true,true"}


def printed(page):
    """The text on paper. What a margin cuts off is not in it."""
    pdf = page.pdf(format="A4")
    pages = subprocess.run([tool("pdftotext"), "-layout", "-", "-"], input=pdf, capture_output=True, check=True).stdout
    return [" ".join(text.split()) for text in pages.decode().split("\f")]


@needs_recordings
def test_a_printed_stig_report_has_every_column_and_rule_and_names_its_filter(show):
    report = openscap_run().report()
    page = show(report)
    pages = printed(page)
    overview = " ".join(pages).partition("Nodes by section counted in checks")[2].partition("control-plane")[0]
    headings = "Nodes API server Control plane Controller manager Kubelet Node Scheduler etcd"
    assert sorted(overview.split()) == sorted(headings.split())  # a heading may wrap
    assert "SRG-" not in pages[0]
    assert "Filtered" not in pages[0]
    assert len(set(re.findall(r"V-\d{6}", " ".join(pages)))) == 92
    rows = page.locator("[data-entry]").count()
    page.select_option("#severity", "high")
    page.select_option("#standing", "open")
    pages = printed(page)
    assert f"Filtered: 1 of {rows} rows shown (Severity: high; Status: Open findings)" in pages[0]


def test_findings_begin_on_the_first_two_printed_pages_and_the_widest_overview_fits(show):
    pages = printed(show(after_a_rollout()))
    assert "Fix first" in pages[0]
    assert "Why it matters" in pages[0] + pages[1]
    assert "Nodes 1.1 1.2 1.3 1.4 2 3.1 3.2 4.1 4.2 4.3 5.1 5.2 5.3 5.4 5.5 5.6" in " ".join(pages)


def test_changes_and_exceptions_are_readable_on_a_phone_and_a_tablet(show):
    page = show(after_a_rollout())
    for width in (390, 768, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        cells = page.locator("#changes td + td, #exceptions td:nth-child(-n + 3)")
        assert min(cells.evaluate_all("all => all.map(one => one.offsetWidth)")) > 200
        names = page.locator(":is(#changes, #exceptions) .name")
        assert max(names.evaluate_all("all => all.map(one => one.offsetHeight)")) < 30, "each is on one line"


def test_a_link_that_is_followed_by_keyboard_puts_its_finding_below_the_bar_and_gives_it_the_focus(show):
    page = show(after_a_rollout(), "#check-5.2.7", viewport={"width": 768, "height": 700})

    def arrived_at(check):
        summary = page.locator(f"[id='check-{check}'] > summary")
        expect(summary).to_be_focused()
        bar = page.locator("#filters").bounding_box()
        assert 0 <= summary.bounding_box()["y"] - bar["y"] - bar["height"] < 30

    arrived_at("5.2.7")
    page.fill("#search", "shop")  # the bar grows by a line
    page.focus("#fix-first a[href='#check-5.2.3']")
    page.keyboard.press("Enter")
    arrived_at("5.2.3")
    page.keyboard.press("Tab")
    expect(page.locator("[id='check-5.2.3'] > summary a")).to_be_focused()


def test_the_total_is_the_rows_in_view_and_nothing_is_shown_twice(show):
    page = show(eventful_run().report())
    page.fill("#search", "4.1.9")
    assert (total(page), checks(page)) == (2, ["4.1.9", "4.1.9"]), "open on two nodes, and waived on one"
    page = show(builtin_run().report(namespace="shop"))
    page.fill("#search", "cart")
    assert total(page) == len(checks(page)) == page.locator("[data-id]:visible").count() == 8
    assert page.inner_text("#results").count("shop/cart") == page.inner_text("#results").count("cart") - 1 == 8


def test_search_finds_every_check_of_a_control_and_none_of_our_labels(show):
    report = builtin_run().report()
    page = show(report)
    for control in ("AC-6", "SC-8", "CM-6"):
        page.fill("#search", control.lower())
        of_control = [entry for entry in report.entries if control in entry.rule.controls]
        assert sorted(checks(page)) == sorted(entry.id for entry in of_control)
    assert "passed" in {entry.standing for entry in of_control}
    for label in ("Remediation", "Why it matters", "NOT_CHECKED", "excused", "800-53", "First seen"):
        page.fill("#search", label)
        assert checks(page) == [], label


def test_what_is_new_overdue_or_one_owners_is_a_click_away(show):
    page = show(after_a_rollout())
    page.click("#verdict >> text=15 are new")
    assert {each.split()[1] for each in objects(page)} == {"shop/cart", "shop/search", "shop/web-v2"}
    assert (len(objects(page)), total(page)) == (15, 8)
    page.click("#verdict >> text=10 are overdue")
    assert total(page) == page.locator(".check.high:visible summary .overdue").count() == 10
    page.click("nav >> text=Owners")
    page.click("#owners >> text=storefront")
    assert len(objects(page)) == 23
    assert "ops" not in page.inner_text("[id='check-5.2.3']").split("Risk of the fix")[0]
    expect(page.locator(".excuse:visible")).to_have_count(0)
    page.select_option("#owner", "platform")
    page.select_option("#standing", "excused")
    assert objects(page) == [f"5.2.3 ops/agent-{number}" for number in range(7)]


def test_a_skipped_node_is_in_the_node_filter(show):
    page = show(builtin_run().report())
    page.fill("#node", "worker-3")
    assert "1 node of that name was skipped" in page.inner_text("#shown")
    assert page.locator("#results tr:visible td").all_inner_texts() == ["worker-3", "NotReady"]
    assert "NotReady" in page.text_content("#node-names [value='worker-3']")


def test_a_compliant_run_asks_for_nothing(show):
    page = show(compliant_run().report())
    assert "Compliant\n\nEvery check that applies passed." in page.inner_text("#verdict")
    expect(page.locator("#fix-first, #errors, #manual, #verdict a")).to_have_count(0)
    page.select_option("#standing", "passed")
    assert total(page) == len(checks(page)) == page.locator("[data-entry]").count()


def test_an_error_run_says_so_first_and_claims_no_compliance(show):
    page = show(eventful_run().report())
    assert "Error\n\nNot everything was checked" in page.inner_text("#verdict")
    assert checks(page)[0] == "scan-error"


def test_an_expired_exception_reopens_its_finding_and_is_named_as_the_cause(show):
    page = show(after_a_waiver_expired())
    expect(page.locator("#changes tbody tr")).to_have_text([re.compile(r"old-image expired on 2026-05-26.\s+4.1.9")])
    expect(page.locator("#exceptions, #excused")).to_have_count(0)
    page.click("#changes a")
    expect(page.locator("#findings [data-id='4.1.9'] .tag.new")).to_be_in_viewport()


def test_a_fixed_finding_leads_to_its_pass_and_a_new_one_is_new_only_on_its_node(show):
    earlier = stored_run(three_nodes(worker_1=cis(statuses={"4.2.4": "FAIL", "4.2.1": "FAIL"})), days_later=-7)
    failing = cis(statuses={"4.2.1": "FAIL"})
    page = show(following(earlier, three_nodes(worker_1=failing, worker_2=failing)))
    page.click("#verdict >> text=1 was fixed")
    page.click("#changes tr:has(.fixed) a")
    expect(page.locator("#all [data-id='4.2.4']")).to_be_focused()
    for standing in ("new", "recent"):
        page.select_option("#standing", standing)
        assert (checks(page), nodes(page)) == (["4.2.1"], ["worker-2"])


def test_a_kube_bench_run_has_its_checks_to_fix_first_and_says_whence_the_severity(show):
    page = show(with_history())
    assert "CIS rates no severity" in page.inner_text("#findings")
    page.click("#fix-first a >> nth=0")
    expect(page.locator("#findings [data-id='4.2.10'] > summary")).to_be_focused()


def test_a_fleet_gives_dates_and_skipped_nodes_and_prints_its_headings_apart(show):
    page = show(fleet_of_five(), viewport={"width": 390, "height": 800})
    row = " ".join(page.inner_text("#clusters tr:has-text('prod-us')").split())
    assert "NonCompliant 2026-05-28 14:31 3 of 4 1 skipped" in row
    assert "The run before it is missing." in page.inner_text("#clusters tbody:has(.tag.error:text('broken chain'))")
    expect(page.locator(".alert")).to_have_text("notes.txt in the archive is no run.")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    paper = printed(page)[0]
    assert "May Jun Jul Aug Sep Oct Nov Dec Jan Feb Mar Apr May" in paper
    assert "Cluster State Verdict Last run (UTC) Nodes scanned Open findings Rate" in paper
