"""Judge the examples that an author keeps beside a benchmark: CHECK/pass*, CHECK/fail* and CHECK/skip*."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from compliance_operator.cli.common.inputs import seekable
from compliance_operator.cli.common.own_benchmarks import SUFFIXES, documents_in
from compliance_operator.core.errors import CommandError
from compliance_operator.core.results.checks import Check, Status
from compliance_operator.core.scanners.streams.sections import MAX_FILE_BYTES
from compliance_operator.core.text.words import natural_order
from compliance_operator.engine.collect.manifests.intake import Manifests
from compliance_operator.engine.facts.components import Component
from compliance_operator.engine.facts.gaps import Gap, Unknown
from compliance_operator.engine.facts.node import NodeFacts, Setting, Source
from compliance_operator.engine.judge.cluster import judge_cluster
from compliance_operator.engine.judge.node import judge_node
from compliance_operator.engine.rules.benchmarks import Benchmark, Row

_T = TypeVar("_T")

_EXPECTED = {"pass": Status.PASS, "fail": Status.FAIL, "skip": Status.NOT_APPLICABLE}
_NEEDS_A_NODE = "This rule reads more than settings, so it needs a real node: use `check node`."


class Tried(NamedTuple):
    example: Path  # below the folder
    expected: Status
    check: Check


def tried(folder: Path, benchmark: Benchmark) -> Iterator[Tried]:
    """An example that nothing would judge is an error, or a misspelt name would pass for ever. Raises CommandError."""
    rows = {row.text.id.lower(): row for row in benchmark.rows}
    files = (path for path in folder.glob("*/**/*") if path.suffix.lower() in SUFFIXES and path.is_file())
    for file in sorted(files, key=lambda path: natural_order(str(path))):
        example = file.relative_to(folder)
        if any(part.startswith(".") for part in example.parts):
            continue
        if not (row := rows.get(example.parts[0].lower())):
            raise CommandError(f"{file}: {benchmark.name} has no check {example.parts[0]}")
        if not (expected := _EXPECTED.get(example.parts[1][:4].lower())):
            raise CommandError(f"{file}: the name of an example, or of its folder, starts with pass, fail or skip")
        yield Tried(example, expected, _judged(file, row, replace(benchmark, rows=[row])))


def _judged(file: Path, row: Row, benchmark: Benchmark) -> Check:
    if (component := row.rules[0].component).is_of_the_cluster:
        manifests = Manifests(benchmark)
        with seekable(str(file)) as source:
            manifests.add(str(file), source.read(MAX_FILE_BYTES + 1))
        return judge_cluster(manifests.inventory, benchmark).checks[0]
    facts = NodeFacts(_only({component.name: _only(_settings(file, component))}), _only({}))
    return judge_node(facts, benchmark, row.roles[0]).checks[0]


def _only(facts: Mapping[str, _T]) -> Mapping[str, _T | Gap]:
    """All that an example cannot state is unknown."""
    return defaultdict(lambda: Unknown(_NEEDS_A_NODE), facts)


def _settings(file: Path, component: Component) -> dict[str, Setting]:
    """An example of a node is its settings by flag name. The others have their defaults."""
    found = [document for _, document in documents_in(str(file))] or [{}]
    if len(found) > 1 or not isinstance(given := found[0], dict):
        raise CommandError(f"{file}: an example of a node is one mapping, from the flags of {component.name} to values")
    specs = component.specs
    settings = {flag: Setting(spec.default, Source.DEFAULT, spec.flag_name, str(file)) for flag, spec in specs.items()}
    for flag, value in given.items():
        if flag not in specs:
            raise CommandError(f"{file}: {component.name} has no setting {flag}")
        try:
            settings[flag] = Setting(specs[flag].from_data(value), Source.FLAG, specs[flag].flag_name, str(file))
        except (TypeError, ValueError):
            raise CommandError(f"{file}: {flag} is of the type {specs[flag].type}") from None
    return settings
