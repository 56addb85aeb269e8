"""Choose a command, and import only that one: `report` shares the manager's memory limit.

A command is a module with `add_arguments(parser)` and `run(arguments) -> int`. Its docstring is its help.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from compliance_operator.core.errors import CommandError
from compliance_operator.core.text.printable import one_line

COMMANDS = {
    "manager": "run the scan controller (the default)",
    "scan": "start a run, show its progress and wait for it",
    "report": "write the report of a run",
    "history": "list a scan's runs",
    "period": "show whether each check and control held from one date to another",
    "diff": "show what changed between two runs",
    "fleet": "show many clusters on one page",
    "fix": "write the fixes for open findings on nodes, to review and apply",
    "attest": "draft attestations for the open manual checks",
    "waive": "draft narrow waivers for open findings",
    "approve": "show a team's request for a waiver, and approve it",
    "reject": "show a team's request for a waiver, and reject it",
    "accept": "accept a run as the baseline, so that its findings are no longer new",
    "export": "write a run, or the runs of a period, as one archive",
    "verify": "check an archive's signature, with no cluster",
    "convert": "make a report from saved output or an archive, with no cluster",
    "check": "run the built-in scanner here, with no operator",
    "rules": "list a benchmark's checks, or test your own on examples",
    "admission": "print a benchmark's checks on objects as admission policies",
    "certificates": "run or inspect the KdcCertificate controller",
    "agent": "check a node for the operator (what a scan pod runs)",
    "apply-crds": "bring the CRDs up to date (a Helm hook)",
    "signing-key": "create the signing key if there is none (a Helm hook)",
    "release-finalizers": "let scans be deleted without the operator (a Helm hook)",
    "version": "print the version",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")):
        words.insert(0, "manager")
    return _run("compliance-operator", words)


def kubectl_plugin() -> int:
    """`kubectl compliance` has no default command: nobody means to start a controller with it."""
    return _run("kubectl compliance", sys.argv[1:] or ["--help"])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, as for any other bad input."""
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _run(program: str, words: list[str]) -> int:
    # Python has None for a stream that was closed. print() would then send remarks into the report.
    sys.stdin = sys.stdin or Path(os.devnull).open()  # noqa: SIM115
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115
    if words == ["--version"]:
        words = ["version"]
    parser = _Parser(prog=program, description="CIS and DISA STIG scans of Kubernetes.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
        if name == words[0]:
            module = importlib.import_module(f"compliance_operator.cli.{name.replace('-', '_')}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    arguments = parser.parse_args(words)
    try:
        return int(arguments.run(arguments))
    except CommandError as error:
        print(f"{program}: {one_line(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
