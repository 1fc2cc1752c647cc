"""What the tasks on node embeddings share: the encoder, scoring examples, and embedding a graph."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from hgnn_dist.config import registry
from hgnn_dist.config.schema import Config, TrainConfig
from hgnn_dist.errors import Diverged, InputError
from hgnn_dist.evaluation import inference
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.graph.graph import SPLITS
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.hierarchy.table_start import tree_tangents
from hgnn_dist.inputs.attributes import add_relations, check_attributes, example_attributes
from hgnn_dist.inputs.encoders import build_encoder, first_layer_width
from hgnn_dist.inputs.node_inputs import NodeInputs, check_inputs, uses_table
from hgnn_dist.inputs.sharded_embedding import ShardedEmbedding
from hgnn_dist.inputs.smooth_start import smooth_tangents
from hgnn_dist.nn.decoders import NodeModel
from hgnn_dist.nn.encoder import Encoder, EncoderConfig, RelationalConfig
from hgnn_dist.nn.plugin_check import check_encoder
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store import fields
from hgnn_dist.store.node_ids import NodeIds
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.node_objective import Examples, NodeObjective
from hgnn_dist.tasks.task import (
    Context,
    Evaluation,
    Evaluator,
    Predictor,
    Scores,
    Task,
    TaskComponent,
    needs_attributes,
)


class Pace(NamedTuple):
    """The default `batch_size` and `epochs`.

    On a small graph they are changed so that an epoch has `batches`, and the run has `steps`.
    """

    batch_size: int = TrainConfig().batch_size
    epochs: int = TrainConfig().epochs
    batches: int = 4
    steps: int = 400


class NodeTask(Task):
    """A task whose model is a node encoder and a decoder. It gets node tables and sharding."""

    objective: ClassVar[type[NodeObjective]]
    default_model = "hgcn"
    model_config = EncoderConfig
    keys: ClassVar[tuple[str, ...]] = (
        "data.node_split",
        "data.split_by",
        "data.reconstruct",
        "model.inputs",
        "model.bfloat16",
        "sampler.",
        "train.table_",
    )

    @abstractmethod
    def add_decoder(self, context: Context, encoder: Encoder) -> NodeModel:
        """Wrap `encoder` in a model that maps [N, M, dim] embeddings of examples to logits."""

    def embedding_dim(self, context: Context) -> int | None:
        """Return the width of the encoder's output, if it is not `model.dim`."""
        return None

    def build_model(self, context: Context) -> NodeModel:
        config: Any = context.config.model
        table, seed = None, context.config.train.seed
        if context.info.table:
            table = ShardedEmbedding(
                context.graph, config.dim, seed, config.hyperbolic, config.kernels
            )
        column_rms = NodeInputs(config, context.graph, table).column_rms
        out_dim, version = self.embedding_dim(context), context.info.reader_version
        encoder = build_encoder(config, context.graph, column_rms, out_dim, version)
        add_relations(encoder, context.info, context.graph.store)
        model = self.add_decoder(context, encoder)
        model.table = table
        if table:
            table.momentum = model.table_momentum
        if context.config.train.freeze_encoder:
            encoder.freeze()
            if table:
                table.frozen = True
        return model

    def initialise(self, context: Context, model: NodeModel, warn: Callable[[str], None]) -> None:
        config, train, graph = context.config.model, context.config.train, context.graph
        if model.table and train.table_start == "tree":
            every = tree_tangents(
                graph.store, self.message_edges, config.dim, config.hyperbolic, train.seed
            )
            model.table.start_at(torch.from_numpy(every[graph.nodes.start : graph.nodes.stop]))
        if model.table and train.table_start == "smooth":
            model.table.start_at(model.first_points(smooth_tangents(graph, config.dim, train.seed)))

    def check_config(self, config: Config) -> None:
        if config.model.aggregates and len(config.fanouts) != config.model.layers:
            raise InputError(
                f"sampler.fanouts={list(config.fanouts)} does not fit model.layers="
                f"{config.model.layers}: give one fanout per layer, or one number for all."
            )
        if config.cluster.sharded and config.sampler.backend == "torch":
            raise InputError("sampler.backend=torch holds all edges, so not with cluster.sharded.")
        if config.train.table_start == "tree" and (config.cluster.sharded or config.model.dim < 2):
            raise InputError(
                "train.table_start=tree needs model.dim over 1 and no cluster.sharded."
            )
        super().check_config(config)

    def unused_keys(self, config: Config) -> Iterator[tuple[tuple[str, ...], str]]:
        yield from super().unused_keys(config)
        reads_direction = needs_attributes(config) or config.model.decoder == "relations"
        if config.data.directed is True and not reads_direction:
            cause = f"with model.name={config.model.name}, which ignores direction"
            if isinstance(config.model, RelationalConfig):
                cause = "without model.edge_attributes=true"
            yield ("data.directed",), cause
        holds_out_edges = self.message_edges == "train" or config.train.pretrain_epochs
        if config.data.split_by == "time" and not holds_out_edges:
            yield ("data.split_by",), f"as time with task={config.task}, which holds out no edges"

    def resolve_config(self, config: Config, store: Store) -> Config:
        check_inputs(config, store)
        if needs_attributes(config):
            check_attributes(config.model, store, config.data.path)
        _check_plugin(config, store)
        return self.auto_defaults(config, store)

    def pace(self, config: Config) -> Pace:
        return Pace()

    def auto_defaults(self, config: Config, store: Store) -> Config:
        """Fit the batch size and the epochs to a small graph, unless the user has set them."""
        train, items = config.train, max(store.count(self.objective.items), 1)
        batch_size, epochs, pace = train.batch_size, train.epochs, self.pace(config)
        if "batch_size" not in train.model_fields_set:
            batch_size = min(pace.batch_size, math.ceil(items / pace.batches))
        if "epochs" not in train.model_fields_set:
            epochs = max(pace.epochs, math.ceil(pace.steps / math.ceil(items / batch_size)))
        train = train.model_copy(update={"batch_size": batch_size, "epochs": epochs})
        return config.model_copy(update={"train": train})

    def data_info(self, config: Config, store: Store) -> DataInfo:
        assert isinstance(config.model, EncoderConfig)
        table = uses_table(config.model, store.manifest.num_features)
        return replace(super().data_info(config, store), table=table)


