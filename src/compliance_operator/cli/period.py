"""Show whether each check and each control held through a period: when it did
not and on what, how long the fix took, and which exception covered it. Time
that no run covers, Error runs and skipped nodes never count as held.

examples:
  %(prog)s cis-scan --from 2026-01-01 --to 2026-06-30 \\
    --archive s3://evidence/k8s --public-key public.pem -o period.html
  %(prog)s cis-scan --from 2026-06-01 --framework soc-2 -o soc.csv

Exits 0 when it was written, 1 when it was written but a run is missing,
replaced, damaged or overdue, and 2 when there is none.
"""

import argparse
from pathlib import Path

from compliance_operator.cli.common.cluster import add_scan_argument
from compliance_operator.cli.common.dates import add_period_arguments
from compliance_operator.cli.common.output import add_output_argument, write
from compliance_operator.cli.common.periods import conclude, period_of
from compliance_operator.cli.common.runs import add_source_arguments
from compliance_operator.core.knowledge.frameworks import NIST, framework_names
from compliance_operator.core.report.period import data_formats, page

_FORMATS = {"html": page.as_html, "csv": data_formats.as_csv, "json": data_formats.as_json}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scan_argument(parser)
    add_period_arguments(parser, start="")
    parser.add_argument(
        "--format", type=str.lower, choices=list(_FORMATS), help="default: html, unless -o ends in .csv or .json"
    )
    add_output_argument(parser)
    parser.add_argument(
        "--framework",
        type=str.lower,
        choices=framework_names(),
        default=NIST,
        metavar="NAME",
        help=f"whose controls to list: {', '.join(framework_names())}; default: {NIST}",
    )
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    period = period_of(arguments, arguments.framework)
    name = arguments.format or Path(arguments.output).suffix.lower().removeprefix(".")
    write(arguments.output, _FORMATS.get(name, page.as_html)(period))
    return conclude(period.coverage)
