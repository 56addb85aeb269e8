from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compliance_operator.core.schedule import InvalidSchedule, parse_schedule

THURSDAY = "2026-01-01T00:00Z"

# fmt: off
FIRINGS = {
    "weekly, in UTC by default": ("0 2 * * 0", "", THURSDAY, ["2026-01-04T02:00", "2026-01-11T02:00"]),
    "the moment itself is not next": ("0 0 * * *", "", THURSDAY, ["2026-01-02T00:00"]),
    "a moment just before is followed by it": ("0 0 * * *", "", "2026-01-01T23:59:59.999999Z", ["2026-01-02T00:00"]),
    "the moment's own zone does not matter": ("0 2 * * *", "", "2026-01-01T09:00+08:00", ["2026-01-01T02:00"]),
    "a time zone moves it": ("0 2 * * *", "Asia/Shanghai", THURSDAY, ["2026-01-01T18:00"]),
    "a range of one is one value": ("5-5 * * * *", "", THURSDAY, ["2026-01-01T00:05", "2026-01-01T01:05"]),
    "a value with a step runs to the end": ("40/15 0 * * *", "", THURSDAY,
        ["2026-01-01T00:40", "2026-01-01T00:55", "2026-01-02T00:40"]),
    "a step past the end leaves the first value": ("*/90 * * * *", "", THURSDAY, ["2026-01-01T01:00"]),
    "a step of one restricts no day": ("0 0 */1 * 1", "", THURSDAY, ["2026-01-05T00:00", "2026-01-12T00:00"]),
    "a step of two does, so either day matches": ("0 0 */2 * 2", "", THURSDAY,
        ["2026-01-03T00:00", "2026-01-05T00:00", "2026-01-06T00:00"]),
    "every day written out is still a restriction": ("0 0 1-31 * 1", "", THURSDAY, ["2026-01-02T00:00"]),
    "a question mark is a star": ("0 0 ? * mon", "", THURSDAY, ["2026-01-05T00:00"]),
    "names in any case, and stray space": (" 0  0\t* Feb FRI-sat\n", " UTC ", THURSDAY,
        ["2026-02-06T00:00", "2026-02-07T00:00"]),
    "short months are passed over": ("0 0 31 * *", "", THURSDAY, ["2026-01-31T00:00", "2026-03-31T00:00"]),
    "a leap day waits eight years if it must": ("0 0 29 2 *", "", "2096-03-01T00:00Z", ["2104-02-29T00:00"]),
    "a weekday rescues an impossible date": ("0 0 30 2 1", "", THURSDAY, ["2026-02-02T00:00"]),
    "a descriptor": ("@weekly", "", THURSDAY, ["2026-01-04T00:00"]),
    "an interval counts from the moment": ("@every 1h30m", "", "2026-01-01T00:10:00.5Z",
        ["2026-01-01T01:40", "2026-01-01T03:10"]),
    "an interval ignores the clocks": ("@every 24h", "America/New_York", "2026-03-07T12:00Z", ["2026-03-08T12:00"]),
    "a repeated time fires once": ("30 1 * * *", "America/New_York", "2026-11-01T00:00Z",
        ["2026-11-01T05:30", "2026-11-02T06:30"]),
    "not even when asked in the repeated hour": ("30 1 * * *", "America/New_York", "2026-11-01T06:10Z",
        ["2026-11-02T06:30"]),
    "nor when the clocks go back half an hour": ("45 1 * * *", "Australia/Lord_Howe", "2026-04-04T00:00Z",
        ["2026-04-04T14:45", "2026-04-05T15:15"]),
    "an hourly schedule leaves no gap": ("*/30 * * * *", "America/New_York", "2026-11-01T05:00Z",
        ["2026-11-01T05:30", "2026-11-01T06:00", "2026-11-01T06:30", "2026-11-01T07:00"]),
    "a skipped time does not fire": ("30 2 * * *", "America/New_York", "2026-03-07T00:00Z",
        ["2026-03-07T07:30", "2026-03-09T06:30"]),
}
# fmt: on


@pytest.mark.parametrize(("expression", "zone", "start", "expected"), FIRINGS.values(), ids=FIRINGS)
def test_a_schedule_fires_when_it_should(expression, zone, start, expected):
    schedule = parse_schedule(expression, zone)
    moment = datetime.fromisoformat(start)
    for time in expected:
        moment = schedule.next_after(moment)
        assert moment == datetime.fromisoformat(f"{time}Z")


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("", "5 fields"),
        ("0 0 2 * * 0", "not 6"),
        ("60 * * * *", "minute: '60' is not 0 to 59"),
        ("0 0 0 * *", "day of the month"),
        ("0 0 * * 7", "0 to 6 or sun to sat"),
        ("0 0 * * sunday", "0 to 6 or sun to sat"),
        ("0 0 L * *", "day of the month"),
        ("0 0 * * 1#2", "not a value, a range or a step"),
        ("0 22-2 * * *", "backwards"),
        ("*/0 * * * *", "zero"),
        (", * * * *", "no value"),
        ("\N{FULLWIDTH DIGIT ONE} * * * *", "minute"),
        ("0 0 30 2 *", "never fires"),
        ("0 0 31 4,6 ?", "never fires"),
        ("CRON_TZ=Europe/Oslo 0 2 * * *", "set timeZone"),
        ("@reboot", "@daily"),
        ("@every 1d", "such as 12h"),
        ("@every 0s", "one second"),
        ("@every 99999999999999999999h", "ten years"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(expression, cause):
    with pytest.raises(InvalidSchedule, match=cause):
        parse_schedule(expression, "")


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Local", "localtime", "Europe", "../UTC", "+08:00", "a\nb", "a\0"])
def test_an_unknown_time_zone_is_refused_on_one_line(zone):
    with pytest.raises(InvalidSchedule, match=r"\A.* is not a time zone.*\Z"):
        parse_schedule("@daily", zone)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    days=st.none() | st.sets(st.integers(1, 31), min_size=1, max_size=4),
    months=st.sets(st.integers(1, 12), min_size=1, max_size=4),
    weekdays=st.none() | st.sets(st.integers(0, 6), min_size=1),
    start=st.dates(date(2026, 1, 1), date(2040, 1, 1)),
)
def test_the_next_day_is_the_one_found_by_trying_each_in_turn(days, months, weekdays, start):
    def matches(day):
        either = day.day in (days or ()) or day.isoweekday() % 7 in (weekdays or ())
        return day.month in months and (either or not (days or weekdays))

    expression = "0 0 " + " ".join(",".join(map(str, field or "*")) for field in (days, months, weekdays))
    midnight = datetime(start.year, start.month, start.day, tzinfo=UTC)
    expected = next(filter(matches, (midnight + timedelta(days=n) for n in range(1, 1500))), None)
    if expected:
        assert parse_schedule(expression, "").next_after(midnight) == expected
    else:
        with pytest.raises(InvalidSchedule, match="never fires"):
            parse_schedule(expression, "")
