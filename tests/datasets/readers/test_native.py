from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hgnn_dist.datasets.readers import read_graph
from hgnn_dist.graph.graph import MISSING, TEST, TRAIN

EDGES = "src,dst\n10,20\n30,10\n"
FEATURES = [[0.5, -1.0], [2.0, 0.25], [0.0, 3.0]]
NODES = {
    "id": [30, 10, 20],
    "features": FEATURES,
    "label": ["dog", None, "NA"],
    "split": ["train", None, "test"],
    "graph": [4, 4, 4],
}
CSV = """id,features,label,split,graph
30,"[0.5, -1.0]",dog,train,4
10,"[2.0, 0.25]",,,4
20,"[0.0, 3.0]",NA,test,4
"""
SAME_NODES = {
    "Parquet": ("nodes.parquet", NODES),
    "Parquet names in capitals": ("NODES.PARQUET", {k.upper(): v for k, v in NODES.items()}),
    **{
        name: ("nodes.parquet", NODES | columns)
        for name, columns in {
            "large_list": {"features": pa.array(FEATURES, pa.large_list(pa.float32()))},
            "fixed_size_list": {"features": pa.array(FEATURES, pa.list_(pa.float64(), 2))},
            "lists as text": {"features": [str(row) for row in FEATURES]},
            "dictionary": {"label": pa.array(NODES["label"]).dictionary_encode()},
            "blank strings": {"label": ["dog", "", "NA"], "split": [" Train", " ", "TEST"]},
            "float ids": {"id": [30.0, 10.0, 20.0]},
            "narrow ids": {"id": pa.array(NODES["id"], pa.uint8())},
            "decimal ids": {"id": [Decimal(30), Decimal(10), Decimal(20)]},
        }.items()
    },
    "CSV": ("nodes.csv", CSV),
    "gzipped TSV": ("nodes.tsv.gz", CSV.replace(", ", " ").replace(",", "\t").replace('"', "")),
    "semicolons": ("nodes.csv", CSV.replace(",", ";").replace("; ", ", ").replace('"', "")),
    "padding": ("nodes.csv", CSV.replace(",", " , ").replace("train", "Train").replace("id", "ID")),
    "spreadsheet": ("nodes.csv", f"\ufeffNodes by id,,,,\n,,,,\n{CSV},,,,\n".replace("\n", "\r\n")),
    "pandas": ("nodes.csv", pd.DataFrame(NODES).to_csv()),
}


@pytest.mark.parametrize(("name", "content"), SAME_NODES.values(), ids=SAME_NODES)
def test_ways_to_save_the_same_nodes(write, name, content):
    graph = read_graph(write({"edges.csv": EDGES, name: content}))
    assert graph.ids.equals(pa.array([30, 10, 20]))
    assert graph.edges.tolist() == [[0, 1], [1, 2]]
    assert (graph.features[:].tolist(), graph.features[:].dtype) == (FEATURES, np.float32)
    assert (graph.labels.tolist(), graph.classes) == ([1, MISSING, 0], ("NA", "dog"))
    assert (graph.split.tolist(), graph.split.dtype) == ([TRAIN, MISSING, TEST], np.int8)
    assert graph.graphs.to_pylist() == [4, 4, 4]


@pytest.mark.parametrize(
    "cell",
    [
        "[0.5, 2.0]",
        "[0.5,2]",
        "[ 0.5  2. ]",
        "[5.e-01\n 2.e+00]",
        "(0.5, +2)",
        "{0.5,2}",
        "0.5 2",
        ".5;2",
        "[np.float32(0.5), np.float32(2.0)]",
    ],
)
def test_ways_to_write_a_list(write, cell):
    nodes = f'id,features\n1,"{cell}"\n2,"{cell}"\n'
    graph = read_graph(write({"edges.csv": "1,2\n", "nodes.csv": nodes}))
    assert graph.features.tolist() == [[0.5, 2.0]] * 2


@pytest.mark.parametrize(
    ("name", "content", "classes", "labels"),
    [
        ("nodes.parquet", {"label": [True, None, False]}, (0, 1), [1, MISSING, 0]),
        ("nodes.parquet", {"label": [10.0, np.nan, -2.0]}, (-2, 10), [1, MISSING, 0]),
        ("nodes.parquet", {"label": ["10", "2", "2"]}, ("10", "2"), [0, 1, 1]),
        ("nodes.csv", "id,label\n10,10\n20,2\n30,2\n", (2, 10), [1, 0, 0]),
        ("nodes.csv", "id,label\n10,10.0\n20,\n30,2.0\n", (2, 10), [1, MISSING, 0]),
        ("nodes.csv", "id,label\n10,07\n20,7\n30,7\n", ("07", "7"), [0, 1, 1]),
    ],
)
def test_labels_stay_the_users_own(write, name, content, classes, labels):
    content = {"id": [10, 20, 30], **content} if isinstance(content, dict) else content
    graph = read_graph(write({"edges.csv": EDGES, name: content}))
    assert (graph.classes, graph.labels.tolist()) == (classes, labels)


