"""Check the model of docs/sizing.md on two nodes with a throttled link, and apply it to GPUs.

The model is given the times and bytes of the unthrottled run alone. It needs root and two idle
cores, and takes about five minutes.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from report import say, table
from two_nodes import HEAD, obstacle, two_nodes

import hgnn_dist

NODES, DEGREE, WIDTH, SEEDS = 400_000, 20, 128, 1024
JOB = {
    "model.dim": WIDTH,
    "model.dropout": 0,
    "sampler.fanouts": 10,
    "train.batch_size": 2 * SEEDS,
    "cluster.sharded": True,
    "cluster.halo_cache": 0,
}
INPUTS = {"Features": {}, "Node table": {"model.inputs": "table"}}
RATES = (100e6, 50e6, 20e6)  # bytes a second
PAYLOAD = 1448 / 1514  # of a full Ethernet frame of TCP
# The example of the sizing page.
LARGE_NODES, LARGE_ROWS, LARGE_REMOTE, GPUS_PER_HOST = 100e6, SEEDS * 11 * 11, 0.5, 8
GPU_SECONDS = 0.01  # assumed for the model's forward and backward pass


class Cost(NamedTuple):
    """Of one worker in one step, in CPU seconds, input rows and bytes sent."""

    step: float  # by the clock
    main: float
    background: float
    table: float  # a part of `main`
    rows: float
    remote: float
    ahead_bytes: float  # neighbours, features and requests
    table_bytes: float  # half are rows, and half their gradients
    model_bytes: float


def step_seconds(cost: Cost, workers: int, nodes: float, rate: float, one_core: bool) -> float:
    """The model. `rate` is the bytes a second that one worker can send."""
    changed = 1 - math.exp(-workers * cost.rows / nodes)  # by the step before, so not sent early
    all_reduce = 2 * cost.model_bytes * (workers - 1) / workers
    return max(
        cost.main + (cost.table_bytes * (1 + changed) / 2 + all_reduce) / rate,
        cost.background + cost.ahead_bytes / rate,
        (cost.ahead_bytes + cost.table_bytes + all_reduce) / rate,
        one_core * (cost.main + cost.background),
    )


def write_store(folder: Path) -> Path:
    rng = np.random.default_rng(0)
    src, dst = rng.integers(NODES, size=(2, NODES * DEGREE // 2))
    pq.write_table(pa.table({"src": src, "dst": dst}), folder / "edges.parquet")
    features = pa.FixedSizeListArray.from_arrays(rng.random(NODES * WIDTH, np.float32), WIDTH)
    nodes = {"id": np.arange(NODES), "label": rng.integers(10, size=NODES), "features": features}
    pq.write_table(pa.table(nodes), folder / "nodes.parquet")
    keys = {"data.partitioner": "stream", "data.node_split": [0.8, 0.1, 0.1]}
    return Path(hgnn_dist.partition(folder, 2, folder / "store", keys)["store_dir"])


def measure(keys: dict) -> list[Cost]:
    """Return the two workers' mean cost with a free link, at each of RATES, and free again."""
    script, pipes = Path(__file__).with_name("sizing_worker.py"), subprocess.PIPE
    with two_nodes(sorted(os.sched_getaffinity(0))[:2], start=False) as cluster:
        ranks = [
            host.start(
                [sys.executable, script, HEAD, rank, json.dumps(keys)], stdin=pipes, stdout=pipes
            )
            for rank, host in enumerate((cluster.head, cluster.second))
        ]
        costs = []
        for rate in (None, *RATES, None):
            cluster.throttle(rate)
            for rank in ranks:
                print(file=rank.stdin, flush=True)
            both = [Cost(**json.loads(rank.stdout.readline())) for rank in ranks]
            costs.append(Cost(*map(mean, zip(*both, strict=True))))
    return costs


def on_gpus(cost: Cost) -> Cost:
    """Scale a measured cost to the large example, and move the model's part to a GPU."""
    rows, remote = LARGE_ROWS / cost.rows, LARGE_ROWS * LARGE_REMOTE / cost.remote
    return cost._replace(
        main=GPU_SECONDS + cost.table * rows,
        background=cost.background * rows,
        rows=LARGE_ROWS,
        ahead_bytes=cost.ahead_bytes * remote,
        table_bytes=cost.table_bytes * remote,
    )


def report(name: str, first: Cost, *throttled: Cost, last: Cost) -> None:
    free = Cost(*map(mean, zip(first, last, strict=True)))
    say(f"{name}: " + ", ".join(f"{key} {value:.3g}" for key, value in free._asdict().items()))
    rows = []
    for rate, cost in zip((math.inf, *RATES), (free, *throttled), strict=True):
        model = step_seconds(free, 2, NODES, rate * PAYLOAD, one_core=True)
        times = f"{1e3 * model:.0f}", f"{1e3 * cost.step:.0f}", f"{model / cost.step:.2f}"
        rows.append([f"{rate / 1e6:.0f}", *times, f"{1e3 * (cost.main + cost.background):.0f}"])
    table(["Link (MB/s)", "Model (ms)", "Measured (ms)", "Model / measured", "CPU (ms)"], rows)
    rows = []
    for gpus, gigabits in ((8, math.inf), (64, 100), (64, 10)):
        leaving = max(1, gpus - GPUS_PER_HOST) / (gpus - 1)
        rate = gigabits * 1e9 / 8 * PAYLOAD / GPUS_PER_HOST / leaving
        seconds = step_seconds(on_gpus(free), gpus, LARGE_NODES, rate, one_core=False)
        rows.append([gpus, gigabits, f"{1e3 * seconds:.0f}", f"{gpus * SEEDS / seconds:,.0f}"])
    table(["GPUs", "Gbit/s of a host", "Step (ms)", "Seed nodes a second"], rows)


def main() -> None:
    if reason := obstacle():
        raise SystemExit(reason)
    with tempfile.TemporaryDirectory() as folder:
        store = write_store(Path(folder))
        for name, keys in INPUTS.items():
            *costs, last = measure({**JOB, **keys, "data.path": str(store)})
            report(name, *costs, last=last)


if __name__ == "__main__":
    main()
