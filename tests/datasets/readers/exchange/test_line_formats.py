import pytest
import rdflib

from hgnn_dist.datasets.readers import read_graph, source_files
from hgnn_dist.datasets.readers.exchange import refuse_part
from hgnn_dist.errors import InputError

TURTLE = """@prefix : <http://x/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:oak :is :tree ; rdfs:label "Eiche"@de, "oak"@en ; :age 7 .
:elm :near [ :is :tree ] .
"""
OGB = {
    "raw/edge.csv.gz": "0,1\n0,2\n",
    "raw/num-node-list.csv.gz": "2\n3\n",
    "raw/num-edge-list.csv.gz": "1\n1\n",
}


def test_bipartite_konect(read, resave):
    text = resave("% bip posweighted\n% 3 2 3\n1 1 2 100\n2 1 .5 200\n1 2 3\n")
    graph = read("out.x", text)
    assert (graph.ids.to_pylist(), graph.node_types.tolist()) == ([1, 2, 1, 2, 3], [0, 0, 1, 1, 1])
    assert graph.arcs.ends.tolist() == [[0, 2], [1, 2], [0, 3]]
    assert (graph.arcs.weights.tolist(), graph.arcs.times[:2].tolist()) == ([2, 0.5, 3], [100, 200])
    assert read("out.x", text, bipartite=False).sides is None


@pytest.mark.parametrize("kind", ["sym", "asym"])
def test_konect_numbers_nodes_as_an_edge_list_does(write, kind):
    rows = "7 3\n3 9\n"
    folder = write({"out.x": f"% {kind} unweighted\n{rows}", "meta.x": "name: x", "g.txt": rows})
    graph = read_graph(folder)
    assert (graph.ids, graph.arcs.directed) == (read_graph(folder / "g.txt").ids, kind == "asym")


@pytest.mark.parametrize("top", ["", "source interaction target\n"])
def test_sif(read, resave, arcs, top):
    graph = read("g.sif", resave(top + "1 pp 2\n9\n1 pp 2\n2 pd 1\n"))
    assert (graph.ids.to_pylist(), arcs(graph)) == ([1, 2, 9], [(1, 2, "pp"), (2, 1, "pd")])


def test_sif_names_may_hold_spaces_among_tabs(read, arcs):
    graph = read("g.sif", "lone pine\nred oak\tis near\telm\tash\t\n")
    assert (graph.num_nodes, arcs(graph)[1]) == (4, ("red oak", "ash", "is near"))


def test_turtle(read, resave, arcs):
    graph = read("g.ttl", resave(TURTLE))
    ids = ["http://x/oak", "http://x/tree", "_:b1", "http://x/elm"]
    assert (graph.ids.to_pylist(), graph.text.to_pylist()) == (ids, ["oak", None, None, None])
    assert (arcs(graph)[0], graph.arcs.directed) == ((*ids[:2], "http://x/is"), True)


@pytest.mark.parametrize("syntax", ["nt", "turtle", "xml"])
def test_what_rdflib_writes(read, arcs, syntax):
    graph = read("g.txt", rdflib.Graph().parse(data=TURTLE).serialize(format=syntax))
    assert sorted(arcs(graph)) == sorted(arcs(read("g.ttl", TURTLE)))


def test_rdf_does_not_open_other_files(write):
    folder = write({"other": "secret"})
    text = rdflib.Graph().parse(data=TURTLE).serialize(format="xml").replace(">oak<", ">&e;<")
    text = text.replace("?>", f'?><!DOCTYPE r [<!ENTITY e SYSTEM "{folder / "other"}">]>')
    assert "secret" not in read_graph(write({"g.rdf": text})).text.to_pylist()


@pytest.mark.parametrize("folder", [".", "raw"])
def test_ogb_graphs_stay_apart(write, pairs, folder):
    graph = read_graph(write(OGB) / folder)
    assert (pairs(graph), graph.num_nodes) == ([("0:0", "0:1"), ("1:0", "1:2")], 5)


def test_ogb_node_files(write, labels):
    files = {"num-node-list": "3\n", "num-edge-list": "2\n", "edge_year": "1999\n2001\n"}
    files |= {"node-feat": "1,2\n3,4\n5,6\n", "node-label": "4\nnan\n7\n"}
    splits = {"train": "2\n", "valid": "1\n", "test": "0\n"}
    folder = write(
        OGB
        | {f"raw/{name}.csv.gz": text for name, text in files.items()}
        | {f"split/time/{name}.csv.gz": text for name, text in splits.items()}
    )
    graph = read_graph(folder)
    assert (labels(graph), graph.split.tolist()) == ([4, None, 7], [2, 1, 0])
    assert (graph.features[2].tolist(), graph.arcs.times.tolist()) == ([5, 6], [1999, 2001])
    assert len(source_files(folder)) == 9


def test_the_edge_file_of_ogb_is_not_a_graph(write):
    folder = write(OGB | {"edge.csv": "0,1\n"})
    refuse_part(folder / "edge.csv")
    with pytest.raises(InputError, match="Give its folder"):
        refuse_part(folder / "raw/edge.csv.gz")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"g.sif": "a pp b\nc d\n"}, "line 2: 'c d' should be a source, a relation and targets"),
        ({"out.x": "% sym\n1 2\n3\n"}, "line 3: '3' should be two ids"),
        ({"g.nt": "<a:a> <a:b> <a:c> .\n<a:a> <a:b> .\n"}, "line 2: is not N-Triples or Turtle"),
        (OGB | {"raw/edge.csv.gz": "0,2\n0,1\n"}, "line 1: dst '2' is beyond its graph's count"),
        (OGB | {"raw/edge.csv.gz": "0,1\n"}, "should add up to its 1 rows"),
        (OGB | {"raw/node-feat.csv": "1\n"}, "has 1 rows, but should have 5"),
        ({"raw/triplet-type-list.csv": "a,r,b\n"}, "OGB data set with several types"),
    ],
)
def test_faults_are_named(write, refusal, files, message):
    assert message in refusal(write(files))
