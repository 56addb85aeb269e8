"""A JSON report as the input of a command that needs no cluster."""

from compliance_operator.cli.common.inputs import seekable, shown_name
from compliance_operator.core.errors import CommandError
from compliance_operator.core.report.model import Report
from compliance_operator.core.report.saved_report import MAX_REPORT_BYTES, any_report_from_json


def names_a_report(name: str) -> bool:
    """As opposed to a scan. Whether such a file exists does not decide, or a stray one could stand in for a scan."""
    return name == "-" or "/" in name or name.lower().endswith(".json")


def saved_report_in(name: str, only_node: str = "", namespace: str = "") -> Report:
    with seekable(name) as source:
        try:
            return any_report_from_json(source.read(MAX_REPORT_BYTES + 1), only_node, namespace)
        except CommandError as error:
            raise CommandError(f"{shown_name(name)}: {error}") from None
