"""What `inspect` says about how a source was read."""

import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import hgnn_dist
from hgnn_dist.analysis.reading import reading
from hgnn_dist.analysis.survey import survey
from hgnn_dist.cli.commands import run
from hgnn_dist.cli.inspect_command import _describe
from hgnn_dist.datasets.readers import from_object

KEYS = {"data.columns.src": "who", "data.columns.dst": "what", "data.bipartite": "true"}
RATINGS = """what,who,label,weight,time,split,shop
2,1,likes,0.1,2020-01-03,train,a
3,2,ha\x1btes,3.5,,test,b
1,3,likes,5,2021-04-05T10:00:00,train,c
1,1,likes,2,2020-01-01,val,d
1,1,likes,2,2020-01-02,val,e
"""


@pytest.fixture
def ratings(tmp_path):
    (tmp_path / "r.csv").write_text(RATINGS)
    return tmp_path / "r.csv"


def test_a_table_of_ratings(ratings, capsys):
    words = ["inspect", *map("=".join, KEYS.items()), str(ratings)]
    assert run([*words, "--json"]) == 0
    found = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert (found["nodes"], found["edges"], found["listed_edges"]) == (6, 4, 5)
    assert [it["nodes"] for it in found["node_types"]] == [3, 3]
    assert found["edge_types"][0] == {"label": "likes", "edges": 4}
    assert found["direction"] == {"from": "who", "to": "what"}
    assert found["weights"] == {"min": 0.1, "max": 5}
    assert found["times"]["dates"] == ["2020-01-01", "2021-04-05 10:00:00"]
    assert found["edge_splits"] == {"train": 2, "val": 2, "test": 1}
    assert found["columns"][-1] == {"file": "r.csv", "name": "shop", "use": "ignored"}
    second = found["first_edges"][1]
    assert [second.get(key) for key in ("src", "dst", "weight", "time")] == [2, 3, 3.5, None]
    assert [second["src_type"], second["dst_type"]] == found["sides"]

    assert run(words) == 0
    out = capsys.readouterr().out
    for part in ("from who to what", "ha\\x1btes: 1", "1 missing", "shop (ignored)", "2020-01-03"):
        assert part in out
    assert "\x1b" not in out


def test_a_store_is_described_as_its_source_and_must_agree_with_the_keys(ratings, tmp_path):
    hgnn_dist.partition(ratings, 2, tmp_path / "store", KEYS)
    source, stored = hgnn_dist.inspect(ratings, KEYS), hgnn_dist.inspect(tmp_path / "store", KEYS)
    assert {key for key in source if source[key] != stored[key]} <= {"first_edges", "first_nodes"}
    with pytest.raises(hgnn_dist.InputError, match="but the store"):
        hgnn_dist.inspect(tmp_path / "store", {"data.directed": True})


def test_a_hierarchy_agrees_with_networkx():
    dag = nx.DiGraph((u, v) for u, v in nx.gnm_random_graph(200, 260, seed=0).edges)
    graph = from_object(nx.MultiDiGraph([*dag.edges, *list(dag.edges)[:50]]))
    found = reading(replace(graph, arcs=graph.arcs._replace(hierarchy=True)))
    roots = [node for node, parents in dag.out_degree if not parents]
    assert found["direction"] == {"from": "child", "to": "parent"}
    assert found["hierarchy"] == {
        "roots": len(roots),
        "depth": len(list(nx.bfs_layers(dag.reverse(), roots))) - 1,
        "several_parents": sum(parents > 1 for _, parents in dag.out_degree),
    }


@pytest.mark.parametrize(
    ("times", "shown"),
    [
        ([1999, 2024], "1999 to 2024"),
        ([0, 86_400], "0 to 86400"),
        ([1e12, 1.7e12], "2001-09-09 01:46:40 to 2023-11-14 22:13:20 (UTC)"),
        (["1950-02-01", "1960-03-01"], "1950-02-01 to 1960-03-01 (UTC)"),
        ([-1e30, 1e9], "-1e+30 to 1000000000"),
    ],
)
def test_times_are_dates_where_that_is_plausible(times, shown):
    report = hgnn_dist.inspect(pa.table({"src": [1, 2], "dst": [2, 3], "time": times}))
    assert _describe(report)["times"] == shown


def test_text_is_cut_and_a_class_for_each_node_suits_no_task():
    graph = replace(
        from_object(nx.path_graph(3)),
        text=pa.array(["a\nb" * 500, None, "c"]),
        labels=np.arange(3),
        classes=("x", "y", "z"),
    )
    report = survey(graph, encoder="hashed")
    assert report["text"] == {"nodes": 2, "encoder": "hashed"}
    assert len(report["first_nodes"][0]["text"]) == 200
    assert len(_describe(report)["first nodes"].splitlines()) == 3
    assert "node_classification" not in report["tasks"]


def test_a_pretrained_encoder_is_named_but_not_loaded():
    nodes = pa.table({"id": [1, 2, 3, 4], "text": ["oak", "elm", "ash", "yew"]})
    tables = pa.table({"src": [1, 2, 3], "dst": [2, 3, 4]}), nodes
    report = hgnn_dist.inspect(tables, {"data.text_encoder": "absent/model"})
    assert (report["features"], report["text"]["encoder"]) == (None, "absent/model")
    assert "link_prediction" in report["tasks"]
    assert "absent/model" in _describe(report)["text"]


def test_a_plain_graph_has_a_short_report():
    lines = _describe(hgnn_dist.inspect(pa.table({"src": [1, 2], "dst": [2, 3]})))
    assert lines["first edges"] == "1 -- 2, 2 -- 3"
    assert not any(lines[name] for name in ("node types", "direction", "times", "first nodes"))
