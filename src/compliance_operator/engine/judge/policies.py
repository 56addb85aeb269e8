"""What a rule that is a policy concludes, beyond its findings: how far it got, and where it broke."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

from compliance_operator.core.results.checks import Status
from compliance_operator.core.scanners.redaction import excerpt_line
from compliance_operator.core.text.words import some_names
from compliance_operator.engine.facts.gaps import Absent, Unknown
from compliance_operator.engine.facts.inventory import ClusterView
from compliance_operator.engine.rules.conclusions import Conclusion
from compliance_operator.engine.rules.criteria import Offence
from compliance_operator.engine.rules.policies import ByPolicy, PolicyCriterion

_NO_DEFAULTS = " A file lacks the API server's defaults, so ask with has() or `.?` first."


def by_policy(
    rule: str, criterion: PolicyCriterion, cluster: ClusterView, conclude: Callable[[Iterable[Offence]], Conclusion]
) -> Conclusion:
    cluster.touch(criterion.kinds)
    coverage = cluster.coverage_of(criterion.policy.key)
    if coverage.gap:
        raise Unknown(coverage.gap)
    if coverage.not_at_rest:
        reason = f"The policy {coverage.not_at_rest}, so only a request can be judged, and no object that exists."
        return Conclusion(Status.NOT_CHECKED, reason=reason, out_of_scope=not cluster.live)
    places = some_names(sorted(each or "no namespace" for each in coverage.left_out), 5)
    left_out = places and f"Its bindings leave out objects in {places}."
    is_idle = isinstance(criterion, ByPolicy) and not coverage.judged_any
    if is_idle and (coverage.unserved or left_out or not cluster.live):
        raise Absent(
            left_out or f"The {'cluster serves' if cluster.live else 'files hold'} nothing that this is about."
        )
    found = conclude(chain(criterion.offences(cluster), cluster.outlived_exclusions(rule)))
    expected = coverage.parameters and f"Judged with the parameters of digest {coverage.parameters}."
    found = replace(found, expected=expected, reason=f"{found.reason} {left_out}".strip())
    if not (errors := {str(named): verdict.error for named, verdict in criterion.verdicts(cluster) if verdict.error}):
        return found
    first, *others = sorted(errors)
    reason = f"On {first}, {excerpt_line(errors[first], 200).rstrip('.')}."
    reason += _NO_DEFAULTS * (not cluster.live and "no field" in errors[first])
    return replace(
        found, status=Status.ERROR, reason=reason + (f" It also fails on {some_names(others)}." * bool(others))
    )
