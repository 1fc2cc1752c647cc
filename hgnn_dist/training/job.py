"""The entry point of a training worker."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

from hgnn_dist.config.schema import Config
from hgnn_dist.distributed.group import Group
from hgnn_dist.distributed.progress import Report
from hgnn_dist.errors import InputError, TrainingError
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.task import Context, task_for
from hgnn_dist.training.allocator import keep_freed_memory
from hgnn_dist.training.memory import naming_keys
from hgnn_dist.training.recorder import Recorder
from hgnn_dist.training.trainer import Trainer
from hgnn_dist.training.warm_start import warm_start


class Job(NamedTuple):
    """What the driver sends to each worker.

    Attributes:
        store: The absolute path of the partitioned graph.
        start: The number of this start of the workers, from `RunFolder.begin`.
        earlier: The run of `train.init_from`. That key lacks any password of its address.
    """

    config: Config
    store: Path
    run: RunFolder
    start: int
    earlier: RunFolder | None = None


def open_store(path: Path, run: RunFolder, group: Group) -> Store:
    """Open the store, once every worker has confirmed that it sees it and the run folder."""
    if not all(group.all_gather_object(path.is_dir() and run.exists())):
        raise InputError(
            f"not every worker can see {path} and {run}. Put HGNN_DIST_CACHE and output.dir on "
            "storage that all hosts reach by the same name."
        )
    return Store(path)


def run_job(job: Job, group: Group, report: Report) -> None:
    """Train to the end and write metrics.json. Every worker of the group calls this."""
    keep_freed_memory()
    store = open_store(job.store, job.run, group)
    try:
        # The caller's random state is left as it was found.
        devices = [group.device] if group.device.type == "cuda" else []
        with naming_keys(job.config), torch.random.fork_rng(devices):
            _train(job, store, group, report)
    except OSError as error:
        place = error.filename or f"{job.run} or in the temporary folder"
        raise TrainingError(
            f"{error.strerror or error}, in {place}. The checkpoints saved so far are intact."
        ) from error


def build_model(job: Job, store: Store, group: Group) -> tuple[Context, nn.Module]:
    """Open the graph and build the model with its first weights, on the worker's device."""
    task = task_for(job.config)
    context = task.open(job.config, task.data_info(job.config, store), store, group)
    torch.manual_seed(job.config.train.seed)
    return context, task.build_model(context).to(group.device)


def _train(job: Job, store: Store, group: Group, report: Report) -> nn.Module:
    """Train or resume a run, and return its model with the best epoch's weights."""
    task = task_for(job.config)
    context, model = build_model(job, store, group)
    pretraining = task.pretraining(job.config, store)
    # Once the run has a checkpoint of its own, that holds all that it needs.
    if not group.broadcast_object(group.rank == 0 and job.run.checkpoints.numbers()):
        for warning in task.warnings(context):
            if group.rank == 0:
                report(warning)
        if job.earlier:
            warm_start(context, model, job.earlier, report)
        else:
            task.initialise(context, model, report)
        if pretraining:
            task.start_from(model, _pretrain(job, pretraining, store, group, report))
    recorder = Recorder(context, model, job.run, job.start, report)
    if task.objective and task.takes_steps(context.info):
        Trainer(task.build_objective(context, model), recorder).fit()
    elif not recorder.restored:
        recorder.validate()
        recorder.save({})
    recorder.finish()
    return model


def _pretrain(job: Job, config: Config, store: Store, group: Group, report: Report) -> nn.Module:
    """Train the inner run, which shares the outer one's lock and its count of starts."""
    run, task = job.run.pretraining, task_for(config)
    if group.rank == 0:
        job.run.check_current(job.start)
        info = task.data_info(config, store)
        recorded = config.model_copy(update={"data": job.run.saved_config().data})
        run.write_record(recorded, info, task.evaluator.metric(config, info), job.start)
    group.barrier()
    earlier = job.earlier
    if earlier and earlier.pretraining.checkpoints.numbers():
        earlier = earlier.pretraining
    return _train(job._replace(config=config, run=run, earlier=earlier), store, group, report)
