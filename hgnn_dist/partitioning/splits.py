"""The splits of nodes and of member graphs, drawn so that partitioning cannot affect them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, TRAIN, VAL, Graph
from hgnn_dist.graph.id_hashes import hash_ids
from hgnn_dist.store.manifest import Manifest

NO_VAL = "No node is marked val"  # the start of a note
DRAWN_VAL = NO_VAL + ": {:,} training nodes are used for it."
UNLABELLED = "Nodes in a split but without a label, left out of it: {:,}."
REPLACED = "data.split_by=graph replaces the source's split."
BETWEEN_SPLITS = "Edges that join graphs of different splits, left out: {:,}."


class Members(NamedTuple):
    """Member graph g has the nodes `nodes[bounds[g]:bounds[g + 1]]`, in the source's order."""

    nodes: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, member: np.ndarray) -> "Members":
        """Build from the [N] number of each node's member graph."""
        return cls(np.argsort(member, kind="stable"), np.r_[0, np.bincount(member).cumsum()])

    def only(self, chosen: np.ndarray) -> "Members":
        """Keep the member graphs in a mask."""
        sizes = np.diff(self.bounds)
        return Members(self.nodes[chosen.repeat(sizes)], np.r_[0, sizes[chosen].cumsum()])

    def among(self, chosen: np.ndarray) -> "Members":
        """Keep the nodes in a mask over all nodes. A member graph may become empty."""
        kept = chosen[self.nodes]
        return Members(self.nodes[kept], np.r_[0, kept.cumsum()][self.bounds])


def split_by_shares(items: np.ndarray, shares: Sequence[float]) -> list[np.ndarray]:
    """Cut items into consecutive parts of the given shares. None is empty if there are enough."""
    least = int(len(items) >= len(shares))
    sizes = [max(least, round(len(items) * share)) for share in shares]
    sizes[int(np.argmax(sizes))] += len(items) - sum(sizes)
    return np.split(items, np.cumsum(sizes)[:-1])


