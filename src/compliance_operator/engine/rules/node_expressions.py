"""A user's rule on a node: a CEL expression over one component's effective settings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from compliance_operator.core.results.checks import Status
from compliance_operator.core.results.findings import Action, Remedy
from compliance_operator.engine.facts.components import Component, Spec
from compliance_operator.engine.facts.node import NodeView, Source
from compliance_operator.engine.rules.conclusions import Conclusion, described
from compliance_operator.engine.rules.criteria import ComponentCriterion

_USE = re.compile(r"""(?<![\w.])(?<!has\()settings *(?:\[ *r?['"]([-\w]+)['"] *\]|\.(\w+)\b(?! *\())""")
# A value of each type, for the checker. None is longer than a use of such a setting.
_SAMPLES = {"bool": "true", "gate": "true", "int": "0", "list": "[string(0)]", "duration": "duration(string(0))"}


class Expression(ComponentCriterion):
    """CEL is imported within the methods, so that a node with no such rule does not pay for it."""

    expression: str

    def problems(self, component: Component) -> list[str]:
        """It is compiled, and not run."""
        from compliance_operator.engine.cel.compiler import BadExpression, require_well_typed

        try:
            specs = _readable(component)
            require_well_typed(_with_samples(self.expression, specs), ["settings"], "BOOL")
            for name in self._compiled(component)[1]:
                if name not in specs:
                    near = " or ".join(get_close_matches(name, specs))
                    cause = f"we know no setting {name!r} of {component.name}{near and f' (did you mean {near}?)'}"
                    raise BadExpression.at(self.expression, max(self.expression.find(name), 0), cause)
        except BadExpression as error:
            return [f"expression, {error}"]
        return []

    def conclude(self, node: NodeView, component: Component) -> Conclusion:
        from compliance_operator.engine.cel.evaluation import Program, Validation
        from compliance_operator.engine.cel.sandbox import Sandbox
        from compliance_operator.engine.policies.objects import as_json

        if problems := self.problems(component):
            return Conclusion(Status.ERROR, reason=f"It does not compile: {problems[0]}")
        test, names = self._compiled(component)
        settings = {name: node.setting(component.name, name) for name in names}
        values = {name: as_json(each.value) for name, each in settings.items()}
        sandbox = Sandbox([Program(validations=[Validation(test, "false")])])
        try:
            (result,) = sandbox.run([(0, None)], {"written": values})
        finally:
            sandbox.close()
        found = Conclusion(Status.PASS, "\n".join(map(described, settings.values())), " ".join(self.expression.split()))
        if result.error:
            return replace(found, status=Status.ERROR, reason=f"The expression failed: {result.error}.")
        if result.faults:
            return replace(found, status=Status.FAIL)
        if newer := next((each.newer_file for each in settings.values() if each.newer_file), ""):
            reason = f"{newer} changed after the component started. Restart it, then scan again."
            return replace(found, status=Status.WARN, reason=reason, remedy=Remedy(action=Action.RESTART, file=newer))
        if doubt := next((each.doubt for each in settings.values() if each.doubt), ""):
            return replace(found, status=Status.WARN, reason=doubt)
        return replace(found, by_default=all(each.source is Source.DEFAULT for each in settings.values()))

    def _compiled(self, component: Component) -> tuple[bytes, Sequence[str]]:
        """With the settings that it touches: all, unless it names each one."""
        from compliance_operator.engine.cel.compiler import BadExpression, bound, compiled
        from compliance_operator.engine.cel.reads import Reads
        from compliance_operator.engine.cel.syntax import serialized

        reads = Reads.of([tree := compiled(self.expression)]).at("settings")
        names = [*reads.names, *(_readable(component) if reads.has_unnamed else ())]
        if not names:
            raise BadExpression(1, 1, f"it reads no setting of {component.name}")
        # The library takes no duration within a map, so they go in as text.
        known = (spec for name, spec in component.specs.items() if name in names)
        entries = (f"'{s.flag}': {'duration' if s.type == 'duration' else 'dyn'}(written['{s.flag}'])" for s in known)
        typed = compiled(f"{{{', '.join(entries)}}}")
        return serialized(bound("settings", typed, tree)), list(dict.fromkeys(names))


def _readable(component: Component) -> dict[str, Spec]:
    """The flag for gates is not what the component runs with: its file can set them too."""
    return {name: spec for name, spec in component.specs.items() if name != "feature-gates"}


def _with_samples(expression: str, specs: Mapping[str, Spec]) -> str:
    """Or `settings['anonymous-auth'] != 'true'` would compile, and always hold. Lines and columns stay."""

    def sample(use: re.Match[str]) -> str:
        spec = specs.get(use[1] or use[2])
        return _SAMPLES.get(spec.type, "string(0)").ljust(len(use[0])) if spec else use[0]

    return _USE.sub(sample, expression)
