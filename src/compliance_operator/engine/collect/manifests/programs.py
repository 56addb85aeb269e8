"""Run helm or kubectl on a copy of what they need, with no credentials and within limits."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

from compliance_operator.core.errors import CommandError
from compliance_operator.core.scanners.limits import MIB
from compliance_operator.core.scanners.redaction import excerpt_line
from compliance_operator.core.scanners.streams.pieces import pieces_of
from compliance_operator.core.scanners.streams.sections import Broken, Sections
from compliance_operator.engine.collect.manifests.bounds import Refused, cause_of

MAX_SECONDS = 60
MAX_SECONDS_IN_ALL = 900
MAX_OUTPUT_BYTES = 64 * MIB
MAX_MEMORY_BYTES = 2048 * MIB
MAX_COPIED_BYTES = 1024 * MIB
_WATCH_SECONDS = 0.05
# Nothing that could make them fetch is passed on. These are for what we may have overlooked.
_OFFLINE = {
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:0"),
    "GIT_ALLOW_PROTOCOL": "none",
    "HELM_NO_PLUGINS": "1",
    "KUBECONFIG": os.devnull,
    "KUBERC": "off",
}
_NOISE = re.compile(r"^(?:# Warning|WARNING|Use --debug|level=(?:INFO|WARN)|\S+\.go:\d+: ).*", re.MULTILINE)
# Both programs quote values and whole objects, and a Secret may be among them. A message ends before any such thing.
_QUOTED_DATA = re.compile(
    r"(?:(?<=[ :])(?:map)?\[(?!path:)|map\[|\{|`|\b(?:apiVersion|data|stringData):"
    r"|(?<=literal source)|(?<=unknown anchor)).*",
    re.DOTALL,
)
_QUOTED_TEXT = re.compile(r"""((?:field|executing|template|function|include|path:) "[^"]*")|"(?:[^"\\]|\\.)*"?""")


class Workshop:
    """A folder of our own. Only what is vetted is copied into it, and never a link."""

    def __init__(self) -> None:
        self._copied, self._seconds = 0, 0.0
        self._made = ExitStack()

    @cached_property
    def folder(self) -> Path:
        """Plain files need none, and can be checked where nothing may be written. Raises CommandError."""
        try:
            return Path(os.path.realpath(self._made.enter_context(tempfile.TemporaryDirectory(prefix="compliance-"))))
        except OSError:
            raise CommandError("charts and overlays are rendered in a temporary folder: name one in TMPDIR") from None

    def close(self) -> None:
        self._made.close()

    def copy(self, real: Path, copy: Path) -> None:
        """Raises Refused."""
        try:
            self._copied += real.stat().st_size
            if self._copied > MAX_COPIED_BYTES:
                raise Refused(f"is past the {MAX_COPIED_BYTES // MIB:,} MiB that charts and overlays may have in all")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(real, copy)
        except OSError as error:
            raise Refused(cause_of(error, real)) from None

    def run(self, program: str, arguments: Sequence[str], names: dict[str, str]) -> bytes:
        """`names` gives what a message should say for each pattern of a copy's path. Raises Refused."""
        # A relative entry would find a program that the repository brings.
        path = os.pathsep.join(each for each in os.get_exec_path() if Path(each).is_absolute())
        if not (found := shutil.which(program, path=path)):
            raise Refused(f"needs {program}, which is not on PATH")
        if self._seconds > MAX_SECONDS_IN_ALL:
            raise Refused(f"was not rendered: the others took the {MAX_SECONDS_IN_ALL} seconds that all may take")
        homes = {f"HELM_{each}_HOME": str(self.folder / "home") for each in ("CACHE", "CONFIG", "DATA")}
        environment = {"PATH": path, "HOME": os.environ.get("HOME", "/"), **homes, **_OFFLINE}
        with tempfile.TemporaryFile(dir=self.folder) as errors:
            began = time.monotonic()
            try:
                code, output = _limited([found, *arguments], cwd=self.folder, env=environment, stderr=errors)
            except OSError as error:
                raise Refused(f"needs {program}, which cannot be run: {error.strerror}") from None
            finally:
                self._seconds += time.monotonic() - began
            if code:
                errors.seek(0)
                raise Refused(f"does not render: {_summary(errors.read(MIB), names) or f'{program} ended with {code}'}")
        return output


def _limited(command: Sequence[str], **options: Any) -> tuple[int, bytes]:
    """Raises Refused past a limit."""
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(command, start_new_session=True, **pipes, **options) as process,
        ThreadPoolExecutor(1) as reader,
    ):
        try:
            if sys.platform == "linux":
                # For its errors, which go to a file, and in case that we are killed first.
                limits = {resource.RLIMIT_FSIZE: MAX_OUTPUT_BYTES, resource.RLIMIT_CPU: MAX_SECONDS_IN_ALL}
                for limit, most in limits.items():
                    with suppress(OSError, ValueError):  # it has ended, or has a lower limit already
                        resource.prlimit(process.pid, limit, (most, most))
            return _watched(process, reader.submit(cast(IO[bytes], process.stdout).read, MAX_OUTPUT_BYTES + 1))
        finally:
            if process.returncode is None:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)


def _watched(process: subprocess.Popen[bytes], output: Future[bytes]) -> tuple[int, bytes]:
    deadline = time.monotonic() + MAX_SECONDS
    while time.monotonic() < deadline:
        if wait([output], _WATCH_SECONDS).done:
            if len(output.result()) > MAX_OUTPUT_BYTES:
                raise Refused(f"renders to more than {MAX_OUTPUT_BYTES // MIB} MiB")
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_WATCH_SECONDS), output.result()
        # RLIMIT_DATA would let one allocation of any size through, the way that Go makes them.
        with suppress(OSError):
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            if pages * resource.getpagesize() > MAX_MEMORY_BYTES:
                raise Refused(f"takes more than {MAX_MEMORY_BYTES // MIB:,} MiB of memory to render")
    raise Refused(f"takes more than {MAX_SECONDS} seconds to render")


def _summary(errors: bytes, names: dict[str, str]) -> str:
    text = _NOISE.sub("", errors.decode(errors="replace"))
    # kustomize first tells the way that it came.
    text = re.split(r"recursed accumulation of path '[^']*': ", text)[-1]
    for copy, shown in names.items():
        text = re.sub(copy, shown.replace("\\", "\\\\"), text)
    text = _QUOTED_DATA.sub("", _QUOTED_TEXT.sub(lambda found: found[1] or '"..."', text))
    return excerpt_line(re.sub(r"^\s*[Ee]rror: ", "", text), 400)


def values_in(real: Path) -> list[Any]:
    """Of a file that says how to render. Raises Refused."""
    try:
        with real.open("rb") as source:
            return values_from(Sections(source))
    except OSError as error:
        raise Refused(cause_of(error, real)) from None


def values_from(sections: Sections) -> list[Any]:
    """Raises Refused."""
    found: list[Any] = []
    try:
        while sections.advance():
            found += (piece.value for piece in pieces_of(sections))
    except Broken as error:
        raise Refused(f"{error.cause} at line {error.line}") from None
    return found
