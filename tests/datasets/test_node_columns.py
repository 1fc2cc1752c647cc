import networkx as nx
import pandas as pd
import pyarrow as pa
import pytest

from hgnn_dist import InputError
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.node_columns import NodeColumns
from hgnn_dist.datasets.source import source_of


def take(given, names, ids, types=None, data=None):
    columns = NodeColumns(source_of(given, data or DataConfig()), given)
    found = columns.take(names, pa.array(ids), types and pa.array(types))
    return [it.to_pylist() for it in found.values()]


def folder(path, edges, nodes):
    (path / "edges.csv").write_text(edges)
    (path / "nodes.csv").write_text(nodes)
    return path


def test_text_stays_text_and_numbers_become_numbers(tmp_path):
    nodes = "Key;Name;zip;age;mass\n7;NA;007;3;1.5\n9;;12;NA;2\n"
    given, data = folder(tmp_path, "src,dst\n7,9\n", nodes), DataConfig().with_columns(id="key")
    assert take(given, ["name", "zip", "age", "mass"], [9, 7, 8], data=data) == [
        [None, "NA", None],
        ["12", "007", None],
        [None, 3, None],
        [2.0, 1.5, None],
    ]
    with pytest.raises(InputError, match=r"no column 'mas'\. They have mass, Key"):
        take(given, ["mas"], [7], data=data)


def test_ids_that_restart_in_each_graph_or_type(tmp_path):
    nodes = "graph,id,name\ng,1,a\ng,2,b\nh,1,c\nh,2,d\n"
    given = folder(tmp_path, "graph,src,dst\ng,1,2\nh,1,2\n", nodes)
    assert take(given, ["name"], ["h:1", "g:2"]) == [["c", "b"]]
    folder(tmp_path, "src,src_type,dst,dst_type\n1,u,1,i\n", "id,type,name\n1,u,Ada\n1,i,Jaws\n")
    assert take(given, ["name"], [1, 1], ["i", "u"]) == [["Jaws", "Ada"]]


def test_a_table_of_parents_frames_and_attributes(tmp_path):
    (tmp_path / "codes.csv").write_text("code,parent,name,year\nA,,all,1\nB,A,bee,2\n")
    frames = pd.DataFrame({"src": ["A"], "dst": ["B"]}), pd.read_csv(tmp_path / "codes.csv")
    frames = frames[0], frames[1].drop(columns="parent").rename(columns={"code": "id"})
    graph = nx.Graph([("A", "B")])
    graph.add_nodes_from([("A", {"name": "all", "year": 1}), ("B", {"name": "bee", "year": 2})])
    nx.write_graphml(graph, tmp_path / "codes.graphml")
    for given in tmp_path / "codes.csv", frames, graph, tmp_path / "codes.graphml":
        assert take(given, ["name", "year"], ["B", "A"]) == [["bee", "all"], [2, 1]], given
