"""What a worker is told, and how it sets about it."""

from pathlib import Path
from typing import Any, NamedTuple

import torch

from hgnn_dist.config import Config
from hgnn_dist.errors import InputError, TrainingError
from hgnn_dist.graph.store import Store
from hgnn_dist.group import Group
from hgnn_dist.run_folder import RunFolder
from hgnn_dist.tasks import TASKS
from hgnn_dist.tasks.inputs import uses_table
from hgnn_dist.training.allocator import keep_freed_memory
from hgnn_dist.training.progress import Report
from hgnn_dist.training.trainer import Trainer


class Job(NamedTuple):
    """Plain values and absolute paths."""

    config: Config
    store: Path
    run: RunFolder
    start: int  # from `RunFolder.begin`


def learned(config: Config, store: Store) -> dict[str, Any]:
    """What a run records of its data."""
    table = config.task != "subgraph_matching" and uses_table(config, store.manifest.num_features)
    return store.summary(config.matching.directed) | {"table": table}


def open_store(path: Path, run: RunFolder, group: Group) -> Store:
    if not all(group.gather(path.is_dir() and run.exists())):
        raise InputError(
            f"not every worker can see {path} and {run}. Put HGNN_DIST_CACHE and output.dir on "
            "storage that all hosts reach by the same name."
        )
    return Store(path)


def run_job(job: Job, group: Group, report: Report) -> None:
    """Train to the end and write metrics.json. Every worker of the group calls this."""
    keep_freed_memory()
    task = TASKS[job.config.task](job.config, open_store(job.store, job.run, group), group)
    try:
        # The caller's random state is left as it was found.
        with torch.random.fork_rng([group.device] if group.device.type == "cuda" else []):
            Trainer(task, job.run, job.start, report).fit()
    except OSError as error:
        raise TrainingError(
            f"{error.strerror or error}, in {job.run} or in the temporary folder. The checkpoints "
            "saved so far are intact."
        ) from error
