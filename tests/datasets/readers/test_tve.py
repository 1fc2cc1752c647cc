import pytest

from hgnn_dist.datasets.readers import read_graph

COUNTED = "# a comment\nt 4 3\nv 5 10 1\nv 0 2 3\nv 1 2\nv 9\ne 0 5 x\ne 0 1\ne 0 0 y\n"
GSPAN = "t # 3\nv 0 C\nv 17 N\ne 17 0 2\nt # 1 * 40\nv 17 C\nv 0 C\ne 0 17 1\nt # -1\n"


def test_hprd(dataset):
    graph = read_graph(dataset("hprd") / "data_graph")
    assert (graph.num_nodes, len(graph.edges), len(graph.classes)) == (9_460, 34_998, 307)
    queries = [read_graph(path) for path in (dataset("hprd") / "query_graph").iterdir()]
    sizes = [len(query.edges) for query in queries]
    assert {query.num_nodes for query in queries} == {16}
    assert (len(sizes), min(sizes), max(sizes)) == (100, 24, 41)


def test_one_graph_keeps_its_ids(write, resave, arcs, labels):
    graph = read_graph(write({"g.graph": resave(COUNTED)}) / "g.graph")
    assert graph.ids.to_pylist() == [5, 0, 1, 9]
    assert labels(graph) == [10, 2, 2, None]
    assert arcs(graph) == [(0, 5, "x"), (0, 1, None), (0, 0, "y")]
    assert graph.graphs is None


def test_ids_restart_in_each_graph(write, resave, arcs, labels):
    graph = read_graph(write({"G.GRAPH.GZ": resave(GSPAN.upper()), "counts.txt": ""}))
    assert graph.ids.to_pylist() == ["3:0", "3:17", "1:17", "1:0"]
    assert graph.graphs.to_pylist() == [3, 3, 1, 1]
    assert labels(graph) == ["C", "N", "C", "C"]
    assert arcs(graph) == [("3:17", "3:0", 2), ("1:0", "1:17", 1)]


def test_counted_graphs_are_named_by_position(write, pairs):
    graph = read_graph(write({"g.graph": "t 2 1\nv 0 1\nv 1 1\ne 0 1\n" * 2}))
    assert pairs(graph) == [("0:0", "0:1"), ("1:0", "1:1")]


def test_the_files_of_daf_and_its_successors(write, pairs):
    graph = read_graph(write({"q.graph": "t 0 3\nv 0 5\nv 1 5 2 e\nv 2 7\ne 0 1 0\ne 1 2 0\n"}))
    assert pairs(graph) == [(0, 1), (1, 2)]


def test_a_file_cut_anywhere_is_refused(write, refusal):
    text = "t 3 1\nv 0 7 1\nv 1 7 0\nv 12 7 1\ne 0 12"
    for end in range(len(text)):
        assert "g.graph" in refusal(write({"g.graph": text[:end]}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1\n1 2\n", "line 1: '0 1' should be 't NODES EDGES'"),
        ("t 2\n", "line 1: 't 2' should be 't NODES EDGES'"),
        ("t 2 1\nv 0 1\nv 1 1\n", "line 1: 't 2 1' is followed by 2 'v' and 0 'e' lines"),
        ("t 1 0\nv 0 1\nv 1 1\n", "line 1: 't 1 0' is followed by 2 'v'"),
        ("t # 0\nv 0 1\n\nv 0 2\n", "line 4: id '0' is a duplicate"),
        ("t # 0\nv 0 1\nt # 0\n", "line 3: graph '0' is a duplicate"),
        ("t # 0\nv 1 1\nt # 1\nv 0 1\ne 0 1\n", "line 5: dst '1' has no 'v' line in its graph"),
        ("t # 0\nv 0 New York\n", "line 2: 'v 0 New York' should be 'v ID LABEL'"),
        ("t # 0\nv 0 1\ne 0\n", "line 3: 'e 0' should be 'e ID ID'"),
        ("t # 0\nx 0 1\n", "line 2: 'x 0 1' should start with t, v or e"),
        ("t # 0\nv 0 1;\n", "line 2: 'v 0 1;' should have no quotes, and only spaces"),
        ("t # 0\nv 0 1 2\n", "line 2: 'v 0 1 2' ends with a degree, but the 'e' lines give"),
        (GSPAN * 2, "line 10: 't # 3' comes after 't # -1'"),
    ],
)
def test_faults_are_named(write, refusal, text, message):
    assert f"g.graph, {message}" in refusal(write({"g.graph": text}))
