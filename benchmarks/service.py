"""Measure a run in service and on a graph that grows, and print the figures as Markdown.

    python benchmarks/service.py [growing answers] [--data NAME] [--seeds N] [key=value ...]

Yesterday's graph is the data set without 2% of its nodes, among which are all of one class.
`growing` trains on today's, afresh and from yesterday's run. `answers` asks yesterday's run about
single nodes, by the function `predict` and as a loaded run. Times are of the CPU.
"""

import argparse
import json
import os
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import hgnn_dist
from hgnn_dist.config.arguments import overrides
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import Source
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store

SECTIONS = ("growing", "answers")
NEW_SHARE, NEW_CLASS_SHARE, ASKED = 0.02, 0.005, 200


class Days:
    """Today's graph as tables, and which of its nodes are new."""

    def __init__(self, name: str, folder: Path, keys: dict[str, Any]) -> None:
        graph, self.folder, self.keys = Source(DataConfig(path=name)).read(), folder, keys
        count, rows = graph.num_nodes, np.asarray(graph.features, np.float32)
        self.ends, ends = graph.edges, [graph.ids.take(it) for it in graph.edges.T.copy()]
        self.edges = pa.table(ends, ["src", "dst"])
        features = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
        labels = pa.array(graph.classes).take(pa.array(graph.labels, mask=graph.labels < 0))
        self.nodes = pa.table({"id": graph.ids, "features": features, "label": labels})
        code = np.abs(np.bincount(graph.labels.clip(0)) / count - NEW_CLASS_SHARE).argmin()
        self.new_class, self.is_new = graph.classes[code], graph.labels == code
        more = max(round(NEW_SHARE * count) - self.is_new.sum(), 0)
        self.is_new[np.random.default_rng(0).choice(np.flatnonzero(~self.is_new), more, False)] = 1

    def tables(self, kept: np.ndarray) -> tuple[pa.Table, pa.Table]:
        return self.edges.filter(kept[self.ends].all(1)), self.nodes.filter(kept)

    def run(self, day: str, name: str, seed: int = 0, **keys: Any) -> Path:
        """Train on "yesterday" or "today", unless that run is there already."""
        source, run = self.folder / day, self.folder / f"{name}-{seed}"
        if not source.exists():
            source.mkdir(parents=True)
            tables = self.tables(~self.is_new | (day == "today"))
            for file, table in zip(("edges", "nodes"), tables, strict=True):
                pq.write_table(table, source / f"{file}.parquet")
        if not run.exists():
            given = {"data.path": source, "train.seed": seed, "output.dir": run}
            given |= {"output.pictures": False, "train": keys}
            hgnn_dist.train(None, self.keys | given, progress=False)
        return run


def split_of(run: Path, split: str) -> set[Any]:
    store = Store(Path(RunFolder.at(run).data_info().store))
    return set(store.nodes()["id"].take(store.array(fields.NODES[split])[:, 0]).to_pylist())


def growing(days: Days, seeds: int) -> None:
    print(
        "| Run | Seed | Steps | Validation F1 | Test F1 | F1 of the new class |\n"
        + "| --- " * 6
        + "|"
    )
    truth = dict(zip(*days.nodes.select(["id", "label"]).to_pydict().values(), strict=True))
    for seed in range(seeds):
        first, fresh = days.run("yesterday", "first", seed), days.run("today", "fresh", seed)
        warm, tested = days.run("today", "warm", seed, init_from=first), split_of(fresh, "test")
        epochs = json.loads((warm / "metrics.json").read_text())["epochs"]
        short = days.run("today", "short", seed, epochs=epochs)
        for name, run in (
            ("Fresh", fresh),
            ("Fresh, as short", short),
            ("`train.init_from`", warm),
        ):
            metrics, answers = (
                json.loads((run / "metrics.json").read_text()),
                hgnn_dist.predict(run, nodes=list(tested)),
            )
            said = np.array(answers["label"].to_pylist()) == days.new_class
            true = np.array([truth[it] for it in answers["id"].to_pylist()]) == days.new_class
            scores = (
                metrics["val"]["f1"],
                metrics["test"]["f1"],
                2 * (said & true).sum() / (said.sum() + true.sum()),
            )
            print(f"| {name} | {seed} | {metrics['steps']} |", *(f"{it:.3f} |" for it in scores))
    leaked = len(split_of(warm, "test") & split_of(first, "train"))
    print(f"\nThe new class is {days.new_class}. Test nodes trained on yesterday: {leaked}.\n")


