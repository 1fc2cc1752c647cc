"""Time an epoch of the standard job beside its peers, each in a process pinned to one core.

All three read one store, so graph, features and split are the same. Linux only.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from peers import PEERS, Classifier, dgl

import hgnn_dist
from hgnn_dist import settings
from hgnn_dist.block import SparseRows
from hgnn_dist.graph.store import Store
from hgnn_dist.kernels import reference

JOB = Path(__file__).parents[1] / "configs" / "wordnet_nc.yaml"
OURS = "hgnn-dist"


class Result(NamedTuple):
    epoch_seconds: list[float]
    test_f1: float


def run_ours(store: Path, epochs: int) -> Result:
    with tempfile.TemporaryDirectory() as run:
        overrides = {"data.path": store, "train.epochs": epochs, "cluster.device": "cpu"}
        metrics = hgnn_dist.train(JOB, {**overrides, "output.dir": run}, progress=False)
    return Result(metrics["epoch_seconds"], metrics["test"]["f1"])


def run_peer(name: str, path: Path, epochs: int) -> Result:
    job, store = settings.build(settings.read_file(JOB)), Store(path)
    torch.manual_seed(job.train.seed)
    dgl.seed(job.train.seed)
    labels, width = torch.tensor(store.array("labels")), len(store.array("feature_rms"))
    features = store.features(np.arange(len(labels)))
    if isinstance(features, SparseRows):  # DGL's layers and geoopt's maps take dense rows
        features = reference.project(features, torch.eye(width))
    indptr, indices = map(torch.tensor, store.adjacency("all"))
    graph = dgl.graph(("csc", (indptr, indices, indptr[:0])), num_nodes=len(labels))
    graph = dgl.add_self_loop(graph).formats("csc")
    widths = [width] + [job.model.dim] * job.model.layers
    model = Classifier(PEERS[name], widths, len(store.manifest.classes))
    optimizer = torch.optim.Adam(model.parameters(), job.train.lr)

    def batches(split: str, fanouts: list[int]) -> Iterator[tuple[Any, Any]]:
        sampler = dgl.dataloading.NeighborSampler(fanouts)
        nodes = torch.tensor(store.array(f"{split}_nodes"))
        for seeds in nodes[torch.randperm(len(nodes))].split(job.train.batch_size):
            inputs, _, blocks = sampler.sample_blocks(graph, seeds)
            yield model(features.index_select(0, inputs), blocks), labels[seeds]

    @torch.no_grad()
    def f1(split: str) -> float:
        everyone = [-1] * job.model.layers
        hits = [logits.argmax(1) == truth for logits, truth in batches(split, everyone)]
        return float(torch.cat(hits).float().mean())

    next(batches("train", list(job.fanouts)))[0].sum().backward()  # untimed, as in hgnn-dist
    seconds, scores = [], []
    for _ in range(epochs):
        start = time.perf_counter()
        for logits, truth in batches("train", list(job.fanouts)):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, truth).backward()
            optimizer.step()
        seconds.append(time.perf_counter() - start)
        scores.append((f1("val"), f1("test")))
    return Result(seconds, max(scores, key=lambda pair: pair[0])[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="wordnet", help="a source with labels")
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # inherited, like the variable

    results = {}
    with tempfile.TemporaryDirectory() as folder:
        store = Path(hgnn_dist.partition(arguments.data, 1, folder)["store_dir"])
        for name in (OURS, *PEERS):
            work = (run_ours,) if name == OURS else (run_peer, name)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                results[name] = process.submit(*work, store, arguments.epochs).result()

    ours = statistics.median(results[OURS].epoch_seconds)
    print("| Model | Median epoch (s) | Range (s) | Ours / this | Test F1 |")
    print("| --- | --- | --- | --- | --- |")
    for name, (seconds, f1) in results.items():
        median, spread = statistics.median(seconds), f"{min(seconds):.2f} to {max(seconds):.2f}"
        print(f"| {name} | {median:.2f} | {spread} | {ours / median:.2f} | {f1:.3f} |")


if __name__ == "__main__":
    main()
