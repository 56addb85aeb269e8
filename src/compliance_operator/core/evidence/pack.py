"""A period's runs in one file: a gzipped tar that unpacks to a small archive, CLUSTER/SCAN/RUN.tar.gz.

Only the runs are signed. `period.json` says which period they are meant to show, and `verify` checks that they do.
"""

import gzip
import io
import re
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

from compliance_operator.core.evidence.reader import DAMAGE, BoundedGzip
from compliance_operator.core.evidence.writer import BadArchive
from compliance_operator.core.model import Field, Model, Time
from compliance_operator.core.results.seal import canonical

LABEL_PATH = "period.json"
MAX_RUNS = 100_000
MAX_RUN_BYTES = 4 * 2**30
_MAX_LABEL_BYTES = 32 * MAX_RUNS
_RUN_PATH = re.compile(r"[^/]+/[^/]+/[^/]+\.tar\.gz")


class Label(Model):
    cluster: str = Field(description="The runs' folder.")
    scan_name: str
    start: Time = Field(alias="from")
    end: Time = Field(alias="until")
    exported: Time
    runs: list[str]


class PackWriter:
    def __init__(self, output: IO[bytes], label: Label) -> None:
        self._time = int(label.exported.timestamp())
        # What it holds is compressed already.
        self._packer = gzip.GzipFile(filename="", fileobj=output, mode="wb", compresslevel=1, mtime=0)
        self._tar = tarfile.open(fileobj=self._packer, mode="w|")  # noqa: SIM115
        self.add(LABEL_PATH, io.BytesIO(canonical(label.stored())))

    def add(self, path: str, file: IO[bytes]) -> None:
        header = tarfile.TarInfo(path)
        header.size, header.mtime = file.seek(0, io.SEEK_END), self._time
        file.seek(0)
        self._tar.addfile(header, file)

    def close(self) -> None:
        self._tar.close()
        self._packer.close()


def is_pack(source: IO[bytes]) -> bool:
    """As opposed to one run's archive. It goes by the first file, in whatever order they were packed again."""
    try:
        with _opened(source) as (tar, _):
            path = next((each.name.removeprefix("./") for each in tar if not each.isdir()), "")
            return path == LABEL_PATH or bool(_RUN_PATH.fullmatch(path))
    except BadArchive:
        return False
    finally:
        source.seek(0)


def label_in(file: IO[bytes]) -> Label:
    try:
        label = Label.model_validate_json(file.read(_MAX_LABEL_BYTES))
    except ValueError:
        label = None
    if not label or not 2000 <= label.start.year <= label.end.year < 3000 or label.start >= label.end:
        raise BadArchive(f"{LABEL_PATH} does not name a period")
    return label


def members(source: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    """Each in a temporary file, which lasts until the next. Raises BadArchive."""
    seen = set()
    with _opened(source) as (tar, stream):
        for header in tar:
            if header.isdir():
                continue
            if (path := header.name.removeprefix("./")) in seen:
                raise BadArchive(f"{path} is in the archive twice")
            seen.add(path)
            if not header.isreg() or header.issparse() or not (content := tar.extractfile(header)):
                raise BadArchive(f"{path} is not a plain file, and does not belong in the archive")
            if header.size > MAX_RUN_BYTES or len(seen) > MAX_RUNS:
                raise BadArchive(f"{path} is larger than 4 GiB, or takes the archive past {MAX_RUNS:,} files")
            stream.allow(header.size)
            with TemporaryFile() as file:
                shutil.copyfileobj(content, file)
                file.seek(0)
                yield path, file


@contextmanager
def _opened(source: IO[bytes]) -> Iterator[tuple[tarfile.TarFile, BoundedGzip]]:
    try:
        with tarfile.open(fileobj=(stream := BoundedGzip(source)), mode="r|", ignore_zeros=True) as tar:
            yield tar, stream
    except DAMAGE as error:
        raise BadArchive(f"it is not a whole gzipped tar archive ({error})") from None
