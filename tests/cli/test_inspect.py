import json
import shlex
import subprocess
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import hgnn_dist
from hgnn_dist.analysis.survey import survey
from hgnn_dist.cli.commands import run
from hgnn_dist.datasets.readers import from_object
from hgnn_dist.graph.spool import Spool


@pytest.fixture
def folder(tmp_path):
    """A square, a pair and a lone node, with a loop and a repeated edge."""
    (tmp_path / "edges.csv").write_text("src,dst\na,b\nb,c\nc,d\nd,a\nb,a\ne,f\ne,e\n")
    rows = ["a,x,train,g", "b,y,train,g", "c,y,val,g", "d,y,test,g", "e,,,h", "f,,,h", "z,,,h"]
    (tmp_path / "nodes.csv").write_text("\n".join(["id,label,split,graph", *rows]))
    return tmp_path


def test_the_counts(folder, capsys):
    assert run(["inspect", str(folder), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found == hgnn_dist.inspect(folder)
    assert [found[key] for key in ("nodes", "edges", "graphs", "isolated_nodes")] == [7, 5, 2, 1]
    assert found["splits"] == {"train": 2, "val": 1, "test": 1}
    assert found["components"] == {"count": 3, "largest": 4, "typical": 4}
    assert found["degrees"] == {"min": 0, "median": 2, "mean": 10 / 7, "p99": 2, "max": 2}
    assert found["labels"]["classes"] == [{"label": "y", "nodes": 3}, {"label": "x", "nodes": 1}]
    assert found["hyperbolicity"]["delta"] == 1
    assert {"Self-loops dropped: 1.", "Repeated or reversed edges merged: 1."} <= {*found["notes"]}


def test_the_text(folder, capsys):
    assert run(["inspect", str(folder)]) == 0
    out = capsys.readouterr().out
    for expected in ("7 (1 isolated)", "y: 75%, x: 25%", "diameter 2", "Self-loops dropped: 1."):
        assert expected in out
    (folder / "pair.csv").write_text("src,dst\na,b\n")
    assert run(["inspect", str(folder / "pair.csv")]) == 0
    assert "undefined" in capsys.readouterr().out


def test_several_labels_a_node_and_spooled_features():
    graph = replace(
        from_object(nx.path_graph(5)),
        classes=("p", "unused", "q"),
        memberships=np.array([[0, 0], [0, 2], [3, 2]]),
        features=Spool([np.ones((5, 3))]),
    )
    found = survey(graph)
    assert found["features"] == 3
    assert found["labels"] == {
        "labelled_nodes": 2,
        "multi_label": True,
        "classes": [{"label": "q", "nodes": 2}, {"label": "p", "nodes": 1}],
    }


@pytest.mark.parametrize(
    ("graph", "advice", "links"),
    [
        (nx.balanced_tree(3, 6), "Likely to help", False),
        (nx.path_graph(500), "long chains", False),
        (nx.DiGraph([*nx.bfs_tree(nx.balanced_tree(3, 3), 0).edges, (1, 39)]), "Likely", True),
        (nx.cycle_graph(100, nx.DiGraph), "no hierarchy", True),
        (nx.grid_2d_graph(30, 30), "no hierarchy", True),
    ],
)
def test_the_advice(graph, advice, links):
    found = survey(from_object(graph))
    assert advice in found["advice"]
    assert ("link_prediction" in found["tasks"]) == links


def test_a_published_split_is_counted(dataset):
    found = hgnn_dist.inspect(dataset("cora"))
    assert found["splits"] == {"train": 140, "val": 500, "test": 1000}
    assert (found["features"], len(found["labels"]["classes"])) == (1433, 7)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sir", "train.lr=1"], "train.lr has no bearing"),
        (["sir", "data.sir.nodes=few"], "data.sir.nodes=few"),
        (["sir", "nodes"], "not key=value"),
        (["./absent/graph"], "no such file"),
    ],
)
def test_bad_input(words, message, capsys):
    assert run(["inspect", *words]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "shown", "unwanted"),
    [
        (["--help"], "SOURCE", {"numpy", "pydantic"}),
        (["sir", "--json", "data.sir.nodes=500"], '"nodes": 500', {"torch", "dgl", "matplotlib"}),
    ],
)
def test_nothing_heavy_is_imported(words, shown, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "hgnn_dist", "inspect", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert shown in done.stdout
    assert "argparse" in imported
    assert not imported & unwanted


def test_the_command_that_is_recommended_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "our tree.csv").write_text("no,up\n1,\n2,1\n3,1\n4,2\n")
    command = hgnn_dist.inspect("our tree.csv", {"data.columns.parent": "up"})["command"]
    assert command.startswith("hgnn-dist train task=hierarchy ")
    assert run([*shlex.split(command)[1:], "output.pictures=false"]) == 0
