"""Read the files and folders that a user names."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compliance_operator.core.errors import CommandError
from compliance_operator.engine.collect.manifests.found import Account, Manifest
from compliance_operator.engine.collect.manifests.reading import manifests_in

MAX_FILES = 20_000
_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass
class Repository:
    names: Sequence[str]  # files and folders; - is standard input
    values: Sequence[str] = ()  # each FILE, or CHART=FILE
    exclude: Sequence[str] = ()  # globs
    namespace: str = ""  # of a chart's release
    account: Account = field(default_factory=Account)  # whole once all manifests are taken

    def manifests(self) -> Iterator[Manifest]:
        """One at a time, and those of one group together. Raises CommandError if what is asked makes no sense."""
        for name in _files(self.names):
            if name == "-":
                yield from manifests_in("standard input", sys.stdin.buffer, self.account)
                continue
            try:
                with Path(name).open("rb") as source:
                    yield from manifests_in(name, source, self.account)
            except OSError as error:
                raise CommandError(f"cannot read {name}: {error.strerror}") from None


def _visible(top: str) -> Iterator[Path]:
    """Links to folders are followed. Raises CommandError: a folder that is passed over would pass every check."""

    def refuse(error: OSError) -> None:
        raise CommandError(f"{error.filename} cannot be read: {error.strerror}")

    entered = set()
    for folder, below, files in os.walk(top, onerror=refuse, followlinks=True):
        is_new = (real := Path(folder).resolve()) not in entered
        entered.add(real)
        if len(entered) > MAX_FILES:
            raise CommandError(f"{top} holds more than {MAX_FILES:,} folders")
        below[:] = sorted(name for name in below if is_new and not name.startswith("."))
        yield from (Path(folder, name) for name in files if is_new and not name.startswith("."))


def _files(names: Sequence[str]) -> Iterator[str]:
    """Each once. In a folder, at any depth, the YAML and JSON files that are not hidden."""
    seen: set[object] = set()
    for name in names:
        found = [name]
        if name != "-" and Path(name).is_dir():
            found = sorted(str(path) for path in _visible(name) if path.suffix.lower() in _SUFFIXES and path.is_file())
        for each in found:
            if (place := each if each == "-" else Path(each).resolve()) not in seen:
                seen.add(place)
                if len(seen) > MAX_FILES:
                    raise CommandError(f"more than {MAX_FILES:,} files are given")
                yield each
