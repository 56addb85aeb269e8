"""From the text of an expression to a tree that the library evaluates as the API server would. Nothing is run here."""

import re
from collections.abc import Sequence
from functools import lru_cache

from compliance_operator.engine.cel.environment import MERGE_MAPS, REDIRECTED, environment
from compliance_operator.engine.cel.formats import GIVE_OPTIONALS
from compliance_operator.engine.cel.syntax import Tree, name_of, rewritten, tree_of

MAX_CHARACTERS = 100_000  # the API server's own limit
# Each can double the size of a type, and the library's checker runs in the manager with no limit of its own.
MAX_COMPUTED_KEYS = 10
_COMPLAINT = re.compile(r"ERROR: <input>:(-?\d+):(-?\d+): (.*)")
# The library's checker refuses these, which the API server takes and the tree is made to run.
_ALLOWED = re.compile(
    r"found no matching overload for "
    r"('_[<>]=?_' applied to '\((int|uint|double), (int|uint|double)\)'|'(lastI|i)ndexOf' applied to '\((dyn|list))"
    r"|undeclared reference to '(optional|unwrap|unwrapOpt)'"
)
_MAY_BE_NULL = ("oldObject", "params", "namespaceObject")
_VARIABLE = "@variables."


class BadExpression(Exception):
    """The message begins with the line and the column."""

    def __init__(self, line: int, column: int, cause: str) -> None:
        super().__init__(f"line {max(line, 1)}, column {max(column, 1)}: {cause}")

    @classmethod
    def at(cls, text: str, place: int, cause: str) -> "BadExpression":
        return cls(text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place), cause)


def require_well_typed(text: str, names: Sequence[str], gives: str = "") -> None:
    """`gives` is BOOL or STRING, if the result must be one. Raises BadExpression."""
    keys: list[Tree] = []

    def note_keys(node: Tree) -> Tree:
        keys.extend(entry.get("key", {}) for entry in node.get("map", {}).get("entries", ()))
        return node

    rewritten(_parsed(text)[0], note_keys)
    if sum("const" not in key for key in keys) > MAX_COMPUTED_KEYS:
        raise BadExpression(1, 1, f"it computes more than {MAX_COMPUTED_KEYS} keys of maps: move some into a variable")
    try:
        found = environment(*names).compile(text).return_type().name()
    except RuntimeError as error:
        if problem := _problem_in(error):
            raise problem from None
        return
    if gives and found not in (gives, "DYN"):
        raise BadExpression(1, 1, f"it must give a {gives.lower()}, and gives {found.lower()}")


def compiled(text: str, variables: Sequence[tuple[str, str]] = ()) -> Tree:
    """With the variables that it needs bound around it, so that each is evaluated once, and only if it is reached.

    Each variable is a name and a text, and sees those before it. Raises BadExpression.
    """
    tree, needed = _parsed(text)
    if unknown := needed - dict(variables).keys():
        place = max(text.find(f"variables.{min(unknown)}"), 0)
        raise BadExpression.at(text, place, f"no variable {min(unknown)} is defined before this")
    for name, definition in reversed(variables):
        if name in needed:
            value, more = _parsed(definition)
            needed |= more
            tree = bound(_VARIABLE + name, value, tree)
    return tree


def bound(name: str, value: Tree, tree: Tree) -> Tree:
    """What cel.bind() expands to. As text, a few of them would pass the parser's limit on nesting."""
    never = {"first": "#unused", "range": {"list": {}}, "condition": _parsed("false")[0]}
    return {"loop": {**never, "total": name, "start": value, "step": {"ident": {"name": name}}, "result": tree}}


@lru_cache(maxsize=512)
def _parsed(text: str) -> tuple[Tree, frozenset[str]]:
    """With the names of the variables that it uses."""
    if len(text) > MAX_CHARACTERS or re.search(r"[\ud800-\udfff]", text):
        raise BadExpression(1, 1, f"it is longer than {MAX_CHARACTERS:,} characters, or is not valid Unicode")
    try:
        tree = tree_of(environment().compile(text, disable_check=True).serialize())
    except RuntimeError as error:
        raise _problem_in(error) or BadExpression(1, 1, "it cannot be parsed") from None
    used = set()

    def adapt(node: Tree) -> Tree:
        select, call = node.get("select"), node.get("call")
        if select and name_of(select["operand"]) == "variables":
            used.add(select["field"])
            return _parsed("true")[0] if select.get("is_test") else {"ident": {"name": _VARIABLE + select["field"]}}
        if select and select.get("is_test"):
            select["operand"] = _empty_if_null(select["operand"])
        elif call and call["function"] in ("_?._", "_[?_]"):
            call["arguments"][0] = _empty_if_null(call["arguments"][0])
        elif call and call["function"] in REDIRECTED and len(call.get("arguments", ())) == 1:
            call["function"] = REDIRECTED[call["function"]]
        elif call and call["function"] in GIVE_OPTIONALS:
            return _filled("optional.ofNonZeroValue(it)", node)
        # The library parses transformMap() but cannot run it. So its entries go in a list, and are merged at the end.
        elif call and call["function"] == "cel.@mapInsert":
            total, *added = call["arguments"]
            entry = {"map": {"entries": [{"key": added[0], "value": added[1]}]}} if added[1:] else added[0]
            call.update(function="_+_", arguments=[total, {"list": {"elements": [entry]}}])
        elif (loop := node.get("loop")) and loop["total"] == "@result" and loop["start"] == {"map": {}}:
            loop["start"] = {"list": {}}
            return {"call": {"function": MERGE_MAPS, "arguments": [node]}}
        return node

    return rewritten(tree, adapt), frozenset(used)


def _empty_if_null(operand: Tree) -> Tree:
    """To the API server null has no fields, where the library takes the question for an error."""
    if name_of(operand) not in _MAY_BE_NULL and not name_of(operand).startswith(_VARIABLE):
        return operand
    return _filled("it == null ? {} : it", operand)


def _filled(text: str, it: Tree) -> Tree:
    return rewritten(_parsed(text)[0], lambda node: it if name_of(node) == "it" else node)


def _problem_in(error: RuntimeError) -> BadExpression | None:
    if not (complaints := _COMPLAINT.findall(str(error))):
        too_deep = "recursion limit" in str(error)
        return BadExpression(
            1, 1, "it is nested more than 32 deep: move a part into a variable" if too_deep else str(error)
        )
    # Of `format.email()` it says that it knows no `format`, and then no `email`.
    real = [(int(line), int(column), cause) for line, column, cause in complaints if not _ALLOWED.match(cause)]
    causes = (re.sub(r" \(in container ''\)| \[[A-Z_]+\]$", "", cause) for _, _, cause in real[:2])
    return BadExpression(*real[0][:2], "; ".join(dict.fromkeys(causes))) if real else None
