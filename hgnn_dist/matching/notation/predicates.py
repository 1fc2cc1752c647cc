"""From the trees of labels and of tests to the conditions on one node."""

import re
from collections.abc import Callable

from hgnn_dist.matching.exact.label_sets import label_text
from hgnn_dist.matching.notation.conditions import Comparison, Condition, HasLabel, Logic, Value
from hgnn_dist.matching.notation.grammar import Text
from hgnn_dist.matching.notation.trees import Tree, start_of, subtrees, unquoted

MAX_DEPTH = 32  # of conditions within conditions
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "=": "=", "<>": "<>"}
ONE_NODE = " Each part between ANDs may test the columns of one node."


class Predicates:
    """Converts the conditions of one pattern. `node` returns the number of a node's name."""

    def __init__(self, text: Text, node: Callable[[Tree], int]) -> None:
        self._text, self._node = text, node

    def labels(self, tree: Tree, depth: int, at: int) -> Condition:
        self.check_depth(depth, at)
        if tree.data == "label":
            return HasLabel(frozenset([label_text(unquoted(tree.children[0]))]))
        operator = {"any_label": "OR", "no_label": "NOT"}.get(tree.data, "AND")
        return _joined(operator, [self.labels(it, depth + 1, at) for it in tree.children])

    def condition(self, tree: Tree, tested: list[int], depth: int) -> Condition:
        """Convert a test of one node, which is appended to `tested`."""
        self.check_depth(depth, at := start_of(tree))
        if tree.data in ("test", "all_tests", "negation", "one_test"):
            parts = [self.condition(it, tested, depth + 1) for it in subtrees(tree)]
            return _joined({"test": "OR", "negation": "NOT"}.get(tree.data, "AND"), parts)
        if tree.data == "link":
            raise self._text.unsupported(at, "an edge within OR, or within a wider NOT")
        first, *rest = tree.children
        if tree.data == "has_label":
            self._note(first, tested)
            return self.labels(rest[0], depth, at)
        if tree.data == "among":
            values = frozenset(map(self.value, rest[1:]))
            return Comparison(self._column(first, tested), "IN", values, at)
        if tree.data == "is_null":
            blank = Comparison(self._column(first, tested), "IS NULL", frozenset(), at)
            return _joined("NOT", [blank]) if rest[1] else blank
        return self._comparison(first, rest[0], rest[-1], tested, at)

    def _comparison(self, left: Tree, sign: Tree, right: Tree, tested: list, at: int) -> Condition:
        if not sign:  # a column of true and false
            return Comparison(self._column(left, tested), "IN", frozenset([True]), at)
        sign = " ".join(sign.upper().replace("!=", "<>").split())
        if left.children[0].type != "NAME" and sign in MIRRORED:
            left, sign, right = right, MIRRORED[sign], left
        column, value = self._column(left, tested), right.children[0]
        if value.type == "NAME" and right.children[1:]:
            self._column(right, [])
            advice = " To count each subgraph once, use --unique." if column == "id" else ""
            raise self._text.unsupported(value.start_pos, "a comparison of two columns", advice)
        if value.lower() == "null":
            raise self._text.unsupported(value.start_pos, "a comparison with null", " Use IS NULL.")
        if value.type == "NAME":
            raise self._text.error(value.start_pos, f"expected a value. Write text as '{value}'.")
        operator = "IN" if sign in ("=", "<>") else sign
        test = Comparison(column, operator, frozenset([self.value(value)]), at)
        return _joined("NOT", [test]) if sign == "<>" else test

    def _column(self, operand: Tree, tested: list[int]) -> str:
        first, *rest = operand.children
        if first.type != "NAME" or not rest:
            raise self._text.error(first.start_pos, "expected a node's column, such as a.name.")
        if rest[0] == "(":
            if first.lower() not in ("id", "elementid"):
                raise self._text.unsupported(first.start_pos, f"the function {first}()")
            first, rest = rest[1], ["id"]
        self._note(first, tested)
        return unquoted(rest[0])

    def _note(self, name: Tree, tested: list[int]) -> None:
        tested.append(self._node(name))
        if tested[-1] != tested[0]:
            raise self._text.unsupported(name.start_pos, "a condition on two nodes", ONE_NODE)

    def value(self, token: Tree) -> Value:
        if token.type != "NUMBER":
            return unquoted(token) if token.type == "STRING" else bool(token.lower() == "true")
        if re.fullmatch(r"-?0\d+", token) or len(token) > 40:
            raise self._text.error(token.start_pos, "is this text? Then write it in quotes.")
        return int(token) if token.lstrip("-").isdecimal() else float(token)

    def check_depth(self, depth: int, at: int) -> None:
        if depth > MAX_DEPTH:
            raise self._text.error(at, f"conditions may be nested {MAX_DEPTH} deep at most.")


def _joined(operator: str, parts: list[Condition]) -> Condition:
    """Combine conditions. Alternative labels become one test, and so do values of one column."""
    first = parts[0]
    if operator != "NOT" and len(parts) == 1:
        return first
    labels = [it.names for it in parts if isinstance(it, HasLabel)]
    if operator == "OR" and len(labels) == len(parts):
        return HasLabel(frozenset().union(*labels))
    if operator == "OR" and isinstance(first, Comparison):
        alike = [it for it in parts if isinstance(it, Comparison) and it.column == first.column]
        if len(values := [it.values for it in alike if it.operator == "IN"]) == len(parts):
            return Comparison(first.column, "IN", frozenset().union(*values), first.at)
    return Logic(operator, frozenset(parts))
