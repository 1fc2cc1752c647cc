"""The task `node_regression`, with its loss and its answers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from hgnn_dist.config.schema import Config
from hgnn_dist.distributed.group import Group
from hgnn_dist.errors import InputError
from hgnn_dist.graph.keyed import uniform_rows
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.nn.encoder import Encoder
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.store.view import GraphView
from hgnn_dist.tasks.node_objective import Examples, LocalBatch, NodeBatch, NodeObjective
from hgnn_dist.tasks.node_regression.known import REACHES, Known, values_of
from hgnn_dist.tasks.node_regression.model import NodeRegressor
from hgnn_dist.tasks.node_regression.scale import check_spread, fit_scale
from hgnn_dist.tasks.node_regression.scoring import (
    ValueEvaluator,
    check_values,
    known_around,
    own_rows,
)
from hgnn_dist.tasks.node_task import NodePredictor, NodeTask
from hgnn_dist.tasks.task import Context, PredictRequest, Scores

HUBER_FROM = 2.0  # standard deviations, beyond which an error counts linearly
FARTHEST = 1e9  # standard deviations; it keeps an outlier's loss within float32
BLIND = 0.1  # the share of examples that see no known value, as on a graph without labels
RIDGE = 1.0  # as much as one more node, at the mean, whose averages say otherwise


class ValueObjective(NodeObjective):
    """An example's targets are its standardised value, and then its flattened `surroundings`.

    Creating it fits the model's scale and its linear guess to the training nodes, so these never
    come from a run that gave the first weights.
    """

    items = fields.NODES["train"]

    def __init__(self, context: Context, model: NodeRegressor) -> None:
        super().__init__(context, model)
        known = Known.of(self.graph)
        self._scale = fit_scale(self.graph, known)
        self._around = known_around(self.graph, self._scale)
        inliers = known.only(self._scale.inside(known.values))
        self._outliers = sum(self.group.all_gather_object(len(known.nodes) - len(inliers.nodes)))
        model.limits.copy_(torch.tensor(self._scale, dtype=torch.float64))
        model.weights.copy_(torch.from_numpy(self._least_squares(inliers)))
        self._fences = self._scale.standardise(np.r_[self._scale.low, self._scale.high]).tolist()

    def _least_squares(self, known: Known) -> np.ndarray:
        averages = own_rows(self._around, known.nodes)[:, 0].double().numpy()
        products = averages.T @ np.c_[averages, self._scale.standardise(known.values)]
        products = np.sum(self.group.all_gather_object(products), axis=0)
        return np.linalg.solve(products[:, :-1] + RIDGE * np.eye(len(REACHES)), products[:, -1])

    def end_epoch(self, val: Scores, warn: Callable[[str], None]) -> dict[str, Scores]:
        if self._outliers:
            warn(
                f"Training labels outside {self._scale.low:.6g} to {self._scale.high:.6g} are "
                f"unlike their neighbours', and count less, as outliers: {self._outliers:,}. Leave "
                "blank any that stand for no value."
            )
        self._outliers = 0
        return {}

    def local_batch(self, items: np.ndarray, count: int, rng: np.random.Generator) -> LocalBatch:
        nodes = items[:, 0]
        values = self._scale.standardise(values_of(self.graph, nodes)).clip(-FARTHEST, FARTHEST)
        keys = np.asarray(self.graph.take_local(fields.KEYS, nodes))
        sighted = abs(uniform_rows(keys, 1, int(rng.integers(2**63)))) >= BLIND
        around = own_rows(self._around, nodes).flatten(1).numpy() * sighted
        return LocalBatch(Examples(items, np.c_[values, around].astype(np.float32)), count)

    def loss(self, batch: NodeBatch) -> Tensor:
        embeddings = self.embed(batch).index_select(0, batch.ends.flatten())
        values, around = batch.targets[:, 0], batch.targets[:, 1:].unflatten(1, (2, -1))
        predicted, (low, high) = self.model(embeddings[:, None], around).sum(1), self._fences
        # An outlier pulls the less, the further it is from the prediction (Cauchy's loss). So a
        # long tail that the features explain is still learned, and a typing error is not.
        losses = torch.where(
            (values < low) | (values > high),
            (predicted - values).square().log1p() / 2,
            huber_loss(predicted, values, "none", HUBER_FROM),
        )
        return losses.sum() / batch.total


class ValuePredictor(NodePredictor):
    @classmethod
    def check_predict(cls, run: RunFolder, request: PredictRequest, store: Store | None) -> None:
        if request.pairs:
            raise InputError(f"{run} predicts numbers; --pairs needs a task=link_prediction run.")
        if request.top:
            raise InputError(f"{run} predicts one number for each node. Leave --top out.")

    @classmethod
    def rests_on_labels(cls, run: RunFolder, config: Config) -> bool:
        return config.data.split_by != "graph"

    def predict(self, request: PredictRequest) -> Iterator[pa.Table]:
        scale = self.model.scale
        table = known_around(self.graph, scale)
        for nodes in self.node_chunks(request.nodes, chunk_rows(self.model.values_per_example)):
            around = table.take(nodes).unflatten(1, (2, -1)).to(self.group.device)
            standard = (
                (self.model(self.rows(nodes[:, None]), around) @ self.model.trust).cpu().numpy()
            )
            columns = {"id": self.ids.of(nodes), "value": scale.restore(standard)}
            yield pa.table(columns | self.ids.type_columns(type=nodes))


class NodeRegression(NodeTask):
    objective = ValueObjective
    evaluator = ValueEvaluator
    predictor = ValuePredictor
    defaults: ClassVar[dict[str, Any]] = {
        "data.columns.numeric_label": True,
        "model.residual": True,
        "train.schedule": "cosine",
    }

    def reads_labels(self, config: Config) -> bool:
        return True

    def add_decoder(self, context: Context, encoder: Encoder) -> NodeRegressor:
        return NodeRegressor(encoder)

    def check_config(self, config: Config) -> None:
        super().check_config(config)
        if config.data.reconstruct:
            raise InputError("data.reconstruct=true needs task=link_prediction.")

    def resolve_config(self, config: Config, store: Store) -> Config:
        check_values(config.data.path, store)
        for split in ("train", "val"):
            if store.count(fields.NODES[split]) == 0:
                raise InputError(f"{config.data.path} has no labelled node in its {split} split.")
        if not config.cluster.sharded:  # or this host may lack partitions, and the workers check
            whole = GraphView(store, fields.NEIGHBOURS["all"], Group())
            check_spread(Known.of(whole).values)
        return super().resolve_config(config, store)

    def data_info(self, config: Config, store: Store) -> DataInfo:
        return replace(super().data_info(config, store), classes=[])

    def advice(self, config: Config, store: Store, metrics: dict[str, Any]) -> str:
        if metrics["val"]["inlier_r2"] > 0.01:
            return ""
        return (
            "The model is no better than the mean on the validation nodes. Their features and "
            "neighbours may say nothing about the label."
        )
