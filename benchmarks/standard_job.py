"""Time an epoch of the standard job beside its peers, pinned to one core. Linux only.

The models take turns, an epoch each, so that a change in the machine's speed meets them all. They
read one store, so graph, features and split are the same, and share our allocator setting.
"""

import argparse
import itertools
import logging
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peers import PEERS, Classifier, dgl

import hgnn_dist
from hgnn_dist import settings
from hgnn_dist.block import SparseRows
from hgnn_dist.graph.features import as_features
from hgnn_dist.graph.store import Store
from hgnn_dist.kernels import reference

JOB = Path(__file__).parents[1] / "configs" / "wordnet_nc.yaml"
OURS = "hgnn-dist"


Epochs = Iterator[tuple[float, float]]  # seconds, and test F1 at the best validation F1 so far


def run_ours(store: Path, run: Path) -> Epochs:
    given = {"data.path": store, "output.dir": run, "cluster.device": "cpu", "train.resume": True}
    for epochs in itertools.count(1):
        metrics = hgnn_dist.train(JOB, {**given, "train.epochs": epochs}, progress=False)
        yield metrics["epoch_seconds"][-1], metrics["test"]["f1"]


def run_peer(name: str, path: Path) -> Epochs:
    job, store = settings.build(settings.read_file(JOB)), Store(path)
    torch.manual_seed(job.train.seed)
    dgl.seed(job.train.seed)
    labels, width = torch.tensor(store.array("labels")), len(store.common.array("feature_rms"))
    features = as_features(store.rows("features"))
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
        nodes = torch.tensor(store.array(f"{split}_nodes")[:, 0])
        for seeds in nodes[torch.randperm(len(nodes))].split(job.train.batch_size):
            inputs, _, blocks = sampler.sample_blocks(graph, seeds)
            yield model(features.index_select(0, inputs), blocks), labels[seeds]

    @torch.no_grad()
    def f1(split: str) -> float:
        everyone = [-1] * job.model.layers
        hits = [logits.argmax(1) == truth for logits, truth in batches(split, everyone)]
        return float(torch.cat(hits).float().mean())

    next(batches("train", list(job.fanouts)))[0].sum().backward()  # untimed, as in hgnn-dist
    best = test = 0.0
    while True:
        start = time.perf_counter()
        for logits, truth in batches("train", list(job.fanouts)):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, truth).backward()
            optimizer.step()
        seconds = time.perf_counter() - start
        if (val := f1("val")) > best:
            best, test = val, f1("test")
        yield seconds, test


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="wordnet", help="a source with labels")
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)

    with tempfile.TemporaryDirectory() as folder:
        store = Path(hgnn_dist.partition(arguments.data, 1, Path(folder, "store"))["store_dir"])
        models = {OURS: run_ours(store, Path(folder, "run"))}
        models |= {name: run_peer(name, store) for name in PEERS}
        turns = [[next(model) for model in models.values()] for _ in range(arguments.epochs)]

    seconds, f1 = np.array(turns).T
    print("| Model | Median epoch (s) | Ours / this: median | Range | Test F1 |")
    print("| --- | --- | --- | --- | --- |")
    for name, times, scores in zip(models, seconds, f1, strict=True):
        ratios = seconds[0] / times
        spread = f"{np.median(ratios):.2f} | {ratios.min():.2f} to {ratios.max():.2f}"
        print(f"| {name} | {np.median(times):.2f} | {spread} | {scores[-1]:.3f} |")


if __name__ == "__main__":
    main()
