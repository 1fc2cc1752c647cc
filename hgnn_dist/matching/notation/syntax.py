"""From a pattern's text to its nodes, edges and conditions, which as yet know of no target."""

from dataclasses import dataclass, field
from typing import NamedTuple

from hgnn_dist.matching.exact.pattern import MAX_QUERY_NODES
from hgnn_dist.matching.notation.conditions import Comparison, Condition, HasLabel, Logic
from hgnn_dist.matching.notation.grammar import Text, tree_of
from hgnn_dist.matching.notation.predicates import Predicates
from hgnn_dist.matching.notation.trees import Tree, start_of, subtrees, unquoted, within_parentheses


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
        self._predicates = Predicates(text, self._bare)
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
        name = unquoted(name or "")
        if (u := self._numbers.get(name, len(written.names))) == len(written.names):
            if u == MAX_QUERY_NODES:
                fault = f"this is node {u + 1}, but a query may have {MAX_QUERY_NODES}."
                raise self._text.error(opening.start_pos, fault)
            written.names.append(name)
            written.conditions.append(set())
            self._numbers |= {name: u} if name else {}
        if labels:
            self._add(u, self._predicates.labels(labels, 0, opening.start_pos))
        for column, value in (it.children for it in properties.children) if properties else ():
            values = frozenset([self._predicates.value(value)])
            self._add(u, Comparison(unquoted(column), "IN", values, column.start_pos))
        self._tests += [test] if test else []
        return u

    def _edge(self, u: int, tree: Tree, w: int, absent: bool) -> None:
        less, dash, name, labels, _, more = tree.children
        self._edge_names |= {unquoted(name)} if name else set()
        types = self._predicates.labels(labels, 0, dash.start_pos) if labels else None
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

    def _require(self, tree: Tree, depth: int) -> None:
        """Add a test that every mapping must pass."""
        self._predicates.check_depth(depth, start_of(tree))
        parts, negated = subtrees(tree), tree.data in ("negation", "absent")
        link = within_parentheses(parts[0]) if negated else tree
        if tree.data == "all_tests" or within_parentheses(tree) is not tree:
            for part in parts:
                self._require(part, depth + 1)
        elif link.data in ("link", "path"):
            self._link(link, negated)
        elif not self._says_distinct(tree):
            tested: list[int] = []
            condition = self._predicates.condition(tree, tested, depth)
            self._add(tested[0], condition)

    def _link(self, tree: Tree, absent: bool) -> None:
        parts = tree.children[tree.data == "link" :]
        parts = [it for it in parts if it != ")"]
        if len(parts) != 3:
            raise self._text.unsupported(start_of(tree), "a test of any path but one edge")
        u, w = (self._bare(it) for it in parts[::2])
        self._edge(u, parts[1], w, absent)

    def _bare(self, node: Tree) -> int:
        """Return a node that is referred to by its name alone."""
        if not isinstance(node, str):
            opening, node, *others = node.children
            if not node or any(others):
                advice = " A tested edge joins two of the pattern's nodes, by name alone."
                raise self._text.unsupported(opening.start_pos, "a test of further nodes", advice)
        if (name := unquoted(node)) in self._numbers:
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
