"""Evaluate a user's expressions in a process of their own. The library has no limit on time or memory, and cannot be
interrupted, so that is the only way to stop one and go on with the rest.
"""

import json
import pickle
import resource
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from compliance_operator.engine.cel.evaluation import Input, Job, Program, Result

# In seconds of CPU, so that a busy node gives the same verdict as an idle one.
SECONDS_FOR_ONE = 2
SECONDS_FOR_ALL = 60
MEMORY_MIB = 128
# The library never frees what it has passed to a function of ours.
_INPUTS_FOR_ONE_PROCESS = 5000


class Sandbox:
    def __init__(self, programs: Sequence[Program]) -> None:
        self._programs = programs
        self._process: subprocess.Popen[bytes] | None = None
        self._inputs = 0
        self._spent: dict[int, float] = defaultdict(float)
        self._stopped: set[int] = set()

    def run(self, jobs: Sequence[Job], data: Mapping[str, Any]) -> list[Result]:
        """A program that has passed its budget gives that error once, and from then on is not run."""
        if not (live := [job for job in jobs if job[0] not in self._stopped]):
            return [Result()] * len(jobs)
        if len(live) == len(jobs) and (answer := self._ask(jobs, data)):
            return [self._counted(program, *each) for (program, _), each in zip(jobs, json.loads(answer), strict=True)]
        if len(jobs) == 1:
            self._stopped.add(jobs[0][0])
            return [Result(error=self._why_it_ended())]
        if len(live) == len(jobs):
            self.close()
        # One at a time, to find which it was.
        return [result for job in jobs for result in self.run([job], data)]

    def has_stopped(self, program: int) -> bool:
        return program in self._stopped

    def close(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
        self._process, self._inputs = None, 0

    def _counted(self, program: int, faults: list[str], error: str, applies: bool, seconds: float) -> Result:
        self._spent[program] += seconds
        if self._spent[program] > SECONDS_FOR_ALL:
            self._stopped.add(program)
            error = f"the policy passed its budget of {SECONDS_FOR_ALL} s for all objects, and was stopped"
        return Result(tuple(faults), error, applies)

    def _ask(self, jobs: Sequence[Job], data: Mapping[str, Any]) -> bytes:
        """Empty if the process ended."""
        if self._inputs >= _INPUTS_FOR_ONE_PROCESS:
            self.close()
        question = b"" if self._process else pickle.dumps(self._programs)
        # -P keeps the working folder, which may be a stranger's pull request, out of the module path.
        command = [sys.executable, "-P", "-c", f"import {__name__} as sandbox; sandbox.serve()"]
        pipe = subprocess.PIPE
        self._process = self._process or subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self._inputs += 1
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(question + pickle.dumps((jobs, data)))
            self._process.stdin.flush()
        return line if (line := self._process.stdout.readline()).endswith(b"\n") else b""

    def _why_it_ended(self) -> str:
        out_of_time = self._process and self._process.wait() == -signal.SIGPROF
        self.close()
        if out_of_time:
            return f"the expression passed its budget of {SECONDS_FOR_ONE} s, and was stopped"
        return f"the expression passed its budget of {MEMORY_MIB} MiB, or crashed, and was stopped"


def serve() -> None:
    """Answers each input with a line. SIGPROF ends the process, since nothing handles it."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a lower limit is in force
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_MIB << 20,) * 2)
    programs = pickle.load(sys.stdin.buffer)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        jobs, data = pickle.load(sys.stdin.buffer)
        signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_ONE)
        given, results, marks = Input(data), [], [time.process_time()]
        for program, params in jobs:
            results.append(given.run(programs[program], params))
            marks.append(time.process_time())
        print(
            json.dumps([(*each, end - start) for each, (start, end) in zip(results, pairwise(marks), strict=True)]),
            flush=True,
        )
