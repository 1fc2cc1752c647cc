"""Measure the points of `task=hierarchy`, and print the tables as Markdown.

    python benchmarks/hierarchy.py [scaling extremes quality gensim] [--data NAME...] [--nodes N...]

`scaling` and `extremes` run the `train` command on synthetic trees, on Linux. `quality` compares
the default points with flat and untrained ones, and `gensim` trains its `PoincareModel`.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hierarchy_is_a import DIMS, SPACES, embedded, load
from report import say, table

import hgnn_dist
from hgnn_dist.hierarchy.construction import construct
from hgnn_dist.hierarchy.embedding import spanning_forest
from hgnn_dist.hierarchy.polar import Polar
from hgnn_dist.hierarchy.scores import draw_probes, score
from hgnn_dist.hierarchy.structure import Hierarchy

SEEDS, CHEAP_SECONDS = 3, 20  # an embedding that takes longer gets one seed
MEMORY_LIMIT = 12 * 10**9
GENSIM_SECONDS = 120
BURN_IN, EPOCHS, RATE, BATCH = 10, 200, 1.0, 50
TIMED_PAIRS = 20_000
GENSIM_NODES = 500_000  # its vocabulary takes quadratic time, and would alone pass the limit


def train(folder: Path, edges: np.ndarray) -> dict[str, Any]:
    """Run the command on [E, 2] edges with an empty cache. Return its test scores and costs."""
    pq.write_table(pa.table({"src": edges[:, 0], "dst": edges[:, 1]}), folder / "edges.parquet")
    keys = [f"data.path={folder / 'edges.parquet'}", f"output.dir={folder / 'run'}"]
    with subprocess.Popen(
        [sys.executable, "-m", "hgnn_dist", "train", "task=hierarchy", *keys],
        env={**os.environ, "HGNN_DIST_CACHE": str(folder / "cache")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT,) * 2),
    ) as process:
        printed = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"train failed:\n{printed[-2000:]}")
    return json.loads((folder / "run/metrics.json").read_bytes())["test"] | {
        "seconds": usage.ru_utime + usage.ru_stime,
        "gb": usage.ru_maxrss * 1024 / 1e9,
        "warned": "Precision runs out" in printed,
    }


def scaling(options: argparse.Namespace) -> None:
    """Each node's parent is a random earlier one. The first tree shows the cost of starting."""
    rows = []
    for count in options.nodes:
        nodes = np.arange(1, count)
        with TemporaryDirectory() as folder:
            run = train(Path(folder), np.c_[nodes, np.random.default_rng(0).integers(nodes)])
        rows.append([f"{count:,}", f"{run['seconds']:.0f}", f"{run['gb']:.2f}", cell([run])])
    table(["Nodes", "CPU seconds", "Peak memory, GB", "MAP / distortion"], rows)


def extremes(options: argparse.Namespace) -> None:
    path, leaves = np.c_[1:10_001, :10_000], np.c_[10_001:20_002, :10_001]
    trees = {
        "A path of depth 10,000": path,
        "The same with a leaf on each node": np.r_[path, leaves],
        "100,000 children of one node": np.c_[1:100_001, np.zeros(100_000, np.int64)],
    }
    rows = []
    for name, edges in trees.items():
        with TemporaryDirectory() as folder:
            run, file = train(Path(folder), edges), Path(folder, "points.parquet")
            hgnn_dist.embed(Path(folder, "run"), file)
            finite = np.isfinite(np.stack(pq.read_table(file)["embedding"].to_numpy())).all()
        rows.append([name, cell([run]), finite, run["warned"], f"{run['seconds']:.0f}"])
    table(["Tree", "MAP / distortion", "Finite", "Warning", "CPU seconds"], rows)


