"""The splits of link prediction: edges, the non-edges that they are told from, and arcs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.graph.adjacency import Adjacency, edge_rows
from hgnn_dist.graph.graph import MISSING, SPLITS, TEST, TRAIN, VAL, Graph
from hgnn_dist.graph.id_hashes import hash_ids, hash_pairs
from hgnn_dist.partitioning.marks import Marks
from hgnn_dist.partitioning.splits import Members, split_by_hashes, split_by_shares, split_graphs

MAX_ROUNDS = 50  # of drawing non-edges; a nearly complete graph then yields fewer than requested
DRAWN = "No edge is held out as {}: {:,} training edges are used."
Cut = Callable[[np.ndarray, Sequence[float]], list[np.ndarray]]  # of shuffled edges, by shares


class EdgeSplits(NamedTuple):
    """The splits of link prediction. Edges and non-edges are [n, 2] arrays of nodes.

    Attributes:
        edges: The training, validation and test edges.
        non_edges: As many distinct unlinked pairs, for validation and for test.
        messages: The edges over which messages are passed.
        train_members: The member graphs that are trained on.
        notes: Notes for the user.
    """

    edges: list[np.ndarray]
    non_edges: list[np.ndarray]
    messages: np.ndarray
    train_members: np.ndarray
    notes: tuple[str, ...] = ()


def split_edges(
    graph: Graph, adjacency: Adjacency, member: np.ndarray, data: DataConfig, marks: Marks | None
) -> EdgeSplits:
    """Split the edges, and draw the held-out non-edges. Each part is in a random order.

    Args:
        graph, member, data: As in `split_nodes`.
        adjacency: The graph's neighbour lists.
        marks: The split that the source or its times decide, or None for a random one.
    """
    rng, members = np.random.default_rng([data.split_seed, 1]), Members.of(member)
    order = rng.permutation(len(graph.edges))
    shuffled, codes = graph.edges[order], marks.edges[order] if marks else None
    del order
    # The worker that owns an edge's first node trains on it, so the order of its nodes is random.
    rng.permuted(shuffled, axis=1, out=shuffled)
    cut = _cut_by_ids(graph, data.split_seed) if data.stable_split else split_by_shares
    if data.split_by == "graph":
        return _by_graph(graph, shuffled, adjacency, member, data, rng, cut)
    parts, notes = _by_codes(shuffled, codes, data.edge_split, cut)
    if data.reconstruct:
        parts[TRAIN] = shuffled
    sizes, non_edges = np.array([len(part) for part in parts[1:]]), parts[1:]
    if count := int(sizes.sum()):
        distinct = _distinct_non_edges(graph, adjacency, members, count, rng)
        non_edges = split_by_shares(distinct, (sizes / count).tolist())
    return EdgeSplits(parts, non_edges, parts[TRAIN], np.arange(len(members.bounds) - 1), notes)


def split_arcs(
    graph: Graph, splits: EdgeSplits, data: DataConfig, marks: Marks | None
) -> np.ndarray:
    """Return the [A] int8 split of each arc: that of its edge, or its own mark if that is later.

    With `data.split_by=graph`, an arc that is neither trained on nor scored is MISSING.
    """
    ends, by_graph = graph.source_arcs.ends, data.split_by == "graph"
    if data.reconstruct:
        return np.full(len(ends), TRAIN, np.int8)
    codes = np.full(len(graph.edges) + 1, MISSING if by_graph else TRAIN, np.int8)  # last: loops
    for code in (TRAIN, VAL, TEST) if by_graph else (VAL, TEST):
        codes[edge_rows(graph.edges, splits.edges[code], graph.num_nodes)] = code
    of_arcs = codes[edge_rows(graph.edges, ends, graph.num_nodes)]
    return np.maximum(of_arcs, marks.arcs) if marks else of_arcs


def _cut_by_ids(graph: Graph, seed: int) -> Cut:
    hashes = hash_ids(graph.ids, seed)
    return lambda edges, shares: split_by_hashes(edges, hash_pairs(hashes, edges), shares)


def _by_codes(
    edges: np.ndarray, codes: np.ndarray | None, shares: tuple[float, ...], cut: Cut
) -> tuple[list[np.ndarray], tuple[str, ...]]:
    """Split edges by their [E] codes if any. A part that these leave empty is cut from training."""
    if codes is None:
        return cut(edges, shares), ()
    parts = [edges[codes == code] for code in range(3)]
    drawn = [TRAIN, *(code for code in (VAL, TEST) if len(parts[code]) == 0)]
    total = sum(shares[code] for code in drawn)
    pieces = cut(parts[TRAIN], [shares[code] / total for code in drawn])
    for code, part in zip(drawn, pieces, strict=True):
        parts[code] = part
    return parts, tuple(DRAWN.format(SPLITS[code], len(parts[code])) for code in drawn[1:])


def _by_graph(
    graph: Graph,
    edges: np.ndarray,
    adjacency: Adjacency,
    member: np.ndarray,
    data: DataConfig,
    rng: np.random.Generator,
    cut: Cut,
) -> EdgeSplits:
    """Split the shuffled edges by member graph.

    All edges of the training graphs are trained on. In the other graphs, the training share of the
    edges only carries messages, and the rest are held out.
    """
    codes = split_graphs(graph, member, data)
    ends, share = codes[member[edges]], data.edge_split[TRAIN]
    inside = [edges[(ends == code).all(axis=1)] for code in range(3)]  # not between two splits
    parts, non_edges, messages = [inside[TRAIN]], [], [inside[TRAIN]]
    for code in (VAL, TEST):
        seen, held = cut(inside[code], (share, 1 - share))
        members = Members.of(member).only(codes == code)
        non_edges.append(_distinct_non_edges(graph, adjacency, members, len(held), rng))
        parts.append(held)
        messages.append(seen)
    return EdgeSplits(parts, non_edges, np.concatenate(messages), np.flatnonzero(codes == TRAIN))


def _distinct_non_edges(
    graph: Graph, adjacency: Adjacency, members: Members, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw up to [count, 2] distinct unlinked pairs, uniformly.

    Both nodes lie in one member graph, as pairs across graphs would be too easy to tell from edges.
    For the same reason they lie on different sides of a bipartite graph.
    """
    firsts = seconds = members
    if graph.sides and graph.node_types is not None:
        firsts, seconds = (members.among(graph.node_types == side) for side in graph.sides)
        has_both = (np.diff(firsts.bounds) > 0) & (np.diff(seconds.bounds) > 0)
        firsts, seconds = firsts.only(has_both), seconds.only(has_both)
    if len(firsts.nodes) == 0:
        return np.empty((0, 2), np.int64)
    found: list[np.ndarray] = []
    missing = 2 * count + 64  # with room for the repeats that are dropped below
    while missing and len(found) < MAX_ROUNDS:
        first = rng.integers(len(firsts.nodes), size=missing + 16)
        member = np.searchsorted(firsts.bounds, first, "right")
        second = rng.integers(seconds.bounds[member - 1], seconds.bounds[member])
        pairs = np.stack([firsts.nodes[first], seconds.nodes[second]], axis=1)
        found.append(pairs[(pairs[:, 0] != pairs[:, 1]) & ~adjacency.contains(pairs)][:missing])
        missing -= len(found[-1])
    pairs = np.concatenate(found)
    codes = pairs.min(axis=1) * adjacency.num_nodes + pairs.max(axis=1)
    _, first_seen = np.unique(codes, return_index=True)
    return np.asarray(pairs[np.sort(first_seen)[:count]])
