"""The archive in object storage: CLUSTER/SCAN/RUN.tar.gz for each run. Nothing here overwrites or deletes."""

import asyncio
import errno
import io
import os
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from compliance_operator.core.errors import CommandError
from compliance_operator.core.evidence.reader import Archive, run_in_head
from compliance_operator.core.evidence.writer import BadArchive
from compliance_operator.core.results.records import RunRecord
from compliance_operator.core.results.seal import Seal
from compliance_operator.core.scanners.redaction import excerpt_line
from compliance_operator.runtime.trust import private_authorities

# A folder with a file for each setting, named as its variable would be. It is read at every use.
CREDENTIALS_VARIABLE = "COMPLIANCE_ARCHIVE_CREDENTIALS"
MAX_ARCHIVE_BYTES = 4 * 2**30
_PREFIXES = {"s3": "aws_", "gs": "google_", "az": "azure_", "abfs": "azure_", "abfss": "azure_"}
_FOLDER = re.compile(r"[A-Za-z0-9][-_.A-Za-z0-9]*")
_KEY = re.compile(rf"({_FOLDER.pattern})/({_FOLDER.pattern})/(?:([0-9]{{8}}-[0-9]{{6}}-[0-9a-f]{{4}})(.*))?")
_RUN, _DELETED = ".tar.gz", ".deleted"
_REQUEST = re.compile(r".*Error performing (\w+ https?://[^/\s]+).*? - (.*)", re.DOTALL)
_XML = re.compile(r"<\?xml.*?<Code>|</Code>.*", re.DOTALL)
_ADVICE = {
    "UnknownIssuer": "Its certificate is from a CA that is not trusted",
    "BadSegment": "Delete or rename that object",
}
_CHECKSUM = "aws_checksum_algorithm"
# What the library raises when it gives up on a setting. The first is no Exception, and would end the process.
_PANICS = ("PanicException", "RustPanic")
# A run's result is the archive's first file. These hold that of a few hundred nodes, and of any.
_HEAD_BYTES = (2**15, 2**21)


class BucketError(CommandError):
    """The message holds no credential."""


class Occupied(BucketError):
    """Another file has a run's name. The archive itself is well."""


class FileUnreadable(BucketError):
    """The archive lists a file and will not give it, as when it is in cold storage. Other files may be well."""


class Place(NamedTuple):
    cluster: str
    scan: str
    scan_id: str

    @property
    def key(self) -> str:
        return f"{self.cluster}/{self.scan}/{self.scan_id}{_RUN}"

    def require(self, run: RunRecord) -> None:
        """A sound run under another's name is no sound file."""
        if (run.scan_name, run.scan_id) != self[1:] or run.origin.cluster_name not in ("", self.cluster):
            raise BadArchive(f"it holds run {run.scan_id} of {run.origin.cluster_name}/{run.scan_name}")

    @classmethod
    def at(cls, key: str) -> "Place | None":
        found = _KEY.fullmatch(key)
        return cls(*found.groups()[:3]) if found and found[4] == _RUN else None


