"""What was left out because the caller has only a namespace's rights."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class Sight:
    namespace: str = ""  # the one to make do with where the whole cluster is refused; empty if nothing less will do
    unseen: dict[str, str] = field(default_factory=dict)  # by kind, in words: those that could bear on that namespace

    def lacking(self, kinds: Iterable[str]) -> str:
        """In words. Empty if all were seen."""
        return ", ".join(sorted(self.unseen[kind] for kind in self.unseen.keys() & set(kinds)))
