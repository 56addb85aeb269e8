"""Run every fault test, and end with one line of JSON."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from tests.cluster.control_plane import ROOT

PARTS = {
    "scans": ["pytest", "--verbose", "tests/faults"],
    "certificates": ["pytest", "--verbose", "-m", "slow", "tests/certificates"],
    "upkeep": ["pytest", "--verbose", "-m", "slow", "--ignore=tests/faults", "--ignore=tests/certificates"],
    "lab": ["e2e/run-tests", "-m", "slow"],
}


def run_part(command):
    """Its test cases, and how many failed. A part that breaks with no failed case counts as one failure."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "junit.xml"
        done = subprocess.run([*command, f"--junitxml={report}", "--override-ini=junit_family=xunit1"], cwd=ROOT)
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    failed = {
        (case.get("classname"), case.get("name")) for case in cases if case.findall("failure") + case.findall("error")
    }
    return cases, len(failed) or int(done.returncode != 0)


def figures(cases, name):
    return [float(each.get("value")) for case in cases for each in case.findall(f".//property[@name='{name}']")]


def main():
    parser = argparse.ArgumentParser(prog="./dev faults", description=__doc__)
    for part in PARTS:
        parser.add_argument(f"--no-{part}", action="store_true", help=f"leave out `{' '.join(PARTS[part])}`")
    arguments = vars(parser.parse_args())
    left_out = [part for part in PARTS if arguments[f"no_{part}"]]
    if len(left_out) == len(PARTS):
        parser.error("that leaves nothing to run")

    outcomes = [run_part(command) for part, command in PARTS.items() if part not in left_out]
    cases = [case for part_cases, _ in outcomes for case in part_cases]
    skipped = sum(case.find("skipped") is not None for case in cases)
    summary = {
        "crash_points": int(sum(figures(cases, "crash_points"))),
        "scenarios": len(cases) - skipped,
        "failed": sum(failed for _, failed in outcomes),
        "skipped": skipped,
        "left_out": left_out,
        "longest_seconds_to_cause": max(figures(cases, "seconds_to_cause"), default=None),
        "peak_mib": max(figures(cases, "peak_mib"), default=None),
    }
    print(json.dumps(summary))
    return 1 if summary["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
