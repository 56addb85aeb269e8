"""--fail-on, which means the same in every command."""

import argparse
from collections.abc import Collection
from functools import partial

from compliance_operator.cli.common.output import remark
from compliance_operator.core.report.gate import NEW, OVERDUE, reasons_to_fail
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.checks import Severity


def _allowed(with_new: bool, with_overdue: bool) -> list[str]:
    return [*map(str, Severity), *[NEW] * with_new, *[OVERDUE] * with_overdue]


def thresholds_in(text: str, *, with_new: bool, with_overdue: bool = False) -> list[str]:
    words = [word.strip() for word in text.lower().split(",")]
    if not set(words) <= set(allowed := _allowed(with_new, with_overdue)):
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(allowed)}")
    return words


def add_fail_on_argument(parser: argparse.ArgumentParser, *, with_new: bool = True, with_overdue: bool = False) -> None:
    more = ", or (new) on a finding that nobody has accepted" * with_new
    more += ", or (overdue) on one past its due date" * with_overdue
    parser.add_argument(
        "--fail-on",
        type=partial(thresholds_in, with_new=with_new, with_overdue=with_overdue),
        action="extend",
        default=[],
        metavar="{" + ",".join(_allowed(with_new, with_overdue)) + "}",
        help=f"exit 1 on an open finding of this severity or above{more}; also if not everything was checked",
    )


def exit_code(arguments: argparse.Namespace, report: Report, unseen_ids: Collection[str] = ()) -> int:
    reasons = reasons_to_fail(arguments.fail_on, report, unseen_ids)
    if reasons:
        remark(f"--fail-on is met: {'; '.join(reasons)}.")
    return 1 if reasons else 0
