"""A command in a process of its own, forked from one that has already imported the program.

Imports take four fifths of a short command's time. The operator, and the tests that name PROGRAM, start from nothing.
"""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

from compliance_operator.cli.main import COMMANDS, main

_PATIENCE_SECONDS = 300
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload([f"compliance_operator.cli.{name.replace('-', '_')}" for name in COMMANDS])


def run_command(*arguments, stdin=None, **variables):
    """As `subprocess.run` would run `compliance-operator`, with these further variables."""
    words = list(map(str, arguments))
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        for stream, text in zip(streams, (stdin or "", "", ""), strict=True):
            stream.write_text(text)
        process = _SERVER.Process(target=_run, args=(words, environment, streams))
        process.start()
        process.join(_PATIENCE_SECONDS)
        if process.is_alive():
            process.kill()
            raise TimeoutError(words)
        return CompletedProcess(words, process.exitcode, streams[1].read_text(), streams[2].read_text())


def _run(words, environment, streams):
    os.environ.clear()
    os.environ.update(environment)
    for number, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR), number)
    # multiprocessing has closed the first one.
    sys.stdin = os.fdopen(0)
    sys.exit(main(words))
