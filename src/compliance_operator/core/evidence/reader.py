"""Check and read an evidence archive. It is only ever streamed, and nothing is unpacked to disk."""

import base64
import gzip
import hashlib
import json
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import IO, Any, TypeVar

from compliance_operator.core.evidence import writer
from compliance_operator.core.evidence.keyring import NOT_VERIFIED, Keyring
from compliance_operator.core.evidence.writer import BadArchive
from compliance_operator.core.model import Model
from compliance_operator.core.report.builder import ReportBuilder, run_record
from compliance_operator.core.report.model import Report
from compliance_operator.core.results import seal
from compliance_operator.core.results.parts import Joiner
from compliance_operator.core.results.records import NodeRecord, RuleText, RunRecord
from compliance_operator.core.results.seal import RESULT_PATH, Seal
from compliance_operator.core.text.words import some_names

_M = TypeVar("_M", bound=Model)

# Above what 5,000 nodes give, with raw output as large as it is stored.
MAX_MEMBERS = 50_000
MAX_STORED_BYTES = 16 * 2**20
MAX_REPORT_BYTES = 2**30
MAX_TOTAL_BYTES = 8 * 2**30
# Signed files that fit in this are unpacked only once.
_MAX_HELD_BYTES = 2**21

# Only version 0.1 wrote these. Nothing is ever read from them, except to check it.
OLD_REPORT_PATHS = ("report.html", "report.json", "exceptions.json", "provenance.json")

DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RecursionError)
_SIGNED = re.compile(r"result\.json|(nodes|rules)/[a-z0-9][-.a-z0-9]*\.json")


class NotAnArchive(BadArchive):
    """It is something else altogether, as opposed to an archive that was changed."""


def looks_like_archive(source: IO[bytes]) -> bool:
    """A gzipped tar, as opposed to scanner output, which may be gzipped too."""
    try:
        return gzip.GzipFile(fileobj=source, mode="rb").read(tarfile.BLOCKSIZE)[257:262] == b"ustar"
    except DAMAGE:
        return False
    finally:
        source.seek(0)


def run_in_head(head: IO[bytes]) -> RunRecord | None:
    """The run of an archive that begins so, or None if that is too little of it. Nothing is checked."""
    try:
        with tarfile.open(fileobj=head, mode="r|gz") as tar:
            first = tar.next()
            if first and first.name == RESULT_PATH and first.isreg() and first.size <= MAX_STORED_BYTES:
                return run_record(json.loads(_Member(RESULT_PATH, first.size, tar.extractfile(first)).read()))
    except (*DAMAGE, BadArchive, ValueError, TypeError):
        pass
    return None


