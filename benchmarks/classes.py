"""Classify nodes with the default settings, beside baselines, and print the scores as Markdown.

    python benchmarks/classes.py [scores] [rare] [cost] [--splits N]

The rival that trains is SAGE with class weights and, where F1 has one, a fitted threshold.
"""

import argparse
import logging
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from report import at_least, say, table
from speed.measure import cost_of

import hgnn_dist
from hgnn_dist.config.released import PLAIN_CLASSES
from hgnn_dist.datasets.readers import read_graph
from hgnn_dist.datasets.source import locate

SAGE = {"model.name": "sage", "train.known_labels": False, "train.class_weights": True}
COLUMNS = ["Default", "Model alone", "Majority", "Label propagation", "Weighted SAGE"]
FIRST_SPLIT = 8  # the defaults for a rare class were chosen on the splits before this


def tables_of(edges: np.ndarray, features: np.ndarray, labels: np.ndarray) -> tuple:
    nodes = {"id": np.arange(len(labels)), "features": features.tolist(), "label": labels}
    return pa.table({"src": edges[:, 0], "dst": edges[:, 1]}), pa.table(nodes)


def unlike_neighbours() -> tuple:
    """3,000 nodes in five classes with noisy features. No edge lies within a class."""
    rng = np.random.default_rng(1)
    labels, pairs = rng.integers(5, size=3000), rng.integers(3000, size=(30_000, 2))
    gaps = abs(labels[pairs[:, 0]] - labels[pairs[:, 1]])
    edges = pairs[(gaps == 1) | (gaps > 1) & (rng.random(len(gaps)) < 0.4)][:7500]
    return tables_of(edges, rng.normal(size=(3000, 8)) + 1.5 * np.eye(8)[labels], labels)


def high_airports() -> tuple:
    """The 4% of airports above 5,000 feet, from position, GDP and population."""
    graph = read_graph(locate("airport", download=True))
    features = np.asarray(graph.features)
    labels = np.where(features[:, 2] * 3000 > 5000, "high", "normal")
    return tables_of(graph.edges, np.delete(features, 2, 1), labels)


def train(folder: Path, graph: object, settings: dict) -> dict:
    given = settings | {"output.dir": tempfile.mkdtemp(dir=folder), "output.pictures": False}
    return hgnn_dist.train(None, given, graph=graph, progress=False)


def compared(folder: Path, graph: object, settings: dict) -> list[dict]:
    """Return the test scores of COLUMNS."""
    ours, sage = (train(folder, graph, settings | more) for more in ({}, SAGE))
    rivals = {"model_alone": ours["test"]} | ours["baselines"]["test"]
    names = "model_alone", "majority", "label_propagation"
    return [ours["test"], *(rivals[name] for name in names), sage["test"]]


def scores(folder: Path, _: int) -> None:
    graphs = {name: name for name in ("wordnet", "cora", "pubmed", "airport", "node2vec_ppi")}
    graphs["unlike neighbours"] = unlike_neighbours()
    found = {name: compared(folder, graph, {}) for name, graph in graphs.items()}
    table(
        ["Test F1 (macro F1)", *COLUMNS],
        (
            [name, *(f"{it['f1']:.3f} ({it['macro_f1']:.3f})" for it in found[name])]
            for name in found
        ),
    )
    at_least("F1 on WordNet", found["wordnet"][0]["f1"], 0.83)
    at_least("macro F1 on WordNet", found["wordnet"][0]["macro_f1"], 0.72)
    lead = min(row[0]["f1"] - max(row[1]["f1"], row[3]["f1"]) for row in found.values())
    at_least("the least lead over the model alone and label propagation", lead, 0)


def rare(folder: Path, splits: int) -> None:
    graph, seeds = high_airports(), range(FIRST_SPLIT, FIRST_SPLIT + splits)
    found = [compared(folder, graph, {"data.split_seed": seed}) for seed in seeds]
    values = {name: np.array([[it[name] for it in row] for row in found]) for name in ("f1", "ap")}
    table(
        [f"High airports, {splits} splits", *COLUMNS],
        (
            [name, *(f"{it.mean():.3f} ± {it.std():.3f}" for it in values[name].T)]
            for name in values
        ),
    )
    leads = values["f1"][:, 0] - values["f1"][:, -1]
    say(f"The default's F1 is at least SAGE's on {(leads >= 0).sum()} of the splits.")
    at_least("the mean lead in F1 over SAGE", leads.mean(), 0)


def cost(folder: Path, _: int) -> None:
    def measured(settings: dict) -> list[str]:
        began, runs = time.process_time(), []
        work = cost_of(lambda: runs.append(train(folder, "wordnet", settings)), torch.device("cpu"))
        seconds, model, calls = time.process_time() - began, hgnn_dist.load(runs[0]["run_dir"]), []
        began = time.process_time()
        ids = model.predict()["id"]
        every = time.process_time() - began
        for node in ids.to_pylist()[::1000]:
            began = time.process_time()
            model.predict([node])
            calls.append(1000 * (time.process_time() - began))
        figures = seconds, every, statistics.median(calls)
        return [*(f"{it:.1f}" for it in figures), f"{work.mib:.0f}"]

    train(folder, "wordnet", {"train.epochs": 1})  # which builds the store and loads the kernels
    runs = {"Default": {}, "The paper's protocol": PLAIN_CLASSES, "Weighted SAGE": SAGE}
    header = ["WordNet, CPU time", "Run (s)", "All nodes (s)", "One node (ms)", "Memory (MiB)"]
    table(header, [[name, *measured(settings)] for name, settings in runs.items()])


if __name__ == "__main__":
    sections = {section.__name__: section for section in (scores, rare, cost)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    parser.add_argument("--splits", type=int, default=8, help="of the rare class")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sections or sections:
            sections[name](Path(scratch), arguments.splits)
