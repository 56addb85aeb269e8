"""A repository can define one name several times. This says which definitions an object may be applied with."""

from collections.abc import Collection

from compliance_operator.core.results.objects import ManifestObject, NamedObject

LOOSE = ""


def source_group(named: NamedObject) -> str:
    """The chart or overlay that gave it."""
    return named.group if isinstance(named, ManifestObject) else LOOSE


def groups_meant(own: str, defining: Collection[str]) -> list[str]:
    """Of the groups that define a name, those whose definition an object of the group `own` may get.

    A chart's or an overlay's own hides that of any other. A loose file can be applied over anything.
    """
    return [each for each in (own, LOOSE) if each in defining] if own and own in defining else list(defining)
