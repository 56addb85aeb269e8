"""Whether a policy applies to an object, and with which parameters, as the API server decides it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from compliance_operator.engine.facts.pod_traits import Json
from compliance_operator.engine.policies.model import NAME_LABEL, NAMESPACES, SECRETS, Match, ParamRef, Policy, Target

# Of Kubernetes' own kinds.
CLUSTER_WIDE = re.compile(
    "Cluster.*|.*Class|.*WebhookConfiguration|.*AdmissionPolicy(Binding)?|APIService|CSIDriver|CustomResourceDefinition"
    "|FlowSchema|Node|PersistentVolume|PriorityLevelConfiguration"
)


class Subject(NamedTuple):
    """All of an object that matching looks at."""

    target: Target
    namespace: str
    name: str
    labels: Mapping[str, str]
    namespace_labels: Mapping[str, str] | None  # None if its Namespace is not in the files


class Use(NamedTuple):
    """One evaluation."""

    param: int | None  # a place in the parameters
    certain: bool  # the files tell that the policy applies
    missing: str = ""  # what it lacks, so that it cannot be evaluated


def target_in_files(item: Json, policies: Sequence[Policy]) -> Target | None:
    """None if no policy is about it. With no server to ask, its plural is whichever one of them names."""
    version, kind, metadata = item["apiVersion"], item["kind"], item.get("metadata")
    if (version, kind) == (SECRETS.api_version, SECRETS.kind):
        candidates = [SECRETS]
    else:
        word, is_custom = kind.lower(), "." in version and ".k8s.io/" not in version
        has_home = isinstance(metadata, dict) and bool(metadata.get("namespace"))
        namespaced = (has_home or None) if is_custom else not CLUSTER_WIDE.fullmatch(kind)
        usual = (
            word if kind == "Endpoints" else re.sub("(?<![aeiou])y$", "ie", re.sub("(s|x|[cs]h)$", r"\1e", word)) + "s"
        )
        candidates = [Target(version, plural, kind, namespaced) for plural in (usual, f"{word}s", f"{word}es", word)]
    return next((each for each in candidates if any(p.is_about(each, any_version=True) for p in policies)), None)


def uses_of(policy: Policy, subject: Subject, params: Sequence[Json], *, live: bool) -> list[Use] | None:
    """None if the policy is not about the object, and empty if its bindings leave that out."""
    if (applies := _matches(policy.spec.match_constraints, subject, policy.is_ours)) is False:
        return None
    uses: list[Use] = []
    for binding in policy.bindings:
        if (bound := _matches(binding.match_resources, subject, policy.is_ours)) is not False:
            certain = bool(applies and bound)
            has_params = policy.spec.param_kind and binding.param_ref
            uses += _with_params(has_params, subject, params, certain, live) if has_params else [Use(None, certain)]
    return list(dict.fromkeys(uses))


def _matches(match: Match, subject: Subject, is_ours: bool) -> bool | None:
    """None if the files do not tell. To our own rules, an object that names no namespace is in none of theirs."""
    if not match.takes(subject.target, subject.name) or not match.object_selector.selects(subject.labels):
        return False
    if subject.target.namespaced is False:
        return subject.target != NAMESPACES or match.namespace_selector.selects(subject.labels)
    if subject.namespace_labels is not None:
        return match.namespace_selector.selects(subject.namespace_labels)
    terms = match.namespace_selector.terms
    known = [term for term in terms if term.key == NAME_LABEL and (subject.namespace or is_ours)]
    return all(term.holds({NAME_LABEL: subject.namespace}) for term in known) and (len(known) == len(terms) or None)


def _with_params(ref: ParamRef, subject: Subject, params: Sequence[Json], certain: bool, live: bool) -> Iterator[Use]:
    home = ref.namespace or subject.namespace
    if not home and any(each["metadata"].get("namespace") for each in params):
        yield Use(None, certain, "its binding's paramRef names no namespace, and the object is in none")
        return
    found = False
    for place, metadata in enumerate(each["metadata"] for each in params):
        if ref.may_mean(metadata) and metadata.get("namespace") in (None, home):
            found = True
            yield Use(place, certain)
    # One that the files lack may well be in the cluster.
    if not found and (ref.parameter_not_found_action == "Deny" or not live):
        yield Use(None, certain, f"the parameter {ref.name or 'that its binding selects'} is missing")
