"""The runs that are killed. Each trains for a few seconds, on generated data."""

from pathlib import Path

import numpy as np
import pandas as pd

CONFIGS = Path(__file__).resolve().parents[2] / "configs"
EVERY_RUN = "train.resume=true train.patience=0 train.checkpoint_seconds=0.05 cluster.device=cpu"
EVERY_RUN += " cluster.wait_seconds=600"  # or a run could go on with one worker, and differ
# Each run partitions for itself, and METIS may cut one graph differently from process to process.
EVERY_RUN += " data.partitioner=stream"
TABLE = "model.inputs=table model.dim=16 model.dropout=0.1"
EARLIER = f"data.path={{data}}/fewer {TABLE} train.epochs=2 output.pictures=false"
TASKS = {
    "classes": "data.sir.nodes=4000 model.dim=16 model.dropout=0.1 train.known_labels=true "
    "train.batch_size=64 train.epochs=16",
    "regression": "task=node_regression data.path={data}/values model.dim=16 cluster.sharded=true "
    "train.batch_size=64 train.epochs=16",
    "knowledge-graph": "{configs}/knowledge_graph.yaml data.path={data}/triples model.dim=16 "
    "cluster.sharded=true train.rerank=false train.batch_size=512 train.epochs=12",
    "re-ranked": "{configs}/links.yaml data.path={data}/plain model.dim=16 model.layers=2 "
    "train.negatives=64 train.batch_size=256 train.epochs=16",
    "hierarchy": "task=hierarchy data.path={data}/dag model.dim=8 train.batch_size=64 "
    "train.epochs=8",
    "matching": "task=subgraph_matching data.path=synthetic data.synthetic.graphs=60 model.dim=16 "
    "model.layers=2 matching.steps_per_epoch=20 matching.eval_pairs=200 train.hard_negatives=0.5 "
    "train.epochs=8",
    "warm-start": "train.init_from={data}/earlier data.path={data}/classes cluster.sharded=true "
    "train.batch_size=64 train.epochs=16",
}


def words_of(settings: str, data: Path) -> list[str]:
    return [it.format(data=data, configs=CONFIGS) for it in f"{settings} {EVERY_RUN}".split()]


def write_data(folder: Path) -> None:
    """Write graphs of points on a ring, whose edges join near ones, and a DAG."""
    rng, count = np.random.default_rng(0), 1500
    ids, src = np.arange(count), rng.integers(count, size=4 * count)
    step = rng.integers(1, 30, len(src))
    ring = pd.DataFrame({"src": src, "dst": (src + step) % count})
    angle = 6 * np.pi * ids / count
    features = list(np.c_[np.sin(angle), np.cos(angle)] + rng.normal(0, 1, (count, 2)))
    classes = pd.DataFrame({"id": ids, "label": ids // 100 % 3})
    child = np.r_[ids[1:1000], ids[800:1000]]
    tables = {
        "values": (ring, pd.DataFrame({"id": ids, "features": features, "label": np.sin(angle)})),
        "triples": (ring.assign(label=[f"r{it // 5}" for it in step]), None),
        "plain": (ring[ring.max(axis=1) < 1000], None),
        "classes": (ring, classes),
        "fewer": (ring[ring.max(axis=1) < 1400], classes[:1400]),
        "dag": (
            pd.DataFrame({"src": child, "dst": rng.integers(child)}),
            pd.DataFrame({"id": ids, "features": features})[:1000],
        ),
    }
    for name, (edges, nodes) in tables.items():
        (folder / name).mkdir(parents=True)
        edges.to_parquet(folder / name / "edges.parquet", index=False)
        if nodes is not None:
            nodes.to_parquet(folder / name / "nodes.parquet", index=False)