def quality(options: argparse.Namespace) -> None:
    """Untrained points are the bare construction, with no choice of lengths and no refinement."""
    rows = []
    for name in options.data:
        hierarchy = load(name)
        forest, test = spanning_forest(hierarchy), draw_probes(hierarchy.neighbours, 0)["test"]
        for space, hyperbolic in SPACES.items():
            seconds = embedded(name, hyperbolic, 0)[1]
            seeds = range(SEEDS if seconds < CHEAP_SECONDS else 1)
            default = (embedded(name, hyperbolic, seed)[0] for seed in seeds)
            bare = (construct(forest, DIMS[name], hyperbolic, seed=seed) for seed in seeds)
            cells = [
                cell([score(points, hierarchy.neighbours, test) for points in each])
                for each in (default, bare)
            ]
            rows.append([name, DIMS[name], space, *cells, len(seeds), f"{seconds:.0f}"])
    table(["Hierarchy", "Dimension", "Space", "Default", "Untrained", "Seeds", "CPU seconds"], rows)


def gensim(options: argparse.Namespace) -> None:
    say(f"gensim gets {EPOCHS} epochs after {BURN_IN} of burn-in, if {GENSIM_SECONDS} s will do.")
    rows = []
    for name in options.data:
        hierarchy, found = load(name), "does not finish"
        if hierarchy.num_nodes > GENSIM_NODES:
            rows.append([name, found, "", ""])
            continue
        model = poincare_model(hierarchy, DIMS[name], burn_in=0)
        model.all_relations, start = model.all_relations[:TIMED_PAIRS], time.process_time()
        model.train(1, BATCH)
        rate = len(model.all_relations) / (time.process_time() - start)
        if (seconds := (BURN_IN + EPOCHS) * len(pairs_of(hierarchy)) / rate) <= GENSIM_SECONDS:
            start = time.process_time()
            points, seconds = gensim_points(hierarchy, DIMS[name]), time.process_time() - start
            test = draw_probes(hierarchy.neighbours, 0)["test"]
            found = cell([score(points, hierarchy.neighbours, test)])
        rows.append([name, found, f"{rate:,.0f}", f"{seconds:,.0f}"])
    table(
        ["Hierarchy", "MAP / distortion", "Pairs a second", "CPU seconds, or their forecast"], rows
    )


def pairs_of(hierarchy: Hierarchy) -> np.ndarray:
    """Both ways, since MAP ranks a node's children too, and gensim would push them away."""
    return np.r_[hierarchy.edges, hierarchy.edges[:, ::-1]]


def poincare_model(hierarchy: Hierarchy, dim: int, burn_in: int) -> Any:
    from gensim.models.poincare import PoincareModel

    pairs = list(map(tuple, pairs_of(hierarchy).tolist()))
    return PoincareModel(pairs, dim, RATE, burn_in=burn_in, regularization_coeff=0)


def gensim_points(hierarchy: Hierarchy, dim: int) -> Polar:
    """Train at a rate that falls to zero. Nodes without an edge stay at the origin."""
    model, ball = poincare_model(hierarchy, dim, BURN_IN), np.zeros((hierarchy.num_nodes, dim))
    for epoch in range(EPOCHS):
        model.train_alpha = RATE * (1 - epoch / EPOCHS)
        model.train(1, BATCH)
    ball[model.kv.index_to_key] = model.kv.vectors
    norms, directions, _ = Polar.of(ball)
    return Polar(2 * np.arctanh(norms), directions)


def cell(runs: list[dict[str, float]]) -> str:
    """Return MAP / distortion, each with its standard deviation if that would show."""
    columns = (np.array([run[name] for run in runs]) for name in ("map", "distortion"))
    spreads = ((it.mean(), it.std(ddof=len(it) > 1)) for it in columns)
    return " / ".join(f"{mean:.3f} ± {sd:.3f}".removesuffix(" ± 0.000") for mean, sd in spreads)


def main() -> None:
    # A child's peak memory is at least its parent's, so `scaling` comes before any data is loaded.
    sections = {it.__name__: it for it in (scaling, extremes, quality, gensim)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="|".join(sections))
    parser.add_argument("--data", nargs="+", choices=DIMS, default=list(DIMS))
    parser.add_argument("--nodes", nargs="+", type=int, default=[10**3, 10**5, 10**6, 10**7])
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    for name, section in sections.items():
        if name in (options.sections or sections):
            section(options)


if __name__ == "__main__":
    main()
