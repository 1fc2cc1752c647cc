"""Scoring a model during a run, and writing all that the run leaves in its folder."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn

from hgnn_dist import kernels
from hgnn_dist.distributed.progress import Report
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.evaluation.sample import sample_embeddings
from hgnn_dist.inputs.sharded_embedding import tables_of
from hgnn_dist.io.formats import METRICS
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.tasks.task import Context, Scores, task_for
from hgnn_dist.training.checkpointer import Checkpointer
from hgnn_dist.training.history import History
from hgnn_dist.training.meter import WORKER_PHASES, peak_memory_mb
from hgnn_dist.training.tensorboard_writer import TensorBoardWriter

NODES_SHOWN = 10_000  # the projector samples anything larger itself


def _kernels(context: Context, device: torch.device) -> str:
    """Name the operators that this worker uses."""
    here = torch.empty(0, device=device)
    if kernels.operators(context.config.model.kernels, here) is kernels.reference:
        return "reference"
    return "triton" if here.is_cuda else "numba"


def to_host(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copy tensors to the CPU. A view of a flat buffer would be saved with all of that buffer."""
    return {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}


class Recorder:
    """Keeps the history, the best weights, the checkpoints, TensorBoard and metrics.json.

    Creating one loads the run's newest checkpoint, if it has any, into the model. Every worker
    makes the same calls, and rank 0 does the writing.

    Attributes:
        restored: The content of that checkpoint, or None.
        report: Passes progress and warnings to the driver. It does nothing on other ranks.
    """

    def __init__(
        self, context: Context, model: nn.Module, run: RunFolder, start: int, report: Report
    ) -> None:
        self._context, self._model, self._run, self._start = context, model, run, start
        self._group, self._tables = context.graph.group, tables_of(model)
        self.is_rank_zero = self._group.rank == 0
        self.report = report if self.is_rank_zero else lambda message: None
        self._evaluator = task_for(context.config).evaluator(context, model)
        self.metric = self._evaluator.metric(context.config, context.info)
        self._checkpointer = Checkpointer(run, self._group, self._tables)
        self.history, logged = History(), (0, 0)
        self._best: dict[str, Tensor] = {}
        self.restored = saved = self._checkpointer.restore(self.report)
        if saved:
            model.load_state_dict(saved["model"])
            self.history, logged = History(**saved["history"]), saved["curves"]
            self._best = saved["best_model"]
        self._check_current()
        folder = run.tensorboard if self.is_rank_zero else None
        self.tensorboard = TensorBoardWriter(folder, logged, self.history.steps + 1)
        self.tensorboard.add_settings(self.history.steps + 1, context.config)
        if self._group.size > 1:
            charts = {phase: f"workers/{phase}/.*" for phase in WORKER_PHASES}
            self.tensorboard.add_charts(self.history.steps + 1, "Seconds of each worker", charts)

    def _check_current(self) -> None:
        if self.is_rank_zero:
            self._run.check_current(self._start)

    def validate(self) -> Scores:
        """Score the validation split, and keep the weights if they are the best so far."""
        history = self.history
        scores, scalars, curvatures, _ = self._evaluator.validate()
        history.val_history.append(scores["val"][self.metric])
        history.curvature_history.append(list(curvatures))
        if history.best_epoch == len(history.val_history):
            self._best = to_host(self._model.state_dict())
            for table in self._tables:
                table.best.copy_(table.points)
        by_layer = {f"layer_{depth}": k for depth, k in enumerate(curvatures, 1)}
        self.tensorboard.add(history.steps, scores)
        self.tensorboard.add(history.steps, {**scalars, "curvature": by_layer})
        return scores["val"]

    def save(self, training_state: dict[str, Any]) -> None:
        """Write a checkpoint, which also holds the trainer's own `training_state`."""
        self._check_current()
        weights = to_host(self._model.state_dict())
        # A tensor that is listed twice is saved once, which matters for a hierarchy's points.
        weights |= {name: it for name, it in self._best.items() if it.equal(weights[name])}
        content = {
            "model": weights,
            "best_model": self._best,
            "history": asdict(self.history),
            "curves": self.tensorboard.flush(),
        }
        self._checkpointer.save(content | training_state, self._start)

    def finish(self) -> None:
        """Load the best weights, score them and write metrics.json. Only this sees test data."""
        history, group, graph = self.history, self._group, self._context.graph
        graph_bytes = graph.bytes_held()
        self._model.load_state_dict(self._best)
        for table in self._tables:
            table.use_best()
        scores, _, _, embeddings = self._evaluator.conclude()
        fitted = to_host(self._model.state_dict())
        if not all(it.equal(self._best[name]) for name, it in fitted.items()):
            self._checkpointer.amend({"best_model": fitted}, self._start)
        self.tensorboard.add(history.steps, {"test": scores["test"]})
        metrics = {
            "task": self._context.config.task,
            **scores,
            "epochs": history.epochs,
            "best_epoch": min(history.best_epoch, history.epochs),
            "curvatures": history.curvature_history[-1],
            "workers": group.size,
            "device": group.device.type,
            "kernels": group.all_gather_object(_kernels(self._context, group.device)),
            "restarts": self._start - 1,
            "edge_cut": graph.store.manifest.edge_cut,
            "graph_bytes": group.all_gather_object(graph_bytes),
            "peak_memory_mb": group.all_gather_object(peak_memory_mb()),
            **asdict(history),
        }
        self._check_current()
        if self.is_rank_zero:
            self.tensorboard.flush()
            for name, content in task_for(self._context.config).files(self._model).items():
                (self._run.path / name).write_bytes(content)
            METRICS.write_json(self._run.metrics, metrics)
        if embeddings and self._context.config.output.pictures:
            self._draw(embeddings)

    def _draw(self, embeddings: Embeddings) -> None:
        """Give TensorBoard a picture of the embeddings, and the files of its projector."""
        sample = sample_embeddings(embeddings, self._context.graph, NODES_SHOWN)
        if not self.is_rank_zero:
            return
        from hgnn_dist.plots.embeddings import (  # slow to import
            draw_embeddings,
            image_bytes,
            projector_files,
        )

        config, store = self._context.config, self._context.graph.store
        if task_for(config).drawn_as_tree:
            from hgnn_dist.plots.scene import hierarchy_scene
            from hgnn_dist.plots.tree import tree

            figure = tree(hierarchy_scene(store, config.data.path), self._run.name)
        else:
            figure = draw_embeddings(sample, self._run.name)
        width, height = (int(side) for side in figure.bbox.size)
        self.tensorboard.add_image(
            self.history.steps, "embeddings/disk", image_bytes(figure), width, height
        )
        self.tensorboard.flush()
        for name, content in projector_files(sample).items():
            (self._run.tensorboard / name).write_bytes(content)
