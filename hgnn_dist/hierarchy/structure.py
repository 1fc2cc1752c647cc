"""A hierarchy in memory: each node's parents and children, and who lies under whom."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import compiled


def lists_of(rows: np.ndarray, values: np.ndarray, count: int) -> Ragged:
    """Group [E] values into `count` rows, keeping their order within a row."""
    return Ragged.of(np.bincount(rows, minlength=count), values[np.argsort(rows, kind="stable")])


@dataclass(frozen=True)
class Hierarchy:
    """A directed acyclic graph whose edges lead from children to parents.

    Attributes:
        edges: [E, 2] int64 distinct (child, parent) pairs, sorted.
        num_nodes: N. A node may have no edge.
    """

    edges: np.ndarray
    num_nodes: int

    @classmethod
    def of(cls, pairs: np.ndarray, num_nodes: int) -> "Hierarchy":
        """Build from [A, 2] (child, parent) pairs with no cycle. Loops and repeats are dropped."""
        child, parent = pairs[pairs[:, 0] != pairs[:, 1]].astype(np.int64).T
        codes = np.sort(child * num_nodes + parent)
        codes = codes[np.diff(codes, prepend=-1) > 0]
        return cls(np.stack(np.divmod(codes, num_nodes), axis=1), num_nodes)

    @classmethod
    def spanning(cls, neighbours: Adjacency, roots: np.ndarray | None = None) -> "Hierarchy":
        """Return a breadth-first forest of an undirected graph.

        Args:
            roots: [N] all nodes. Each component's root is its first here, by default its lowest.
        """
        count = neighbours.num_nodes
        parent = _breadth_first_parents(np.arange(count) if roots is None else roots, *neighbours)
        children = np.flatnonzero(parent != np.arange(count))
        return cls(np.c_[children, parent[children]], count)

    @cached_property
    def parents(self) -> Ragged:
        return lists_of(self.edges[:, 0], self.edges[:, 1], self.num_nodes)

    @cached_property
    def children(self) -> Ragged:
        return lists_of(self.edges[:, 1], self.edges[:, 0], self.num_nodes)

    @cached_property
    def neighbours(self) -> Adjacency:
        """Each node's parents and children together."""
        return Adjacency.of(self.edges, self.num_nodes)

    @cached_property
    def order(self) -> np.ndarray:
        """[N] all nodes, each after its parents. Any on or under a cycle are left out."""
        return _parents_first(np.diff(self.parents.indptr), *self.children)

    @cached_property
    def depths(self) -> np.ndarray:
        """[N] the number of edges on each node's longest path to a root."""
        return _depths(self.order, *self.parents)

    @property
    def is_forest(self) -> bool:
        return bool((np.diff(self.parents.indptr) <= 1).all())

    @property
    def looks_upside_down(self) -> bool:
        """Whether there are over twice as many roots as leaves, as if the edges were reversed."""
        has_parent, has_child = (np.diff(it.indptr) > 0 for it in (self.parents, self.children))
        return bool((has_child & ~has_parent).sum() > 2 * (has_parent & ~has_child).sum())

    def is_under(self, pairs: np.ndarray) -> np.ndarray:
        """Return a mask of the [P, 2] pairs whose first node is a descendant of the second."""
        by_node = np.argsort(pairs[:, 0], kind="stable")
        return _is_under(pairs, by_node, self.depths, *self.parents)

    def is_implied(self) -> np.ndarray:
        """Return an [E] mask of the edges that a longer path implies, as in a closure."""
        return _is_implied(*self.parents)


@compiled
def _breadth_first_parents(
    roots: np.ndarray, indptr: np.ndarray, indices: np.ndarray
) -> np.ndarray:
    parent, queue, done, count = np.full(len(roots), -1), np.empty(len(roots), np.int64), 0, 0
    for root in roots:
        if parent[root] < 0:
            parent[root], queue[count] = root, root
            count += 1
        while done < count:
            node = queue[done]
            done += 1
            for other in indices[indptr[node] : indptr[node + 1]]:
                if parent[other] < 0:
                    parent[other], queue[count] = node, other
                    count += 1
    return parent


@compiled
def _parents_first(waiting: np.ndarray, indptr: np.ndarray, children: np.ndarray) -> np.ndarray:
    """Sort topologically, by Kahn's method. `waiting` is each node's number of parents."""
    order, roots = np.empty(len(waiting), np.int64), np.flatnonzero(waiting == 0)
    order[: len(roots)], done, count = roots, 0, len(roots)
    while done < count:
        for child in children[indptr[order[done]] : indptr[order[done] + 1]]:
            waiting[child] -= 1
            if waiting[child] == 0:
                order[count] = child
                count += 1
        done += 1
    return order[:count]


@compiled
def _depths(order: np.ndarray, indptr: np.ndarray, parents: np.ndarray) -> np.ndarray:
    depths = np.zeros(len(indptr) - 1, np.int64)
    for node in order:
        for parent in parents[indptr[node] : indptr[node + 1]]:
            depths[node] = max(depths[node], depths[parent] + 1)
    return depths


@compiled
def mark_ancestors(
    node: int,
    mark: int,
    marks: np.ndarray,
    found: np.ndarray,
    indptr: np.ndarray,
    parents: np.ndarray,
) -> int:
    """Set `marks` to `mark` for a node's ancestors. List new ones in `found`, and count them."""
    done, count = 0, 0
    while True:
        for parent in parents[indptr[node] : indptr[node + 1]]:
            if marks[parent] != mark:
                marks[parent], found[count] = mark, parent
                count += 1
        if done == count:
            return count
        node = found[done]
        done += 1


@compiled
def _is_under(
    pairs: np.ndarray,
    by_node: np.ndarray,
    depths: np.ndarray,
    indptr: np.ndarray,
    parents: np.ndarray,
) -> np.ndarray:
    marks, found = np.full(len(depths), -1), np.empty(len(depths), np.int64)
    under, marked = np.zeros(len(pairs), np.bool_), -1
    for i in by_node:
        node, other = pairs[i]
        if depths[node] > depths[other]:
            if marked != node:
                marked = node
                mark_ancestors(node, node, marks, found, indptr, parents)
            under[i] = marks[other] == node
    return under


@compiled
def _is_implied(indptr: np.ndarray, parents: np.ndarray) -> np.ndarray:
    count = len(indptr) - 1
    marks, found = np.full(count, -1), np.empty(count, np.int64)
    implied = np.zeros(len(parents), np.bool_)
    for node in np.flatnonzero(np.diff(indptr) > 1):
        own = parents[indptr[node] : indptr[node + 1]]
        for parent in own:
            mark_ancestors(parent, int(node), marks, found, indptr, parents)
        implied[indptr[node] : indptr[node + 1]] = marks[own] == node
    return implied
