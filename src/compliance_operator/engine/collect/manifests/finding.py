"""Walk the folders of a repository. No file is opened here, so too many are refused at once."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from pathlib import Path
from typing import NamedTuple

from compliance_operator.core.errors import CommandError
from compliance_operator.engine.collect.manifests.bounds import VERSION_CONTROL, Bounds, Refused, cause_of
from compliance_operator.engine.collect.manifests.found import Account, Unread

MAX_FILES = 20_000
MAX_ENTRIES = 500_000  # of any kind
CHART = "Chart.yaml"
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_SUFFIXES = (".yaml", ".yml", ".json")
INSTALLED = frozenset(("node_modules", ".venv", ".tox", ".terraform", ".mypy_cache"))


class Place(NamedTuple):
    shown: Path  # below what the user named
    real: Path  # absolute, with no link in it


class Exclusions:
    """As in .gitignore, a glob with no slash is for a name at any depth. `*` also matches a slash."""

    def __init__(self, globs: Sequence[str], tops: Sequence[Path]) -> None:
        patterns = [pattern for glob in globs for pattern in _spellings(glob)]
        self._pattern = re.compile("|".join(map(translate, patterns))) if patterns else None
        self._tops = tops

    def match(self, shown: Path) -> bool:
        if not self._pattern:
            return False
        forms = [shown, *(shown.relative_to(top) for top in self._tops if top in shown.parents)]
        return any(self._pattern.match(str(form)) for form in forms if form.parts)

    def cover(self, shown: Path) -> Path | None:
        """Itself, or the folder that it is in, if that is excluded. What lies above a named folder does not count."""
        below = (each for each in shown.parents if not any(each in top.parents for top in self._tops))
        return next(filter(self.match, (shown, *below)), None) if self._pattern else None


def _spellings(glob: str) -> set[str]:
    whole = glob.removeprefix("./").removesuffix("/**").rstrip("/")
    anywhere = [] if "/" in glob.rstrip("/") else [f"*/{whole}"]
    return {whole, whole.lstrip("/"), whole.removeprefix("**/").replace("/**/", "/"), *anywhere}


@dataclass
class Finder:
    bounds: Bounds
    exclusions: Exclusions
    account: Account
    files: dict[Path, Path] = field(default_factory=dict)  # how each is shown, by its real path
    _entered: set[Path] = field(default_factory=set)
    _entries: int = 0

    def walk(self, top: Path) -> None:
        """Raises CommandError."""
        links = self._walk(Place(top, Path(os.path.realpath(top))))
        # Last, so that a file is known by its own name if it has one.
        for link in links:
            try:
                real = self.bounds.real(link.real)
            except Refused as refusal:
                if _is_wanted(link.shown.name) or _may_be_a_folder(link.real):
                    self._unread(link, str(refusal))
                continue
            if real.is_dir():
                links += self._walk(Place(link.shown, real))
            elif link.shown.name in (CHART, *KUSTOMIZATIONS):
                self.add(link)  # it is its folder that counts
            elif _is_wanted(link.shown.name):
                self.add(Place(link.shown, real))

    def _walk(self, top: Place) -> list[Place]:
        """Returns the links."""
        links, waiting = [], [top]
        while waiting:
            for entry in self._entries_of(folder := waiting.pop()):
                is_link, is_folder = entry.is_symlink(), entry.is_dir(follow_symlinks=False)
                # An editor's lock is a link that leads nowhere.
                if entry.name in VERSION_CONTROL or (is_link and entry.name.startswith(".#")):
                    continue
                if not (is_link or is_folder or _is_wanted(entry.name)):
                    continue
                place = Place(folder.shown / entry.name, folder.real / entry.name)
                if self.exclusions.match(place.shown):
                    self.account.excluded.append(str(place.shown))
                elif entry.name in INSTALLED:
                    self.account.passed_over[f"{entry.name} folder"] += 1
                elif is_link:
                    links.append(place)
                elif is_folder:
                    waiting.append(place)
                elif entry.is_file():
                    self.add(place)
                else:
                    self._unread(place, "is neither a file nor a folder")
        return links

    def _entries_of(self, folder: Place) -> Iterator[os.DirEntry[str]]:
        if folder.real in self._entered:
            return
        self._entered.add(folder.real)
        try:
            with os.scandir(folder.real) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            self._unread(folder, cause_of(error, folder.real))
            return
        self._entries += len(entries)
        if self._entries > MAX_ENTRIES:
            raise CommandError(f"there are more than {MAX_ENTRIES:,} files and folders: name fewer, or use --exclude")
        yield from entries

    def add(self, file: Place) -> None:
        self.files.setdefault(file.real, file.shown)
        if len(self.files) > MAX_FILES:
            raise CommandError(f"there are more than {MAX_FILES:,} files of YAML or JSON: name fewer, or use --exclude")

    def _unread(self, place: Place, cause: str) -> None:
        self.account.unread.append(Unread(str(place.shown), 0, cause))


def _may_be_a_folder(link: Path) -> bool:
    try:
        return stat.S_ISDIR(link.stat().st_mode)
    except OSError:
        return not link.suffix


def _is_wanted(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) or name in KUSTOMIZATIONS


def shown_near(real: Path, near: Place) -> Path:
    """The name of a file that the walk may not have come by."""
    shown = Path(os.path.normpath(near.shown / os.path.relpath(real, near.real)))
    return shown if os.path.realpath(shown) == str(real) else Path(os.path.relpath(real))
