"""What an encoder's first layer is given for each node: stored features, or a node table."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.block import Features
from hgnn_dist.config import Config
from hgnn_dist.graph.features import as_features
from hgnn_dist.graph.node_table import NodeTable
from hgnn_dist.graph.view import GraphView
from hgnn_dist.group import Group


class Inputs(Protocol):
    column_rms: Tensor

    def prepare(self, nodes: np.ndarray) -> Any:
        """What can be done for a batch before its step."""

    def rows(self, prepared: Any, /) -> Features: ...

    def own_rows(self, step: int) -> Iterator[Features]:
        """Those of this worker's nodes, `step` at a time."""


class StoredFeatures:
    def __init__(self, graph: GraphView, device: torch.device) -> None:
        self._graph, self._device = graph, device
        self.column_rms = torch.tensor(graph.store.common.array("feature_rms"))

    def prepare(self, nodes: np.ndarray) -> Features:
        return as_features(self._graph.features(nodes)).to(self._device)

    def rows(self, prepared: Features) -> Features:
        return prepared

    def own_rows(self, step: int) -> Iterator[Features]:
        own = self._graph.nodes
        for start in range(own.start, own.stop, step):
            nodes = np.arange(start, min(start + step, own.stop))
            yield as_features(self._graph.take_own("features", nodes)).to(self._device)


def uses_table(config: Config, num_features: int) -> bool:
    return config.model.inputs == "table" or num_features == 0


def inputs_for(config: Config, graph: GraphView, group: Group) -> Inputs:
    if uses_table(config, graph.store.manifest.num_features):
        return NodeTable(graph, group, config.model.dim, config.train.seed)
    return StoredFeatures(graph, group.device)
