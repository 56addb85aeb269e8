"""The criteria about the mode or the owner of a group of files."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import Field

from compliance_operator.core.results.checks import Status
from compliance_operator.core.results.findings import Action, Remedy
from compliance_operator.engine.facts.gaps import Absent
from compliance_operator.engine.facts.node import File, NodeView
from compliance_operator.engine.rules.conclusions import Conclusion
from compliance_operator.engine.rules.criteria import NodeCriterion

_MOST_FILES = 5
_OTHERS_CAN_WRITE = 0o022
_IN_A_CONFIG_MAP = "It is kept in a ConfigMap, holds no credential, and only its owner can change it."


class OfFiles(NodeCriterion):
    files: str  # a group of engine/collect/node/file_facts.py

    def _group(self, node: NodeView) -> Sequence[File]:
        if not (files := node.files(self.files)):
            raise Absent("No such file.")
        return files


class Mode(OfFiles):
    mode: str = Field(pattern=r"^[0-7]{3}$")
    # CIS asks for the mode of a kubeconfig that is a file, and says that one in a ConfigMap is none.
    except_config_map: bool = False

    def tuned(self, thresholds: Mapping[str, Any]) -> Self:
        """Whoever asks for a mode of their own gets it with no exception."""
        return super().tuned({**thresholds, "except_config_map": False} if "mode" in thresholds else thresholds)

    def conclude(self, node: NodeView, component: str) -> Conclusion:
        files = self._group(node)
        wrong = [file for file in files if file.mode & ~int(self.mode, 8)]
        found = _listed([f"{file.path} has mode {file.mode:03o}" for file in wrong or files])
        is_harmless = all(file.is_public and not file.mode & _OTHERS_CAN_WRITE for file in wrong)
        if wrong and self.except_config_map and is_harmless:
            return Conclusion(Status.NOT_APPLICABLE, found, reason=_IN_A_CONFIG_MAP)
        remedy = Remedy(action=Action.LIMIT_MODE, wanted=self.mode, paths=tuple(file.path for file in wrong))
        if any(file.volume for file in wrong):
            # The kubelet would undo a chmod.
            only = {"setting": wrong[0].volume, "found": f"{wrong[0].mode:03o}"} if len(wrong) == 1 else {}
            remedy = Remedy(action=Action.LIMIT_VOLUME_MODE, wanted=self.mode).model_copy(update=only)
        return Conclusion(Status.FAIL if wrong else Status.PASS, found, f"mode {self.mode} or stricter", remedy)


class Owner(OfFiles):
    owner: str = Field(pattern=r"^[-\w]+:[-\w]+$")

    def conclude(self, node: NodeView, component: str) -> Conclusion:
        files = self._group(node)
        wrong = [file for file in files if file.owner != self.owner]
        if any(file.volume for file in wrong):
            remedy = Remedy(action=Action.DROP_VOLUME_GROUP)
        elif wrong[1:] and all(file is files[0] or file.path.startswith(f"{files[0].path}/") for file in wrong):
            remedy = Remedy(action=Action.SET_OWNER_BELOW, wanted=self.owner, paths=(files[0].path,))
        else:
            remedy = Remedy(action=Action.SET_OWNER, wanted=self.owner, paths=tuple(file.path for file in wrong))
        found = _listed([f"{file.path} has owner {file.owner}" for file in wrong or files])
        return Conclusion(Status.FAIL if wrong else Status.PASS, found, f"owner {self.owner}", remedy)


def _listed(lines: Sequence[str]) -> str:
    return "\n".join([*lines[:_MOST_FILES], *[f"and {len(lines) - _MOST_FILES} more"] * (len(lines) > _MOST_FILES)])
