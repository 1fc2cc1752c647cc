"""One rank of `sizing.py`. For each line on stdin it takes some steps, and prints their cost."""

import json
import logging
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import torch
import torch.distributed as dist
from speed.internals import trainer_of

from hgnn_dist.config import settings
from hgnn_dist.distributed.group import Group
from hgnn_dist.inputs.row_requests import RowRequest
from hgnn_dist.store.store import Store
from hgnn_dist.training.allocator import keep_freed_memory
from hgnn_dist.training.meter import Meter
from hgnn_dist.training.trainer import Trainer

SETTLE, TIMED = 4, 16  # steps. Batches are sampled eight at a time


def time_tables(trainer: Trainer, spent: Counter) -> None:
    """Add the CPU time of the work on node tables, which a GPU would leave to the host."""

    def timed(method):
        def call(*arguments):
            spent["table"] -= time.thread_time()
            result = method(*arguments)
            spent["table"] += time.thread_time()
            return result

        return call

    for table in trainer.replica.tables:
        for name in ("send_grads", "reduce_grads", "step"):
            setattr(table, name, timed(getattr(table, name)))
        RowRequest.fetch = timed(RowRequest.fetch)


def main(address: str, rank: str, keys: str) -> None:
    logging.disable(logging.WARNING)
    keep_freed_memory()
    os.environ["GLOO_SOCKET_IFNAME"] = "link0"
    dist.init_process_group("gloo", f"tcp://{address}:29500", world_size=2, rank=int(rank))
    config = settings.build(settings.read_overrides(json.loads(keys)))
    group, store = Group.from_process_group(torch.device("cpu")), Store(Path(config.data.path))
    trainer, spent = trainer_of(config, store, group, Path(tempfile.mkdtemp())), Counter()
    graph, tables = trainer.objective.graph, trainer.replica.tables
    time_tables(trainer, spent)
    meter = Meter(graph, tables)

    def totals() -> dict[str, float]:
        return {
            "step": time.perf_counter(),
            "main": time.thread_time(),
            "background": time.process_time() - time.thread_time(),
            "table": spent["table"],
            "rows": graph.counts["rows"],
            "remote": graph.counts["remote"],
            "ahead_bytes": graph.channel.bytes_sent,
            "table_bytes": graph.group.table_channel.bytes_sent if tables else 0,
        }

    with closing(trainer.objective.batches(0)) as batches:
        upcoming = next(batches)
        for _ in sys.stdin:
            for step in range(SETTLE + TIMED):
                if step == SETTLE:
                    before = totals()
                upcoming = trainer.step(upcoming, meter, batches)
            cost = {name: (total - before[name]) / TIMED for name, total in totals().items()}
            print(
                json.dumps(cost | {"model_bytes": trainer.replica.optimizer.buffer.nbytes}),
                flush=True,
            )
    dist.barrier()


if __name__ == "__main__":
    main(*sys.argv[1:])
