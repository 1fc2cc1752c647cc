import numpy as np
import pandas as pd
import pytest
from scipy.io import mmwrite
from scipy.sparse import coo_array

from hgnn_dist.datasets.readers import read_graph

ARCS = np.array([[0, 2, 0, 0], [0, 0, 3, 0], [1, 0, 0, 0], [0, 0, 0, 0]])
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def entries(matrix, names):
    symmetric = np.array_equal(matrix, matrix.T)
    cells = np.argwhere(np.triu(matrix) if symmetric else matrix)
    return {(names[u], names[v]): matrix[u, v] for u, v in cells}


@pytest.mark.parametrize("layout", [coo_array, np.asarray])
@pytest.mark.parametrize("matrix", [ARCS, ARCS / 4, ARCS + ARCS.T])
def test_what_scipy_writes(tmp_path, weights, layout, matrix):
    mmwrite(tmp_path / "g.mtx", layout(matrix))
    graph = read_graph(tmp_path)
    assert (graph.ids.to_pylist(), weights(graph)) == ([1, 2, 3, 4], entries(matrix, range(1, 5)))


@pytest.mark.parametrize(
    ("name", "top"),
    [("g.mtx.gz", BANNER), ("g.txt", BANNER[1:].upper()), ("g.mtx", "% no banner\n")],
)
def test_resaved_matrix_market(read, resave, weights, name, top):
    graph = read(name, resave(f"{top}5 5 3\n1 2 +0.5\n2 3 0\n4 2 1e1\n"))
    assert (graph.num_nodes, weights(graph)) == (5, {(1, 2): 0.5, (4, 2): 10})


def test_a_rectangle_is_bipartite(read):
    text = BANNER + "2 3 2\n1 1\n2 3\n"
    graph = read("g.mtx", text)
    assert (graph.ids.to_pylist(), graph.edges.tolist()) == ([1, 2, 1, 2, 3], [[0, 2], [1, 4]])
    assert read("g.mtx", text, bipartite=False).ids.to_pylist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("9999999999 9999999999 1\n1 2 1\n", "declares 9,999,999,999 nodes"),
        ("3 3 9999999999\n1 2 1\n", "declares 9,999,999,999 entries, but 1 follow"),
        ("% c\n3 3 2\n1 2 1\n0 2 1\n", "line 5: '0 2 1' is not an entry of a 3 by 3 matrix"),
        ("3 3 2\n1 2 1\n2 3 0,5\n", "line 4: '2 3 0,5' should be a row and a column, then"),
        ("1 2\n", "should be the numbers of rows, columns and entries"),
    ],
)
def test_faulty_matrix_market(write, refusal, text, message):
    assert message in refusal(write({"g.mtx": BANNER + text}))


@pytest.mark.parametrize("names", [list("abcd"), [0, 1, 2, 3]])
@pytest.mark.parametrize("matrix", [ARCS / 4, np.sign(ARCS + ARCS.T)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": ";", "decimal": ","},
        {"sep": "\t"},
        {"index_label": "id"},
        {"sep": " ", "index_label": False, "quoting": 2},
        {"index": False},
    ],
)
def test_what_pandas_writes(read, weights, names, matrix, options):
    graph = read("g.csv", pd.DataFrame(matrix, names, names).to_csv(**options))
    assert (graph.ids.to_pylist(), weights(graph)) == (names, entries(matrix, names))


@pytest.mark.parametrize(
    "text",
    [
        '"","V1","V2","V3"\n"1",0,1,0\n"2",0,0,1\n"3",0,0,NA\n',
        "\t1\t2\t3\t\n1\t0\t1\t0\t\n2\t0\t0\t1\t\n3\t0\t0\t0\t\n",
        "Links\n,3,1,2\n1,,,1\n2,1,,\n3,,,\n",
        ",1,2,3\n1,False,True,False\n2,False,False,True\n3,False,False,False\n",
    ],
)
def test_other_spellings(read, weights, text):
    assert weights(read("g.csv", text)) == {(1, 2): 1, (2, 3): 1}


@pytest.mark.parametrize("size", [3, 70])
def test_a_matrix_without_names(tmp_path, weights, size):
    matrix = np.eye(size, k=1)
    np.savetxt(tmp_path / "g.txt", matrix)
    assert weights(read_graph(tmp_path / "g.txt")) == entries(matrix, range(size))


def test_numbered_columns_are_not_the_ends_of_edges(read, weights):
    graph = read("g.csv", "species,site1,site2,site3\nbee,1,0,0\nfly,0,0,1\n")
    assert weights(graph) == {("bee", "site1"): 1, ("fly", "site3"): 1}


def test_other_names_for_rows_than_for_columns(read, weights):
    graph = read("g.csv", ",rose,iris\nbee,3,0\nfly,0,1\nant,1,0\n")
    assert weights(graph) == {("bee", "rose"): 3, ("fly", "iris"): 1, ("ant", "rose"): 1}
    assert graph.sides == (0, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c\na,0,1,0\nb,1,0,x\nc,0,0,0\n", "line 3: cell 'x' of a matrix is not a number"),
        (",a,b,c\na,0,1,0\nb,1,0\nc,0,0,0\n", "line 3: 'b,1,0' should have 4 cells"),
        (",a,b,c\na,0,1,0\nb,1,0,0\nc,0,0,0\nTotal,1,1,0\n", "'Total' is not both a row and a"),
    ],
)
def test_faulty_matrices(write, refusal, text, message):
    assert message in refusal(write({"g.csv": text}) / "g.csv")
