"""Which files a repository may lead us to."""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

VERSION_CONTROL = frozenset((".git", ".hg", ".svn"))


class Refused(Exception):
    """Its text follows the name of the file."""


class Bounds:
    """The Git work tree of each folder that is named, or else that folder. Git's own files hold credentials."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self._roots = {_work_tree(Path(os.path.realpath(folder))) for folder in folders}

    def real(self, path: Path) -> Path:
        """Of a file or folder, with no link in it. Raises Refused."""
        try:
            real = Path(os.path.realpath(path))
            # First, so that a message does not tell what exists out there.
            root = next((root for root in self._roots if real.is_relative_to(root)), None)
            if not root or VERSION_CONTROL.intersection(part.lower() for part in real.relative_to(root).parts):
                raise Refused("leads outside the repository")
            path.stat()
        except (OSError, ValueError) as error:
            raise Refused(cause_of(error, path)) from None
        if not (real.is_file() or real.is_dir()):
            raise Refused("is neither a file nor a folder")
        return real

    def from_the_top(self, name: str) -> Path | None:
        for root in sorted(self._roots):
            with suppress(Refused):
                return self.real(root / name.lstrip("/"))
        return None


def cause_of(error: Exception, path: Path) -> str:
    if not isinstance(error, OSError):
        return "is no valid path"
    if error.errno == errno.ELOOP:
        return "is a link that leads to itself"
    if error.errno == errno.ENOENT:
        return "is a link that leads nowhere" if path.is_symlink() else "does not exist"
    return f"cannot be read: {error.strerror}"


def _work_tree(folder: Path) -> Path:
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), folder)
