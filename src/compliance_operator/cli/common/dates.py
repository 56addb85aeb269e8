"""Days, times and durations on the command line. Times are in UTC, unless they say otherwise."""

import argparse
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from compliance_operator.core.durations import parse_duration


def add_period_arguments(parser: argparse.ArgumentParser, start: str, end: str = "now") -> None:
    """`start` and `end` are the defaults, in words. With no `start`, it is required."""
    add = parser.add_argument_group("period").add_argument
    first = "its first day in UTC, such as 2026-01-01, or a time" + f"; default: {start}" * bool(start)
    add("--from", dest="start", type=beginning, required=not start, metavar="DATE", help=first)
    add("--to", dest="end", type=_end, metavar="DATE", help=f"its last day, or a time; default: {end}")
    add(
        "--stale-after",
        type=duration,
        metavar="DURATION",
        help="the longest time that one run covers; default: until the next is due, or 192h with no schedule",
    )


def beginning(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        moment = None
    if not moment or not re.match(r"\s*2\d{3}-\d\d-\d\d([Tt ]|\s*$)", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2026-01-31, or 2026-01-31T12:00:00Z")
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC).replace(microsecond=0)


def _end(text: str) -> datetime:
    """A day is meant whole."""
    return beginning(text) + timedelta(days=len(text.strip()) == len("2026-01-31"))


def duration(text: str) -> timedelta:
    with suppress(ValueError):
        if length := parse_duration(text.strip().lower()):
            return length
    raise argparse.ArgumentTypeError(f"{text!r} is not a duration such as 15s or 1h30m")
