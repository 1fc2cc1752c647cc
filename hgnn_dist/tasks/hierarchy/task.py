"""The task: which graphs and settings it takes, how its points are made, and their scores."""

import io
import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from hgnn_dist.config.schema import Config
from hgnn_dist.distributed.progress import Report
from hgnn_dist.errors import InputError
from hgnn_dist.hierarchy import is_a
from hgnn_dist.hierarchy.embedding import embed
from hgnn_dist.hierarchy.placement.held_out import Split
from hgnn_dist.hierarchy.scores import Probes, draw_probes, score
from hgnn_dist.hierarchy.stored import StoredHierarchy
from hgnn_dist.hierarchy.structure import Hierarchy
from hgnn_dist.nn.encoder import EncoderConfig
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.hierarchy.model import HierarchyModel, stored_hierarchy
from hgnn_dist.tasks.hierarchy.placement import PlacementObjective, PlacementScorer, split_of
from hgnn_dist.tasks.hierarchy.predictor import HierarchyPredictor
from hgnn_dist.tasks.task import Context, Evaluation, Evaluator, Scores, Task

log = logging.getLogger(__name__)

DEFAULT_DIM = 16
RANKER_DEFAULTS = {"batch_size": 32, "lr": 0.005, "schedule": "cosine"}
RANKER_STEPS, RANKER_EPOCHS = 2000, (4, 12)  # by default so many steps, within these epochs


def probes_of(context: Context) -> dict[str, Probes]:
    return context.shared(_probes, context.shared(stored_hierarchy).hierarchy)


def _probes(
    config: Config, info: DataInfo, store: Store, hierarchy: Hierarchy
) -> dict[str, Probes]:
    return draw_probes(hierarchy.neighbours, config.data.split_seed)


class HierarchyEvaluator(Evaluator):
    def __init__(self, context: Context, model: HierarchyModel) -> None:
        super().__init__(context, model)
        self._placement = PlacementScorer(context, model.ranker) if model.ranker else None
        self._of_points: dict[str, Scores] = {}  # training the ranker moves no point

    @classmethod
    def metric(cls, info: DataInfo) -> str:
        return "placement_likelihood" if info.num_features else "map"

    def validate(self) -> Evaluation:
        if self._placement:
            self._placement.calibrate()
        return super().validate()

    def evaluate(self, splits: Sequence[str], thorough: bool = False) -> Evaluation:
        points, scores = self.model.points(), {}
        hierarchy, seed = (
            self.context.shared(stored_hierarchy).hierarchy,
            self.config.data.split_seed,
        )
        for split in splits:
            if split not in self._of_points:
                found = score(points, hierarchy.neighbours, probes_of(self.context)[split])
                f1 = is_a.held_back_f1(points, hierarchy, self.model.is_a(), seed, split)
                self._of_points[split] = found | {"is_a_f1": f1}
            placed = self._placement.scores(split) if self._placement else {}
            scores[split] = self._of_points[split] | placed
        radius = {"mean": float(points.radii.mean()), "max": float(points.radii.max())}
        embeddings = self.model.embeddings(self.context) if thorough else None
        return Evaluation(scores, {"radius": radius}, (), embeddings)


class HierarchyTask(Task):
    objective = PlacementObjective
    evaluator = HierarchyEvaluator
    predictor = HierarchyPredictor
    default_model = "hgcn"
    model_config = EncoderConfig
    keys = ("train.placement",)
    drawn_as_tree = True

    def takes_steps(self, info: DataInfo) -> bool:
        return info.num_features > 0

    def build_model(self, context: Context) -> HierarchyModel:
        return HierarchyModel(context)

    def initialise(self, context: Context, model: HierarchyModel, report: Report) -> None:
        config, group = context.config, context.graph.group
        hierarchy, probes = context.shared(stored_hierarchy).hierarchy, probes_of(context)["val"]
        points = embed(
            hierarchy, config.model.dim, model.hyperbolic, probes, group, config.train.seed, report
        )
        model.tangents.copy_(torch.from_numpy(points.tangents()))
        for name, array in is_a.fit(points, hierarchy, config.train.seed)._asdict().items():
            model.get_buffer(f"is_a_{name}").copy_(torch.from_numpy(array))
        for buffer in model.buffers(recurse=False):
            group.broadcast(buffer)  # hosts may round differently

    def files(self, model: HierarchyModel) -> dict[str, bytes]:
        np.savez(content := io.BytesIO(), version=1, **model.is_a()._asdict())
        return {"is_a.npz": content.getvalue()}

    def check_config(self, config: Config) -> None:
        if config.cluster.sharded:
            raise InputError(
                "task=hierarchy holds all edges on each worker, so not with cluster.sharded."
            )
        if config.model.dim < 2:
            raise InputError("task=hierarchy needs model.dim of at least 2.")
        super().check_config(config)

    def resolve_config(self, config: Config, store: Store) -> Config:
        stored = StoredHierarchy.of(store, config.data.path)
        for note in stored.notes:
            log.warning(note)
        if config.train.placement and store.manifest.num_features:
            config = _with_ranker_defaults(config, split_of(config, store, stored))
        if "dim" in config.model.model_fields_set:
            return config
        return config.model_copy(
            update={"model": config.model.model_copy(update={"dim": DEFAULT_DIM})}
        )

    def data_info(self, config: Config, store: Store) -> DataInfo:
        """Record no features if there is to be no ranker, since nothing else reads them."""
        info = super().data_info(config, store)
        return info if config.train.placement else replace(info, num_features=0)


def _with_ranker_defaults(config: Config, split: Split) -> Config:
    """Fill in the `train.*` keys that the user has not set, or turn off what cannot be trained."""
    train = config.train
    if not all(map(len, split)):
        log.warning("Too few leaves to train, validate and test placing, so the run cannot place.")
        return config.model_copy(update={"train": train.model_copy(update={"placement": False})})
    unset = {key: it for key, it in RANKER_DEFAULTS.items() if key not in train.model_fields_set}
    train, (fewest, most) = train.model_copy(update=unset), RANKER_EPOCHS
    if "epochs" not in train.model_fields_set:
        epochs = RANKER_STEPS // math.ceil(len(split.train) / train.batch_size)
        train = train.model_copy(update={"epochs": min(max(epochs, fewest), most)})
    return config.model_copy(update={"train": train})
