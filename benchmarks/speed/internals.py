"""What the benchmarks need of training beyond the public functions."""

import itertools
from collections.abc import Callable, Generator
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import Tensor

import hgnn_dist
from hgnn_dist.config.schema import Config, DataConfig
from hgnn_dist.datasets.source import Source
from hgnn_dist.distributed.group import Group
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store import features
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.task import task_for
from hgnn_dist.training.job import Job, build_model
from hgnn_dist.training.meter import PHASES, Meter
from hgnn_dist.training.recorder import Recorder
from hgnn_dist.training.trainer import Trainer
from speed.measure import Stepper, Steps
from speed.setting import Setting


class Batch(NamedTuple):
    """For a peer."""

    rows: Tensor  # dense features
    blocks: list[Any]
    ends: Tensor | None  # [examples, 1 or 2] rows of the output, or None for each row in turn
    targets: Tensor


Batches = Generator[Batch, None, None]


@cache
def store_of(data: DataConfig, workers: int = 1) -> Store:
    return store_for(Source(data), workers)


@cache
def dense_store_of(data: DataConfig, setting: Setting) -> Store:
    """The same graph, split and feature values, with every zero written out."""
    if not isinstance(store_of(data).part(0).rows("features"), Ragged):
        return store_of(data)
    with patch.object(features, "SPARSE_BELOW", 0):
        made = hgnn_dist.partition(data.path, 1, setting.folder(), Source(data).settings)
    return Store(Path(made["store_dir"]))


def objective_of(config: Config, store: Store, device: torch.device) -> Any:
    job = Job(config, store.path, RunFolder.at("."), 1)  # building a model opens no run folder
    return task_for(config).objective(*build_model(job, store, Group(device=device)))


def trainer_of(config: Config, store: Store, group: Group, folder: Path) -> Trainer:
    """`folder` is empty, and this worker's own."""
    task, run = task_for(config), RunFolder.at(folder)
    context, model = build_model(Job(config, store.path, run, 1), store, group)
    with run.claim(config, context.info, task.evaluator.metric(config, context.info)):
        recorder = Recorder(context, model, run, run.begin(), lambda _: None)
    return Trainer(task.build_objective(context, model), recorder)


def trainer_steps(config: Config, setting: Setting) -> Stepper:
    """Steps of the real trainer, sampling included. Each call starts an epoch."""
    group = Group(device=setting.device)
    trainer = trainer_of(config, store_of(config.data), group, setting.folder())
    objective, epochs = trainer.objective, itertools.count()

    def steps() -> Steps:
        for epoch in epochs:
            meter = Meter(objective.graph, trainer.replica.tables)
            with closing(objective.batches(epoch)) as batches:
                for batch in batches:
                    trainer.step(batch, meter)
                    trainer.collect_results(trainer.lag)
                    yield

    return Stepper(steps, objective.batches_per_call)


def our_batches(config: Config, store: Store, setting: Setting) -> Callable[[int], Batches]:
    """An epoch as the trainer would get it, by its number."""
    objective = objective_of(config, store, setting.device)

    def epoch(number: int) -> Batches:
        with closing(objective.batches(number)) as batches:
            for batch in batches:
                yield Batch(batch.inputs.features, batch.blocks, batch.ends, batch.targets)

    return epoch


def pairs_in_epoch(config: Config) -> int:
    """Of subgraph matching's first epoch. A neighbourhood gives up to four."""
    objective = objective_of(config, store_of(config.data), torch.device("cpu"))
    return sum(len(batch.positive) for batch in objective.batches(0))


def _log_of(run: str) -> EventAccumulator:
    events = EventAccumulator(f"{run}/tensorboard", {"scalars": 0}, purge_orphaned_data=False)
    return events.Reload()


def phase_seconds(run: str) -> dict[str, list[float]]:
    """Each epoch's seconds in each phase, from the run's TensorBoard log."""
    events = _log_of(run)
    return {phase: [at.value for at in events.Scalars(f"seconds/{phase}")] for phase in PHASES}


def epoch_times(run: str) -> tuple[np.ndarray, np.ndarray]:
    """When each epoch was logged, by `time.time`, and the seconds that its steps took."""
    logged = [at.wall_time for at in _log_of(run).Scalars("train/loss")]
    return np.array(logged), np.sum(list(phase_seconds(run).values()), axis=0)
