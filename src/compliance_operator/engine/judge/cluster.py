"""From an inventory to the cluster-wide checks of a benchmark."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from compliance_operator.core.results.checks import Status
from compliance_operator.core.results.evaluation import Evaluation, Role
from compliance_operator.core.results.faults import faults_in, faults_of
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.owners import homes_of
from compliance_operator.core.scanners.limits import MAX_LISTING, bounded
from compliance_operator.core.text.words import some_names
from compliance_operator.engine.facts.gaps import Absent
from compliance_operator.engine.facts.inventory import ClusterView, Inventory
from compliance_operator.engine.facts.pod_traits import Summarised
from compliance_operator.engine.facts.sight import Sight
from compliance_operator.engine.judge.checks import evaluate, judged
from compliance_operator.engine.judge.policies import by_policy
from compliance_operator.engine.rules.benchmarks import Benchmark
from compliance_operator.engine.rules.conclusions import Conclusion
from compliance_operator.engine.rules.criteria import ClusterCriterion, Offence
from compliance_operator.engine.rules.definitions import Definition
from compliance_operator.engine.rules.policies import ByPolicy, PolicyCriterion

_UNSEEN = "It also depends on what you may not list"


def judge_cluster(inventory: Inventory, benchmark: Benchmark) -> Evaluation:
    evaluation = evaluate(benchmark, Role.CLUSTER, lambda rule: judge_rule(rule, ClusterView(inventory)))
    names = set() if "Namespace" in inventory.gaps else {each.named.name for each in inventory.of("Namespace")}
    names.update(named.home for check in evaluation.checks for named in check.objects)
    lacking = inventory.sight.lacking(inventory.sight.unseen)
    remarks = [f"Left out, since you may not list them: {lacking}. No check that depends on them passes."]
    unseen = [check.id for check in evaluation.checks if check.awaits_person and _UNSEEN in check.reason]
    return replace(evaluation, namespaces=sorted(names - {""}), remarks=remarks if lacking else (), unseen_ids=unseen)


def judge_rule(rule: Definition, cluster: ClusterView) -> Conclusion:
    if not isinstance(rule.criterion, ClusterCriterion):
        return Conclusion(Status.NOT_CHECKED, out_of_scope=not cluster.live)
    conclusion = judged(cluster, partial(_conclude, rule.name, rule.criterion, rule.manual))
    return conclusion if rule.manual else _as_far_as_seen(conclusion, rule.criterion, cluster.sight)


def _as_far_as_seen(conclusion: Conclusion, criterion: ClusterCriterion, sight: Sight) -> Conclusion:
    """What was seen to fail does. What an unseen object could fail does not pass."""
    kinds = set(criterion.kinds) - set(() if conclusion.untold else criterion.harmless_unseen)
    if not (lacking := sight.lacking(kinds)) or conclusion.status in (Status.ERROR, Status.NOT_APPLICABLE):
        return conclusion
    own = [named for named in conclusion.objects if sight.namespace in homes_of(named)]
    reason = f"{_UNSEEN}: {lacking}."
    return Conclusion(Status.FAIL if own else Status.NOT_CHECKED, reason=reason, objects=own)


def _conclude(rule: str, criterion: ClusterCriterion, manual: bool, cluster: ClusterView) -> Conclusion:
    if not cluster.live and not isinstance(criterion, ByPolicy):
        if manual or not criterion.subjects_in_files:
            may_show = criterion.can_fail_in_files or criterion.watched
            if may_show and (found := _found(rule, criterion, manual, cluster)).objects:
                return found
            return Conclusion(Status.NOT_CHECKED, reason="This needs the live cluster.", out_of_scope=True)
        if not cluster.of(*criterion.subjects_in_files):
            raise Absent("The files hold nothing that this is about.")
    return _found(rule, criterion, manual, cluster)


def _found(rule: str, criterion: ClusterCriterion, manual: bool, cluster: ClusterView) -> Conclusion:
    if isinstance(criterion, PolicyCriterion):
        return by_policy(rule, criterion, cluster, partial(_of_offences, criterion, manual, cluster))
    return _of_offences(criterion, manual, cluster, criterion.offences(cluster))


def _of_offences(
    criterion: ClusterCriterion, manual: bool, cluster: ClusterView, offences: Iterable[Offence]
) -> Conclusion:
    details: dict[NamedObject, dict[str | Summarised, None]] = defaultdict(dict)
    untold = []
    for named, detail in offences:
        if detail is None:
            untold.append(named)
        else:
            details[named][detail] = None
    objects = [described(named, details[named]) for named in sorted(details, key=lambda each: each.key)]
    names = some_names([*dict.fromkeys(map(str, untold))])
    reason = f"What {names} refers to is not in the files." if untold else cluster.doubt
    if manual:
        return Conclusion(Status.NOT_CHECKED, "" if objects else criterion.without_offences(cluster), objects=objects)
    if objects:
        return Conclusion(Status.FAIL, reason=reason, objects=objects, untold=untold)
    status = Status.NOT_CHECKED if untold else Status.WARN if cluster.doubt else Status.PASS
    return Conclusion(status, reason=reason, untold=untold)


def described(named: NamedObject, details: Iterable[str | Summarised]) -> NamedObject:
    whole = [Summarised(each, tuple(faults_in(each))) if isinstance(each, str) else each for each in details]
    text = "; ".join(dict.fromkeys(each.text for each in whole))
    named = replace(named, name=bounded(named.name), detail=bounded(text, MAX_LISTING))
    faults = dict.fromkeys(bounded(fault) for each in whole for fault in each.faults)
    return named if faults.keys() == set(faults_of(named)) else replace(named, faults=tuple(faults))
