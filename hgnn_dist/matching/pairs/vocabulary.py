"""A model's numbering of node labels and relations, and the conversion of graphs to its input."""

import zlib
from typing import NamedTuple

import numpy as np
import torch

from hgnn_dist.graph.block import Block
from hgnn_dist.matching.exact.label_sets import label_text
from hgnn_dist.matching.exact.labelled import EdgeType, LabelledGraph
from hgnn_dist.matching.models.pair_model import AnchoredGraphs, PairModel
from hgnn_dist.matching.pairs.cycles import count_cycles, triangles_and_squares
from hgnn_dist.matching.pairs.subgraphs import EncodedGraph, SubgraphBatch, union
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store.manifest import Manifest

# Relations are bits of an int64. Any further ones share bits, which can only make a query match
# more easily: a verified negative stays one, and the monotone encoder's "no" stays certain.
MAX_RELATIONS = 63


class Vocabulary(NamedTuple):
    """The node labels, edge labels and directedness of the graph that a model was trained on.

    Stored indexes record a hash of its `repr`, so the class and its fields must keep their names.
    """

    classes: list[str]
    edge_classes: list[str]
    directed: bool

    @classmethod
    def of(cls, data: DataInfo | Manifest) -> "Vocabulary":
        """Build the vocabulary from what a run recorded of its data, or from a store's manifest."""
        classes = [label_text(name) for name in data.classes]
        return cls(classes, [label_text(name) for name in data.edge_classes], data.directed)

    @property
    def labels(self) -> int:
        """The number of node labels: the classes, and one for an unlabelled target node."""
        return len(self.classes) + 1

    @property
    def relations(self) -> int:
        """The number of relations: "adjacent", each direction, and each label in each direction."""
        directions = 1 + self.directed
        return min(1 + directions * (self.directed + len(self.edge_classes)), MAX_RELATIONS)

    def encode(self, graph: LabelledGraph, query: bool = False) -> EncodedGraph:
        """Encode a graph's node labels and edge types.

        An unseen node label is hashed to a known one. Equal labels stay equal, so a match stays
        a match, and most other labels stay distinct. An unseen edge label is ignored.

        Args:
            query: Whether an unlabelled node matches any label. It then gets the number
                `self.labels`, one past the last.
        """
        unlabelled = len(self.classes)
        known = {name: code for code, name in enumerate(self.classes)}
        hashed = {name: zlib.crc32(name.encode()) % max(unlabelled, 1) for name in graph.classes}
        labels = graph.encode_labels(hashed | known, unlabelled, unlabelled + query)
        names = [None, *self.edge_classes] if self.directed else [*self.edge_classes]
        slots = {name: slot for slot, name in enumerate(names)}  # None is the direction alone

        def to_bits(edge_type: EdgeType) -> int:
            relations = {
                (1 + self.directed) * slots[name] + (incoming and self.directed)
                for incoming, label in edge_type
                for name in (None, label)
                if name in slots
            }
            return 1 + sum({2 << (relation % (MAX_RELATIONS - 1)) for relation in relations})

        relations = np.array([*map(to_bits, graph.edge_types)])[graph.arrays.edge_types]
        return EncodedGraph(graph.arrays.indptr, graph.arrays.indices, relations, labels)


class LabelMap:
    """Converts subgraphs from one vocabulary to another, given their whole graph in both."""

    def __init__(self, old: EncodedGraph, new: EncodedGraph) -> None:
        self._labels = np.zeros(old.labels.max() + 1, np.int64)
        self._labels[old.labels] = new.labels
        self._old_relations, first = np.unique(old.relations, return_index=True)
        self._new_relations = new.relations[first]

    def __call__(self, graph: EncodedGraph) -> EncodedGraph:
        relations = self._new_relations[np.searchsorted(self._old_relations, graph.relations)]
        return graph._replace(relations=relations, labels=self._labels[graph.labels])


def model_input(
    graph: EncodedGraph, sizes: np.ndarray, num_targets: int, model: PairModel | type[PairModel]
) -> AnchoredGraphs:
    """Build a model's input, with the cycle counts that it takes as features.

    Args:
        graph: A disjoint union of graphs, each with its anchor as its first node.
        sizes: [B] the number of nodes in each of them.
        num_targets: How many of them, from the first on, are targets. The rest are queries.
    """
    starts, lengths = np.r_[0, sizes.cumsum()], model.cycle_lengths
    if lengths == 2:
        counts = triangles_and_squares(graph.indptr, graph.indices)
    else:  # longer cycles can be too many to count: targets get an upper bound, queries a lower
        of_targets = count_cycles(*graph[:2], 0, starts[num_targets], lengths, True)
        of_queries = count_cycles(*graph[:2], starts[num_targets], starts[-1], lengths, False)
        counts = np.concatenate([of_targets, of_queries])
    indptr, indices, relations, labels, cycles = map(torch.from_numpy, (*graph, counts))
    block = Block(indptr, indices)
    return AnchoredGraphs(block, relations, labels, cycles, torch.from_numpy(starts))


def batch_pairs(
    targets: SubgraphBatch,
    queries: SubgraphBatch,
    model: type[PairModel],
    translate: LabelMap | None = None,
) -> AnchoredGraphs:
    """Build a model's input from a batch of targets followed by a batch of queries.

    Args:
        translate: The map to the model's vocabulary, if the batches are in another.
    """
    graph, sizes = union(targets, queries), np.concatenate([targets.sizes, queries.sizes])
    return model_input(translate(graph) if translate else graph, sizes, len(targets.sizes), model)
