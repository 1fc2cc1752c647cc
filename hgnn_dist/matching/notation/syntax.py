"""From a pattern's text to its nodes, edges and conditions, which as yet know of no target."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hgnn_dist.matching.exact.label_sets import label_text
from hgnn_dist.matching.exact.pattern import MAX_QUERY_NODES
from hgnn_dist.matching.notation.conditions import Comparison, Condition, HasLabel, Logic, Value
from hgnn_dist.matching.notation.grammar import Text, tree_of

MAX_DEPTH = 32  # of conditions within conditions
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "=": "=", "<>": "<>"}
ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
ONE_NODE = " Each part between ANDs may test the columns of one node."
Tree = Any  # of lark, whose leaves are strings with a `type` and a `start_pos`


class Edge(NamedTuple):
    """An edge from node u to node w, or between them. With no `labels` it may have any."""

    u: int
    w: int
    directed: bool
    labels: frozenset[str] | None
    absent: bool


@dataclass
class Written:
    """A parsed pattern of n nodes.

    Attributes:
        names: [n] in order of appearance. Nodes without one are _1, _2 and so on.
        conditions: [n] all that each node must meet, its labels included.
    """

    text: Text
    names: list[str] = field(default_factory=list)
    conditions: list[set[Condition]] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)


def parse(text: Text) -> Written:
    """Parse one pattern, or raise an InputError that points at the fault."""
    return _Builder(text).build(tree_of(text))


class _Builder:
    def __init__(self, text: Text) -> None:
        self._text, self._written = text, Written(text)
        self._numbers: dict[str, int] = {}
        self._edge_names: set[str] = set()
        self._tests: list[Tree] = []  # which may name nodes that come later

    def build(self, tree: Tree) -> Written:
        for part in tree.children:
            if part.data == "path":
                self._path(part.children)
            else:
                self._tests.append(part)
        for test in self._tests:
            self._require(test, 0)
        names = self._written.names
        free = (f"_{it}" for it in range(1, 2 * len(names) + 1) if f"_{it}" not in self._numbers)
        names[:] = [name or next(free) for name in names]
        return self._written

    def _path(self, parts: list[Tree]) -> None:
        nodes = [self._node(it) for it in parts[::2]]
        for u, edge, w in zip(nodes, parts[1::2], nodes[1:], strict=False):
            self._edge(u, edge, w, absent=False)

    def _node(self, tree: Tree) -> int:
        (opening, name, labels, properties, test), written = tree.children, self._written
        name = _unquoted(name or "")
        if (u := self._numbers.get(name, len(written.names))) == len(written.names):
            if u == MAX_QUERY_NODES:
                fault = f"this is node {u + 1}, but a query may have {MAX_QUERY_NODES}."
                raise self._text.error(opening.start_pos, fault)
            written.names.append(name)
            written.conditions.append(set())
            self._numbers |= {name: u} if name else {}
        if labels:
            self._add(u, self._labels(labels, 0, opening.start_pos))
        for column, value in (it.children for it in properties.children) if properties else ():
            values = frozenset([self._value(value)])
            self._add(u, Comparison(_unquoted(column), "IN", values, column.start_pos))
        self._tests += [test] if test else []
        return u

    def _edge(self, u: int, tree: Tree, w: int, absent: bool) -> None:
        less, dash, name, labels, _, more = tree.children
        self._edge_names |= {_unquoted(name)} if name else set()
        types = self._labels(labels, 0, dash.start_pos) if labels else None
        if types is not None and not isinstance(types, HasLabel):
            advice = " An edge has one type, or alternatives with |."
            raise self._text.unsupported(dash.start_pos, "this expression of edge types", advice)
        ends = (w, u) if less and not more else (u, w)
        edge = Edge(*ends, bool(less) != bool(more), types.names if types else None, absent)
        self._written.edges.append(edge)

    def _add(self, u: int, condition: Condition) -> None:
        if isinstance(condition, Logic) and condition.operator == "AND":
            for part in condition.parts:
                self._add(u, part)
        else:
            self._written.conditions[u].add(condition)

    def _labels(self, tree: Tree, depth: int, at: int) -> Condition:
        self._check_depth(depth, at)
        if tree.data == "label":
            return HasLabel(frozenset([label_text(_unquoted(tree.children[0]))]))
        operator = {"any_label": "OR", "no_label": "NOT"}.get(tree.data, "AND")
        return _joined(operator, [self._labels(it, depth + 1, at) for it in tree.children])

    def _require(self, tree: Tree, depth: int) -> None:
        """Add a test that every mapping must pass."""
        self._check_depth(depth, _start(tree))
        parts, negated = _subtrees(tree), tree.data in ("negation", "absent")
        link = _within_parentheses(parts[0]) if negated else tree
        if tree.data == "all_tests" or _within_parentheses(tree) is not tree:
            for part in parts:
                self._require(part, depth + 1)
        elif link.data in ("link", "path"):
            self._link(link, negated)
        elif not self._says_distinct(tree):
            tested: list[int] = []
            condition = self._condition(tree, tested, depth)
            self._add(tested[0], condition)

    def _link(self, tree: Tree, absent: bool) -> None:
        parts = tree.children[tree.data == "link" :]
        parts = [it for it in parts if it != ")"]
        if len(parts) != 3:
            raise self._text.unsupported(_start(tree), "a test of any path but one edge")
        u, w = (self._bare(it) for it in parts[::2])
        self._edge(u, parts[1], w, absent)

    def _bare(self, node: Tree) -> int:
        """Return a node that is referred to by its name alone."""
        if not isinstance(node, str):
            opening, node, *others = node.children
            if not node or any(others):
                advice = " A tested edge joins two of the pattern's nodes, by name alone."
                raise self._text.unsupported(opening.start_pos, "a test of further nodes", advice)
        if (name := _unquoted(node)) in self._numbers:
            return self._numbers[name]
        if name in self._edge_names:
            advice = " Edges are matched by their type."
            raise self._text.unsupported(node.start_pos, "a condition on an edge", advice)
        raise self._text.error(node.start_pos, f"the pattern has no node {name}.")

    def _says_distinct(self, tree: Tree) -> bool:
        """Tell whether a test is `a <> b`, which always holds."""
        if tree.data != "comparison" or tree.children[1] not in ("<>", "!="):
            return False
        sides = [it.children for it in tree.children[::2]]
        names = [side[0] for side in sides if len(side) == 1 and side[0].type == "NAME"]
        return len(set(map(self._bare, names))) == 2

    def _condition(self, tree: Tree, tested: list[int], depth: int) -> Condition:
        """Convert a test of one node, which is appended to `tested`."""
        self._check_depth(depth, at := _start(tree))
        if tree.data in ("test", "all_tests", "negation", "one_test"):
            parts = [self._condition(it, tested, depth + 1) for it in _subtrees(tree)]
            return _joined({"test": "OR", "negation": "NOT"}.get(tree.data, "AND"), parts)
        if tree.data == "link":
            raise self._text.unsupported(at, "an edge within OR, or within a wider NOT")
        first, *rest = tree.children
        if tree.data == "has_label":
            self._note(first, tested)
            return self._labels(rest[0], depth, at)
        if tree.data == "among":
            values = frozenset(map(self._value, rest[1:]))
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
        test = Comparison(column, operator, frozenset([self._value(value)]), at)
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
        return _unquoted(rest[0])

    def _note(self, name: Tree, tested: list[int]) -> None:
        tested.append(self._bare(name))
        if tested[-1] != tested[0]:
            raise self._text.unsupported(name.start_pos, "a condition on two nodes", ONE_NODE)

    def _value(self, token: Tree) -> Value:
        if token.type != "NUMBER":
            return _unquoted(token) if token.type == "STRING" else bool(token.lower() == "true")
        if re.fullmatch(r"-?0\d+", token) or len(token) > 40:
            raise self._text.error(token.start_pos, "is this text? Then write it in quotes.")
        return int(token) if token.lstrip("-").isdecimal() else float(token)

    def _check_depth(self, depth: int, at: int) -> None:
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


def _subtrees(tree: Tree) -> list[Tree]:
    return [it for it in tree.children if it is not None and not isinstance(it, str)]


def _within_parentheses(tree: Tree) -> Tree:
    while tree.data == "one_test":
        (tree,) = _subtrees(tree)
    return tree


def _start(tree: Tree) -> int:
    while not isinstance(tree, str):
        tree = next(it for it in tree.children if it is not None)
    return int(tree.start_pos)  # type: ignore[attr-defined]


def _unquoted(token: str) -> str:
    if token.startswith("`"):
        return token[1:-1].replace("``", "`")
    if not token.startswith(("'", '"')):
        return str(token)

    def unescaped(found: re.Match) -> str:
        return chr(int(found[1][1:], 16)) if found[1][1:] else ESCAPES.get(found[1], found[1])

    return re.sub(r"(?s)\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)", unescaped, token[1:-1])


def split(content: str, origin: str) -> Iterator[Text]:
    """Yield the patterns of a file. They end at `;` or, in a file with none, with their line.

    A line that does not begin a pattern, or that follows an unfinished one, is a continuation.
    """
    quoted = r"""(?s)//[^\n]*|/\*.*?(?:\*/|$)|('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`)"""
    bare = re.sub(quoted, lambda it: ("'" if it[1] else " ") * len(it[0]), content)
    if not (cuts := [it.end() for it in re.finditer(";", bare)]):
        unfinished = re.compile(r"(?i)([-,>({]|\b(match|where|and|or|not|exists))$")
        for line in re.finditer(r"(?im)^[ \t]*(?=\(|match\b)", bare):
            so_far = bare[cuts[-1] if cuts else 0 : line.start()].rstrip()
            cuts += [] if unfinished.search(so_far[-8:]) else [line.start()]
    number = 1
    for start, stop in zip([0, *cuts], [*cuts, len(content)], strict=True):
        if (own := bare[start:stop]).strip("; \t\r\n"):
            first = stop - len(own.lstrip())
            indent = " " * min(first - content.rfind("\n", 0, first) - 1, 1000)  # keeps its columns
            own_line = number + content.count("\n", start, first)
            yield Text(indent + content[first:stop], origin, own_line)
        number += content.count("\n", start, stop)
