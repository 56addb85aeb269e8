"""Our own words on what a scanner's checks do not show."""

from fnmatch import fnmatchcase
from typing import Any

from compliance_operator.core.knowledge.tables import knowledge_table
from compliance_operator.core.results.evaluation import ScannerName


def _entries(kind: str, scanner: ScannerName, benchmark: str) -> list[dict[str, Any]]:
    entries = knowledge_table(f"{scanner}/notes.toml")[kind]
    return [entry for entry in entries if any(fnmatchcase(benchmark, glob) for glob in entry["benchmarks"])]


def note_for(scanner: ScannerName, benchmark: str, check_id: str, *, passed: bool = False) -> str:
    """Our own words on a check that misleads, or nothing."""
    notes = (note for note in _entries("note", scanner, benchmark) if check_id in note["checks"])
    return "\n".join(note["text"] for note in notes if not passed or note.get("qualifies_a_pass"))


def not_covered(scanner: ScannerName, benchmark: str) -> list[str]:
    """What a scan against this benchmark does not show."""
    return [gap["text"] for gap in _entries("gap", scanner, benchmark)]
