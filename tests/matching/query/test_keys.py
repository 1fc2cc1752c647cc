"""The `data.*` keys of `match`, on the command line."""

import json
from pathlib import Path

import networkx as nx
import pytest

import hgnn_dist
from hgnn_dist.cli.commands import run
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import source_of
from hgnn_dist.matching.query.target_store import target_store

ENDS = ["data.columns.src=left", "data.columns.dst=right"]
FILES = {
    "roads.csv": "right,left,via\nb,a,road\nc,a,road\nd,c,rail\n",
    "own.csv": "right,left,via\ny,x,road\nz,x,road\n",
    "usual.csv": "src,dst,label\nx,y,road\nx,z,road\n",
    "mixed.csv": "src,dst,via\nx,y,rail\n",
    "k=2.csv": "right,left\ny,x\n",
    "bare.txt": "1 2\n2 3\n",
    "pairs.csv": "left,right\n1,2\n2,3\n3,1\n1,1\n",
    "cut.csv": "left,right\n1,2\n1,1\n",
    "ring.csv": "left,right\nx,y\ny,z\nz,x\n",
    "triangle.csv": "src,dst\nx,y\ny,z\nx,z\n",
    "hole.csv": "right,left\ny,x\nz,\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def counts(capsys, *words):
    assert run(["match", *words, "--json"]) == 0
    return [json.loads(line)["count"] for line in capsys.readouterr().out.splitlines()]


def test_each_query_takes_the_keys_whose_columns_it_has(capsys):
    keys = [*ENDS, "data.columns.edge_label=via", "data.directed=true"]
    queries = ["own.csv", "usual.csv", "mixed.csv", "k=2.csv", "bare.txt"]
    words = [keys[0], "roads.csv", *queries[:2], "--limit", "9", *keys[1:], *queries[2:]]
    assert counts(capsys, *words) == [2, 2, 1, 3, 1]

    hgnn_dist.partition("roads.csv", 2, "store", dict(key.split("=") for key in keys))
    assert counts(capsys, "store", *queries) == [2, 2, 1, 3, 1]
    assert counts(capsys, "store", "own.csv", *keys, "data.split_seed=3") == [2]
    assert run(["match", "store", "own.csv", "data.columns.edge_label=other"]) == 2
    assert "data.columns.edge_label=other, but the store" in capsys.readouterr().err


def test_a_node_label_is_found_under_either_name():
    def path(**labels):
        graph = nx.path_graph(len(next(iter(labels.values()))))
        for name, values in labels.items():
            nx.set_node_attributes(graph, dict(enumerate(values)), name)
        return graph

    queries = [path(atom="CO"), path(label="CO"), path(atom="CO", label="NN"), nx.path_graph(2)]
    answers = hgnn_dist.match(path(atom="COCN"), queries, {"data.columns.label": "atom"})
    assert [answer["count"] for answer in answers] == [2, 2, 2, 6]


def test_the_targets_layout_applies_only_where_a_query_needs_it(capsys):
    Path("triples.txt").write_text("1 7 2\n2 7 3\n3 8 1\n4 8 1\n")
    Path("chain.txt").write_text("1 7 2\n2 7 3\n")
    names = "data.columns.names=[src,label,dst]"
    assert counts(capsys, "triples.txt", "chain.txt", "bare.txt", names) == [1, 4]

    Path("tree.csv").write_text("id,parent\n1,top\n2,1\n3,1\n4,0\n")
    Path("link.csv").write_text("id,parent\np,top\nx,p\n")
    Path("zero.txt").write_text("0 1\n1 2\n")
    assert counts(capsys, "tree.csv", "link.csv", "zero.txt", "data.missing_ids=top,0") == [4, 2]


def test_two_sides_do_not_take_a_triangle_apart(capsys):
    queries = ["cut.csv", "ring.csv", "triangle.csv", "bare.txt"]
    assert counts(capsys, "pairs.csv", *queries, *ENDS, "data.bipartite=true") == [2, 0, 0, 4]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["usual.csv", "data.directed=true", "--no-directed"], "contradicts --no-directed"),
        (["usual.csv", "train.lr=1"], "train.lr has no bearing on matching"),
        (["usual.csv", "data.path=x"], "data.path has no bearing on matching"),
        (["usual.csv", "data.column.src=a"], "unknown key data.column.src"),
        (["hole.csv"], "hole.csv, line 3"),
        ([], "at least one query"),
    ],
)
def test_bad_input(capsys, words, message):
    assert run(["match", "roads.csv", *ENDS, *words]) == 2
    assert message in capsys.readouterr().err


def test_keys_for_training_are_noted(caplog):
    keys = {"data.text_encoder": "absent/model", "data.sir.nodes": 50}
    assert hgnn_dist.match("usual.csv", ["bare.txt"], keys)[0]["count"] == 2
    assert [f"{key} has no effect on this search." for key in keys] == caplog.messages


def test_the_store_for_a_search_has_no_features():
    source = source_of("sir", DataConfig(sir={"nodes": 50}))
    store, fingerprint = target_store(source, 1)
    assert (store.manifest.num_features, store.manifest.classes) == (0, [0, 1])
    assert fingerprint == source.fingerprint != store.manifest.fingerprint


@pytest.mark.parametrize(
    ("word", "message"),
    [("data.directed=maybe", "data.directed=maybe"), ("data.text_encoder=.", "on this machine")],
)
def test_submit_checks_the_keys_before_it_connects(word, message):
    with pytest.raises(hgnn_dist.InputError, match=message):
        hgnn_dist.submit(["match", "roads.csv", "k=2.csv", word])
