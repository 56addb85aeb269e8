"""The formats against their makers' schemas, which are not in this repository."""

import json
from dataclasses import replace
from functools import cache

import jsonschema
import pytest
import regex
from lxml import etree

from compliance_operator.core.results.drift.comparison import compare
from tests.core.report.runs import as_json, broken, cis, eventful_run, eventful_stig_run, rendered, stig, stored_run
from tests.core.report.test_ages import forty_days_on
from tests.core.report.test_hostile_text import hostile_run
from tests.core.scanners.support import RECORDED, needs_recordings

pytestmark = needs_recordings


def with_drift():
    report = eventful_run().report()
    return replace(report, drift=compare(stored_run({"worker-2": cis()}).report(), report))


def without_results():
    stored = stored_run({"worker-1": cis()})
    stored.records.clear()
    return stored.report()


REPORTS = {
    "cis": with_drift,
    "stig": lambda: eventful_stig_run().report(),
    "compliant": lambda: stored_run({"worker-1": cis(all_pass=True)}).report(),
    "only an error": lambda: stored_run({"worker-1": broken(cis())}).report(),
    "ages": forty_days_on,
    "no results": without_results,
    "hostile text": lambda: hostile_run().report(),
}


def _pattern(validator, pattern, instance, schema):
    """OSCAL's patterns use \\p{L}, which `re` lacks."""
    if isinstance(instance, str) and not regex.search(pattern, instance):
        yield jsonschema.ValidationError(f"{instance!r} does not match {pattern}")


@cache
def validator_for(format_name):
    schema = json.loads(next(RECORDED.glob(f"schemas/{format_name}*")).read_text())
    return jsonschema.validators.extend(jsonschema.validators.validator_for(schema), {"pattern": _pattern})(schema)


@pytest.mark.parametrize("case", REPORTS)
@pytest.mark.parametrize("format_name", ["sarif", "oscal", "oscal-poam"])
def test_json_formats_are_valid(format_name, case):
    validator_for(format_name.removesuffix("-poam")).validate(as_json(REPORTS[case](), format_name))


@pytest.mark.parametrize(
    "report",
    [
        lambda: eventful_stig_run().report("cp-1"),
        lambda: eventful_stig_run().report("worker-1"),
        lambda: stored_run({"worker-1": broken(stig(), keep_checks=True)}).report(),
        lambda: hostile_run().report(),
    ],
)
def test_a_checklist_is_valid(report):
    schema = etree.XMLSchema(file=next(RECORDED.glob("schemas/U_Checklist*")))
    schema.assertValid(etree.fromstring(rendered(report(), "ckl")))


def test_a_cklb_has_only_fields_that_stig_viewer_writes():
    real = json.loads(next(RECORDED.glob("public/stigman-*.cklb")).read_text())
    ours = as_json(eventful_stig_run().report("cp-1"), "cklb")
    assert set(ours["target_data"]) <= set(real["target_data"])
    assert set(ours["stigs"][0]["rules"][0]) <= set(real["stigs"][0]["rules"][0])
