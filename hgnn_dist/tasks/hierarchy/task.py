"""The task: which graphs and settings it takes, how its points are made, and their scores."""

import logging
from collections.abc import Sequence

import torch

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.hierarchy.embedding import embed
from hgnn_dist.hierarchy.scores import Probes, draw_probes, score
from hgnn_dist.hierarchy.stored import StoredHierarchy
from hgnn_dist.nn.encoder import EncoderConfig
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.hierarchy.model import HierarchyModel, stored_hierarchy
from hgnn_dist.tasks.hierarchy.predictor import HierarchyPredictor
from hgnn_dist.tasks.task import Context, Evaluation, Evaluator, Task

log = logging.getLogger(__name__)

DEFAULT_DIM = 16


def probes_of(context: Context) -> dict[str, Probes]:
    hierarchy = context.shared(stored_hierarchy).hierarchy
    return draw_probes(hierarchy.neighbours, context.config.data.split_seed)


class HierarchyEvaluator(Evaluator):
    @classmethod
    def metric(cls, info: DataInfo) -> str:
        return "map"

    def evaluate(self, splits: Sequence[str], thorough: bool = False) -> Evaluation:
        points, probes = self.model.points(), probes_of(self.context)
        neighbours = self.context.shared(stored_hierarchy).hierarchy.neighbours
        scores = {split: score(points, neighbours, probes[split]) for split in splits}
        radius = {"mean": float(points.radii.mean()), "max": float(points.radii.max())}
        embeddings = self.model.embeddings(self.context) if thorough else None
        return Evaluation(scores, {"radius": radius}, (), embeddings)


class HierarchyTask(Task):
    objective = None
    evaluator = HierarchyEvaluator
    predictor = HierarchyPredictor
    default_model = "hgcn"
    model_config = EncoderConfig

    def build_model(self, context: Context) -> HierarchyModel:
        return HierarchyModel(context)

    def initialise(self, context: Context, model: HierarchyModel) -> None:
        hierarchy, dim = context.shared(stored_hierarchy).hierarchy, context.config.model.dim
        points = embed(hierarchy, dim, model.hyperbolic, probes_of(context)["val"])
        model.tangents.copy_(torch.from_numpy(points.tangents()))
        context.graph.group.broadcast(model.tangents)  # hosts may round differently

    def check_config(self, config: Config) -> None:
        if config.cluster.sharded:
            raise InputError(
                "task=hierarchy holds all edges on each worker, so not with cluster.sharded."
            )
        if config.model.dim < 2:
            raise InputError("task=hierarchy needs model.dim of at least 2.")
        super().check_config(config)

    def resolve_config(self, config: Config, store: Store) -> Config:
        for note in StoredHierarchy.of(store, config.data.path).notes:
            log.warning(note)
        if "dim" in config.model.model_fields_set:
            return config
        return config.model_copy(
            update={"model": config.model.model_copy(update={"dim": DEFAULT_DIM})}
        )
