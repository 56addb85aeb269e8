"""Text from a node, a benchmark or an exception stays text in every format."""

import csv
import io
import json
from dataclasses import replace

import pytest
from lxml import etree, html

from compliance_operator.core.report import drift_formats
from compliance_operator.core.report.overview import disagreements
from compliance_operator.core.results.checks import Check, Rule
from compliance_operator.core.results.drift.comparison import compare
from tests.core.report.runs import exception, rendered, stig, stored_run

MARKUP = """"'></td></pre></title><script>window.ran=1</script><img src=x onerror="window.ran=1">]]>&amp;{{7*7}}{n}"""
CONTROLS = "\x1b[2J\x9b\x07\x00\u202e"


def hostile_run(text=MARKUP + CONTROLS, status="FAIL"):
    """`text` is in every field that is not ours."""
    fields = dict.fromkeys(("description", "remediation", "category", "section", "source_id", "version"), text)
    values = dict.fromkeys(("actual_value", "expected_value", "reason"), text)
    evaluation = replace(
        stig(),
        checks=[Check(id=text, status=status, **values), Check(id="waived", status="FAIL", **values)],
        rules=[Rule(id=text, references=[text], **fields), Rule(id="waived", section="another")],
        **dict.fromkeys(("benchmark", "benchmark_title", "benchmark_id", "scanner_version"), text),
        adaptations=[text],
    )
    waiver = exception(text, "Waiver", ["waived"], scanner="openscap", benchmark=text, reason=text, owner=text)
    return stored_run({text: evaluation}, exceptions=[waiver], skipped={f"{text}2": text})


def drift():
    before, after = hostile_run(status="PASS").report(), hostile_run().report()
    return before, after, compare(before, after), disagreements(after)


@pytest.mark.parametrize(
    "format_name", ["html", "json", "table", "csv", "junit", "sarif", "oscal", "ckl", "cklb", "poam", "oscal-poam"]
)
def test_no_control_character_reaches_a_terminal(format_name):
    text = rendered(hostile_run().report(), format_name).decode()
    assert "window.ran" in text
    assert not set(text) & set(CONTROLS) - set("[2J")


def test_diff_spells_out_control_characters():
    text = "".join(drift_formats.as_text(*drift()))
    assert r"\x1b[2J\x9b\x07\x00\u202e" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("language", ["en", "zh"])
def test_html_gains_no_element_or_attribute(language):
    _, after, changes, _ = drift()
    page = html.fromstring(rendered(replace(after, drift=changes), "html", language))
    assert [script.text.startswith('"use strict"') for script in page.iter("script")] == [True]
    assert not page.xpath("//img | //@onerror")
    assert page.findtext(".//pre").startswith(MARKUP)


@pytest.mark.parametrize(("format_name", "path"), [("junit", ".//failure"), ("ckl", ".//FINDING_DETAILS")])
def test_xml_gains_no_element(format_name, path):
    root = etree.fromstring(rendered(hostile_run().report(), format_name))
    assert root.find(".//script") is None
    assert MARKUP in root.findtext(path)


def test_json_keeps_the_text_exactly():
    finding = json.loads(rendered(hostile_run().report(), "json"))["findings"][0]
    assert finding["values"][0]["actualValue"] == MARKUP + CONTROLS


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " \n=1", "\uff1d1", '=1",=2;=3'])
def test_no_csv_cell_is_a_formula(formula):
    rows = list(csv.DictReader(io.StringIO(rendered(hostile_run(formula).report(), "csv").decode())))
    cells = [cell for row in rows for cell in row.values()]
    assert len(rows) == 2
    assert formula not in cells
    assert {row[column] for row in rows for column in ("nodeName", "actualValue", "benchmark")} == {f"'{formula}"}
