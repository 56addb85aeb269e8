"""What a reader meets on the page: a rollout, many waivers, teams, and a fleet."""

from dataclasses import replace
from datetime import timedelta
from functools import cache

from compliance_operator.core.report.fleet import Fleet, Member, State, month_of
from compliance_operator.core.report.model import TrendPoint
from compliance_operator.core.results.drift.comparison import as_baseline, compare
from compliance_operator.core.results.exceptions import Approval
from compliance_operator.core.results.owners import Owners
from compliance_operator.core.results.records import CLUSTER
from tests.core.report.runs import STARTED, builtin_run, cis, exception, stored_run, three_nodes, workload
from tests.fixtures.builtin_output import builtin_evaluation, cluster_evaluation

AGENTS = [f"agent-{number}" for number in range(7)]


def following(earlier, by_node, **options):
    """The report of the run after one that was accepted."""
    before = earlier.report()
    report = stored_run(by_node, known=as_baseline(before), after=earlier, **options).report()
    return replace(report, drift=compare(before, report))


def _cluster(*objects):
    agents = [workload("ops", name, hostPID=True) for name in AGENTS]
    nodes = {"cp-1": builtin_evaluation("control-plane"), "worker-1": builtin_evaluation("worker")}
    return nodes | {CLUSTER: cluster_evaluation([*agents, *objects])}


@cache
def after_a_rollout():
    """In 40 days two Deployments came, one went, and one began to do what seven others have a waiver for."""
    approval = Approval(request="ops/agents", requested_by="olga@example.com", approved_by="ada@example.com")
    waivers = [
        exception(
            f"ops-{name}-reads-the-processes",
            "Waiver",
            ["5.2.3"],
            scanner="builtin",
            objects=[{"kind": "Deployment", "namespace": "ops", "name": name}],
            reason="It measures each process on its node, which it can see in no other way.",
            approval=approval if name == AGENTS[0] else None,
        )
        for name in AGENTS
    ]
    before = _cluster(workload("shop", "cart"), workload("shop", "web-v1"))
    after = _cluster(workload("shop", "cart", hostPID=True), workload("shop", "web-v2"), workload("shop", "search"))
    earlier = stored_run(before, exceptions=waivers, days_later=-40)
    report = following(earlier, after, exceptions=waivers, skipped={"worker-2": "NotReady"})
    return replace(report, owners=Owners({"shop": "storefront", "ops": "platform"}, "cluster-admins"))


def compliant_run():
    return stored_run({"cp-1": cis("control-plane", all_pass=True), "worker-1": cis(all_pass=True)})


def after_a_waiver_expired():
    waiver = exception("old-image", "Waiver", ["4.1.9"], expires=STARTED - timedelta(days=2))
    return following(stored_run(three_nodes(), exceptions=[waiver], days_later=-7), three_nodes())


def fleet_of_five():
    now = STARTED + timedelta(hours=5)
    runs = {
        "prod-eu": builtin_run(),
        "prod-us": stored_run(three_nodes(), skipped={"worker-3": "NotReady"}),
        "staging": compliant_run(),
        "lab": stored_run(three_nodes(), days_later=-30),
    }
    members = [Member("edge", state=State.UNREACHABLE, detail="The API server did not answer.")]
    for name, stored in runs.items():
        report, run = stored.report(), stored.run
        members.append(member := Member.of(name, report, run.exceptions, now, timedelta(days=8)))
        for time in (report.ended - timedelta(days=30 * months) for months in range(13)):
            point = TrendPoint(run.scan_id, time, report.verdict, run.benchmark, run.summary, run.findings, 3, 3)
            member.trend[month_of(time)] = point
    members[1].doubt(State.BROKEN_CHAIN, "The run before it is missing.")
    return Fleet(members, now, ["notes.txt in the archive is no run."])
