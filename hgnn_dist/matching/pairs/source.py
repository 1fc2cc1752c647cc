"""The target of a matching run: its anchors by split, and the pairs that are drawn around them."""

import numpy as np
import torch

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import SPLITS, member_codes
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.models.pair_model import PairBatch, PairModel
from hgnn_dist.matching.pairs.neighbourhoods import Neighbourhoods
from hgnn_dist.matching.pairs.protocol import SMALLEST_QUERY, HardPairs, PaperMix
from hgnn_dist.matching.pairs.subgraphs import EncodedGraph, SubgraphBatch
from hgnn_dist.matching.pairs.vocabulary import LabelMap, Vocabulary, batch_pairs
from hgnn_dist.partitioning.splits import split_by_shares
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store.store import Store

MIN_GRAPHS = 5  # to split by graph
_SPLIT, _HARD, _PAPER = range(2, 5)  # independent random streams


class PairSource:
    """The whole target in memory, with its nodes in the source's order.

    Pairs are drawn and verified by the target's own labels. If the model was trained on another
    graph, they are translated into its labels afterwards.

    Attributes:
        anchors: For each split, the nodes that can anchor a pair.
        member: [nodes] each node's member graph, or else its component.
        by_graph: Whether each member graph is wholly in one split.
    """

    def __init__(self, config: Config, info: DataInfo, store: Store) -> None:
        self._config, manifest = config, store.manifest
        if manifest.several_labels:
            raise InputError(f"{store.path}: its nodes have several labels; a model learns one.")
        self.graph = graph = LabelledGraph.stored(store, info.directed)
        encoded = Vocabulary.of(manifest)._replace(directed=info.directed).encode(graph)
        self.neighbourhoods = Neighbourhoods(encoded, config.matching.max_nodes)
        self._label_map = None
        if manifest.fingerprint != info.fingerprint:
            self._label_map = LabelMap(encoded, Vocabulary.of(info).encode(graph))

        self.member = component = graph.components()
        if graph.graphs is not None:
            self.member = member_codes(graph.graphs, graph.num_nodes)
        usable = np.flatnonzero(np.bincount(component)[component] > SMALLEST_QUERY)
        members = np.unique(self.member[usable])
        # Unnamed components are often one giant and many specks, which do not split by graph.
        self.by_graph = graph.graphs is not None and len(members) >= MIN_GRAPHS
        shuffled = self._rng(_SPLIT).permutation(members if self.by_graph else usable)
        parts = split_by_shares(shuffled, config.matching.split)
        if self.by_graph:
            parts = [usable[np.isin(self.member[usable], graphs)] for graphs in parts]
        self.anchors = dict(zip(SPLITS, parts, strict=True))

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self._config.data.split_seed, *stream])

    def held_out(self, split: str, count: int) -> HardPairs:
        """Draw about `count` pairs by the hard protocol. They are the same at every call."""
        rng = self._rng(_HARD, SPLITS.index(split))
        return HardPairs(self.neighbourhoods, self.anchors[split], count, rng)

    def paper_mix(self, split: str, count: int) -> PaperMix:
        """Draw about `count` pairs by the paper's protocol. They are the same at every call."""
        anchors, rng = self.anchors[split], self._rng(_PAPER, SPLITS.index(split))
        member = self.member[anchors] if self.by_graph else np.zeros_like(anchors)
        return PaperMix(self.neighbourhoods, anchors, member, count, rng)

    def translated(self, graph: EncodedGraph) -> EncodedGraph:
        """Give a graph that was drawn from the target the model's labels."""
        return self._label_map(graph) if self._label_map else graph

    def batch(
        self,
        model: PairModel,
        targets: SubgraphBatch,
        queries: SubgraphBatch,
        target_of: np.ndarray,
    ) -> PairBatch:
        """Make a model's input, in which query i is paired with the target `target_of[i]`."""
        graphs = batch_pairs(targets, queries, type(model), self._label_map)
        return PairBatch(graphs, torch.from_numpy(target_of), self._config.matching.max_nodes)
