import json
import re

from lxml import html

from compliance_operator.core.report.change_rows import Sentence
from compliance_operator.core.report.formats.html import TEMPLATES
from compliance_operator.core.results.checks import Severity, Status
from compliance_operator.core.results.drift.changes import ChangeKind
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.exceptions import ExceptionType
from compliance_operator.core.results.verdict import Verdict
from tests.core.report.runs import eventful_run, rendered, with_history

CHINESE = json.loads((TEMPLATES / "labels.zh.json").read_text())


def sections(report):
    page = html.fromstring(rendered(report, "html"))
    assert set(page.xpath("//a/@href")) <= {f"#{name}" for name in page.xpath("//@id")}
    return {section.get("id"): " ".join(section.text_content().split()) for section in page.iter("section")}


def test_the_verdict_and_coverage_come_first_and_manual_checks_stand_apart():
    shown = sections(eventful_run().report())
    assert next(iter(shown)) == "verdict"
    assert all(words in shown["verdict"] for words in ("Error", "3 of 5 nodes", "1 with errors", "1 skipped"))
    assert "worker-4" in shown["skipped"]
    assert "ran out of memory" in shown["errors"]
    assert [name for name in ("findings", "manual", "excused") if "5.3.2" in shown[name]] == ["manual"]
    assert shown["findings"].index("4.2.10") < shown["findings"].index("1.2.1The"), "high comes before info"
    assert "2026-06-17" in shown["exceptions"]


def test_history_shows_as_a_trend_and_as_what_changed():
    shown = sections(with_history())
    assert re.findall(r"2026\d{4}(?=-)", shown["trend"]) == ["20260528", "20260521", "20260514"]
    assert re.search(r"new worker-2 PASS → FAIL 4\.2\.1 .* fixed worker-1 FAIL → PASS 4\.2\.4 ", shown["changes"])


def test_one_nodes_report_lists_all_its_checks_in_order_with_its_own_verdict():
    report = eventful_run().report("worker-2")
    page = html.fromstring(rendered(report, "html"))
    assert page.xpath("//*[@id='all']//@data-id")[3:7] == ["4.1.6", "4.1.9", "4.1.10", "4.2.1"]
    assert len(page.xpath("//*[@id='all']//@data-id")) == report.summary.total == 12
    assert sections(report)["verdict"].startswith("Verdict NonCompliant")


def test_every_label_has_chinese_with_the_same_fields():
    templates = "".join(path.read_text() for path in TEMPLATES.glob("*.j2"))
    labels = {*re.findall(r'\b_\("([^"]+)"', templates), *Severity, *ChangeKind, *ExceptionType, *NodeType, *Verdict}
    labels |= {*Status, *Sentence}
    assert labels - set(CHINESE) == set()
    for english, chinese in CHINESE.items():
        assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", chinese))


def test_chinese_changes_the_labels_and_leaves_the_rules_text():
    page = html.fromstring(rendered(with_history(), "html", "zh"))
    assert (page.get("lang"), page.find_class("word")[0].text) == ("zh", "不合规")
    assert not [heading for heading in page.xpath("//h2/text()") if re.search("[a-z]", heading)]
    assert "现适用例外 old-image" in page.text_content()
    assert "The kubelet turns anonymous callers away" in page.text_content()
