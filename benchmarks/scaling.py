"""How the cost of a seed grows with the graph, and what sharding saves and costs.

Each row is the `hgnn-dist` command on a generated tree, in processes of its own. Several workers
are started by torchrun. Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TORCHRUN = ["-m", "torch.distributed.run", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
SEEDS_TIMED = 300_000  # at least, so that small graphs run for several epochs


def command(*words: object, workers: int = 1) -> tuple[float, float]:
    """Seconds, and the peak resident MiB of the largest process."""
    launcher = [*TORCHRUN, "--local-addr=127.0.0.1", f"--nproc-per-node={workers}"]
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *launcher * (workers > 1), "-m", "hgnn_dist", *map(str, words)],
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(errors[-2000:])
    return time.perf_counter() - start, usage.ru_maxrss / 2**10


def train(store: Path, seeds: int, workers: int, sharded: bool, given: list[str]) -> dict:
    with tempfile.TemporaryDirectory() as run:
        words = [f"data.path={store}", f"output.dir={run}", f"cluster.sharded={sharded}"]
        epochs = -(-SEEDS_TIMED // seeds)
        command("train", *words, f"train.epochs={epochs}", *given, workers=workers)
        metrics = json.loads(Path(run, "metrics.json").read_text())
    return metrics | {"seed_us": 1e6 * sum(metrics["epoch_seconds"]) / (epochs * seeds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[10**5, 10**6, 10**7])
    parser.add_argument("--data", help="a source with labels, in place of the generated trees")
    parser.add_argument("--modes", nargs="+", default=["1", "2-sharded"], help="as in 2, 4-sharded")
    parser.add_argument("--set", nargs="*", default=[], metavar="key=value", help="for training")
    arguments = parser.parse_args()
    sources = [["sir", f"data.sir.nodes={nodes}"] for nodes in arguments.nodes]
    for source in [[arguments.data]] if arguments.data else sources:
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder, "store")
            seconds, peak = command("partition", *source, "--parts", 4, "--out", store)
            made = json.loads((store / "store.json").read_text())
            size = sum(sum(files.values()) for files in made["file_sizes"].values())
            print(
                f"{made['num_nodes']:,} nodes: {made['partitioner']} in {seconds:.0f} s and "
                f"{peak:,.0f} MiB, cuts {made['cut_edges'] / made['num_edges']:.3%}, "
                f"store {size / 2**20:,.0f} MiB",
                flush=True,
            )
            seeds = made["sizes"]["train_nodes"]
            for mode in arguments.modes:
                workers, _, sharded = mode.partition("-")
                run = train(store, seeds, int(workers), bool(sharded), arguments.set)
                print(
                    f"  {mode}: {run['seed_us']:.1f} µs a seed, F1 {run['test']['f1']:.3f}, "
                    f"remote share {run['remote_share'][-1]:.4f}, "
                    f"{run['bytes_moved'][-1] / seeds:.1f} bytes moved a seed; a worker has "
                    f"{max(run['graph_bytes']) / 2**20:,.1f} MiB of the graph and peaks at "
                    f"{max(run['peak_memory_mb']):,.0f} MiB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
