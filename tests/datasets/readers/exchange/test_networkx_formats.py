import json

import igraph
import networkx as nx
import pytest

from hgnn_dist.datasets.readers import read_graph

WRITERS = {
    "gml": nx.write_gml,
    "gexf": nx.write_gexf,
    "net": nx.write_pajek,
    "graphml": nx.write_graphml,
    "json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph), indent=1)),
}


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiDiGraph])
@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize("named", [True, False])
def test_what_networkx_writes(tmp_path, weights, kind, ending, named):
    given = kind()
    given.add_weighted_edges_from([("007", "Zoë", 0.5), ("Zoë", "a b", 2), ("007", "o'k", 3)])
    given.add_node("lone")
    WRITERS[ending](given, path := tmp_path / f"g.{ending if named else 'txt'}")
    graph = read_graph(path)
    assert (graph.ids.to_pylist(), graph.labels) == (list(given), None)
    assert weights(graph) == {(u, v): w for u, v, w in given.edges(data="weight")}
    assert graph.arcs.directed == given.is_directed()


@pytest.mark.parametrize("ending", ["gml", "net"])
def test_what_igraph_writes(tmp_path, ending):
    given = igraph.Graph(4, [(0, 1), (0, 1), (2, 1)], directed=True)
    given.es["weight"] = [1e-5, 2, 3e20]
    given.write(str(path := tmp_path / f"g.{ending}"))
    graph = read_graph(path)
    assert (graph.num_nodes, graph.arcs.ends.tolist()) == (4, [[0, 1], [0, 1], [2, 1]])
    assert graph.arcs.weights == pytest.approx(given.es["weight"])


def gml(*labels):
    nodes = "".join(f'node [ id {i} label "{label}" ]\n' for i, label in enumerate(labels))
    return f"graph [\n{nodes}edge [ source 0 target 1 value 4 ]\n]\n"


def test_labels_are_ids_captions_or_classes(read, resave, labels):
    assert read("g.gml", resave(gml("a", "b#"))).ids.to_pylist() == ["a", "b#"]
    assert read("g.gml", gml(*"abb")).text.to_pylist() == ["a", "b", "b"]
    assert labels(read("g.gml", gml(*"CNCC"))) == list("CNCC")
    named = read("g.gml", gml(*"CN"), columns={"label": "label"})
    assert (labels(named), named.arcs.weights.tolist()) == (["C", "N"], [4])


def test_pajek_sections(read, resave, arcs):
    text = (
        '% towns\n*Network n\n*Vertices 4\n1 "a" 0.1 0.2 0.5\n3 "a"\n2 b\n*Arcs :1 "road"\n1 2\n'
        '*Edges\n2 3 1.5 l "ferry"\n*Arcslist\n4 1 3\n*Partition p\n*Vertices 4\n1\n1\n2\n2\n'
    )
    graph = read("g.paj", resave(text))
    assert graph.text.to_pylist() == ["a", "b", "a", None]
    assert arcs(graph) == [
        (1, 2, "road"),
        (2, 3, "ferry"),
        (3, 2, "ferry"),
        (4, 1, None),
        (4, 3, None),
    ]


@pytest.mark.parametrize("edges", ["*Edges\n3 1\n2 3\n", "*Matrix\n1\n1\n"])
def test_two_mode_pajek(read, arcs, edges):
    graph = read("g.net", f"*Vertices 3 2\n{edges}")
    assert (arcs(graph), graph.sides) == ([(1, 3, None), (2, 3, None)], (0, 1))


def test_gexf_as_gephi_writes_it(read, arcs):
    text = """<gexf xmlns="http://gexf.net/1.3"><graph mode="dynamic" timeformat="dateTime">
    <attributes class="node"><attribute id="0" title="type" type="char"><default>t</default>
    </attribute></attributes><nodes><node id="0" label="Oslo"/><node id="1" label="Bergen"/></nodes>
    <edges><edge id="0" source="0" target="1" type="directed" kind="air" start="1970-01-02"/>
    <edge id="0" source="0" target="1" label="rail" start="1970-02-01"/></edges></graph></gexf>"""
    graph = read("g.gexf", text)
    assert arcs(graph) == [(0, 1, "air"), (0, 1, "rail"), (1, 0, "rail")]
    assert (graph.text.to_pylist(), graph.labels) == (["Oslo", "Bergen"], None)
    assert (graph.arcs.times[0], graph.type_names) == (86_400, ("t",))


@pytest.mark.parametrize(
    "content",
    [
        {"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": 0, "target": 1}]},
        {"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": "a", "target": "b"}]},
        {"nodes": [{"id": "a"}, {"id": "b"}], "edges": [{"from": "a", "to": "b"}]},
        nx.cytoscape_data(nx.path_graph("ab")),
    ],
)
def test_json_layouts(read, pairs, content):
    assert pairs(read("g.json", json.dumps(content))) == [("a", "b")]


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", None])
def test_adjacency_lists(tmp_path, pairs, delimiter):
    given = nx.gnm_random_graph(12, 14, seed=1)
    if delimiter:
        nx.write_adjlist(given, tmp_path / "g.txt", delimiter=delimiter)
    else:
        nx.write_multiline_adjlist(given, tmp_path / "g.txt")
    graph = read_graph(tmp_path / "g.txt")
    assert (graph.num_nodes, pairs(graph), graph.arcs.directed) == (12, sorted(given.edges), False)


def test_a_resaved_adjacency_list(read, resave, pairs):
    assert pairs(read("g.adjlist", resave("a: C# d # note\ne\n"))) == [("C#", "a"), ("a", "d")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.gml", "graph [\nnode [ id 0 ]\nnode ?\n]", "g.gml, line 3: cannot be read as GML"),
        ("g.gml", gml("a"), "undefined target 1"),
        ("g.net", "*Vertices 2\n*Edges\n1 2\n1 3\n", "line 4: '1 3' names vertex 3"),
        ("g.net", "*Vertices 2\n*Edges\n1 2 0,5\n", "line 3: '1 2 0,5' should be two vertices"),
        ("g.net", "*Vertices 2\n1 a\n1 b\n", "line 3: '1 b' should be a new vertex"),
        ("g.net", "*Vertices 9000000000\n", "declares 9,000,000,000 nodes"),
        ("g.json", '{"name": "root", "children": []}', "is JSON, but not a graph"),
        ("g.json", '{"a": 1}\n{"a": 2}\n', "line 2: is not one JSON value"),
        ("g.json", '{"nodes": [{"id": 5}], "links": [{"source": 5}]}', "target None of edge 1"),
        ("g.json", '{"nodes": [{"id": 5}, {"id": 5}], "links": []}', "node 2 has the id 5"),
        ("g.gexf", '<!DOCTYPE gexf [<!ENTITY a "b">]><gexf/>', "declares an XML entity"),
        ("g.adjlist", "(0, 0) (0, 1)\n", "should have only plain ids"),
    ],
)
def test_faults_are_named(write, refusal, name, text, message):
    assert message in refusal(write({name: text}) / name)
