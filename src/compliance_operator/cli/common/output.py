"""Where a command's result and its remarks go."""

import argparse
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from compliance_operator.core.errors import CommandError
from compliance_operator.core.text.printable import one_line

_MOST_FAULTS = 20


def add_output_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", default="-", help="where to write; default: standard output")


def remark(text: str) -> None:
    print(one_line(text), file=sys.stderr, flush=True)


def not_verified(faults: Sequence[str]) -> int:
    """Names the first of them, and returns the exit code."""
    for fault in faults[:_MOST_FAULTS]:
        remark(f"Not verified: {fault[:500]}")
    if len(faults) > _MOST_FAULTS:
        remark(f"and {len(faults) - _MOST_FAULTS:,} more")
    return 1 if faults else 0


def write(destination: str, chunks: Iterable[bytes] | Iterable[str]) -> None:
    with opened(destination) as output:
        for chunk in chunks:
            output.write(chunk.encode() if isinstance(chunk, str) else chunk)


def refuse_terminal(destination: str, what: str) -> None:
    if destination == "-" and sys.stdout and sys.stdout.isatty():
        raise CommandError(f"{what} is not for a terminal: use -o FILE, or kubectl exec without -t")


@contextmanager
def opened(destination: str) -> Iterator[IO[bytes]]:
    """A file is replaced only once all of the new one is written."""
    path = Path(destination)
    try:
        if destination in ("-", "/dev/stdout"):
            if not sys.stdout:
                raise CommandError("cannot write standard output: it is closed")
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif path.exists() and not path.is_file():
            with path.open("wb") as device:
                yield device
        else:
            with _replacing(Path(os.path.realpath(path))) as file:
                yield file
    except BrokenPipeError:
        # Or Python reports the closed pipe once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
    except OSError as error:
        where = "standard output" if destination == "-" else destination
        raise CommandError(f"cannot write {where}: {error.strerror}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
