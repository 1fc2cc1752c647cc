"""Small graphs as real files, and runs on them."""

import json
import os
import time
from functools import cached_property

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import hgnn_dist
from hgnn_dist.config import settings
from hgnn_dist.datasets.source import Source
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.runs import checkpoint
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.task import task_for
from hgnn_dist.training.job import Job, build_model, run_job
from hgnn_dist.training.recorder import Recorder
from hgnn_dist.training.trainer import Trainer

SMALL = {"data.sir.nodes": 600, "model.dim": 8, "train.epochs": 3, "train.batch_size": 128}
SMALL["output.pictures"] = False

slow = pytest.mark.skipif(
    not os.environ.get("HGNN_DIST_SLOW_TESTS"), reason="takes a minute; set HGNN_DIST_SLOW_TESTS=1"
)


def name(node):
    return f"n{node:03d}"


def write_graph(folder, graph, /, **columns):
    """Save a networkx graph on 0..n-1 in the native format, under the ids n000, n001, ..."""
    folder.mkdir(exist_ok=True)
    src, dst = ([name(edge[end]) for edge in graph.edges] for end in (0, 1))
    pq.write_table(pa.table({"src": src, "dst": dst}), folder / "edges.parquet")
    nodes = {"id": [name(node) for node in range(len(graph))], **columns}
    pq.write_table(pa.table(nodes), folder / "nodes.parquet")
    return folder


def write_communities(folder, nodes=300, **columns):
    """Three communities, scattered over the ids. A node's first feature is its number / nodes."""
    rng = np.random.default_rng(0)
    graph = nx.planted_partition_graph(3, nodes // 3, 18 / nodes, 0.6 / nodes, seed=0)
    number = rng.permutation(nodes)
    graph = nx.relabel_nodes(graph, dict(enumerate(number.tolist())))
    community = np.argsort(number) // (nodes // 3)
    noisy = np.eye(3)[community] + rng.normal(0, 0.7, (nodes, 3))
    features = np.c_[np.arange(nodes) / nodes, noisy].tolist()
    labels = [("ash", "birch", "cedar")[index] for index in community]
    write_graph(folder, graph, **{"features": features, "label": labels, **columns})
    return graph, labels


def config_of(overrides):
    return settings.build(settings.read_overrides(overrides))


class TaskParts:
    """A task's model on one worker, with its objective and its evaluator."""

    def __init__(self, config, store, group):
        self.store, self.task = store, task_for(config)
        with torch.random.fork_rng([]):
            self.context, self.model = build_model(Job(config, store.path, None, 1), store, group)
        self.graph = self.context.graph

    @cached_property
    def objective(self):
        return self.task.objective(self.context, self.model)

    @cached_property
    def evaluator(self):
        return self.task.evaluator(self.context, self.model)


def task_of(overrides, group, parts=None):
    config = config_of(overrides)
    return TaskParts(config, store_for(Source(config.data), parts or group.size), group)


def claim(run, config, store):
    task = task_for(config)
    info = task.data_info(config, store)
    return run.claim(config, info, task.evaluator.metric(config, info))


def train(folder, overrides=()):
    given = {**SMALL, "cluster.device": "cpu", **dict(overrides), "output.dir": folder}
    return hgnn_dist.train(None, given, progress=False)


def train_on(ranks, size, folder, overrides=(), work=run_job):
    """What `hgnn_dist.train` does, on gloo ranks in place of Ray's workers."""
    config, run = config_of({**SMALL, **dict(overrides)}), RunFolder.at(folder)
    store = store_for(Source(config.data), size)
    with claim(run, config, store):
        messages = ranks(size, _collect, work, Job(config, store.path, run, run.begin()))
    metrics = json.loads(run.metrics.read_bytes()) if run.metrics.is_file() else {}
    return {**metrics, "warnings": messages[0]}


def trainer_of(job, group, report):
    context, model = build_model(job, Store(job.store), group)
    objective = task_for(job.config).objective(context, model)
    return Trainer(objective, Recorder(context, model, job.run, job.start, report))


def run_to_the_end(trainer):
    trainer.fit()
    trainer.recorder.finish()


def after_step(trainer, step, action):
    """Call `action` once the optimiser has taken that step, counted from 1."""
    move = trainer.replica.optimizer.step

    def hooked(*arguments):
        move(*arguments)
        if trainer.history.steps + 1 == step:
            action()

    trainer.replica.optimizer.step = hooked


def saved(folder):
    """The newest checkpoint, with any node table in the order of its keys."""
    files = RunFolder.at(folder).checkpoints
    number, content = files.newest(pytest.fail)
    shards = [checkpoint.load(files.shard(number, at)) for at in range(content["table_shards"])]
    table = {name: torch.cat([shard[name] for shard in shards]) for name in [*shards, {}][0]}
    return content | {
        "table": {name: rows[table["keys"].argsort()] for name, rows in table.items()}
    }


def assert_same_weights(a, b, tolerance=0):
    for part in ("model", "best_model", "moments", "table"):
        torch.testing.assert_close(saved(a)[part], saved(b)[part], rtol=tolerance, atol=tolerance)


def _collect(group, work, job):
    messages = []
    work(job, group, messages.append)
    return [item for item in messages if isinstance(item, str)]


def curves(run):
    """Every scalar on disk, by TensorBoard's reader, without its purging of repeated steps."""
    events = EventAccumulator(str(run / "tensorboard"), {"scalars": 0}, purge_orphaned_data=False)
    events.Reload()
    return {
        tag: [(event.step, event.value) for event in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }


def steps_logged(run):
    """Without the curves of single workers, which a run on one worker does not have."""
    logged = (it for it in curves(run).items() if not it[0].startswith("workers/"))
    return {tag: [step for step, _ in points] for tag, points in logged}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_for(condition, pause=0.01, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
