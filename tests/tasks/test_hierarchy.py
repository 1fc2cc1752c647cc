import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hgnn_dist
from hgnn_dist import InputError
from tests.test_manual import blocks


def train(folder, graph, **keys):
    keys |= {"task": "hierarchy", "output.dir": folder, "output.pictures": False}
    return hgnn_dist.train(None, keys, graph=graph, progress=False)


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
    spine = [(i + 1, i) for i in range(1000)]
    edges = pd.DataFrame([*spine, *((2000 + i, i) for i in range(1000))], columns=["src", "dst"])
    # Edges this short are nearly flat, and the spine curls back on itself.
    assert 0.4 < train(tmp_path / "run", edges)["test"]["map"] < 0.9
    assert "Precision runs out" in caplog.text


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
