"""Durations as Kubernetes users write them: 30m, 1h30m, 45s."""

import re
from datetime import timedelta

PATTERN = r"^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,7}s)?$"


def parse_duration(text: str) -> timedelta:
    match = re.fullmatch(PATTERN, text)
    if not match:
        raise ValueError(f"{text!r} is not a duration such as 30m or 1h30m")
    hours, minutes, seconds = (int(part[:-1]) if part else 0 for part in match.groups())
    return timedelta(hours=hours, minutes=minutes, seconds=seconds)
