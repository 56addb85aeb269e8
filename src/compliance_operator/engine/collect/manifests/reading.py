"""The manifests in one file."""

from collections.abc import Iterator
from typing import IO

from compliance_operator.core.scanners.documents import BadDocument, documents
from compliance_operator.core.scanners.limits import MIB
from compliance_operator.engine.collect.manifests.found import Account, Manifest, Unread

MAX_MANIFEST_BYTES = 32 * MIB


def manifests_in(name: str, source: IO[bytes], account: Account) -> Iterator[Manifest]:
    try:
        if len(content := source.read(MAX_MANIFEST_BYTES + 1)) > MAX_MANIFEST_BYTES:
            raise BadDocument(f"is larger than {MAX_MANIFEST_BYTES // MIB} MiB")
        for line, item in documents(content):
            keys = {str(key).lower() for key in item} if isinstance(item, dict) else set()
            if isinstance(item, str) and "kind:" in item:
                raise BadDocument("holds text, where an object was meant", line)
            if "kind" not in keys and not {"apiversion", "metadata"} <= keys:
                account.passed_over["with no kind"] += 1
            elif not isinstance(item.get("kind"), str) or not isinstance(item.get("apiVersion"), str):
                raise BadDocument("needs both apiVersion and kind, spelled just so", line)
            else:
                yield Manifest(item, name, line)
    except BadDocument as error:
        account.unread.append(Unread(name, error.line, error.cause))