class Bucket:
    """Raises BucketError, and BadArchive for a file that is not what its name says."""

    def __init__(self, url: str, *, make_folder: bool = False) -> None:
        # It takes 20 MiB, which a manager with no archive should not pay.
        from obstore import store

        parts = urlsplit(url)
        self._secrets: list[str] = []
        if (parts.username and parts.scheme == "s3") or parts.password or parts.query:
            raise BucketError("the archive's URL must hold no credential and no query")
        self._url = url
        self._folder: Path | None = None
        self.strays: set[str] = set()  # what the listings so far have passed over
        self.scans: set[tuple[str, str]] = set()  # each folder of theirs that is or was a scan's, with its cluster
        self.deleted_after: set[Place] = set()  # the runs after which their scan was deleted
        with self._explained():
            if parts.scheme in ("", "file"):
                self._folder = Path(unquote(parts.netloc + parts.path) if parts.scheme else url).absolute()
                if make_folder:
                    self._folder.mkdir(parents=True, exist_ok=True)
                elif not self._folder.is_dir():
                    raise ValueError("there is no such folder")
                self._store: Any = store.LocalStore(self._folder)
            elif parts.scheme in _PREFIXES:
                settings = _settings(_PREFIXES[parts.scheme])
                self._secrets = [value for name, value in settings.items() if re.search("key|secret|token", name)]
                is_plain = any(value.startswith("http://") for name, value in settings.items() if "endpoint" in name)
                retries: Any = {"max_retries": 2, "retry_timeout": timedelta(seconds=10)}
                options: Any = {"allow_http": is_plain, "timeout": "5m"}
                options |= {"root_certificate": roots} if (roots := private_authorities()) else {}
                self._store = store.from_url(url, config=settings, client_options=options, retry_config=retries)  # type: ignore[call-overload]
            else:
                raise BucketError(f"the archive {url} is not s3://, gs://, az://, file:// or a folder")

    async def clusters(self) -> list[str]:
        with self._explained():
            if self._folder:
                folders, files = await asyncio.to_thread(_entries, self._folder)
            else:
                listed = await self._store.list_with_delimiter_async()
                folders, files = listed["common_prefixes"], [each["path"] for each in listed["objects"]]
        clusters = sorted(filter(_FOLDER.fullmatch, folders))
        self.strays |= {*folders, *files} - {*clusters, ""}
        return clusters

    async def places(self, cluster: str, scan: str = "") -> list[Place]:
        """The newest first."""
        found = []
        with self._explained():
            async for path in self._paths(f"{cluster}/{scan}".rstrip("/")):
                if key := _KEY.fullmatch(path):
                    self.scans.add((key[1], key[2]))
                if key and key[4] == _RUN:
                    found.append(Place(*key.groups()[:3]))
                elif key and key[4] == _DELETED:
                    self.deleted_after.add(Place(*key.groups()[:3]))
                elif not key or key[3]:
                    self.strays.add(path)
        return sorted(found, key=lambda place: place.scan_id, reverse=True)

    async def _paths(self, prefix: str) -> AsyncIterator[str]:
        if self._folder:
            for path in await asyncio.to_thread(_walk, self._folder, prefix):
                yield path
            return
        async for page in self._store.list_async(prefix, chunk_size=1000):
            # A console marks each folder that it makes with an empty object.
            for each in (each for each in page if each["size"] or each["path"].count("/") > 1):
                yield each["path"]

    async def has(self, place: Place) -> bool:
        """Reads no content, which may be in cold storage."""
        try:
            with self._explained(FileNotFoundError):
                await self._store.head_async(place.key)
        except FileNotFoundError:
            return False
        return True

    async def holds(self, place: Place, seal: Seal) -> bool:
        try:
            async with self.opened(place) as archive:
                faults = archive.signed_file_faults()
                if faults or archive.seal != seal:
                    raise BadArchive("it has another seal")
        except FileNotFoundError:
            return False
        except BadArchive:
            raise Occupied(f"something else is in the archive as {place.key}, and is not overwritten") from None
        return True

    async def add(self, place: Place, file: IO[bytes]) -> None:
        """All or nothing, and only if nothing is there."""
        file.seek(0)
        with self._explained():
            await self._store.put_async(place.key, file.read(), mode="create")
            if self._folder:
                await asyncio.to_thread(_flush, self._folder, place)

    async def note_deletion(self, last: Place) -> None:
        """It needs no signature, since it can only make a scan look worse."""
        from obstore.exceptions import AlreadyExistsError

        with suppress(AlreadyExistsError), self._explained(AlreadyExistsError):
            note = b"The scan was deleted after this run.\n"
            await self._store.put_async(last.key.removesuffix(_RUN) + _DELETED, note, mode="create")

    @asynccontextmanager
    async def opened(self, place: Place) -> AsyncIterator[Archive]:
        """Also raises FileNotFoundError."""
        with TemporaryFile() as file:
            await self.download(place, file)
            yield await asyncio.to_thread(Archive, file)

    async def download(self, place: Place, file: IO[bytes]) -> None:
        """Also raises FileNotFoundError."""
        with self._explained(FileNotFoundError, of_a_file=True):
            answer = await self._store.get_async(place.key)
            if answer.meta["size"] > MAX_ARCHIVE_BYTES:
                raise BadArchive(f"it is larger than {MAX_ARCHIVE_BYTES // 2**30} GiB")
            async for chunk in answer.stream(min_chunk_size=2**20):
                file.write(chunk)

    async def run_at(self, place: Place) -> RunRecord:
        """From the first few kilobytes, and so unverified."""
        for size in _HEAD_BYTES:
            try:
                with self._explained(of_a_file=True):
                    head = await self._store.get_range_async(place.key, start=0, length=size)
            except BucketError:
                with self._explained(of_a_file=True):
                    if (await self._store.head_async(place.key))["size"]:
                        raise
                break  # an empty file has no range
            if run := run_in_head(io.BytesIO(head)):
                return run
        raise BadArchive("it does not begin with a run's result")

    @contextmanager
    def _explained(self, *passed_on: type[Exception], of_a_file: bool = False) -> Iterator[None]:
        from obstore.exceptions import AlreadyExistsError, BaseError, PermissionDeniedError

        try:
            yield
        except passed_on:
            raise
        except (BaseError, OSError, ValueError) as error:
            # Less the path and the time that it took: a cause that stays the same is written once.
            cause = _XML.sub(" ", _REQUEST.sub(r"\1: \2", str(error).partition("\n\n")[0]))
            cause = next((f"{cause}. {advice}" for mark, advice in _ADVICE.items() if mark in str(error)), cause)
            for secret in self._secrets:
                cause = cause.replace(secret, "[redacted]")
            # S3 answers 403 for a file in Glacier, and Azure 409 for one in its archive tier.
            is_refusal = self._folder or isinstance(
                error, PermissionDeniedError | AlreadyExistsError | FileNotFoundError
            )
            kind = FileUnreadable if of_a_file and is_refusal else BucketError
            raise kind(f"cannot use the archive {self._url}: {excerpt_line(cause).rstrip('.')}") from None
        except BaseException as error:
            if type(error).__name__ not in _PANICS:
                raise
            raise BucketError(f"cannot use the archive {self._url}: a setting or a credential is malformed") from None