class Archive:
    """Raises BadArchive. The source must be able to seek, because members may come in any order."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source = source
        self._digests: dict[str, str] = {}
        self._raw_digests: dict[str, str] = {}
        kept, room = {}, _MAX_HELD_BYTES
        for path, member in self._members():
            if path in self._digests:
                raise BadArchive(f"{path} is in the archive twice")
            room -= member.size if _SIGNED.fullmatch(path) else 0
            if path in (writer.MANIFEST_PATH, writer.SEAL_PATH, RESULT_PATH) or (room >= 0 and _SIGNED.fullmatch(path)):
                kept[path] = member.read()
                self._digests[path] = seal.sha256(kept[path])
            else:
                self._digests[path] = _digest(iter(partial(member.read, 2**16), b""))
        if kept.keys().isdisjoint((writer.MANIFEST_PATH, writer.SEAL_PATH, RESULT_PATH)):
            raise NotAnArchive("it is not an archive written by `export`")
        for path in (writer.MANIFEST_PATH, writer.SEAL_PATH, RESULT_PATH):
            if path not in kept:
                raise BadArchive(f"{path} is missing")
        self.seal = _parsed(Seal, writer.SEAL_PATH, kept[writer.SEAL_PATH])
        if seal.canonical(self.seal.stored()) != kept[writer.SEAL_PATH]:
            raise BadArchive(f"{writer.SEAL_PATH} has been changed")
        if seal.run_digest(kept[writer.MANIFEST_PATH]) != self.seal.digest:
            raise BadArchive(
                f"{writer.MANIFEST_PATH} does not have the digest in {writer.SEAL_PATH}: one of them has been changed"
            )
        self.signed = _read_manifest(kept[writer.MANIFEST_PATH])
        self._result = kept[RESULT_PATH]
        self._held = kept if room >= 0 else None

    def __contains__(self, path: str) -> bool:
        return path in self._digests

    @cached_property
    def run(self) -> RunRecord:
        """It matches the manifest. Whether that was signed is the caller's question."""
        if seal.sha256(self._result) != self.signed[RESULT_PATH]:
            raise BadArchive(f"{RESULT_PATH} has been changed")
        try:
            return run_record({**json.loads(self._result), "seal": self.seal})
        except (ValueError, TypeError, RecursionError):
            raise BadArchive(f"{RESULT_PATH} is not the result of a run") from None

    @property
    def result_spec(self) -> dict[str, Any]:
        """With what `run` leaves out, such as the plan. Ask for that first."""
        return dict(json.loads(self._result))

    def signed_file_faults(self) -> list[str]:
        """How the files differ from the manifest. Whether that was signed is the caller's question."""
        allowed = {writer.MANIFEST_PATH, writer.SEAL_PATH, writer.README_PATH, *OLD_REPORT_PATHS, *self.signed}
        allowed |= {writer.raw_path(path) for path in self.signed if path.startswith("nodes/")}
        extra = [f"{path} does not belong in the archive" for path in self._digests if path not in allowed]
        return self._faults(self.signed, "has been changed") + extra

    def verified_run(self, keys: Keyring, unnamed_cluster: str = "") -> RunRecord:
        """With no key, only the digests are checked."""
        if fault := keys.fault(self.run, unnamed_cluster):
            raise BadArchive(f"{writer.SEAL_PATH} {fault}")
        if faults := self.signed_file_faults():
            raise BadArchive(some_names(faults))
        return self.run

    def verified_report(
        self, keys: Keyring, only_node: str = "", namespace: str = "", unnamed_cluster: str = ""
    ) -> Report:
        """With no key, it says that it is not verified."""
        self.verified_run(keys, unnamed_cluster)
        report = self.report(only_node, namespace)
        return report if keys else replace(report, remarks=[NOT_VERIFIED, *report.remarks])

    def report(self, only_node: str = "", namespace: str = "") -> Report:
        """Made from the signed files alone. Ask for their faults first."""
        rule_texts = {path: _parsed(RuleText, path, content) for path, content in self._signed_files("rules/")}
        builder, joiner = ReportBuilder(self.run, only_node=only_node, namespace=namespace), Joiner()
        in_parts = []

        def add(path: str, record: NodeRecord) -> None:
            if joined := joiner.take(path.removeprefix("nodes/").removesuffix(".json"), record):
                builder.add(joined, rule_texts.get(seal.rules_path(record.rule_set_ref)))

        for path, content in self._signed_files("nodes/"):
            record = _parsed(NodeRecord, path, content)
            if record.part_refs:
                in_parts.append((path, record))
            else:
                add(path, record)
            if record.raw_result:
                try:
                    self._raw_digests[writer.raw_path(path)] = seal.sha256(base64.b64decode(record.raw_result))
                except ValueError:
                    raise BadArchive(f"{path} holds raw output that is not base64") from None
        for path, record in in_parts:
            add(path, record)
        return builder.finish()

    def unsigned_files(self) -> Iterator[tuple[str, bytes]]:
        """The README, and the reports of version 0.1."""
        for path, member in self._members():
            if path == writer.README_PATH or path in OLD_REPORT_PATHS:
                yield path, member.read()

    def raw_file_faults(self) -> list[str]:
        """Call it after `report`."""
        extra = [path for path in self._digests if path.startswith("raw/") and path not in self._raw_digests]
        faults = self._faults(self._raw_digests, "is not the raw output in its node's signed result")
        return faults + [f"{path} does not belong in the archive" for path in extra]

    def _faults(self, expected: dict[str, str], differs: str) -> list[str]:
        return [
            f"{path} {differs if path in self._digests else 'is missing'}"
            for path, digest in expected.items()
            if self._digests.get(path) != digest
        ]

    def _signed_files(self, folder: str) -> Iterator[tuple[str, bytes]]:
        streamed = ((path, member.read()) for path, member in self._members() if path.startswith(folder))
        for path, content in self._held.items() if self._held else streamed:
            if path.startswith(folder):
                if seal.sha256(content) != self.signed.get(path):
                    raise BadArchive(f"{path} has been changed")
                yield path, content

    def _members(self) -> Iterator[tuple[str, "_Member"]]:
        self._source.seek(0)
        total = 0
        try:
            # Reading on past the end marker finds what `tar --ignore-zeros` would, and gzip's checksum.
            stream = BoundedGzip(self._source)
            with tarfile.open(fileobj=stream, mode="r|", ignore_zeros=True) as tar:
                for count, header in enumerate(tar):
                    path = header.name.removeprefix("./")
                    limit = MAX_REPORT_BYTES if path in OLD_REPORT_PATHS else MAX_STORED_BYTES
                    total += header.size
                    if count >= MAX_MEMBERS or total > MAX_TOTAL_BYTES:
                        raise BadArchive(f"{path} takes the archive past {MAX_MEMBERS:,} files or 8 GiB")
                    if header.isdir() and path in (".", "nodes", "rules", "raw"):
                        continue
                    if not header.isreg() or header.issparse():
                        raise BadArchive(f"{path} is not a plain file, and does not belong in the archive")
                    if header.size > limit:
                        raise BadArchive(f"{path} is larger than the limit of {limit // 2**20:,} MiB")
                    stream.allow(header.size)
                    yield path, _Member(path, header.size, tar.extractfile(header))
        except DAMAGE as error:
            kind = BadArchive if self._digests else NotAnArchive
            raise kind(f"it is not a whole gzipped tar archive ({error})") from None


