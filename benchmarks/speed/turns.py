"""The arrangements of `workers.py` without Ray, taking turns by the epoch in two processes.

A shared machine's speed drifts within seconds, which whole commands cannot follow.
"""

import logging
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

from hgnn_dist.distributed.group import Group
from hgnn_dist.training.allocator import keep_freed_memory
from hgnn_dist.training.history import Epoch
from speed.internals import store_of, trainer_of
from speed.setting import Keys, Setting, config_of

ROUNDS = 20


def rates(config: Path, jobs: dict[str, Keys], setting: Setting) -> list[dict[str, float]]:
    """Return for each round the epochs a second of each job, summed over its runs."""
    results = torch.multiprocessing.get_context("spawn").SimpleQueue()
    torch.multiprocessing.spawn(_rank, (config, jobs, setting, setting.folder(), results), 2)
    return results.get()


def _rank(rank: int, file: Path, jobs: dict[str, Keys], setting: Setting, meeting, results) -> None:
    os.sched_setaffinity(0, [setting.cores[rank]])
    logging.disable(logging.WARNING)
    keep_freed_memory()
    dist.init_process_group("gloo", f"file://{meeting}/ranks", world_size=2, rank=rank)
    both, trainers = Group.from_process_group(setting.device), {}
    for name, keys in jobs.items():
        config = config_of(
            keys | {"train.epochs": ROUNDS + 1, "train.checkpoint_seconds": 1e6}, file
        )
        group = both if config.cluster.workers == 2 else Group()
        trainers[name] = trainer_of(
            config, store_of(config.data, group.size), group, setting.folder()
        )
    rounds = [{} for _ in range(ROUNDS + 1)]
    for found in rounds:
        for name, trainer in trainers.items():
            both.barrier()
            start = time.perf_counter()
            trainer.train_epoch()
            rate = 1 / (time.perf_counter() - start) / trainer.group.size
            trainer.history.add(trainer.epoch, 0)
            trainer.epoch, found[name] = Epoch(), sum(both.all_gather_object(rate))
    if rank == 0:
        results.put(rounds[1:])
