import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.errors import Stopped
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.task import task_for
from hgnn_dist.training.job import build_model, run_job
from tests.dags import random_dag
from tests.samples import train_on
from tests.test_manual import blocks


def train(folder, graph, **keys):
    keys |= {"task": "hierarchy", "output.dir": folder, "output.pictures": False}
    return hgnn_dist.train(None, keys, graph=graph, progress=False)


def stopped_job(job, group, report):
    if group.rank == 1:
        group.stop.set()
    with pytest.raises(Stopped, match="not saved"):
        run_job(job, group, report)
    group.stop.clear()


def first_table(job, group, report):
    """Save each worker's first points, in rows that are numbered as in the source."""
    store = Store(job.store)
    context, model = build_model(job, store, group)
    task_for(job.config).initialise(context, model, report)
    own = context.graph.nodes
    rows = store.source_rows()[own.start : own.stop]
    np.savez(job.run.path.local / f"{group.rank}.npz", rows=rows, points=model.table.points)


def test_the_manuals_functions_work_on_what_a_run_exports(tmp_path):
    nodes = np.arange(1, 300)
    parents = nodes - 1 - np.random.default_rng(0).integers(np.minimum(nodes, 25))
    metrics = train(tmp_path / "run", pd.DataFrame({"child": nodes, "parent": parents}))
    assert metrics["test"]["map"] > 0.98
    pairs = np.r_[np.c_[nodes, parents], np.c_[parents, nodes], np.c_[nodes, nodes[::-1]]]
    said = hgnn_dist.predict(tmp_path / "run", pairs=pairs.tolist()).to_pandas()
    closure = nx.transitive_closure(nx.DiGraph(pairs[:299].tolist()))
    assert said.probability.tolist() == [closure.has_edge(*pair) for pair in pairs.tolist()]

    names, points = {}, {}
    for page in ("docs/hierarchy-task.md", "docs/is-a.md"):
        exec(blocks(page, "python")[0], names)
    for space in ("hyperboloid", "tangent"):
        hgnn_dist.embed(tmp_path / "run", tmp_path / f"{space}.parquet", space=space)
        table = pd.read_parquet(tmp_path / f"{space}.parquet").sort_values("id")
        points[space] = np.stack(table.embedding)[pairs.T]
    assert np.linalg.norm(points["tangent"], axis=2).max() > 25
    assert names["distance"](*points["hyperboloid"]) == pytest.approx(said.distance, abs=0.05)
    with np.load(tmp_path / "run/is_a.npz") as stored:
        under = names["is_a"](*points["tangent"], **stored) > 0.5
    assert (under == said.probability).mean() > 0.9


def test_a_deep_hierarchy_gets_a_warning_and_a_true_score(tmp_path, caplog):
    edges = np.r_[np.c_[1:1000, :999], np.c_[1000:2000, :1000]]  # a leaf on each node of a path
    reported = train(tmp_path / "run", pd.DataFrame(edges, columns=["src", "dst"]))["test"]
    assert reported["map"] > 0.98
    assert "Precision runs out" in caplog.text

    exec(blocks("docs/hierarchy-task.md", "python")[0], names := {})
    hgnn_dist.embed(tmp_path / "run", tmp_path / "points.parquet")
    points = np.stack(pd.read_parquet(tmp_path / "points.parquet").sort_values("id").embedding)
    graph, precisions = nx.Graph(edges.tolist()), []
    for node in range(0, 2000, 20):
        others = np.delete(np.arange(2000), node)
        distances = names["distance"](points[[node]], points[others])
        precisions.append(average_precision_score(np.isin(others, list(graph[node])), -distances))
    assert np.mean(precisions) == pytest.approx(reported["map"], abs=0.01)


def test_a_run_that_is_stopped_while_it_embeds_can_start_again(ranks, tmp_path):
    pd.DataFrame(random_dag(200, 0.5).edges).to_csv(tmp_path / "dag.csv", index=False, header=False)
    keys = {"task": "hierarchy", "data.path": str(tmp_path / "dag.csv")}
    assert train_on(ranks, 2, tmp_path / "run", keys, stopped_job) == {"warnings": []}
    assert train_on(ranks, 2, tmp_path / "run", keys | {"train.resume": True})["test"]["map"] > 0.9


def test_an_undirected_tree_hangs_from_its_first_node(tmp_path):
    assert train(tmp_path / "run", nx.balanced_tree(2, 4))["test"]["map"] == 1
    said = hgnn_dist.predict(tmp_path / "run", pairs=[(30, 0), (0, 30)])
    assert said["probability"].to_pylist() == [1, 0]


@pytest.mark.parametrize(
    ("graph", "message"),
    [(nx.cycle_graph(3, nx.DiGraph), "0 is under 1, under 2"), (nx.cycle_graph(3), "has cycles")],
)
def test_a_cycle_is_refused(tmp_path, graph, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run", graph)
    assert not (tmp_path / "run").exists()


def test_a_node_table_starts_from_the_construction(tmp_path):
    keys = {"task": "link_prediction", "data.reconstruct": True, "model.name": "poincare"}
    keys |= {"model.dim": 8, "train.epochs": 1, "train.table_lr": 1e-3, "output.pictures": False}
    maps = {}
    for start in ("random", "tree"):
        given = keys | {"train.table_start": start, "output.dir": tmp_path / start}
        metrics = hgnn_dist.train(None, given, graph=nx.balanced_tree(3, 4), progress=False)
        maps[start] = metrics["test"]["map"]
    assert maps["tree"] > 0.99 > 0.2 > maps["random"]


def test_a_node_table_starts_from_the_same_tree_on_two_workers(ranks, tmp_path):
    nx.write_edgelist(nx.balanced_tree(3, 4), tmp_path / "tree.txt", data=False)
    keys = {"task": "link_prediction", "data.path": str(tmp_path / "tree.txt"), "model.dim": 8}
    keys |= {"data.reconstruct": True, "model.name": "poincare", "train.table_start": "tree"}
    tables = []
    for size in (1, 2):
        train_on(ranks, size, folder := tmp_path / f"start{size}", keys, first_table)
        parts = [dict(np.load(folder / f"{rank}.npz")) for rank in range(size)]
        assert all(len(it["rows"]) for it in parts)
        rows, points = (np.concatenate([it[name] for it in parts]) for name in ("rows", "points"))
        tables.append(points[rows.argsort()])
    np.testing.assert_array_equal(*tables)
    keys |= {"train.epochs": 1, "train.table_lr": 1e-3}
    assert train_on(ranks, 2, tmp_path / "run", keys)["test"]["map"] > 0.99
