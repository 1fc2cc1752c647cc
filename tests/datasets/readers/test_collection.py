import numpy as np
import pytest

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers import read_graph, source_files


def test_ohmnet(dataset):
    graph = read_graph(dataset("ohmnet_brain"))
    names, member, nodes = np.unique(
        graph.graphs.to_pylist(), return_inverse=True, return_counts=True
    )
    edges = np.bincount(member[graph.edges[:, 0]])
    assert (len(names), names[0], graph.num_nodes) == (9, "cerebellum", 16_985)
    assert (nodes.min(), nodes.max(), edges.min(), edges.max()) == (754, 2_608, 6_293, 37_992)
    assert len({name.partition(":")[2] for name in graph.ids.to_pylist()}) == 2_716


def test_members_stay_apart_and_share_their_labels(write, arcs, labels):
    folder = write(
        {
            "a.v1.edgelist.gz": "src dst label\n1 0 9\n0 0 10\n",
            "b.graph": "t 2 1\nv 0 7\nv 1 8\ne 0 1 10\n",
            "c.graph": "t # 0\nv 0 8\nt # 1\nv 0 C\n",
            "README.md": "",
        }
    )
    graph = read_graph(folder)
    assert graph.ids.to_pylist() == ["a.v1:1", "a.v1:0", "b:0", "b:1", "c:0:0", "c:1:0"]
    assert graph.graphs.to_pylist() == ["a.v1", "a.v1", "b", "b", "c:0", "c:1"]
    assert labels(graph) == [None, None, "7", "8", "8", "C"]
    assert arcs(graph) == [("a.v1:1", "a.v1:0", 9), ("a.v1:0", "a.v1:0", 10), ("b:0", "b:1", 10)]
    assert graph.simplified == ("Self-loops dropped: 1.",)
    assert len(source_files(folder)) == 3


def test_members_keep_their_edge_columns(write):
    files = {
        "a.edgelist": "src,dst,cost,time,type\n1,2,0.5,7,Directed\n",
        "b.edgelist": "src,dst,cost,type\n1,2,3,Directed\n",
    }
    graph = read_graph(write(files), DataConfig(columns=ColumnsConfig(weight="cost")))
    assert (graph.arcs.weights.tolist(), graph.arcs.directed) == ([0.5, 3], True)
    np.testing.assert_equal(graph.arcs.times, [7, np.nan])


def test_two_sided_members(write):
    folder = write({"a.edgelist": "1 1\n1 2\n", "b.edgelist": "1 1\n"})
    graph = read_graph(folder, DataConfig(bipartite=True))
    assert (graph.num_nodes, len(graph.edges), graph.type_names[graph.sides[0]]) == (5, 3, "src")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.csv", "1,2\n", "c.csv: lies in a collection"),
        ("a.graph", "t 0 0\n", "holds both a.edgelist and a.graph"),
        ("a:1.edgelist", "1 2\n", "a:1.edgelist: has a colon"),
        ("c.graph", "t 0 0\n", "c.graph: the graph is empty"),
        ("c.edgelist", "1 2\n3\n", "c.edgelist, line 2: '3' should have 2 cells"),
    ],
)
def test_faults_are_named(write, refusal, name, text, message):
    assert message in refusal(write({"a.edgelist": "1 2\n", "b.edgelist": "1 2\n", name: text}))
