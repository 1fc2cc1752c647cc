import pytest

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers import read_graph

TEXT = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="a" for="node" attr.name="label" attr.type="string"><default>NA</default></key>
<key id="b" for="node" attr.name="features" attr.type="string"/>
<key id="c" for="edge" attr.name="label" attr.type="int"/>
<key id="d" for="node" attr.name="name" attr.type="string"/>
<graph edgedefault="directed">
<node id="7"><data key="a">R&amp;D</data><data key="b">[1, 2]</data><data key="d">x</data></node>
<node id="5"><data key="b">[3, 4]</data><data key="d">y</data></node>
<edge source="5" target="7"><data key="c">1</data></edge>
<edge source="5" target="7"/>
</graph>
</graphml>
"""
EDGE_WITH_BLANK = '<edge source="5" target="7"><data key="c"/></edge>'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.graphml", TEXT),
        ("G.GraphML.gz", "\ufeff" + TEXT.replace("\n", "\r\n")),
        ("g.graphml", TEXT.replace("UTF-8", "UTF-16").encode("utf-16")),
        ("g.graphml", TEXT.replace(' xmlns="http://graphml.graphdrawing.org/xmlns"', "")),
    ],
    ids=["plain", "Windows", "UTF-16", "no namespace"],
)
def test_ways_to_save_one_graph(write, arcs, labels, name, content):
    graph = read_graph(write({name: content}))
    assert (arcs(graph), graph.arcs.directed) == ([(5, 7, 1), (5, 7, None)], True)
    assert (labels(graph), graph.features.tolist()) == (["R&D", "NA"], [[1, 2], [3, 4]])


def test_ids_from_an_attribute(write):
    graph = read_graph(write({"g.graphml": TEXT}), DataConfig(columns=ColumnsConfig(id="name")))
    assert graph.ids.to_pylist() == ["x", "y"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("?>", '?><!DOCTYPE graphml [<!ENTITY a "b">]>', "line 1: declares an XML entity"),
        ("?>", '?><!DOCTYPE graphml [<!ENTITY a SYSTEM "g.graphml">]>', "declares an XML entity"),
        ('id="5"', 'id="7"', "line 9: node id '7' is blank or a duplicate"),
        ('target="7"/>', 'target="007"/>', "line 11: the edge's end '007' is not a node"),
        ("</graph>", '</graph><graph><node id="1"/></graph>', "nested or several graphs"),
        ("</graphml>", "", "g.graphml: cannot be read as GraphML (no element found: line 14"),
        ("[3, 4]", "[3]", "has length"),
        ('target="7"/>', 'target="7" directed="false"/>', "directed=false edge found"),
    ],
)
def test_faults_are_named(write, refusal, old, new, message):
    assert message in refusal(write({"g.graphml": TEXT.replace(old, new)}))


@pytest.mark.parametrize(
    "changes",
    [
        {"<edge ": '<edge id="0" '},
        {'id="a" for="node"': 'id="a"', '<edge source="5" target="7"/>': EDGE_WITH_BLANK},
        {'"int"': '"vector_float"', ">1<": ">one<"},
        {">1<": ">one<"},
        {'key="c"': 'key="label"', ">1<": ">one<"},
        {'"name" attr.type="string"': '"name" attr.type="boolean"', ">x<": "> True <"},
    ],
    ids=["one edge id", "key for all", "unknown type", "not its type", "no key", "padded boolean"],
)
def test_what_networkx_alone_would_lose_or_refuse(write, arcs, labels, changes):
    text = TEXT
    for old, new in changes.items():
        text = text.replace(old, new)
    graph = read_graph(write({"g.xml": text}) / "g.xml")
    assert arcs(graph) == [(5, 7, "one" if ">1<" in changes else 1), (5, 7, None)]
    assert labels(graph) == ["R&D", "NA"]


def test_neo4j_labels_are_types(write):
    text = TEXT.replace('"d">x', '"labels">:Town').replace('"d">y', '"labels">:Port:Town')
    graph = read_graph(write({"g.graphml": text}))
    assert [graph.type_names[code] for code in graph.node_types] == ["Town", "Port:Town"]
