import io

import numpy as np
import pytest
import scipy.sparse

from hgnn_dist.datasets.readers import read_graph

MATRIX = np.array([[0, 1.5], [2, 0], [0, 0]])


def saved(save, *arrays):
    save(stream := io.BytesIO(), *arrays)
    return stream.getvalue()


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("features.npy", saved(np.save, MATRIX)),
        ("Features.NPY", saved(np.save, np.asfortranarray(MATRIX, ">f2"))),
        ("features.npz", saved(np.savez_compressed, MATRIX)),
        ("features.npz", saved(scipy.sparse.save_npz, scipy.sparse.coo_array(MATRIX))),
    ],
    ids=["npy", "by column", "npz", "sparse"],
)
@pytest.mark.parametrize(
    ("tables", "ids"),
    [
        ({"edges.csv": "2,0\n"}, [0, 1, 2]),
        ({"edges.csv": "a,b\n", "nodes.csv": "id\nb\nc\na\n"}, ["b", "c", "a"]),
    ],
)
def test_rows_follow_the_nodes(write, name, content, tables, ids):
    graph = read_graph(write({name: content} | tables))
    assert (graph.ids.to_pylist(), graph.features.tolist()) == (ids, MATRIX.tolist())
    assert name in graph.notes[-1]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            {"edges.csv": "1,3\n"},
            "'3' is not a node of features.npy (its rows are the nodes 0 to 2",
        ),
        ({"nodes.csv": "id\n1\n0\n2\n"}, "may be in the order of the ids or in that of nodes.csv"),
        ({"nodes.csv": "id\n1\n2\n"}, "has 3 rows, but nodes.csv has 2"),
        ({"nodes.csv": "id,features\n0,1\n1,1\n2,1\n"}, "has columns of features too"),
        ({"nodes.parquet/a": {"id": [1, 2]}, "nodes.parquet/b": {"id": [9]}}, "no certain order"),
    ],
)
def test_an_order_in_doubt_is_refused(write, refusal, tables, message):
    files = {"edges.csv": "1,2\n", "features.npy": saved(np.save, MATRIX)}
    assert message in refusal(write(files | tables))


FAULTS = {
    "cannot be read as a matrix": ("features.npy", saved(np.save, np.array([[Trap()]]))),
    "npz: cannot be read as a matrix": ("features.npz", saved(np.savez, np.array([[Trap()]]))),
    "npy: cannot be read as a matrix": ("features.npy", saved(np.save, MATRIX)[:-4]),
    "holds 2 arrays": ("features.npz", saved(np.savez, MATRIX, MATRIX)),
    "not of shape (3,)": ("features.npy", saved(np.save, MATRIX[:, 0])),
    "must be a row of numbers": ("features.npy", saved(np.save, MATRIX.astype(str))),
    "the limit is": (
        "features.npz",
        saved(scipy.sparse.save_npz, scipy.sparse.coo_array((3, 10**16))),
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_unusable_matrices(write, refusal, message):
    assert message in refusal(write(dict([("edges.csv", "1,2\n"), FAULTS[message]])))


def test_a_matrix_with_another_name_is_pointed_out(write):
    assert read_graph(write({"edges.csv": "1,2\n", "x.npy": ""})).notes == (
        "File not read: x.npy.",
    )
