"""Schedules, read as a Kubernetes CronJob reads them.

croniter reads several expressions differently (`5-5`, `*/1`, six fields, Sunday as 7), so the fields are expanded
here and it is given only plain lists. It walks the wall clock; what a change of the clocks means is decided here.
"""

import calendar
import heapq
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise
from typing import Protocol
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from compliance_operator.core.durations import parse_go_duration


class InvalidSchedule(ValueError):
    """The message is one line, and names the cause."""


class Schedule(Protocol):
    def next_after(self, moment: datetime) -> datetime:
        """The first time that is strictly later than the aware `moment`, in UTC."""


@dataclass(frozen=True)
class _Field:
    name: str
    low: int
    high: int
    words: tuple[str, ...] = ()


_MINUTE = _Field("minute", 0, 59)
_HOUR = _Field("hour", 0, 23)
_DAY = _Field("day of the month", 1, 31)
_MONTH = _Field("month", 1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"))
_WEEKDAY = _Field("day of the week", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat"))

_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_ITEM = re.compile(r"(?:(?P<any>[*?])|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>[0-9]+))?", re.ASCII)
_LONGEST_INTERVAL = timedelta(days=3650)
_LEAP_YEAR = 2024


@dataclass(frozen=True)
class _Interval:
    length: timedelta

    def next_after(self, moment: datetime) -> datetime:
        return moment.astimezone(UTC).replace(microsecond=0) + self.length


@dataclass(frozen=True)
class _Calendar:
    """A time that the clocks skip does not fire. One that they repeat fires once, unless every hour fires."""

    patterns: tuple[str, ...]  # it fires when any of them matches
    every_hour: bool
    zone: tzinfo

    def next_after(self, moment: datetime) -> datetime:
        moment = moment.astimezone(UTC)
        now = moment.astimezone(self.zone).replace(tzinfo=None)
        first, second = self._readings(now)
        # In an hour that repeats, an earlier reading of the clock can still lie ahead.
        walls = heapq.merge(*(_matches(pattern, now - (second - first)) for pattern in self.patterns))
        ahead: list[datetime] = []
        while True:
            first, second = self._readings(next(walls))
            if second < first:
                continue
            if first > moment:
                return min([first, *ahead])
            if self.every_hour and second > moment:
                ahead.append(second)

    def _readings(self, wall: datetime) -> tuple[datetime, datetime]:
        """Equal for most times, in order for one that happens twice, and reversed for one that is skipped."""
        first, second = (wall.replace(tzinfo=self.zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        return first, second


def parse_schedule(expression: str, time_zone: str) -> Schedule:
    zone = _zone(time_zone.strip())
    text = " ".join(expression.lower().split())
    if "tz=" in text:
        raise InvalidSchedule("a schedule cannot hold TZ or CRON_TZ: set timeZone instead")
    if text.startswith("@every"):
        return _interval(text.removeprefix("@every").strip())
    if text.startswith("@") and text not in _DESCRIPTORS:
        raise InvalidSchedule(f"{text!r} is not one of {', '.join(_DESCRIPTORS)} or @every")
    fields = _DESCRIPTORS.get(text, text).split()
    if len(fields) != 5:
        raise InvalidSchedule(
            f"a schedule has 5 fields (minute, hour, day of the month, month, day of the week), not {len(fields)}"
        )
    minutes, hours, days, months, weekdays = map(_values, fields, (_MINUTE, _HOUR, _DAY, _MONTH, _WEEKDAY))

    # Where both day fields are restricted, either may match. Otherwise only the restricted one counts.
    any_day, any_weekday = _is_unrestricted(fields[2]), _is_unrestricted(fields[4])
    time = f"{_listed(minutes)} {_listed(hours)}"
    patterns = []
    long_enough = {month for month in months if min(days) <= calendar.monthrange(_LEAP_YEAR, month)[1]}
    if long_enough and (any_weekday or not any_day):
        patterns.append(f"{time} {_listed(days)} {_listed(long_enough)} *")
    if not any_weekday:
        patterns.append(f"{time} * {_listed(months)} {_listed(weekdays)}")
    if not patterns:
        raise InvalidSchedule(f"{text!r} never fires: none of its months has a day {min(days)}")
    return _Calendar(tuple(patterns), len(hours) == 24, zone)


@lru_cache(maxsize=64)
def allowed_schedule(expression: str, time_zone: str, shortest: timedelta) -> Schedule:
    schedule = parse_schedule(expression, time_zone)
    # In UTC, since a day that the clocks shorten is no fault of the schedule's.
    plain, moments = parse_schedule(expression, ""), [datetime(_LEAP_YEAR, 1, 1, tzinfo=UTC)]
    while shortest and len(moments) < 400 and moments[-1].year < _LEAP_YEAR + 50:
        moments.append(plain.next_after(moments[-1]))
    if any(later - earlier < shortest for earlier, later in pairwise(moments[1:])):
        raise InvalidSchedule(f"it fires more often than scanJob.minScheduleInterval in the chart allows ({shortest})")
    return schedule


def _matches(pattern: str, after: datetime) -> Iterator[datetime]:
    from croniter import croniter

    walls = croniter(pattern, after.replace(second=0, microsecond=0))
    while True:
        yield walls.get_next(datetime)


def _zone(name: str) -> tzinfo:
    if not name:
        return UTC
    refusal = InvalidSchedule(f"{name!r} is not a time zone, such as Europe/Oslo or Asia/Shanghai")
    if name == "localtime":  # a file beside the zones, which means whatever the machine is set to
        raise refusal
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise refusal from None


def _interval(text: str) -> _Interval:
    with suppress(ValueError):
        if timedelta(seconds=1) <= (length := parse_go_duration(text)) <= _LONGEST_INTERVAL:
            return _Interval(timedelta(seconds=int(length.total_seconds())))
    raise InvalidSchedule(f"@every takes a duration such as 12h or 1h30m, from one second to ten years, not {text!r}")


def _values(text: str, field: _Field) -> set[int]:
    values: set[int] = set()
    for item in filter(None, text.split(",")):
        match = _ITEM.fullmatch(item)
        if not match:
            raise InvalidSchedule(f"{field.name}: {item!r} is not a value, a range or a step")
        first = field.low if match["any"] else _number(match["first"], field)
        if match["last"]:
            last = _number(match["last"], field)
        else:
            last = field.high if match["any"] or match["step"] else first
        step = int(match["step"] or 1)
        if first > last:
            raise InvalidSchedule(f"{field.name}: the range {item!r} runs backwards")
        if step == 0:
            raise InvalidSchedule(f"{field.name}: the step of {item!r} is zero")
        values.update(range(first, last + 1, step))
    if not values:
        raise InvalidSchedule(f"{field.name}: {text!r} holds no value")
    return values


def _number(word: str, field: _Field) -> int:
    if word in field.words:
        return field.low + field.words.index(word)
    if not (word.isdigit() and field.low <= int(word) <= field.high):
        words = f" or {field.words[0]} to {field.words[-1]}" if field.words else ""
        raise InvalidSchedule(f"{field.name}: {word!r} is not {field.low} to {field.high}{words}")
    return int(word)


def _is_unrestricted(text: str) -> bool:
    """`*` and `*/1` are. `*/2` is not, and neither is `1-31`, though it holds every day."""
    return any(re.fullmatch(r"[*?](/0*1)?", item) for item in text.split(","))


def _listed(values: set[int]) -> str:
    return ",".join(map(str, sorted(values)))
