"""The scores of predicted numbers, beside those of the mean and of the neighbours' mean."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.graph.graph import SPLITS
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store import fields
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.store.store import Store
from hgnn_dist.store.view import GraphView
from hgnn_dist.tasks.node_regression.known import (
    Known,
    is_numeric,
    neighbours_mean,
    surroundings,
    values_of,
)
from hgnn_dist.tasks.node_regression.model import NodeRegressor
from hgnn_dist.tasks.node_regression.scale import Scale, root_mean_square
from hgnn_dist.tasks.node_task import embed_all, in_chunks
from hgnn_dist.tasks.task import Context, Evaluation, Evaluator, Scores

# From the whole model down to the neighbours' mean alone. Of equally good ones the first is taken.
TRUSTS = np.array([[1, a, a * b] for a in (1, 0.5) for b in np.linspace(1, 0, 6)] + [[1, 0, 0]])
_AROUND: WeakKeyDictionary[GraphView, dict[Scale, RowTable]] = WeakKeyDictionary()


def check_values(name: str, store: Store) -> None:
    """Refuse a store whose labels are not one number a node."""
    manifest = store.manifest
    if store.has(fields.VALUES) or (is_numeric(manifest.classes) and not manifest.several_labels):
        return
    if manifest.classes:
        raise InputError(
            f"{name} has labels that were not read as numbers. Partition its source with "
            "data.columns.numeric_label=true."
        )
    raise InputError(
        f"{name} has no node labels. Add a `label` column of numbers to its nodes file, or name "
        "yours with data.columns.label."
    )


def known_around(graph: GraphView, scale: Scale) -> RowTable:
    """Return every node's flattened `surroundings`. The first call for a graph is collective."""
    tables = _AROUND.setdefault(graph, {})
    if scale not in tables:
        known = Known.of(graph)
        # Held-out graphs have no training node, so a model must not learn to count on any.
        known = known.only(scale.inside(known.values) & (not graph.store.manifest.by_graph))
        rows = surroundings(graph, Known(known.nodes, scale.standardise(known.values))).flatten(1)
        tables[scale] = RowTable([rows], rows.shape[1], graph.bounds, graph.channel)
    return tables[scale]


def own_rows(table: RowTable, nodes: np.ndarray) -> torch.Tensor:
    """Return the [N, 2, reaches] `surroundings` of this worker's nodes, with no exchange."""
    return torch.from_numpy(table.own[nodes - table.nodes.start]).unflatten(1, (2, -1))


def r2(predicted: np.ndarray, actual: np.ndarray) -> float:
    """The share of the variance that is explained. Where there is none, 1 if exact and else 0."""
    offsets = actual - actual[0]
    error, spread = root_mean_square(predicted - actual), root_mean_square(offsets - offsets.mean())
    return 1 - min(error / spread, 1e150) ** 2 if spread else float(error == 0)


def inlier_r2(predicted: np.ndarray, actual: np.ndarray, scale: Scale) -> float:
    """Leave out the outliers, one of which could otherwise decide which epoch is best."""
    inside = scale.inside(actual)
    return r2(predicted[inside], actual[inside]) if inside.any() else r2(predicted, actual)


def score(predicted: np.ndarray, actual: np.ndarray, scale: Scale) -> Scores:
    return {
        "rmse": root_mean_square(predicted - actual),
        "mae": float(abs(predicted - actual).mean()),
        "r2": r2(predicted, actual),
        "inlier_r2": inlier_r2(predicted, actual, scale),
    }


class ValueEvaluator(Evaluator):
    model: NodeRegressor

    def __init__(self, context: Context, model: NodeRegressor) -> None:
        super().__init__(context, model)
        if not context.is_training_data:
            self.splits = (*self.splits, "all")

    @classmethod
    def metric(cls, config: Config, info: DataInfo) -> str:
        return "inlier_r2"

    @classmethod
    def check(cls, config: Config, store: Store, info: DataInfo) -> None:
        check_values(config.data.path, store)

    def validate(self) -> Evaluation:
        return self.evaluate(["val"], fit=True)

    def review(self, baselines: bool) -> Evaluation:
        return self.evaluate(self.splits, thorough=baselines)

    @torch.no_grad()
    def evaluate(
        self, splits: Sequence[str], thorough: bool = False, fit: bool = False
    ) -> Evaluation:
        """`thorough` adds the baselines, and `fit` chooses the model's `trust` first."""
        embeddings, scalars = embed_all(self)
        scale, scores = self.model.scale, dict[str, Any]()
        for split in splits:
            nodes = self._nodes(split)
            outcomes = self.graph.channel.gather(self._outcomes(embeddings, nodes))
            actual, terms = outcomes[:, 0], outcomes[:, 1:]
            if fit:
                self.model.trust.copy_(torch.tensor(self._best_trust(actual, terms)))
            predicted = scale.restore(terms @ self.model.trust.cpu().numpy())
            scores[split] = self._on_rank_zero(predicted, actual)
            if thorough and scores[split]:
                scores.setdefault("baselines", {})[split] = {
                    name: self._on_rank_zero(self.graph.channel.gather(guesses[at]), actual)
                    for name, guesses in self._baselines.items()
                    for at in [nodes - self.graph.nodes.start]
                }
        return Evaluation(scores, scalars, self.model.encoder.curvatures(), embeddings)

    def _nodes(self, split: str) -> np.ndarray:
        names = SPLITS if split == "all" else [split]
        return np.concatenate([self.graph.local(fields.NODES[name])[:, 0] for name in names])

    def _outcomes(self, embeddings: Embeddings, nodes: np.ndarray) -> np.ndarray:
        """Return [N, 4]: the value of each of this worker's nodes, and the model's terms."""
        around, device = known_around(self.graph, self.model.scale), self.group.device
        parts = [np.empty((0, 3))]
        for some in in_chunks(nodes, chunk_rows(self.model.values_per_example)):
            rows = torch.from_numpy(embeddings.table.own[some[:, None] - self.graph.nodes.start])
            terms = self.model(rows.to(device), own_rows(around, some).to(device))
            parts.append(terms.cpu().numpy())
        return np.c_[values_of(self.graph, nodes), np.concatenate(parts)]

    def _best_trust(self, actual: np.ndarray, terms: np.ndarray) -> np.ndarray:
        scale = self.model.scale

        def skill(trust: np.ndarray) -> float:
            return inlier_r2(scale.restore(terms @ trust), actual, scale)

        return self.group.broadcast_object(max(TRUSTS, key=skill) if len(actual) else TRUSTS[0])

    def _on_rank_zero(self, predicted: np.ndarray, actual: np.ndarray) -> Scores:
        scale = self.model.scale
        return self.group.broadcast_object(score(predicted, actual, scale) if len(actual) else {})

    @cached_property
    def _baselines(self) -> dict[str, np.ndarray]:
        """Each baseline's answer for this worker's nodes. Like the model, they skip outliers."""
        known, scale = Known.of(self.graph), self.model.scale
        known = known.only(scale.inside(known.values))
        near = neighbours_mean(self.graph, Known(known.nodes, scale.standardise(known.values)), 0.0)
        return {"mean": np.full(len(near), scale.mean), "neighbours_mean": scale.restore(near)}
