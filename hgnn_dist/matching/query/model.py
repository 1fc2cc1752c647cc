"""A trained matching model, opened from its run folder, and the embeddings that it gives."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.config import registry
from hgnn_dist.config.schema import Config
from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.io.paths import PathLike
from hgnn_dist.matching.exact.labelled import Alternatives, LabelledGraph
from hgnn_dist.matching.models.monotone import MonotoneEncoder
from hgnn_dist.matching.models.order import OrderEncoder
from hgnn_dist.matching.models.pair_model import PairModelConfig
from hgnn_dist.matching.pairs.subgraphs import EncodedGraph, balls, union
from hgnn_dist.matching.pairs.vocabulary import Vocabulary, model_input
from hgnn_dist.runs.checkpoint import best_weights
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.runs.folder import RunFolder

log = logging.getLogger(__name__)

BALLS_AT_ONCE = 256
MOST_UNSEEN = 0.5  # the share of a target's labelled nodes whose label may be new to the model


def check_embeds(run: RunFolder, config: Config) -> None:
    """Refuse a matching model that scores pairs, and so has no embeddings."""
    if not issubclass(registry.model_class(config.model.name), OrderEncoder):
        raise InputError(
            f"{run} is a run of model.name={config.model.name}, which scores pairs and has no "
            "order embeddings. Use `hgnn-dist evaluate`, or train neuromatch or monotone."
        )


def build_model(config: Config, info: DataInfo) -> Any:
    """Build the untrained `PairModel` that `config` names, for the labels of `info`."""
    vocabulary, cls = Vocabulary.of(info), registry.model_class(config.model.name)
    return cls(config.model, vocabulary.labels, vocabulary.relations)


class OrderEmbedder:
    """Embeds the nodes of targets and queries with a trained order encoder."""

    def __init__(self, config: Config, info: DataInfo, model: OrderEncoder) -> None:
        self.config, self.vocabulary = config, Vocabulary.of(info)
        self.model = model.eval().requires_grad_(False)

    @property
    def monotone(self) -> bool:
        return isinstance(self.model, MonotoneEncoder)

    @property
    def reranks(self) -> bool:
        """Whether places are ranked by alignment, and not by a vote."""
        return self.config.train.rerank

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that an index depends on, apart from its target."""
        matching = self.config.matching
        shape = self.vocabulary, matching.index_radius, matching.max_nodes
        digest = hashlib.sha256(repr(shape).encode())
        for tensor in self.model.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()

    def embed_balls(self, graph: EncodedGraph, anchors: np.ndarray) -> Iterator[Tensor]:
        """Yield NeuroMatch's [anchors, dim] embeddings of their neighbourhoods, in chunks."""
        matching, device = self.config.matching, self.model.threshold.device
        for start in range(0, len(anchors), BALLS_AT_ONCE):
            chunk = np.array(anchors[start : start + BALLS_AT_ONCE])
            subgraphs = balls(graph, chunk, matching.index_radius, matching.max_nodes)
            yield self.model(
                model_input(union(subgraphs), subgraphs.sizes, 0, self.model).to(device)
            )

    def embed(self, graph: LabelledGraph, nodes: np.ndarray, query: bool) -> np.ndarray:
        """Return [nodes, dim] float32 embeddings. The monotone encoder's fit that type exactly."""
        return self.embed_encoded(self.vocabulary.encode(graph, query), nodes, query)

    def embed_encoded(
        self, graph: EncodedGraph, nodes: np.ndarray | None = None, query: bool = False
    ) -> np.ndarray:
        """Like `embed`, by default for all nodes."""
        nodes = np.arange(len(graph.labels)) if nodes is None else nodes
        if not isinstance(self.model, MonotoneEncoder):
            return torch.cat(list(self.embed_balls(graph, nodes))).cpu().numpy()
        graphs = model_input(graph, np.array([len(graph.labels)]), int(not query), self.model)
        rows = self.model.every_node(graphs.to(self.model.threshold.device))
        return rows.cpu()[nodes].float().numpy()

    def embed_query(self, query: LabelledGraph) -> np.ndarray:
        return self.embed(self._with_single_labels(query), np.arange(query.num_nodes), query=True)

    def _with_single_labels(self, query: LabelledGraph) -> LabelledGraph:
        """Take the label from a node or edge that allows several, so that no match is ruled out.

        NeuroMatch rules nothing out, and so keeps the `C` of a molecule, which also allows `C+`.
        """

        def single(label: str | None, alternatives: Alternatives) -> str | None:
            if label is None or label not in alternatives:
                return label
            if len(allowed := alternatives[label]) == 1:
                return min(allowed)
            return label if label in allowed and not self.monotone else None

        names = [single(name, query.alternatives) for name in query.classes]
        classes = tuple(dict.fromkeys(name for name in names if name is not None))
        codes = np.array([MISSING if it is None else classes.index(it) for it in (*names, None)])
        edge_types = tuple(
            frozenset((incoming, single(label, query.edge_alternatives)) for incoming, label in it)
            for it in query.edge_types
        )
        arrays = query.arrays._replace(labels=codes[query.arrays.labels])
        return replace(
            query, arrays=arrays, edge_types=edge_types, classes=classes, alternatives={}
        )


class MatchingModel(OrderEmbedder):
    """The order encoder of a run, with its best epoch's weights."""

    def __init__(self, run: RunFolder | PathLike) -> None:
        self.run = run = run if isinstance(run, RunFolder) else RunFolder.at(run)
        run.check_trained()
        config, info = run.saved_config(), run.data_info()
        if not isinstance(config.model, PairModelConfig):
            raise InputError(f"{run} is a run of task={config.task}, not subgraph_matching.")
        check_embeds(run, config)
        with torch.random.fork_rng([]):
            model = build_model(config, info)
        model.load_state_dict(best_weights(run, run.checkpoints.newest(log.warning)[1]))
        super().__init__(config, info, model)

    def check_labels(self, classes: Sequence[str], labels: np.ndarray) -> None:
        """Refuse a target whose [N] labels, as positions in `classes`, are mostly new to the model.

        A model that saw no labels ignores them, and one trained on palettes expects any.
        """
        known, data = self.vocabulary.classes, self.config.data
        if not known or (data.path == "synthetic" and data.synthetic.palettes):
            return
        counts = np.bincount(labels[labels != MISSING], minlength=len(classes))
        unseen = np.flatnonzero(~np.isin(classes, known) & (counts > 0))
        if not len(unseen):
            return
        share, names = counts[unseen].sum() / counts.sum(), np.array(classes)[unseen].tolist()
        reason = (
            f"{self.run} was trained on other labels ({format_names(known)}) than "
            f"{share:.0%} of the target's labelled nodes have ({format_names(names)})."
        )
        if share > MOST_UNSEEN:
            raise InputError(
                f"{reason} Train on this target, or use the config neuromatch_synthetic, "
                "which suits any labels."
            )
        log.warning("%s It may rank their places poorly.", reason)
