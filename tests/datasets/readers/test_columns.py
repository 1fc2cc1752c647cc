import pytest

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers import read_graph

EDGES = "src,dst\n1,2\n"


def read(folder, **columns):
    return read_graph(folder, DataConfig(columns=ColumnsConfig(**columns)))


def test_messages_lead_from_two_files_with_their_own_headers(write, refusal, pairs, labels):
    taxa = "Our taxa\nTaxon Name;Kingdom;Legs\nlife;;0\ndog;Animal;4\noak;Plant;0\n"
    folder = write({"links.csv": "Lower,Upper\ndog,life\noak,life\n", "taxa.csv": taxa})
    assert "Of links.csv, taxa.csv, rename the table of edges to edges" in refusal(folder)
    (folder / "links.csv").rename(folder / "edges.csv")
    (folder / "taxa.csv").rename(folder / "nodes.csv")
    assert "data.columns.src=NAME data.columns.dst=NAME" in refusal(folder)
    assert "no column 'dst'; its columns are Lower, Upper" in refusal(folder, src="lower")
    keys = {"src": "lower", "dst": "Upper"}
    assert "Taxon Name, Kingdom, Legs. Say which is meant with data.columns.id=NAME" in refusal(
        folder, **keys
    )
    keys["id"] = "Taxon Name"
    assert (
        "Kingdom, Legs. To use any, set data.columns.label=NAME or data.columns.features"
        in read(folder, **keys).notes[0]
    )
    graph = read(folder, **keys, label="Kingdom", features="legs")
    assert pairs(graph) == [("dog", "life"), ("life", "oak")]
    assert (labels(graph), graph.features.tolist()) == ([None, "Animal", "Plant"], [[0], [4], [0]])


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("g.csv", "Id,Target,Source,Kind\n0,b,a,x\n", {}),
        ("g.csv", "parent,child,kind\nb,a,x\n", {}),
        ("g.csv", "src,dst,kind,label\nb,a,x,y\n", {"src": "dst", "dst": "src"}),
        ("g.parquet", {"target": ["b"], "source": ["a"], "kind": ["x"]}, {}),
        ("g.parquet", {"v": ["b"], "u": ["a"], "kind": ["x"]}, {"src": "u", "dst": "v"}),
    ],
)
def test_names_of_edge_columns(write, arcs, name, content, columns):
    graph = read(write({name: content}) / name, edge_label="kind", **columns)
    assert arcs(graph) == [("a", "b", "x")]


@pytest.mark.parametrize(
    ("features", "row", "noted"),
    [
        ((), [3, 4], "f1, F2"),
        (("*",), [5, 3, 4], "age, f1, F2"),
        (("f*",), [3, 4], "f1, F2"),
        (("age", "parent_id"), [5, 9], None),
    ],
)
def test_ids_and_labels_are_never_features_by_accident(write, features, row, noted):
    nodes = ",id,parent_id,f1,age,F2,label\n0,1,9,3,5,4,7\n1,2,9,3,5,4,8\n"
    graph = read(write({"edges.csv": EDGES, "nodes.csv": nodes}), features=features)
    assert graph.features.tolist() == [row, row]
    assert (f"read as features: {noted}." in graph.notes[0]) == bool(noted)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("nodes.csv", "id,a,b,c\n1,0.5,1,-2\n2,1e3,0,7\n"),
        ("nodes.csv", "id;a;b;c\n1;0,5;TRUE;\N{MINUS SIGN}2\n2;1000;false;7\n"),
        ("nodes.csv", "id,a,c\n1,0.5 1,-2\n2,1000 0,7\n"),
        ("nodes.csv", "c,id,b,a\n-2,1,1,0.5\n7,2,0,1e3\n"),
        ("nodes.csv", 'id,a,c\n1,"[0.5, 1]",-2\n2,"[1000, 0]",7\n'),
        ("nodes.parquet", {"id": [1, 2], "a": [0.5, 1e3], "b": [True, False], "c": [-2, 7]}),
        ("nodes.parquet", {"id": [1, 2], "a": ["0.5", "1000"], "b": [[1, -2], [0, 7]]}),
    ],
)
def test_ways_to_save_columns_of_features(write, name, content):
    graph = read(write({"edges.csv": EDGES, name: content}), features="*")
    assert graph.features.tolist() == [[0.5, 1, -2], [1000, 0, 7]]


@pytest.mark.parametrize(
    ("nodes", "columns", "message"),
    [
        ("id,f1,f2\n1,1,1\n2,one,1\n", {}, "line 3: feature 'f1': 'one' is not a number"),
        ("id,f1\n1,1\n2,inf\n", {}, "line 3: feature 'f1': 'inf' is not finite"),
        ("id;f1\n1;1\n2;1,234\n", {}, "'1,234' may have a decimal comma or a thousands mark"),
        ("id;f1;f2\n1;1.234;0,5\n2;1;1\n", {}, "'0,5' may have a decimal comma"),
        ("id;a\n1;1,234.5\n2;2,000.0\n", {"features": "a"}, "or a thousands mark"),
        ("id;features\n1;0,5\n2;2.500,5\n", {}, "decimal commas or thousands marks"),
        ("id,f1,f1\n1,1,1\n2,1,1\n", {}, "two columns named 'f1'"),
        (
            "id,a\n1,1\n2,1\n",
            {"label": "a", "features": "a"},
            "names 'a', which holds the id, label",
        ),
        (
            "id,a\n1,1\n2,1\n",
            {"label": "id"},
            "cannot be both data.columns.label and data.columns.id",
        ),
        ("id,a\n1,1\n2,1\n", {"features": "b*"}, "no column of features like 'b*'"),
        ("id,a\n1,1\n2,1\n", {"split": "fold"}, "no column 'fold'; its columns are id, a"),
        ("id,a\n1,1\n2,1\n", {"edge_label": "a"}, "with data.columns.edge_label=NAME"),
        ("id,a\n1,1\n2,1\n", {"label_separator": ";"}, "has no labels for"),
    ],
)
def test_faults_are_named(write, refusal, nodes, columns, message):
    assert message in refusal(write({"edges.csv": EDGES, "nodes.csv": nodes}), **columns)


def test_numbered_features_are_in_the_order_of_their_numbers(write):
    graph = read(write({"edges.csv": EDGES, "nodes.csv": "f10,id,f9\n10,1,9\n10,2,9\n"}))
    assert graph.features.tolist() == [[9, 10]] * 2


def test_a_key_that_cannot_apply_is_refused(write, refusal):
    folder = write({"g.txt": "1 2\n", "g.graph": "t 1 0\nv 0\n"})
    assert "there is no table of nodes" in refusal(folder / "g.txt", label="a")
    assert "is no header" in refusal(folder / "g.txt", edge_label="a")
    assert "Leave data.columns.src out" in refusal(folder / "g.graph", src="a")


def test_a_nodes_file_beside_a_lone_edges_file_is_pointed_out(write):
    graph = read(write({"edges.csv": EDGES, "nodes.csv": "id\n1\n2\n"}) / "edges.csv")
    assert graph.notes == ("File not read: nodes.csv. To use it, give the folder.",)