class _Member:
    def __init__(self, path: str, size: int, content: IO[bytes] | None) -> None:
        assert content
        self._path, self.size, self._content = path, size, content

    def read(self, size: int = -1) -> bytes:
        try:
            return self._content.read(size)
        except DAMAGE as error:
            raise BadArchive(f"the archive is cut or damaged in {self._path} ({error})") from None


class BoundedGzip(gzip.GzipFile):
    """Refuses to unpack much more than the headers announce, such as gigabytes of padding or of one name."""

    _SLACK = 2**20

    def __init__(self, source: IO[bytes]) -> None:
        super().__init__(fileobj=source, mode="rb")
        self._limit = self._SLACK

    def allow(self, size: int) -> None:
        self._limit += size + 4 * tarfile.BLOCKSIZE + tarfile.RECORDSIZE

    def read(self, size: int | None = -1) -> bytes:
        if self.tell() > self._limit:
            raise tarfile.ReadError("it holds data outside its files")
        return super().read(-1 if size is None else size)


def _digest(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def _read_manifest(content: bytes) -> dict[str, str]:
    pairs = [line.partition("  ") for line in content.decode(errors="replace").splitlines()]
    digests = {path: digest for digest, _, path in pairs}
    if RESULT_PATH not in digests or not all(map(_SIGNED.fullmatch, digests)) or seal.manifest(digests) != content:
        raise BadArchive(f"{writer.MANIFEST_PATH} is not the manifest of a run")
    return digests


def _parsed(model: type[_M], path: str, content: bytes) -> _M:
    try:
        return model.model_validate_json(content)
    except ValueError:
        raise BadArchive(f"{path} has been changed, or is from a newer version: it cannot be read") from None
