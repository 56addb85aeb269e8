"""A period as one page, with a timeline for the runs, each control and each check."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple

from compliance_operator import __version__
from compliance_operator.core.knowledge.frameworks import MODEL_LABELLED
from compliance_operator.core.report.by_subject import NEVER_MET
from compliance_operator.core.report.period import wording
from compliance_operator.core.report.period.coverage import Span
from compliance_operator.core.report.period.model import STATES, Interval, Outcome, Period, State
from compliance_operator.core.results.checks import Severity
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.core.text.pages import page_templates, style_sheet
from compliance_operator.core.text.printable import printable
from compliance_operator.core.text.words import counted, some_names

_FOLDER = Path(__file__).with_name("templates")
_WIDTH = 1000
_NARROWEST = 4  # so that one bad hour in a year shows
_MOST_ROWS = 25
_MOST_TICKS = 6
# Each state has its own height too, for readers who cannot tell the colours apart. The bar is 12 high.
_HEIGHTS = {
    State.HELD: 4,
    State.NOT_APPLICABLE: 2,
    State.ABSENT: 1,
    State.EXCUSED: 7,
    State.NODES_SKIPPED: 7,
    State.LAPSED: 9,
}


class Event(NamedTuple):
    """A time that shows less than it should, or a change of the benchmark."""

    start: datetime
    end: datetime | None
    state: State
    what: str
    detail: str


def as_html(period: Period) -> Iterator[str]:
    from markupsafe import Markup

    def shown(value: object) -> object:
        return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value

    span, outcomes = period.coverage.span, list(Outcome)
    checks = sorted(period.checks, key=lambda each: (outcomes.index(each.outcome), list(Severity).index(each.severity)))
    page = page_templates(_FOLDER, finalize=shown).get_template("period.html.j2")
    return page.generate(
        period=period,
        style=Markup(style_sheet() + (_FOLDER / "period.css").read_text(encoding="utf-8")),
        checks=checks,
        anchors={id(check): f"check-{number}" for number, check in enumerate(period.checks, 1)},
        anchor_key=id,
        runs=list(_run_intervals(period)),
        events=sorted(_events(period), key=lambda each: each.start),
        ticks=[(100 * _place(span, moment) / _WIDTH, label) for moment, label in _ticks(span)],
        changes=[round(_place(span, each.time), 1) for each in period.changes],
        shapes=lambda timeline: _shapes(span, timeline),
        sample=lambda state: _shapes(span, [Interval(span.start, span.end, state)]),
        states=STATES,
        words=wording,
        counted=counted,
        some_names=some_names,
        second=timedelta(seconds=1),
        most=_MOST_ROWS,
        never_met=NEVER_MET,
        model_labelled=MODEL_LABELLED,
        version=__version__,
    )


def _place(span: Span, moment: datetime) -> float:
    return _WIDTH * ((moment - span.start) / (span.end - span.start))


def _shapes(span: Span, timeline: Iterable[Interval]) -> list[tuple[State, str]]:
    """One SVG path for each state. The worst is drawn last, and so lies on top."""
    paths: dict[State, dict[str, None]] = defaultdict(dict)
    for start, end, state in timeline:
        width = max(_place(span, end) - _place(span, start), 0 if state is State.HELD else _NARROWEST)
        left, height = min(_place(span, start), _WIDTH - width), _HEIGHTS.get(state, 12)
        paths[state][f"M{left:.1f} 12v-{height}h{width:.1f}v{height}z"] = None
    return [(state, "".join(paths[state])) for state in reversed(STATES) if state in paths]


def _run_intervals(period: Period) -> Iterator[Interval]:
    """Here `held` only means that a run checked all that it had to."""
    states = (
        (State.ERROR if run.verdict is Verdict.ERROR else State.NODES_SKIPPED if run.left_out_nodes else State.HELD)
        if run
        else State.UNCOVERED
        for _, run in period.stretches
    )
    for state, group in groupby(zip(states, period.coverage.stretches, strict=True), key=lambda pair: pair[0]):
        stretches = [stretch for _, stretch in group]
        yield Interval(stretches[0].start, stretches[-1].end, state)


def _events(period: Period) -> Iterator[Event]:
    for gap in period.coverage.gaps:
        yield Event(gap.start, gap.end, State.UNCOVERED, "Not covered", f"{gap.cause}.".capitalize())
    for trouble, group in groupby(period.stretches, key=lambda pair: pair[1] and wording.trouble_in_words(pair[1])):
        own = [(stretch, run) for stretch, run in group if run]
        if trouble:
            is_error = own[0][1].verdict is Verdict.ERROR
            state, what = (State.ERROR, "Error") if is_error else (State.NODES_SKIPPED, "Nodes skipped")
            runs = some_names([run.scan_id for _, run in own], 1)
            yield Event(own[0][0].start, own[-1][0].end, state, what, f"{trouble} Run {runs}.")
    for change in period.changes:
        yield Event(change.time, None, State.ABSENT, "Benchmark changed", f"From {change.before} to {change.after}.")


def _ticks(span: Span) -> list[tuple[datetime, str]]:
    """Months, days or hours: the largest unit of which the period has a few."""
    start, length = span.start.astimezone(UTC), span.end - span.start
    if length > timedelta(days=80):
        months = (divmod(start.year * 12 + start.month - 1 + number, 12) for number in count())
        moments, form = (datetime(year, month + 1, 1, tzinfo=UTC) for year, month in months), "%b %Y"
    else:
        step, form = (timedelta(days=1), "%d %b") if length > timedelta(days=2) else (timedelta(hours=1), "%H:%M")
        moments = (start.replace(hour=0, minute=0, second=0) + step * number for number in count())
    found = []
    while (moment := next(moments)) < span.end - length / 8:
        found += [(moment, moment.strftime(form))] * (moment >= start)
    return found[:: -(-len(found) // _MOST_TICKS) or 1]
