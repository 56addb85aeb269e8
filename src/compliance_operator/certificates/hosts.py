"""Which names a certificate or a list of domains is good for."""

from collections.abc import Collection, Iterable


def covers(domains: Collection[str], host: str) -> bool:
    """A wildcard stands for exactly one label. The host may be a wildcard itself, as in an Ingress."""
    _, dot, parent = host.partition(".")
    return host in domains or (bool(dot) and f"*.{parent}" in domains)


def uncovered(domains: Collection[str], hosts: Iterable[str]) -> list[str]:
    return sorted({host for host in hosts if not covers(domains, host)})
