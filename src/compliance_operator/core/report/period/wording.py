"""The words that a period's formats share."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from compliance_operator.core.report.period.coverage import Coverage
from compliance_operator.core.report.period.findings import Episode, Excuse
from compliance_operator.core.report.period.model import Outcome, Period, RunRow, State
from compliance_operator.core.report.sentences import approval_in_words
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.core.text.words import counted, some_names, timestamp

NOT_CLOSED = "No later run names the period's last one. A run after it would show as missing only once it is overdue."
STATE_WORDS = {
    State.FAILED: "failed",
    State.ERROR: "Error run",
    State.UNANSWERED: "unanswered",
    State.NODES_SKIPPED: "nodes skipped",
    State.UNCOVERED: "no run covers it",
    State.LAPSED: "exception expired",
    State.EXCUSED: "excused",
    State.HELD: "held",
    State.NOT_APPLICABLE: "not applicable",
    State.ABSENT: "not in the benchmark",
}
OUTCOME_WORDS = {
    Outcome.FAILED: "failed",
    Outcome.UNANSWERED: "unanswered",
    Outcome.UNPROVEN: "not proven",
    Outcome.EXCUSED: "excused",
    Outcome.HELD: "held throughout",
    Outcome.NOT_APPLICABLE: "not applicable",
}


def length_in_words(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= size * (1 if unit == "minute" else 2) or seconds == size:
            return counted(round(seconds / size), unit)
    return counted(round(seconds), "second")


def to_the_minute(moment: datetime) -> str:
    return timestamp(moment)[:16].replace("T", " ")


def coverage_in_words(coverage: Coverage) -> str:
    if not (gaps := coverage.gaps):
        return "Runs cover all of the period."
    return f"No run covers {length_in_words(coverage.uncovered_seconds)} of the period, in {counted(len(gaps), 'gap')}."


def episode_in_words(episode: Episode) -> str:
    length = "at least " * episode.at_least + length_in_words(episode.seconds)
    if episode.ending:
        words = f"{episode.ending} after {length}"
    else:
        words = f"{'excused' if episode.ends_excused else 'still open'} at the end, after {length}"
    return (
        f"{words}; overdue, having been due on {timestamp(episode.due)[:10]}"
        if episode.was_overdue and episode.due
        else words
    )


def excuse_in_words(excuse: Excuse) -> str:
    approval = f" ({approval_in_words(excuse.approval)})" if excuse.approval else ""
    return f"{excuse.type} {excuse.name}, by {excuse.owner}{approval}"


def trouble_in_words(run: RunRow) -> str:
    """Empty for a run that checked all that it had to."""
    skipped = some_names([f"{node.node_name} ({node.reason})" for node in run.skipped], 5)
    error = (run.failure or "Some checks or nodes could not be evaluated.") * (run.verdict is Verdict.ERROR)
    narrowed = f"Unlike other runs, it took only nodes with {' and '.join(sorted(run.limits))}." * run.is_narrowed
    return " ".join(filter(None, (error, skipped and f"Skipped: {skipped}.", narrowed)))


def caveats_of(period: Period) -> Iterator[str]:
    yield from period.remarks
    total = len(period.runs)
    for caveat, count in Counter(caveat for run in period.runs for caveat in run.caveats).items():
        yield f"In {'every run' if count == total else f'{count:,} of {total:,} runs'}: {caveat}"
    if count := period.runs_before_the_chain:
        yield f"Runs from before the chain: {count:,}. Nothing shows whether others were taken from between them."
    if period.runs and not period.coverage.is_closed:
        yield NOT_CLOSED