def _part_of(hashes: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    codes = np.zeros(len(hashes), np.int8)
    for cut in (np.cumsum(shares)[:-1] * 2.0**62).astype(np.int64):
        codes += hashes >> 1 >= cut
    return codes


def split_by_hashes(
    items: np.ndarray, hashes: np.ndarray, shares: Sequence[float]
) -> list[np.ndarray]:
    """Give each item the part in whose share of the 63-bit numbers its hash lies, in their order.

    So no item's part depends on the other items, except that a part which would be empty takes the
    item with the nearest hash, if there are enough.
    """
    if len(items) < len(shares):
        return split_by_shares(items, shares)
    codes = _part_of(hashes, shares)
    parts = [items[codes == code] for code in range(len(shares))]
    if all(map(len, parts)):
        return parts
    earlier = np.arange(1, len(shares))  # how many parts lie before each bound
    ends = np.cumsum([len(part) for part in parts[:-1]])
    ends = np.maximum.accumulate((ends - earlier).clip(0, len(items) - len(shares))) + earlier
    return [items[np.sort(rows)] for rows in np.split(np.argsort(hashes, kind="stable"), ends)]


def _stratified_shuffle(
    nodes: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Shuffle so that any cut is stratified: each stretch holds the classes in proportion."""
    nodes = rng.permutation(nodes)
    classes = labels[nodes]
    sizes = np.bincount(classes)
    by_class = np.argsort(classes, kind="stable")
    rank = np.empty(len(nodes))
    rank[by_class] = np.arange(len(nodes)) - (sizes.cumsum() - sizes)[classes[by_class]]
    return nodes[np.argsort((rank + 0.5) / sizes[classes], kind="stable")]


def _first_labels(graph: Graph) -> np.ndarray:
    """Return each node's label, or its first if it has several, or MISSING."""
    labels = np.full(graph.num_nodes, MISSING) if graph.labels is None else graph.labels
    if graph.memberships is not None:
        nodes, first = np.unique(graph.memberships[:, 0], return_index=True)
        labels[nodes] = graph.memberships[first, 1]
    return labels


def is_marked(graph: Graph) -> bool:
    """Tell whether the source gives any node a split."""
    return graph.split is not None and bool((graph.split != MISSING).any())


def split_new_nodes(new: Graph, made: Manifest) -> np.ndarray:
    """Return the [M] splits that new nodes would get in a store's graph, or MISSING.

    Those that a shuffle or their member graph would decide get none.
    """
    settings, codes = made.settings, np.full(new.num_nodes, MISSING, np.int8)
    labelled = _first_labels(new) != MISSING if new.values is None else ~np.isnan(new.values)
    if made.by_graph or not labelled.any():
        return codes
    shares, drawn = np.array(settings["data.node_split"]), labelled
    if made.marked_nodes or is_marked(new):
        codes = codes if new.split is None else np.where(labelled, new.split, codes)
        draws_val = any(note.startswith(NO_VAL) for note in made.embedding_notes)
        shares, drawn = shares[:2] / shares[:2].sum(), (codes == TRAIN) & draws_val
    if not settings.get("data.stable_split"):
        return codes
    parts = _part_of(hash_ids(new.ids, settings["data.split_seed"]), shares.tolist())
    return np.where(drawn, parts, codes)


def too_few_graphs(data: DataConfig, count: int) -> InputError:
    return InputError(
        f"data.split_by=graph needs labelled nodes or edges in at least 3 graphs, named by a "
        f"`graph` column, but {data.path} has {count}."
    )


def split_graphs(graph: Graph, member: np.ndarray, data: DataConfig) -> np.ndarray:
    """Return each member graph's split, which node classification and link prediction share.

    The graphs that have labels are split, or those that have edges if fewer than three have
    labels. All other graphs go to the training split.
    """
    present = np.unique(member[_first_labels(graph) != MISSING])
    if len(present) < 3:
        present = np.unique(member[graph.edges])
    if len(present) < 3:
        raise too_few_graphs(data, len(present))
    rng, codes = np.random.default_rng([data.split_seed, 0]), np.full(member.max() + 1, TRAIN)
    if data.stable_split:
        assert graph.graphs is not None
        hashes = hash_ids(graph.graphs.unique().take(present), data.split_seed)
        parts = split_by_hashes(present, hashes, data.node_split)
    else:
        parts = split_by_shares(rng.permutation(present), data.node_split)
    for code, graphs in enumerate(parts):
        codes[graphs] = code
    return codes


def split_nodes(
    graph: Graph, member: np.ndarray, data: DataConfig
) -> tuple[list[np.ndarray], list[str]]:
    """Split the labelled nodes: by member graph, as the source says, or else at random.

    Args:
        graph: The graph, in the source's numbering.
        member: [N] the number of each node's member graph.
        data: The shares and the seed of the split.

    Returns:
        The training, validation and test nodes, and notes for the user.
    """
    rng = np.random.default_rng([data.split_seed, 0])
    labels = _first_labels(graph)
    labelled = np.flatnonzero(labels != MISSING)

    def draw(nodes: np.ndarray, shares: Sequence[float]) -> list[np.ndarray]:
        if data.stable_split:
            return split_by_hashes(nodes, hash_ids(graph.ids.take(nodes), data.split_seed), shares)
        return split_by_shares(_stratified_shuffle(nodes, labels, rng), shares)

    if data.split_by == "graph":
        codes = split_graphs(graph, member, data)[member[labelled]]
        notes = [] if graph.split is None else [REPLACED]
        return [labelled[codes == code] for code in range(3)], notes
    if graph.split is None or not is_marked(graph):
        return draw(labelled, data.node_split), []

    parts, notes = [labelled[graph.split[labelled] == code] for code in range(3)], []
    if len(parts[VAL]) == 0 and len(parts[TRAIN]) > 1:
        shares = np.array(data.node_split[:2]) / sum(data.node_split[:2])
        parts[:2] = draw(parts[TRAIN], shares.tolist())
        notes.append(DRAWN_VAL.format(len(parts[VAL])))
    if len(labelled) and (unused := int(((graph.split != MISSING) & (labels == MISSING)).sum())):
        notes.append(UNLABELLED.format(unused))
    return parts, notes
