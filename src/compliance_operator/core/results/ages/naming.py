"""The names under which a check's clocks are kept. They are not its ID, which changes with the benchmark."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from compliance_operator.core.results.checks import Rule
from compliance_operator.core.results.evaluation import ScannerName
from compliance_operator.core.results.faults import short_digest
from compliance_operator.core.results.records import RunRecord

# How the meaning of a check begins if a ComplianceBenchmark brings its test.
_OWN_KINDS = ("", "node", "policy", "manual")
_NUMBER_OR_RATING = re.compile(r"^[0-9.]+ |\((automated|manual|scored|not scored)\)")


class Names(NamedTuple):
    rules: dict[str, tuple[str, ...]]  # by check
    aliases: dict[str, str]


def names_for(run: RunRecord, texts: Iterable[Rule], earlier_aliases: Mapping[str, str]) -> Names:
    """A built-in rule has its name, whatever its parameters. Any other keeps the one that an alias of it had."""
    meanings, rules, aliases_of = run.edition.meanings, {}, {}
    for text in texts:
        meaning = meanings.get(text.id, "")
        if (named := meaning.partition(" ")[0]) in _OWN_KINDS:
            aliases_of[text.id] = _aliases(run, text, meaning)
        else:
            rules[text.id] = tuple(named.split("+"))
    uses = Counter(alias for own in aliases_of.values() for alias in own)
    aliases: dict[str, str] = {}
    for check_id, own in aliases_of.items():
        certain = [alias for alias in own if uses[alias] == 1]
        earlier = (earlier_aliases[alias] for alias in certain if alias in earlier_aliases)
        rules[check_id] = (name := next(earlier, short_digest(run.scan_id, check_id)),)
        aliases |= dict.fromkeys(certain, name)
    here = set(aliases.values())
    return Names(rules, {alias: name for alias, name in earlier_aliases.items() if name not in here} | aliases)


def _aliases(run: RunRecord, text: Rule, meaning: str) -> list[str]:
    """The surest first."""
    if run.scanner is ScannerName.OPENSCAP:
        return [short_digest(run.scanner, text.id)]
    in_place = run.scanner, run.benchmark.lower(), text.id
    if run.tailoring:
        # An edit of its test is no fix. With another title too, it is another check.
        return [*[short_digest(meaning)] * bool(meaning), short_digest(*in_place, text.description)]
    # kube-bench renumbers its checks between benchmarks, but seldom rewords them.
    words = (_NUMBER_OR_RATING.sub("", each.lower()).strip() for each in (text.section, text.description))
    return [short_digest(*in_place), *[short_digest(run.scanner, text.category, *words)] * bool(text.description)]
