import pytest

from hgnn_dist.datasets.readers import read_graph

TOY = {
    "toy_A.txt.gz": "2, 1\n1, 2\n3, 3\n3, 4\n",
    "toy_graph_indicator.txt": "1\n1\n4\n4\n4\n",
    "toy_node_labels.txt": "10\n-1\n2\n2\n10\n",
    "toy_edge_labels.txt": "7\n7\n0\n1\n",
    "toy_node_attributes.txt": "0.5, 1\n1,2\n-2, 3e0\n3, 4\n4, 5\n",
}


@pytest.mark.parametrize(
    ("name", "graphs", "nodes", "edges", "classes", "edge_classes", "features"),
    [
        ("AIDS", 2_000, 31_385, 32_390, 38, 3, 4),
        ("COX2", 467, 19_252, 20_289, 8, 0, 3),
        ("DD", 1_178, 334_925, 843_046, 82, 0, 0),
        ("ENZYMES", 600, 19_580, 37_282, 3, 0, 0),
        ("FIRSTMM_DB", 41, 56_468, 126_024, 5, 0, 1),
        ("IMDB-BINARY", 1_000, 19_773, 96_531, 0, 0, 0),
        ("MSRC_21", 563, 43_644, 111_656, 22, 0, 0),
    ],
)
def test_published_counts(dataset, name, graphs, nodes, edges, classes, edge_classes, features):
    graph = read_graph(dataset(name))
    assert (len(graph.graphs.unique()), graph.num_nodes, len(graph.edges)) == (graphs, nodes, edges)
    assert (len(graph.classes), len(graph.arcs.classes)) == (classes, edge_classes)
    assert (0 if graph.features is None else graph.features.shape[1]) == features


@pytest.mark.parametrize("more", [{}, {"toy_graph_labels.txt": "0\n1\n"}])
def test_the_labels_of_whole_graphs_are_said_to_be_ignored(write, more):
    notes = " ".join(read_graph(write(TOY | more)).simplified)
    assert ("toy_graph_labels.txt is ignored" in notes) == bool(more)


def test_every_part(write, resave, arcs, labels):
    graph = read_graph(write({name: resave(text) for name, text in TOY.items()}))
    assert graph.ids.to_pylist() == [1, 2, 3, 4, 5]
    assert graph.graphs.to_pylist() == [1, 1, 4, 4, 4]
    assert labels(graph) == [10, -1, 2, 2, 10]
    assert arcs(graph) == [(2, 1, 7), (1, 2, 7), (3, 3, 0), (3, 4, 1)]
    assert not graph.arcs.directed
    assert graph.edges.tolist() == [[0, 1], [2, 3]]
    assert graph.features.tolist() == [[0.5, 1], [1, 2], [-2, 3], [3, 4], [4, 5]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("toy_A.txt.gz", "1, 2\n0, 1\n", ", line 2: src '0' is not a node of toy_graph_indicator"),
        ("toy_A.txt.gz", "1, 6\n", ", line 1: dst '6' is not a node"),
        ("toy_A.txt.gz", "1, 2\n\n2, 3\n", ", line 3: joins graph 1 to graph 4"),
        ("toy_A.txt.gz", "1, 2\n2\n", ", line 2: '2' should have 2 cells, not 1"),
        ("toy_A.txt.gz", "1, 2\n2,", ", line 2: dst should be a whole number"),
        ("toy_A.txt.gz", f"1, {2**64}\n", f", line 1: dst '{2**64}' is too large"),
        ("toy_graph_indicator.txt", "graph\n1\n", ", line 1: graph 'graph' should be a whole"),
        (
            "toy_node_labels.txt",
            "1\n\n1\n1\n1\n",
            ": has 4 rows, but toy_graph_indicator.txt has 5",
        ),
        ("toy_node_labels.txt", "1, 2\n" * 4 + "1\n", ", line 5: '1' should have 2 cells, not 1"),
        ("toy_edge_labels.txt", "1\n1\n#N/A\n1\n", ", line 3: label '#N/A' is not a number"),
        ("toy_edge_labels.txt", "1\n1.5\n1\n1\n", ", line 2: label 1.5 is not a whole number"),
        ("toy_edge_labels.txt", "1\n1\n", ": has 2 rows, but toy_A.txt.gz has 4"),
        ("toy_node_attributes.txt", "0,5;1\n" * 5, ", line 1: cell 1 '0,5' is not a number"),
        ("toy_node_attributes.txt", "1\n1\nnan\n1\n1\n", ", line 3: feature 1 is nan"),
    ],
)
def test_faults_are_named(write, refusal, name, text, message):
    assert name + message in refusal(write(TOY | {name: text}))


def test_numbers_as_numpy_and_spreadsheets_save_them(write, pairs, labels):
    files = {
        "x_A.txt": "1;2;\n",
        "x_graph_indicator.txt": "1,\n1,\n",
        "x_node_labels.txt": "5.000000000000000000e+00\n1.2E+01\n",
    }
    graph = read_graph(write(files))
    assert (pairs(graph), labels(graph)) == ([(1, 2)], [5, 12])


def test_files_of_two_data_sets(write, refusal):
    folder = write({"a_A.txt": "1, 2\n", "b_graph_indicator.txt": "1\n1\n"})
    assert "b_graph_indicator.txt: is not of the same data set as a_A.txt" in refusal(folder)


def test_each_distinct_row_of_labels_is_a_class(write, labels):
    files = {"x_A.txt": "1, 2\n", "x_graph_indicator.txt": "1\n1\n1\n"}
    graph = read_graph(write(files | {"x_node_labels.txt": "1, 12\n11, 2\n1, 12\n"}))
    assert labels(graph) == ["1,12", "11,2", "1,12"]