def _check_plugin(config: Config, store: Store) -> None:
    if config.model.name not in registry.MODELS:
        examples = example_attributes(store) if needs_attributes(config) else {}
        columns = store.manifest.num_features or config.model.dim
        in_dim = first_layer_width(config.model, columns, store.manifest.reader_version)
        check_encoder(registry.model_class(config.model.name), config.model, in_dim, examples)


def _embed(component: TaskComponent) -> Embeddings:
    encoder = component.model.eval().encoder
    inputs = NodeInputs(encoder.config, component.graph, component.model.table)
    return inference.embed(encoder, component.graph, inputs)


def embed_all(component: TaskComponent) -> tuple[Embeddings, dict[str, Scores]]:
    """Embed every node for scoring. Also returns the radius, as scalars for TensorBoard."""
    embeddings = _embed(component)
    radius = inference.radius(embeddings.table, component.group)
    if not np.isfinite(radius["mean"]):
        raise Diverged("the embeddings are no longer finite. Try a lower train.lr.")
    return embeddings, {"radius": radius}


class NodeEvaluator(Evaluator):
    """Embeds every node, and then decodes each split's examples in chunks.

    Attributes:
        items: The stored examples of each split.
    """

    items: ClassVar[dict[str, fields.Field]]

    @abstractmethod
    def examples(self, split: str, size: int) -> Iterator[Examples]:
        """Yield this worker's examples, at most `size` at a time. A size of 0 gives empty ones."""

    @abstractmethod
    def outcomes(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Reduce [N, ...] logits and targets to [N, k] numbers, from which `score` works."""

    @abstractmethod
    def score(self, outcomes: np.ndarray) -> Scores:
        """Score the outcomes of all workers. Only rank 0 calls this."""

    @torch.no_grad()
    def evaluate(self, splits: Sequence[str], thorough: bool = False) -> Evaluation:
        embeddings, scalars = embed_all(self)
        scores = {split: self.score_split(embeddings, split, thorough) for split in splits}
        return Evaluation(scores, scalars, self.model.encoder.curvatures(), embeddings)

    def score_split(self, embeddings: Embeddings, split: str, thorough: bool) -> Scores:
        """Score one split, or "all" of them together. The result is empty if the split is."""
        names = SPLITS if split == "all" else [split]
        if not any(self.store.count(self.items[name]) for name in names):
            return {}
        device, channel = self.group.device, self.graph.channel
        size, local = chunk_rows(self.model.values_per_example), []
        chunks = (chunk for name in names for chunk in self.examples(name, size))
        for nodes, targets in channel.in_lockstep(chunks, next(self.examples(names[0], 0))):
            logits = self.model(embeddings.table.take(nodes).to(device))
            local.append(self.outcomes(logits, torch.from_numpy(targets).to(device)).cpu().numpy())
        outcomes = channel.gather(np.concatenate(local))
        return self.group.broadcast_object(self.score(outcomes) if len(outcomes) else {})


class NodePredictor(Predictor):
    """Embeds every node once. Decoding is cheap, so every worker then does all of it."""

    @classmethod
    def check_graph(
        cls, run: RunFolder, config: Config, store: Store, info: DataInfo, name: str
    ) -> None:
        manifest = store.manifest
        if info.table and manifest.fingerprint != info.fingerprint:
            raise InputError(
                f"{run} learned a point for each node of its own graph, and so cannot embed "
                f"{name}, which differs in content or in data.* keys. Only a model that was "
                "trained on features carries over to another graph."
            )
        reads_features = not info.table and config.model.inputs != "degree"
        if reads_features and manifest.num_features != info.num_features:
            raise InputError(
                f"{name} has {manifest.num_features:,} feature(s) a node, but {run} was "
                f"trained on {info.num_features:,}."
            )
        if needs_attributes(config):
            check_attributes(config.model, store, name, info)
            _check_plugin(config, store)  # another graph may lack an attribute that it reads

    @classmethod
    def check_embed(cls, run: RunFolder, config: Config, space: str | None) -> None:
        if space and not config.model.hyperbolic:
            raise InputError(
                f"{run} has the Euclidean embeddings of model.name={config.model.name}, which lie "
                f"in no {space} space. Leave --space out."
            )

    @classmethod
    def check_new(cls, run: RunFolder, config: Config, info: DataInfo) -> None:
        if info.table:
            raise InputError(
                f"{run} learned a point for each node of its own graph, and so has none for a new "
                f"node. Train on the larger graph, starting with train.init_from={run}."
            )

    @classmethod
    def check_explain(cls, run: RunFolder, config: Config) -> None:
        if cls.ranks_nodes:
            super().check_explain(run, config)
        if config.cluster.workers != 1:
            raise InputError("--explain runs on one worker, so leave out cluster.workers.")

    @cached_property
    def embeddings(self) -> Embeddings:
        return _embed(self)

    @cached_property
    def ids(self) -> NodeIds:
        return NodeIds(self.graph)

    def embed(self) -> Embeddings:
        return self.embeddings

    def rows(self, nodes: np.ndarray) -> Tensor:
        """Return the [*nodes.shape, dim] embeddings of some nodes, on the device."""
        return self.embeddings.table.take(nodes).to(self.group.device)

    def find(self, ids: pa.Array, side: int | None = None) -> np.ndarray:
        """Return the node of each of the user's ids, among those of the type `side` if given."""
        return self.ids.checked(self.ids.find(ids, side), ids, side)

    def node_chunks(self, ids: pa.Array | None, size: int) -> Iterator[np.ndarray]:
        """Yield the nodes of `ids`, or if that is None all nodes, `size` at a time."""
        if ids is None:
            return inference.every_node(self.graph, size)
        return in_chunks(self.find(ids), size)


def in_chunks(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Yield at most `size` rows at a time. A size of 0 gives one empty chunk."""
    starts = range(0, len(rows), size) if size else [0]
    return (rows[start : start + size] for start in starts)