def _entries(folder: Path) -> tuple[list[str], list[str]]:
    """Its folders, and all else. The library's own listing gives up at a name that is not printable UTF-8."""
    folders: list[str] = []
    files: list[str] = []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            try:
                is_folder = entry.is_dir()
            except OSError:
                is_folder = False
            (folders if is_folder else files).append(entry.name)
    return folders, files


def _walk(root: Path, prefix: str) -> list[str]:
    """The paths under a cluster's or a scan's folder. It enters only what may be a scan's. An empty one ends in /."""
    folders, files = _entries(root / prefix)
    paths = [f"{prefix}/{name}" for name in files]
    for name in folders:
        is_a_scan = "/" not in prefix and _FOLDER.fullmatch(name)
        paths += _walk(root, f"{prefix}/{name}") if is_a_scan else [f"{prefix}/{name}"]
    return paths or [f"{prefix}/"] * ("/" in prefix and (root / prefix).is_dir())


def _flush(folder: Path, place: Place) -> None:
    """The cluster's copy may be deleted next, so this one must outlast a power cut."""
    for path in (folder / place.key, *(folder / each for each in Path(place.key).parents)):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # as network file systems answer for a folder
                raise
        finally:
            os.close(descriptor)


def _settings(prefix: str) -> dict[str, str]:
    """The library reads the other variables itself, those of workload identity too."""
    endpoints = ("AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AZURE_STORAGE_ENDPOINT")
    given = [(name.lower(), os.environ.get(name, "")) for name in endpoints if name.lower().startswith(prefix)]
    if folder := os.environ.get(CREDENTIALS_VARIABLE):
        files = {file.name.lower().replace("-", "_"): file for file in Path(folder).glob("[!.]*")}
        if not (own := {name: file for name, file in files.items() if name.startswith(prefix)}):
            # Or the library would go on to ask the machine's metadata service for the node's own identity.
            raise ValueError(f"its Secret is missing, or has no key that starts with {prefix.upper()}")
        given += [(name, file.read_text(encoding="utf-8-sig").strip()) for name, file in own.items()]
    # One setting has two names, and the Secret overrules either. Plain HTTP is allowed where the endpoint asks for it.
    settings = {re.sub("endpoint_url$", "endpoint", name): value for name, value in given if value}
    settings.pop(f"{prefix}allow_http", None)
    # A bucket with Object Lock refuses an upload that has no checksum.
    if prefix == "aws_" and settings.setdefault(_CHECKSUM, os.environ.get(_CHECKSUM.upper()) or "SHA256") == "none":
        del settings[_CHECKSUM]
    for name, value in settings.items():
        if name.endswith("endpoint") and not re.fullmatch(r"https?://[^\s@]+", value):
            raise ValueError(f"{name.upper()} must be an http:// or https:// URL, with no credential in it")
        if not value.isprintable() and not value.startswith("{"):
            raise ValueError(f"{name.upper()} must be one line")
    return settings