def timed(ask: Callable[[Any], Any], questions: Iterable[Any]) -> tuple[np.ndarray, list[Any]]:
    """Return each question's milliseconds, and its answer."""
    times, found = [], []
    for question in questions:
        start = time.process_time()
        found.append(ask(question))
        times.append(1000 * (time.process_time() - start))
    return np.array(times), found


def answers(days: Days, seeds: int) -> None:
    run, rng, memory = days.run("yesterday", "first"), np.random.default_rng(0), psutil.Process()
    known = days.nodes["id"].take(rng.choice(np.flatnonzero(~days.is_new), ASKED)).to_pylist()
    new, wholes = [], []
    for node in rng.choice(np.flatnonzero(days.is_new), ASKED):
        kept = ~days.is_new | (np.arange(len(days.is_new)) == node)
        own = kept[days.ends].all(1) & (days.ends == node).any(1)
        new.append((days.edges.filter(own), days.nodes.take([node]).drop_columns("label")))
        if len(wholes) < 3:
            wholes.append((days.tables(kept), new[-1][1]["id"].to_pylist()))

    def with_whole_graph(question: Any) -> pa.Table:
        """A new node makes a new graph, so no cache holds its store."""
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, HGNN_DIST_CACHE=cache):
            return hgnn_dist.predict(run, graph=question[0], nodes=question[1])

    calls = [
        timed(lambda it: hgnn_dist.predict(run, nodes=[it]), known[:3]),
        timed(with_whole_graph, wholes),
        timed(lambda it: hgnn_dist.predict(run, nodes=[it], explain=True), known[:3]),
    ]
    tracemalloc.start()  # the process's size would not grow, since it reuses what was freed
    model = hgnn_dist.load(run)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    (loading,), _ = timed(hgnn_dist.load, [run])
    before = memory.memory_info().rss
    loaded = [
        timed(lambda it: model.predict([it]), known),
        timed(lambda it: model.predict(new=it), new),
        timed(lambda it: model.predict([it], explain=True), known[:50]),
    ]
    print("| One node | `predict`, ms | Loaded, median | 95th percentile | Ratio | Difference |")
    print("| --- " * 6 + "|")
    for name, (slow, true), (quick, found) in zip(
        ("Known", "New", "Explained"), calls, loaded, strict=True
    ):
        column = "weight" if name == "Explained" else "probability"
        gap = max(
            np.abs(np.subtract(a[column], b[column])).max(initial=0)
            for a, b in zip(true, found, strict=False)
        )
        call, median, tail = np.median(slow), *np.percentile(quick, [50, 95])
        print(
            f"| {name} | {call:.0f} | {median:.2f} | {tail:.2f} | {call / median:.0f} | {gap:.0e} |"
        )
    print(
        f"\nLoading took {loading / 1000:.1f} s. Its arrays take {held / 1e6:.0f} MB, and "
        f"{peak / 1e6:.0f} MB at their peak. The requests added "
        f"{(memory.memory_info().rss - before) / 1e6:.0f} MB to the process."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", help=f"any of {', '.join(SECTIONS)}, and key=value")
    parser.add_argument("--data", default="wordnet", help="a data set with features and classes")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder in which runs stay, to be used again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        keys = overrides([it for it in arguments.words if "=" in it])
        days = Days(arguments.data, arguments.keep or Path(folder), keys)
        for section in [it for it in arguments.words if "=" not in it] or SECTIONS:
            {"growing": growing, "answers": answers}[section](days, arguments.seeds)


if __name__ == "__main__":
    main()
