"""Whether a kubeconfig has anything in it to hide."""

import re
from typing import Any

from compliance_operator.engine.collect.node.filesystem import Files, Located
from compliance_operator.engine.facts.gaps import Unknown

_OWN_TOKEN = {"tokenFile": "/var/run/secrets/kubernetes.io/serviceaccount/token"}
# What is known to be harmless. Anything else, such as an extension or a proxy's URL, may hold a password.
_KEYS = {"apiVersion", "kind", "clusters", "contexts", "current-context", "users"}
_OF_A_CLUSTER = {"server", "tls-server-name", "certificate-authority"}
_OF_A_CONTEXT = {"cluster", "namespace", "user"}
_BARE_URL = re.compile(r"https://[-\w.:\[\]]+/?")
_WORD = re.compile(r"\w+")


def holds_no_credential(files: Files, file: Located) -> bool:
    """True only if it was read, and each of its users signs in as the pod's service account."""
    try:
        document, text = files.document(file, "Config"), files.text(file.real)
    except Unknown:
        return False
    users, clusters, contexts = (_entries(document, kind) for kind in ("user", "cluster", "context"))
    return (
        # A comment, a repeated key or a second document could hold an old token.
        {*_WORD.findall(text)} <= {*_WORD.findall(str(document))}
        and {key for key, value in document.items() if value} <= _KEYS
        and all((users, clusters, contexts))
        and all(user == _OWN_TOKEN for user in users)
        and all(each.keys() <= _OF_A_CLUSTER and _BARE_URL.fullmatch(str(each.get("server"))) for each in clusters)
        and all(each.keys() <= _OF_A_CONTEXT for each in contexts)
    )


def _entries(document: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    """Empty if any of them is malformed."""
    named = document.get(f"{kind}s")
    is_sound = isinstance(named, list) and all(
        isinstance(each, dict) and each.keys() == {"name", kind} and isinstance(each[kind], dict) for each in named
    )
    return [each[kind] for each in named or ()] if is_sound else []
