"""Measure what faulty and very wide features cost, and print the figures as Markdown.

    python benchmarks/features.py [faults reading wide rows] [--task TASK] [--epochs N]

`faults` trains on one small graph whose features are spoilt in several ways. `reading` writes the
stores of sparse features of two widths. `wide` trains on 100,000 nodes with sparse features, each
width in a new process. `rows` encodes one new node with a fitted encoding.
"""

import argparse
import logging
import multiprocessing
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import coo_array, save_npz

import hgnn_dist
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.reading import Reading
from hgnn_dist.datasets.source import LoadedSource
from hgnn_dist.encoding.encode import encode_features
from hgnn_dist.graph.graph import Graph

SECTIONS = ("faults", "reading", "wide", "rows")
CLASSES, ENTRIES = 3, 20


def planted(count, alike, rng):
    """Return labels, and an adjacency matrix with 4 edges a node of which `alike` share a class."""
    labels = np.arange(count) % CLASSES
    src, dst = rng.integers(count - CLASSES, size=(2, 4 * count))
    shift = np.where(rng.random(len(src)) < alike, 0, rng.integers(1, CLASSES, len(src)))
    dst += (src + shift - dst) % CLASSES
    return coo_array((np.ones(len(src)), (src, dst)), (count, count)), labels


def trained(graph, **keys):
    if keys.get("task", "node_classification") == "node_classification":
        keys["train.known_labels"] = False  # the neighbours' labels would hide useless features
    with tempfile.TemporaryDirectory() as folder:
        keys |= {"output.dir": Path(folder) / "run", "output.pictures": False}
        return hgnn_dist.train(None, keys, graph=graph, progress=False)


def faults(arguments):
    rng = np.random.default_rng(0)
    adjacency, labels = planted(1500, 0.9, rng)
    clean = rng.normal(size=(len(labels), 8)) + 3 * np.eye(8)[labels]
    cases = {
        "Clean": clean,
        "Plus 2,000": clean + 2000,
        "Times 10⁻⁶": clean * 1e-6,
        "One row of 10⁹": np.where(np.arange(len(clean))[:, None] == 7, 1e9, clean),
        "1% of cells -9999": np.where(rng.random(clean.shape) < 0.01, -9999, clean),
    }
    score = "auc" if arguments.task == "link_prediction" else "f1"
    print(f"| Features | Test {score} | With `data.scale=false` |\n| --- | --- | --- |")
    for name, features in cases.items():
        graph, keys = (adjacency, features, labels), {"task": arguments.task}
        runs = (trained(graph, **keys, **{"data.scale": it}) for it in ("auto", False))
        print(f"| {name} |", *(f"{run['test'][score]:.3f} |" for run in runs), flush=True)


def save_sparse(folder, count, width):
    """Save a graph in which half of a node's columns are drawn from its class's third of them."""
    rng = np.random.default_rng(0)
    adjacency, labels = planted(count, 0.8, rng)
    columns = rng.integers(width - CLASSES, size=(count, ENTRIES))
    columns[:, ::2] += (labels[:, None] - columns[:, ::2]) % CLASSES
    at = np.arange(count).repeat(ENTRIES), columns.ravel()
    save_npz(folder / "features.npz", coo_array((np.ones(columns.size, "f4"), at), (count, width)))
    pd.DataFrame({"src": adjacency.row, "dst": adjacency.col}).to_parquet(folder / "edges.parquet")
    pd.DataFrame({"id": range(count), "label": labels}).to_parquet(folder / "nodes.parquet")
    return folder


def reading(_):
    print("| Columns | CPU seconds to write the store | Its MB |\n| --- | --- | --- |")
    for attempt, width in enumerate((20_000, 20_000, 200_000)):  # the first loads the libraries
        with tempfile.TemporaryDirectory() as folder:
            source, start = save_sparse(Path(folder), 2000, width), time.process_time()
            hgnn_dist.partition(source, 1, source / "store")
            seconds = time.process_time() - start
            size = sum(file.stat().st_size for file in (source / "store").rglob("*"))
        if attempt:
            print(f"| {width:,} | {seconds:.2f} | {size / 1e6:.1f} |")


def train_wide(source, keys):
    logging.disable(logging.WARNING)
    start = time.process_time()
    metrics = trained(source, **keys)
    return metrics, time.process_time() - start


def wide(arguments):
    print("| Columns | Peak MB | CPU seconds | Epochs | Test F1 |" + "\n|" + " --- |" * 5)
    keys = {"train.epochs": arguments.epochs} if arguments.epochs else {}
    for width in arguments.widths:
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as folder, fresh:
            source = save_sparse(Path(folder), 100_000, width)
            run, seconds = fresh.submit(train_wide, source, keys).result()
        figures = f"{run['peak_memory_mb'][0]:,.0f} | {seconds:.0f} | {run['epochs']}"
        print(f"| {width:,} | {figures} | {run['test']['f1']:.3f} |", flush=True)


def rows(_):
    def encode(matrix, encoding=None):
        graph = Graph(pa.array(range(len(matrix))), np.empty((0, 2), np.int64), matrix)
        source = LoadedSource(graph, data, Reading(encoding=encoding))
        return encode_features(graph, source, np.ones(len(matrix), bool))[1]

    data = DataConfig()
    print("| Numbers in a list | Milliseconds for a new row | If scaled |\n| --- | --- | --- |")
    for width in (8, 256, 768):
        clean, times = np.random.default_rng(0).normal(size=(2000, width)).astype("f4"), []
        for matrix in (clean, clean + 2000):
            call = partial(encode, matrix[:1], encode(matrix))
            times.append(min(timeit.repeat(call, timer=time.process_time, number=20)) / 20)
        print(f"| {width} |", *(f"{1e3 * seconds:.2f} |" for seconds in times))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--task", default="node_classification", help="for `faults`")
    parser.add_argument("--epochs", type=int, help="for `wide`, in place of the default")
    parser.add_argument("--widths", type=int, nargs="+", default=[10_000, 1_000_000])
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)!r}.")
    logging.disable(logging.WARNING)
    for name in arguments.sections or SECTIONS:
        globals()[name](arguments)
        print()


if __name__ == "__main__":
    main()
