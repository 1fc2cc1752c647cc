"""Train, validation and test sets, drawn before partitioning so that it cannot affect them."""

from collections.abc import Sequence

import numpy as np

from hgnn_dist.config import DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.graph import MISSING, TRAIN, VAL, Graph
from hgnn_dist.graph.negatives import Members, draw_non_edges


def cut(items: np.ndarray, shares: Sequence[float]) -> list[np.ndarray]:
    """Consecutive parts of the stated shares, none of them empty if there are items enough."""
    least = int(len(items) >= len(shares))
    sizes = [max(least, round(len(items) * share)) for share in shares]
    sizes[int(np.argmax(sizes))] += len(items) - sum(sizes)
    return np.split(items, np.cumsum(sizes)[:-1])


def _interleave(nodes: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle so that every stretch holds each class in proportion, and rare ones come early."""
    nodes = rng.permutation(nodes)
    classes = labels[nodes]
    sizes = np.bincount(classes)
    by_class = np.argsort(classes, kind="stable")
    rank = np.empty(len(nodes))
    rank[by_class] = np.arange(len(nodes)) - (sizes.cumsum() - sizes)[classes[by_class]]
    return nodes[np.argsort((rank + 0.5) / sizes[classes], kind="stable")]


def split_nodes(
    graph: Graph, member: np.ndarray, data: DataConfig
) -> tuple[list[np.ndarray], list[str]]:
    """The labelled nodes of each split, and notes for the user."""
    rng = np.random.default_rng([data.split_seed, 0])
    labels = np.full(graph.num_nodes, MISSING) if graph.labels is None else graph.labels
    if graph.memberships is not None:  # split in proportion by each node's first label
        nodes, first = np.unique(graph.memberships[:, 0], return_index=True)
        labels[nodes] = graph.memberships[first, 1]
    labelled = np.flatnonzero(labels != MISSING)
    if data.split_by == "graph":
        present = np.unique(member[labelled])
        if len(present) < 3:
            raise InputError(
                f"data.split_by=graph needs labelled nodes in at least 3 graphs, named by a "
                f"`graph` column, but {data.path} has {len(present)}."
            )
        chosen = cut(rng.permutation(present), data.node_split)
        notes = [] if graph.split is None else ["data.split_by=graph replaces the source's split."]
        return [labelled[np.isin(member[labelled], graphs)] for graphs in chosen], notes
    if graph.split is None or (graph.split == MISSING).all():
        return cut(_interleave(labelled, labels, rng), data.node_split), []

    parts, notes = [labelled[graph.split[labelled] == code] for code in range(3)], []
    if len(parts[VAL]) == 0 and len(parts[TRAIN]) > 1:
        shares = np.array(data.node_split[:2]) / sum(data.node_split[:2])
        parts[:2] = cut(_interleave(parts[TRAIN], labels, rng), shares.tolist())
        notes.append(f"No node is marked val: {len(parts[VAL]):,} training nodes are used for it.")
    if len(labelled) and (unused := int(((graph.split != MISSING) & (labels == MISSING)).sum())):
        notes.append(f"Nodes in a split but without a label, left out of it: {unused:,}.")
    return parts, notes


def split_edges(
    edges: np.ndarray, adjacency: Adjacency, members: Members, data: DataConfig
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The edges of each split, and as many distinct non-edges for validation and for test."""
    rng = np.random.default_rng([data.split_seed, 1])
    # An edge is trained by the owner of its first end, which is random so that none is favoured.
    shuffled = rng.permuted(edges[rng.permutation(len(edges))], axis=1)
    parts = cut(shuffled, data.edge_split)
    if data.reconstruct:
        parts[TRAIN] = shuffled
    sizes = np.array([len(part) for part in parts[1:]])
    wanted = int(sizes.sum())
    if wanted == 0:
        return parts, parts[1:]
    pairs = draw_non_edges(adjacency, members, 2 * wanted + 64, rng)
    keys = pairs.min(axis=1) * adjacency.num_nodes + pairs.max(axis=1)
    distinct = pairs[np.sort(np.unique(keys, return_index=True)[1])[:wanted]]
    return parts, cut(distinct, (sizes / wanted).tolist())
