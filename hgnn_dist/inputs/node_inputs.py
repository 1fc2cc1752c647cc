"""What an encoder's first layer is given for each node: features, its degree or a table row."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.graph.block import Features
from hgnn_dist.graph.rows import assemble
from hgnn_dist.inputs.row_requests import RowRequest
from hgnn_dist.inputs.sharded_embedding import ShardedEmbedding
from hgnn_dist.nn.encoder import EncoderConfig, EncoderInputs
from hgnn_dist.sampling.degrees import degrees_of, local_degrees
from hgnn_dist.sampling.resident import ResidentFeatures, fits_on_device
from hgnn_dist.sampling.sampler import NO_EDGES
from hgnn_dist.store import fields
from hgnn_dist.store.features import as_features
from hgnn_dist.store.store import Store
from hgnn_dist.store.view import GraphView

DEGREE_BINS = 12  # centred on the degrees 0, 1, 3, 7 and so on


class StoredFeatures:
    """The graph's own node features. A GPU keeps them all if it has room."""

    def __init__(self, graph: GraphView) -> None:
        self._graph, self._device = graph, graph.group.device
        self.column_rms = torch.tensor(graph.store.common.array(fields.FEATURE_RMS))

    @cached_property
    def _resident(self) -> ResidentFeatures | None:
        graph, device = self._graph, self._device
        return (
            ResidentFeatures(graph, device)
            if fits_on_device(graph, fields.FEATURES, device)
            else None
        )

    def request(self, nodes: np.ndarray, exclude_edges: np.ndarray) -> Callable[[], Features]:
        if self._resident:
            return partial(self._resident, nodes)
        pieces = self._graph.find_features(nodes)
        return lambda: as_features(assemble(len(nodes), pieces))

    def local_chunks(self, size: int) -> Iterator[Features]:
        local = self._graph.nodes
        for start in range(local.start, local.stop, size):
            nodes = np.arange(start, min(start + size, local.stop))
            yield as_features(self._graph.take_local(fields.FEATURES, nodes)).to(self._device)


class DegreeFeatures:
    """The logarithm of a node's degree, and a soft one-hot encoding of it."""

    def __init__(self, graph: GraphView) -> None:
        self._graph, self._device = graph, graph.group.device
        self.column_rms = torch.zeros(1 + DEGREE_BINS)

    def request(self, nodes: np.ndarray, exclude_edges: np.ndarray) -> Callable[[], Features]:
        return partial(self._encode, degrees_of(self._graph, nodes, exclude_edges))

    def local_chunks(self, size: int) -> Iterator[Features]:
        return map(
            self._encode, local_degrees(self._graph).split(size) if self._graph.nodes else ()
        )

    def _encode(self, degrees: Tensor) -> Tensor:
        size = (degrees.to(self._device)[:, None] + 1).log2()
        bins = torch.arange(DEGREE_BINS, device=self._device)
        weights = (1 - (size.clamp_max(DEGREE_BINS - 1) - bins).abs()).clamp_min(0)
        return torch.cat([size / 4, weights], dim=1)


class Prefetched(NamedTuple):
    """The part of a batch's inputs that training does not change, so that it can be read ahead."""

    features: Features | None
    points: RowRequest | None
    degrees: Tensor | None


class NodeInputs:
    """Gathers the `EncoderInputs` that a model needs.

    Attributes:
        column_rms: [in_dim] root mean square of each column that the first layer is given.
    """

    def __init__(
        self, config: EncoderConfig, graph: GraphView, table: ShardedEmbedding | None
    ) -> None:
        self._graph, self._table, self._needs_degrees = graph, table, config.needs_degrees
        self._features: StoredFeatures | DegreeFeatures | None = None
        if table is None or config.needs_features:
            self._features = (DegreeFeatures if config.inputs == "degree" else StoredFeatures)(
                graph
            )
        self.column_rms = self._features.column_rms if self._features else torch.zeros(config.dim)

    def request(
        self, nodes: np.ndarray, exclude_edges: np.ndarray = NO_EDGES
    ) -> Callable[[], Prefetched]:
        """Ask the other workers for all that a batch can have before its step. It is collective.

        Args:
            nodes: [S] distinct input nodes.
            exclude_edges: [X, 2] edges that must not count towards degrees.

        Returns:
            A function that gathers the rows, and needs no other worker.
        """
        degrees = degrees_of(self._graph, nodes, exclude_edges) if self._needs_degrees else None
        features = self._features.request(nodes, exclude_edges) if self._features else None
        points = self._table.request(nodes) if self._table else None
        return lambda: Prefetched(features() if features else None, points, degrees)

    def prefetch(self, nodes: np.ndarray) -> Prefetched:
        """Make a `request`, and gather its rows at once."""
        return self.request(nodes)()

    def complete(self, prefetched: Prefetched) -> EncoderInputs:
        """Add the table's present points. Every worker must call this."""
        features, points, degrees = prefetched
        return EncoderInputs(features, self._table(points) if self._table else None, degrees)

    def local_chunks(self, size: int) -> Iterator[EncoderInputs]:
        """Yield the inputs of this worker's nodes, in order and `size` at a time."""
        features = self._features.local_chunks(size) if self._features else repeat(None)
        points = self._table.local_chunks(size) if self._table else repeat(None)
        return map(EncoderInputs, features, points)


def uses_table(config: EncoderConfig, num_features: int) -> bool:
    return (
        config.shallow
        or config.table_only
        or config.inputs == "table"
        or (config.inputs, num_features) == ("auto", 0)
    )


def check_inputs(config: Config, store: Store) -> None:
    """Refuse a graph that cannot give the model the inputs that it needs."""
    model, manifest = config.model, store.manifest
    assert isinstance(model, EncoderConfig)
    if model.needs_features and (model.inputs, manifest.num_features) == ("auto", 0):
        raise InputError(
            f"model.name={model.name} needs features, and {config.data.path} has none. Use "
            f"model.name={model.name.removesuffix('_features')} or model.inputs=degree."
        )
    if manifest.by_graph and uses_table(model, manifest.num_features):
        advice = (
            "Choose a model that reads features."
            if model.shallow or model.table_only
            else "Set model.inputs=degree."
        )
        raise InputError(
            "data.split_by=graph scores graphs that are never trained on, whose nodes would have "
            f"no trained point in this model's node table. {advice}"
        )
