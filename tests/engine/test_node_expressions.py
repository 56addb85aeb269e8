"""A user's rule on a node's settings."""

import subprocess
import sys
from dataclasses import replace

import pytest

from compliance_operator.engine.facts.gaps import Absent, Unknown
from compliance_operator.engine.facts.node import NodeFacts, NodeView, Setting, Source
from compliance_operator.engine.judge.node import judge_rule
from compliance_operator.engine.rules.node_expressions import Expression
from tests.engine.nodes import FakeNode
from tests.fixtures.catalog import CATALOG

KUBELET = {
    "max-pods": Setting(200, Source.FILE, "maxPods", "/config.yaml"),
    "pods-per-core": Setting(0, Source.DEFAULT, "podsPerCore", "/config.yaml"),
    "event-qps": Setting(5, Source.FILE, "eventRecordQPS", "/config.yaml", newer_file="/config.yaml"),
    "streaming-connection-idle-timeout": Setting("5m", Source.FLAG, "--streaming-connection-idle-timeout", "/unit"),
    "tls-cipher-suites": Setting(("A", "B"), Source.FLAG, "--tls-cipher-suites", "/unit"),
    "pod-max-pids": Setting(-1, Source.DEFAULT, "podPidsLimit", "/config.yaml", doubt="It is 1.99."),
    "feature-gates": Setting((), Source.DEFAULT, "--feature-gates", "/unit"),
    "AllBeta": Setting(True, Source.FILE, "featureGates.AllBeta", "/config.yaml"),
    "config": Setting("/config.yaml", Source.FLAG, "--config", "/unit"),
    "read-only-port": Unknown("Its file is gone."),
}


def judged(expression, settings=KUBELET):
    rule = replace(CATALOG.rules["kubelet-anonymous-auth"], criterion=Expression(expression=expression))
    return judge_rule(rule, NodeView(NodeFacts({"kubelet": settings}, {})))


@pytest.mark.parametrize(
    ("expression", "status", "text"),
    [
        ("settings['max-pods'] <= 150", "FAIL", "maxPods: 200 (in /config.yaml)"),
        ("settings['pods-per-core'] == 0", "PASS", "(default)"),
        ("settings['streaming-connection-idle-timeout'] < duration('1h')", "PASS", "5m"),
        ("'B' in settings['tls-cipher-suites']", "PASS", "A,B"),
        ("settings['event-qps'] == 5", "WARN", "changed after the component started"),
        ("settings['pod-max-pids'] < 0", "WARN", "It is 1.99."),
        ("true || settings['read-only-port'] == 0", "ERROR", "Its file is gone."),
        ("settings['max-pods'] / settings['pods-per-core'] > 1", "ERROR", "divide by zero"),
        ("settings['max-pods']", "ERROR", "it must give a bool, and gives int"),
        ("settings['max-pods'] != '200'", "ERROR", "column 22: found no matching overload for '_!=_'"),
        ("settings['tls-cipher-suites'] != 'A,B'", "ERROR", "(list(string), string)"),
        ('settings["streaming-connection-idle-timeout"] != "5m"', "ERROR", "no matching overload"),
        ("!has(settings.config) || settings.AllBeta != 'true'", "ERROR", "(bool, string)"),
        ("!('AllBeta=true' in settings['feature-gates'])", "ERROR", "we know no setting 'feature-gates'"),
        (
            "!('max-pod' in settings)",
            "ERROR",
            "line 1, column 4: we know no setting 'max-pod' of kubelet (did you mean",
        ),
        ("true &&\n  zork(settings['max-pods'])", "ERROR", "line 2, column 7: undeclared reference to 'zork'"),
        ("true", "ERROR", "it reads no setting"),
    ],
)
def test_an_expression_is_judged_on_the_settings_that_it_touches(expression, status, text):
    conclusion = judged(expression)

    assert conclusion.status == status
    assert text in conclusion.found + conclusion.reason


def test_it_does_not_apply_where_its_component_does_not_run():
    assert judged("settings['max-pods'] <= 150", Absent("No kubelet.")).status == "NOT_APPLICABLE"


def test_a_built_in_benchmark_on_a_node_imports_no_cel(tmp_path):
    FakeNode(tmp_path).as_control_plane()
    script = f"""import sys
from compliance_operator.cli import manager
from compliance_operator.cli.main import main
assert main(["check", "node", "--root={tmp_path}", "--format=json"]) == 0
assert not [name for name in sys.modules if "cel_expr" in name]"""

    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
