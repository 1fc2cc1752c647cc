"""Place held-out leaves as a user would, and print the scores as Markdown.

    python benchmarks/hierarchy_placement.py [SET ...] [--encoders hashed minilm]
        [--models hgcn sage] [--seeds N] [--split val] [--moved] [--set KEY=VALUE ...]

The test leaves are taken out of the files, a run is trained on the rest, and `predict` places
them. A set with no split gets 2,000 leaves each for validation and test, drawn at random. With
`--moved`, some leaves get a wrong parent instead, and `predict --misplaced` has to find them.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hgnn_dist
from hgnn_dist.config.arguments import overrides
from hgnn_dist.config.schema import Config, DataConfig
from hgnn_dist.datasets.source import Source
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.hierarchy.placement.held_out import Split, baseline_scores, is_parent
from hgnn_dist.hierarchy.placement.shortlist import Shortlister
from hgnn_dist.hierarchy.structure import Hierarchy
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.tasks.hierarchy.placement import stored_items
from hgnn_dist.tasks.task import task_for

SETS = ("semeval_food", "semeval_verb", "icd10cm")
ENCODERS = {"hashed": "hashed", "minilm": "sentence-transformers/all-MiniLM-L6-v2"}
TOP, MOVED_SHARE = 5, 0.02
BANDS = np.array([0, 0.2, 0.4, 0.6, 0.8, 1.001])


def train(folder: Path, texts: pa.Array, edges: np.ndarray, kept: np.ndarray, keys: dict) -> Path:
    """Train on files that hold only the `kept` nodes, whose ids are their rows in the source."""
    nodes, (src, dst) = np.flatnonzero(kept), edges[kept[edges].all(1)].T
    (source := folder / "source").mkdir()
    pq.write_table(pa.table({"id": nodes, "text": texts.take(nodes)}), source / "nodes.parquet")
    pq.write_table(pa.table({"src": src, "dst": dst}), source / "edges.parquet")
    fixed = {"task": "hierarchy", "output.pictures": False, "output.dir": folder / "run"}
    hgnn_dist.train(None, keys | fixed, graph=source, progress=False)
    return folder / "run"


def untrained(data: DataConfig, hierarchy: Hierarchy, kept: np.ndarray, asked: np.ndarray) -> str:
    config, store = Config(task="hierarchy", data=data), store_for(Source(data), 1)
    items = stored_items(config, task_for(config).data_info(config, store), store)
    lists = Shortlister(hierarchy, items, kept).for_nodes(asked)
    nearest, its_parent = baseline_scores(hierarchy, asked, lists.nearest).values()
    right = is_parent(hierarchy, asked, lists.nodes)
    return (
        f"nearest text {nearest:.3f}, its parent {its_parent:.3f}, first on the shortlist "
        f"{right[:, 0].mean():.3f}, anywhere on it {right.any(1).mean():.3f}"
    )


def placed(
    texts: pa.Array, hierarchy: Hierarchy, kept: np.ndarray, asked: np.ndarray, keys: dict
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        run = train(Path(folder), texts, hierarchy.edges, kept, keys)
        seconds, items = time.process_time() - started, {"id": asked, "text": texts.take(asked)}
        answer = hgnn_dist.predict(run, place=pa.table(items), top=TOP)
    right = is_parent(hierarchy, asked, answer["parent"].to_numpy().reshape(-1, TOP))
    first, confidence = right[:, 0], answer["probability"].to_numpy()[::TOP]
    gaps = np.bincount((confidence * 9.999).astype(int), confidence - first)
    bands = np.digitize(confidence, BANDS)
    reliability = ", ".join(
        f"{confidence[bands == it].mean():.2f}: {first[bands == it].mean():.2f} of {count}"
        for it, count in zip(*np.unique(bands, return_counts=True), strict=True)
    )
    scores = first.mean(), right.any(1).mean(), np.abs(gaps).sum() / len(asked)
    return " | ".join([*(f"{it:.3f}" for it in scores), f"{seconds:.0f}", reliability])


def moved(texts: pa.Array, hierarchy: Hierarchy, keys: dict) -> str:
    """Move some leaves, half to any inner node and half to a sibling of their parent."""
    rng, edges, count = np.random.default_rng(0), hierarchy.edges.copy(), hierarchy.num_nodes
    (up, parents), (down, children) = hierarchy.parents, hierarchy.children
    single = (np.diff(down) == 0) & (np.diff(up) == 1)
    far, near, wanted = [], [], round(MOVED_SHARE * count / 2)
    for row in rng.permutation(np.flatnonzero(single[edges[:, 0]])):
        (leaf, parent), group = edges[row], far if len(far) < wanted else near
        others = np.flatnonzero(np.diff(down))
        if group is near:
            above = parents[up[parent] : up[parent + 1]]
            others = others[
                np.isin(others, [*(it for a in above for it in children[down[a] : down[a + 1]])])
            ]
        if len(others := others[others != parent]):
            edges[row, 1] = rng.choice(others)
            group.append(leaf)
        if len(near) == wanted:
            break
    with tempfile.TemporaryDirectory() as folder:
        run = train(Path(folder), texts, edges, np.ones(count, bool), keys)
        listed = hgnn_dist.predict(run, misplaced=True)["id"].to_numpy()
    shares = (
        np.isin(group, listed[: round(share * count)]).mean()
        for group in (far, near)
        for share in (MOVED_SHARE, 0.1)
    )
    return " | ".join([*(f"{it:.2f}" for it in shares), f"{len(listed) / count:.2f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--encoders", nargs="+", choices=ENCODERS, default=list(ENCODERS))
    parser.add_argument("--models", nargs="+", default=["hgcn", "sage"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--moved", action="store_true")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    columns = "First | In five | ECE | CPU seconds | Probability: share right"
    if given.moved:
        columns = "Far, first 2% | Far, first 10% | Near, first 2% | Near, first 10% | Listed"
    print(f"| Set | Encoder | Model | Seed | {columns} |")
    for name in given.sets:
        graph = Source(DataConfig(path=name)).read()
        hierarchy = Hierarchy.of(graph.source_arcs.ends, graph.num_nodes)
        marks = np.full(graph.num_nodes, MISSING) if graph.split is None else graph.split
        split = Split.of(hierarchy, marks, seed=1)
        asked, kept = getattr(split, given.split), np.ones(graph.num_nodes, bool)
        kept[split.test] = kept[asked] = False
        for encoder in given.encoders:
            if not given.moved:
                data = DataConfig(path=name, text_encoder=ENCODERS[encoder])
                scores = untrained(data, hierarchy, kept, asked)
                print(f"| {name} | {encoder} | untrained | | {len(asked)} leaves: {scores} |")
            for model, seed in ((it, seed) for it in given.models for seed in range(given.seeds)):
                keys = {"data.text_encoder": ENCODERS[encoder], "model.name": model}
                keys |= {"train.seed": seed, **overrides(given.set)}
                if given.moved:
                    cells = moved(graph.text, hierarchy, keys)
                else:
                    cells = placed(graph.text, hierarchy, kept, asked, keys)
                print(f"| {name} | {encoder} | {model} | {seed} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
