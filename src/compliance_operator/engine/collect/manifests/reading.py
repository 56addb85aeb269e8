"""The manifests in one file, or in what a renderer printed."""

import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from compliance_operator.core.results.kinds import KINDS
from compliance_operator.core.scanners.streams.pieces import pieces_of, unwrapped
from compliance_operator.core.scanners.streams.sections import Broken, Piece, Sections
from compliance_operator.engine.collect.manifests.found import Account, Manifest, Unread
from compliance_operator.engine.collect.manifests.openshift import is_template, objects_of

# Given what `# Source:` names and an object, or nothing for one that is broken: its file and line, if they are known.
Locate = Callable[[str, dict[str, Any]], tuple[str, int] | None]

_SOURCE = re.compile(r"\s*# Source: (.+)")
_VERSION = re.compile(r"(?:[\w.-]+/)?v\d+(?:(?:alpha|beta)\d+)?")
_BODIES = {"metadata", "spec", "rules", "subjects", "items"}
_KNOWN_KINDS = {kind.lower() for kind in KINDS} | {"list"}
_NO_KIND = "with no kind"
# What they hide may be a manifest.
_STAND_INS = {
    "\0GITCRYPT": "is locked by git-crypt",
    "version https://git-lfs.github.com/": "is a pointer of Git LFS: run `git lfs pull` first",
}


def manifests_in(
    name: str, source: IO[bytes], account: Account, *, is_found: bool = False, locate: Locate | None = None
) -> Iterator[Manifest]:
    """A broken document hides no other. A file that `is_found` in a folder may be a template, or other YAML."""
    sections, broken, origin = Sections(source), [], ""
    try:
        while sections.advance():
            if cause := next((cause for mark, cause in _STAND_INS.items() if sections.head.startswith(mark)), ""):
                raise Broken(cause, 0)
            origin = comment[1].strip() if (comment := _SOURCE.match(sections.head)) else origin
            try:
                for line, item in _objects(sections, account):
                    if isinstance(item, str):
                        account.unread.append(Unread(*((locate and locate(origin, {})) or (name, line)), item))
                    else:
                        yield Manifest(item, *((locate and locate(origin, item)) or (name, line)))
            except Broken as error:
                place = (locate and locate(origin, {})) or (name, error.line)
                broken.append((error.is_template, Unread(*place, error.cause)))
    except Broken as error:
        account.unread.append(Unread(name, error.line, error.cause))
    if broken and is_found and not sections.names_a_kind:
        account.passed_over[_NO_KIND] += 1
    elif is_found and any(in_a_template for in_a_template, _ in broken):
        account.passed_over["template"] += 1
        account.unread += [unread for in_a_template, unread in broken if not in_a_template]
    else:
        account.unread += [unread for _, unread in broken]


def _objects(sections: Sections, account: Account) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """Each with its line. Text stands for one that is no valid object, and says why."""
    has_others = False
    for piece in pieces_of(sections):
        for line, item in _expanded(piece):
            if isinstance(item, dict) and all(isinstance(item.get(key), str) for key in ("apiVersion", "kind")):
                yield line, item
            elif fault := _fault(item):
                yield line, fault
            else:
                has_others = True
    account.passed_over.update([_NO_KIND] if has_others else [])


def _expanded(piece: Piece) -> Iterator[Piece]:
    if is_template(piece.value):
        for inner in unwrapped(Piece(piece.line, objects_of(piece.value, piece.line))):
            yield from _expanded(inner)
    else:
        yield piece


def _fault(item: Any) -> str:
    """Nothing if it was not meant as a manifest. A chart's values, too, may have a `kind`."""
    if isinstance(item, str):
        return "holds text, where an object was meant" if "kind:" in item and "apiVersion:" in item else ""
    fields = {key.lower(): value for key, value in item.items()} if isinstance(item, dict) else {}
    is_ours = str(fields.get("kind")).lower() in _KNOWN_KINDS or _VERSION.fullmatch(str(fields.get("apiversion")))
    return "needs both apiVersion and kind, spelled just so" if is_ours and _BODIES & fields.keys() else ""