@pytest.mark.parametrize(
    "nodes", ["id\n10\n20\n30\n40\n", "id,label,split\n10,,\n20,,\n30,,\n40,,\n"]
)
def test_isolated_nodes_are_kept_and_empty_columns_are_absent(write, nodes):
    graph = read_graph(write({"edges.csv": EDGES, "nodes.csv": nodes}))
    assert graph.ids.to_pylist() == [10, 20, 30, 40]
    assert (graph.features, graph.labels, graph.split, graph.graphs) == (None,) * 4
    assert graph.notes == ("Nodes of nodes.csv kept without any edge: 1, such as 40.",)


def test_ids_of_different_types_meet_as_text(write, pairs):
    huge = 2**64 - 1
    edges = {"src": pa.array([huge], pa.uint64()), "dst": [7]}
    graph = read_graph(write({"edges.parquet": edges, "nodes.csv": f"id\n007\n7\n{huge}\n"}))
    assert pairs(graph) == [(str(huge), "7")]


def test_notes_name_ignored_columns_and_lookalike_labels(write):
    nodes = {"id": [10, 20, 30], "age": [1, 2, 3], "label": ["Cat", "cat", "dog"]}
    assert read_graph(write({"edges.csv": EDGES, "nodes.parquet": nodes})).notes == (
        "Columns of nodes.parquet ignored: age. To use any, set data.columns.features=[NAME,...].",
        "Labels 'Cat' and 'cat' look alike but are separate classes.",
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": [30, 10, 30]}, "row 3: id 30 is a duplicate"),
        ({"id": [30, None, 20]}, "row 2: id is blank"),
        ({"id": ["30", " ", "20"]}, "row 2: id ' ' is blank"),
        ({"id": [30, 10.5, 20]}, "row 2: id 10.5 is not a whole number"),
        ({"id": [30, 1e17, 20]}, "row 2: id 1e+17 is too large for a float"),
        ({"id": [30, 10, 21]}, "edges.csv, line 2: dst '20' is not a node of nodes.parquet"),
        ({"label": [b"1", b"2", b"3"]}, "column 'label' holds"),
        ({"label": [1, 2, np.inf]}, "row 3: label inf"),
        ({"split": ["train", "hold", None]}, "row 2: split 'hold' is unknown"),
        ({"graph": ["a", None, "a"]}, "row 2: graph is blank"),
        ({"features": [b"1", b"2", b"3"]}, "holds binary, not numbers"),
        ({"features": [[1.0], [np.nan], [3.0]]}, "row 2: feature 1 is nan"),
        ({"features": [[1.0], [2.0], [1e39]]}, "row 3: feature 1 is 1e+39"),
        ({"features": [[1, 2], [1, None], [1, 2]]}, "row 2: feature 2 is null"),
        ({"features": [[1.0], None, [3.0]]}, "row 2: features is empty"),
        ({"features": [[1, 2], [1], [1]]}, "row 1: features has length 2, but 1 in other rows"),
        ({"features": [["1"], ["red"], ["1"]]}, "row 2: feature 1 is 'red', not a number"),
        ({"features": [[[1]], [[2]], [[3]]]}, "features must be a row of numbers"),
    ],
)
def test_faults_in_parquet_are_named(write, refusal, columns, message):
    assert message in refusal(write({"edges.csv": EDGES, "nodes.parquet": NODES | columns}))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("10,1 2", "id '10' is a duplicate"),
        (",1 2", "id is blank"),
        ("20,", "features is empty"),
        ("20,1 -inf", "feature 2 is -inf"),
        ("20,1 two", "feature 2 is 'two'"),
        ("20,[1 ...]", "feature 2 is '...', not a number. NumPy shortened"),
        ("20,[1 2", "features '[1 2' is not a list"),
        ("20,1;;2", "features '1;;2' has an empty item"),
        ('20,"0,5;1,5"', "features '0,5;1,5' may have decimal commas"),
        ('20,"0,5 1,5"', "features '0,5 1,5' may have decimal commas"),
        ('20,"0,5"', "features '0,5' may have decimal commas"),
        ("20,[1, 2]", "'20,[1, 2]' should have 2 cells, not 3. Quote"),
    ],
)
def test_faults_in_text_are_placed_on_their_line(write, refusal, row, message):
    nodes = f'My nodes\nid,features\n10,"[1\n 2]"\n\n30,1 2\n{row}\n'
    found = refusal(write({"edges.csv": EDGES, "nodes.csv": nodes}))
    assert f"nodes.csv, line 7: {message}" in found


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("nodes.csv", "key,label\n1,a\n", "has no column 'id'; its columns are key, label"),
        ("nodes.parquet", {"key": [1]}, "has no column 'id'; its columns are key. Say which"),
        ("nodes.parquet", {"id": []}, "nodes.parquet: has no rows"),
        ("nodes.parquet", b"PAR1 cut short", "nodes.parquet: cannot be read as Parquet"),
    ],
)
def test_unusable_node_files(write, refusal, name, content, message):
    assert message in refusal(write({"edges.csv": EDGES, name: content}))


def test_parquet_without_edges(write, refusal):
    assert "has no edges" in refusal(write({"edges.parquet": {"src": [], "dst": []}}))
