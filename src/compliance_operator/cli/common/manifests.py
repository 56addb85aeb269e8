"""The files that `check manifests` is given."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compliance_operator.cli.common.output import remark
from compliance_operator.core.errors import CommandError
from compliance_operator.core.results.evaluation import Evaluation
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.text.words import counted, some_names
from compliance_operator.engine.collect.manifests.intake import Manifests
from compliance_operator.engine.collect.manifests.repository import Repository
from compliance_operator.engine.judge.cluster import judge_cluster
from compliance_operator.engine.rules.benchmarks import Benchmark


def check_manifests(names: Sequence[str], output: str, benchmark: Benchmark) -> Evaluation:
    repository = Repository(names)
    account = repository.account
    manifests, report = Manifests(benchmark, account), None if output == "-" else Path(output).resolve()
    if any(Path(name).resolve() == report for name in names):
        raise CommandError(f"{output} is an input, and the report would replace it")
    for manifest in repository.manifests():
        manifests.take(manifest)
    inventory = manifests.inventory
    if account.unread:
        raise CommandError(str(account.unread[0]))
    kinds = [f"{count} {kind}" for kind, count in account.passed_over.most_common()]
    skipped = f"skipped {account.passed_over.total():,} that no rule is about ({some_names(kinds, 6)})"
    if not manifests.read:
        raise CommandError(f"the files hold no workload, role or binding to check{f'; {skipped}' if kinds else ''}")
    remark(f"Read {counted(manifests.read, 'object')}{f', and {skipped}' if kinds else ''}.")
    return judge_cluster(inventory, benchmark)


def applied_in(namespace: str, evaluation: Evaluation) -> Evaluation:
    """As with `kubectl apply -n`, an object that names no namespace is in this one. Most charts name none."""

    def placed(named: NamedObject) -> NamedObject:
        return named if named.home or named.kind.startswith("Cluster") else replace(named, namespace=namespace)

    checks = [check.model_copy(update={"objects": list(map(placed, check.objects))}) for check in evaluation.checks]
    homes = {named.home for check in checks for named in check.objects}
    return replace(evaluation, checks=checks, namespaces=sorted({*evaluation.namespaces, *homes} - {""}))
