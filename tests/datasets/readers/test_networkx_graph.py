from datetime import date

import networkx as nx
import numpy as np
import pytest

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers import from_object
from hgnn_dist.errors import InputError

EDGES = [(5, 3, {"label": "a"}), (5, 3, {"label": "b"}), (3, 5, {}), (3, 3, {})]


def with_attribute(name, values):
    graph = nx.path_graph(len(values))
    nx.set_node_attributes(graph, dict(enumerate(values)), name)
    return graph


@pytest.mark.parametrize(
    ("kind", "directed", "expected"),
    [
        (nx.Graph, False, [(5, 3, "b")]),
        (nx.DiGraph, True, [(5, 3, "b"), (3, 5, None)]),
        (nx.MultiGraph, False, [(5, 3, "a"), (5, 3, "b"), (5, 3, None)]),
        (nx.MultiDiGraph, True, [(5, 3, "a"), (5, 3, "b"), (3, 5, None)]),
    ],
)
def test_every_kind_of_graph(arcs, kind, directed, expected):
    graph = from_object(kind(EDGES))
    assert arcs(graph) == [*expected, (3, 3, None)]
    assert (graph.arcs.directed, graph.arcs.oriented) == (directed, directed)
    assert graph.edges.tolist() == [[0, 1]]
    assert (graph.labels, graph.graphs) == (None, None)


@pytest.mark.parametrize(
    ("keys", "ids"),
    [
        ([np.int32(7), -1], [7, -1]),
        (["7", "1"], ["7", "1"]),
        ([7, "a"], ["7", "a"]),
        ([(0, 1), 2.5], ["(0, 1)", "2.5"]),
        ([2**70, 1], [str(2**70), "1"]),
    ],
)
def test_keys(keys, ids):
    assert from_object(nx.path_graph(keys)).ids.to_pylist() == ids


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([10, np.int8(2), 2.0, True], [10, 2, 2, 1]),
        (["C", None, float("nan"), " "], ["C", None, None, None]),
        ([1, "1", 1.5], ["1", "1", "1.5"]),
    ],
)
def test_labels(labels, given, expected):
    assert labels(from_object(with_attribute("label", given))) == expected


def test_features_split_and_several_labels():
    given = nx.Graph([("a", "b")])
    given.add_node("a", features=np.array([1, 2]), split="test", label={"x", "y"})
    given.add_node("b", features=(0.5, 4), label="y")
    graph = from_object(given)
    assert (graph.features.tolist(), graph.split.tolist()) == ([[1, 2], [0.5, 4]], [2, -1])
    assert (graph.memberships.tolist(), graph.classes) == ([[0, 0], [0, 1], [1, 1]], ("x", "y"))


def test_attributes_with_other_names():
    club = nx.karate_club_graph()
    assert "ignored: club. To use any, set data.columns.label=NAME" in from_object(club).notes[0]
    graph = from_object(club, DataConfig(columns=ColumnsConfig(label="club", edge_label="weight")))
    assert (graph.classes, graph.arcs.classes[:2], graph.notes) == (
        ("Mr. Hi", "Officer"),
        (1, 2),
        (),
    )


def test_weights_times_splits_and_types(arcs):
    given = nx.DiGraph()
    given.add_edge(0, 1, weight=np.float32(2), time=date(1970, 1, 2), split="test", type="road")
    given.add_edge(1, 2, weight="0.5", time=date(1970, 1, 3), type="rail")
    nx.set_node_attributes(given, {0: "town", 1: "port", 2: "town"}, "type")
    graph = from_object(given)
    assert arcs(graph) == [(0, 1, "road"), (1, 2, "rail")]
    assert (graph.arcs.weights.tolist(), graph.arcs.split.tolist()) == ([2, 0.5], [2, -1])
    assert graph.arcs.times.tolist() == [86_400, 172_800]
    assert (graph.type_names, graph.node_types.tolist()) == (("port", "town"), [1, 0, 1])
    assert [column.use for column in graph.columns] == ["weight", "time", "split", "label", "type"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weight", [{"a": 1}, 2]),
        ("weight", ["heavy", 2]),
        ("weight", [np.inf, 2]),
        ("time", [(1, 2), (2, 3)]),
        ("time", [object(), 1]),
        ("split", ["train", "fold 2"]),
        ("type", ["Directed", "Undirected"]),
        ("relation", [{}, {}]),
    ],
)
def test_edge_attributes_that_do_not_fit_are_ignored(name, values):
    given = nx.path_graph(3)
    nx.set_edge_attributes(given, dict(zip(given.edges, values, strict=True)), name)
    graph = from_object(given)
    assert graph.arcs[1:] == from_object(nx.path_graph(3)).arcs[1:]
    assert (len(graph.arcs.ends), "ignored" in graph.notes[0]) == (2, True)


def test_a_named_attribute_must_fit():
    given = nx.Graph([(0, 1, {"cost": {}})])
    with pytest.raises(InputError, match="'cost' holds lists or dicts"):
        from_object(given, DataConfig(columns=ColumnsConfig(weight="cost")))


@pytest.mark.parametrize("name", ["type", "text", "bipartite"])
def test_node_attributes_that_do_not_fit_are_ignored(name):
    graph = from_object(with_attribute(name, [{"a": 1}, "b"]))
    assert (graph.node_types, graph.text, "ignored" in graph.notes[0]) == (None, None, True)


def test_the_bipartite_attribute():
    given = with_attribute("bipartite", [1, 0, 1])
    graph = from_object(given)
    assert (graph.arcs.ends.tolist(), graph.sides) == ([[1, 0], [1, 2]], (0, 1))
    assert from_object(given, DataConfig(bipartite=False)).node_types is None
    given.add_edge(0, 2)
    assert from_object(given).sides is None


def test_member_graphs():
    assert from_object(with_attribute("graph", [4, 4])).graphs.to_pylist() == [4, 4]


def test_one_node_is_a_graph_only_on_request():
    assert from_object(nx.empty_graph(1), allow_no_edges=True).ids.to_pylist() == [0]
    with pytest.raises(InputError, match="has no edges"):
        from_object(nx.empty_graph(1))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.Graph(), "the graph is empty"),
        (nx.path_graph([1, "1"]), "the nodes 1 and '1' are the same as text"),
        (with_attribute("graph", ["a", None]), "node 1 has no 'graph' attribute"),
        (with_attribute("features", [[1], None]), "node 1: features is empty"),
        (with_attribute("features", [[1], 2]), "a number for every node, or a list"),
        (with_attribute("split", ["train", "hold"]), "node 1: split 'hold' is unknown"),
        ([(0, 1)], "expected a path, a networkx, .* not list"),
    ],
)
def test_faults_are_named(graph, message):
    with pytest.raises(InputError, match=message):
        from_object(graph, allow_no_edges=True)
