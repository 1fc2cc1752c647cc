"""The entry point of a worker that answers from a trained run."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from hgnn_dist.config.schema import Config
from hgnn_dist.distributed.group import Group, MessageCallback
from hgnn_dist.inputs.sharded_embedding import tables_of
from hgnn_dist.runs.checkpoint import best_weights
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.tasks.task import Context, Evaluator, Predictor, Task, task_for
from hgnn_dist.training.checkpointer import Checkpointer
from hgnn_dist.training.job import open_store


class LoadedRun(NamedTuple):
    """A run's model with its best weights, on one worker. It has no objective or optimiser."""

    task: Task
    context: Context
    model: nn.Module

    def evaluator(self) -> Evaluator:
        return self.task.evaluator(self.context, self.model)

    def predictor(self) -> Predictor:
        return self.task.predictor(self.context, self.model)


class Request(NamedTuple):
    """What the driver sends to each worker.

    Attributes:
        question: Is called on every worker. Rank 0's result goes back to the driver.
        all_edges: Whether the edges that were held out in training carry messages too.
    """

    config: Config
    store: Path
    run: RunFolder
    question: Callable[[LoadedRun], Any]
    all_edges: bool


class Reply(NamedTuple):
    answer: Any


def serve(request: Request, group: Group, send: MessageCallback) -> None:
    """Load the run and answer. Rank 0 sends the driver any warnings as text, then a `Reply`."""
    config, run, task = request.config, request.run, task_for(request.config)
    send = send if group.rank == 0 else lambda message: None
    store = open_store(request.store, run, group)
    context = task.open(config, run.data_info(), store, group, request.all_edges)
    # The split that it was trained with decides which parts a model has, whatever this graph's is.
    data = config.data.model_copy(update={"split_by": run.saved_settings()["data.split_by"].value})
    trained = replace(context, config=config.model_copy(update={"data": data}))
    with torch.random.fork_rng([]):
        model = task.build_model(trained)
    for table in tables_of(model):
        table.use_best()
    saved = Checkpointer(run, group, tables_of(model)).restore(send)
    assert saved is not None
    model.load_state_dict(best_weights(run, saved))
    with torch.no_grad():
        send(Reply(request.question(LoadedRun(task, context, model.to(group.device).eval()))))
    group.barrier()
