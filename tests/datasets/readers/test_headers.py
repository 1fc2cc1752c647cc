"""What the names of the columns say about a table of edges."""

import numpy as np
import pandas as pd
import pytest

from hgnn_dist.datasets.readers import from_object
from hgnn_dist.graph.graph import MISSING, TEST, TRAIN, VAL

FORWARD = """src,dst Source,Target ~from,~to from_id,to_id FromNodeId,ToNodeId src_id,dst_id id1,id2
    node_1,node_2 protein1,protein2 gene_a,gene_b u,v origin,destination head,tail subject,object
    :START_ID,:END_ID sender,recipient source_node,target_node child,parent child_id,parent_id
    from_account,to_account SOURCE_SUB,TARGET_SUB start_stop_id,end_stop_id citing,cited"""


@pytest.mark.parametrize("names", FORWARD.split())
@pytest.mark.parametrize("step", [1, -1], ids=["in order", "reversed"])
def test_the_names_decide_the_direction(read, arcs, names, step):
    rows = [[*names.split(","), "colour"], ["oak", "tree", "red"], ["elm", "tree", "tan"]]
    text = "".join(",".join(row[::step]) + "\n" for row in rows)
    assert arcs(read(text)) == [("oak", "tree", None), ("elm", "tree", None)]


@pytest.mark.parametrize(
    "text",
    ["start,end\nend,idle\n", "idle,end\nstart,end\n", "node1,node2\nnode3,node4\nnode1,node9\n",
     "user,item\nadmin,user\n", "mother,parent\nparent,person\n", "tail,fin\nhead,tail\n",
     "id1,id2\n"],
)  # fmt: skip
def test_an_edge_between_nodes_with_such_names_is_no_header(read, arcs, text):
    assert [f"{u},{v}" for u, v, _ in arcs(read(text))] == text.split()


def test_nodes_are_numbered_as_the_file_lists_them(read):
    assert read("parent,child\ntree,oak\n").ids.to_pylist() == ["tree", "oak"]
    assert read("dst,src\ntree,oak\n").ids.to_pylist() == ["oak", "tree"]


@pytest.mark.parametrize(
    ("text", "keys", "types"),
    [
        ("userId,movieId\n1,2\n2,1\n1,1\n", {}, ("user", "movie")),
        ("Product ID;Customer ID\n2;1\n1;2\n1;1\n", {}, ("customer", "product")),
        (":END_ID(B),:START_ID(A)\n2,1\n1,2\n1,1\n", {}, ("A", "B")),
        ("a,b\n1,2\n2,1\n1,1\n", {"data.bipartite": "true"}, ("a", "b")),
        (
            "1::2::5\n2::1::3\n1::1::4\n",
            {"data.columns.names": "user,item,rating"},
            ("user", "item"),
        ),
        ("src,src_type,dst,dst_type\n1,a,2,b\n2,a,1,b\n1,a,1,b\n", {}, ("a", "b")),
    ],
)
def test_two_kinds_of_node_have_separate_ids(read, text, keys, types):
    graph = read(text, keys)
    nodes = [
        (graph.type_names[t], i)
        for t, i in zip(graph.node_types, graph.ids.to_pylist(), strict=True)
    ]
    left, right = types
    expected = [((left, 1), (right, 2)), ((left, 2), (right, 1)), ((left, 1), (right, 1))]
    assert [(nodes[u], nodes[v]) for u, v in graph.arcs.ends] == expected
    assert (graph.num_nodes, len(graph.edges), graph.separate_ids) == (4, 3, True)


@pytest.mark.parametrize(
    ("header", "keys", "noted"),
    [
        ("user,item", {"data.bipartite": "false"}, False),
        (":START_ID(A),:END_ID(A)", {}, False),
        ("user1,user2", {}, False),
        ("worker,boss", {}, True),
    ],
)
def test_one_kind_of_node(read, header, keys, noted):
    graph = read(f"{header}\n1,2\n2,3\n", keys)
    assert (graph.num_nodes, graph.node_types) == (3, None)
    assert any("data.bipartite=true" in note for note in graph.notes) == noted


TYPED = "id,type,label\n1,Item,x\n2,Item,y\n1,User,z\n"


@pytest.mark.parametrize(
    ("edges", "keys"),
    [
        ("user,item\n1,2\n1,1\n", {}),
        ("src,dst\n1,2\n1,1\n", {"data.bipartite": "true"}),
        ("src,dst,src_type,dst_type\n1,2,User,Item\n1,1,User,Item\n", {}),
    ],
)
def test_types_in_the_table_of_nodes_have_their_own_ids(read, labels, edges, keys):
    graph = read({"edges.csv": edges, "nodes.csv": TYPED}, keys)
    assert graph.arcs.ends.tolist() == [[2, 1], [2, 0]]
    assert (labels(graph), graph.type_names) == (["x", "y", "z"], ("Item", "User"))


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        ("src,dst\n1,2\n", TYPED, "does not say the types of its ends"),
        ("user,item\n1,2\n2,1\n", TYPED, "line 3: user '2' is in the table of nodes, but not with"),
        ("user,item\n1,2\n", TYPED + "1,User,z\n", "line 5: id '1' is a duplicate"),
        ("user,item\n1,2\n2,1\n", "id,label\n1,a\n2,b\n", "1 is both user and item"),
    ],
)
def test_unclear_types_are_refused(write, refusal, edges, nodes, message):
    assert message in refusal(write({"edges.csv": edges, "nodes.csv": nodes}))


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (
            "src,dst,label,weight,time,split\na,b,x,0.5,1970-01-02,train\nb,c,y,,1970-01-13,Test\n",
            {},
        ),
        (
            "from;to;relation;rating;date;split\na;b;x;0,5;02.01.1970;train\nb;c;y;NA;13.01.1970;test\n",
            {},
        ),
        ("src,dst,Type,Weight,Timestamp,Split\na,b,x,.5,86400,train\nb,c,y,1,1036800,test\n", {}),
        (
            "src,dst,r,w,t,fold\na,b,x,0.5,1970-01-02T01:00+01:00,train\nb,c,y,1,1970-01-13T00:00Z,test\n",
            {
                f"data.columns.{key}": name
                for key, name in zip(
                    ["edge_label", "weight", "time", "split"], ["r", "w", "t", "fold"], strict=True
                )
            },
        ),
        (
            "a b {'label': 'x', 'weight': np.float64(0.5), 'time': 86400, 'split': 'train'}\n"
            "b c {'time': 1036800, 'label': 'y', 'split': 'test'}\n",
            {},
        ),
    ],
)
def test_ways_to_save_the_attributes_of_edges(read, arcs, text, keys):
    graph = read(text, keys)
    assert arcs(graph) == [("a", "b", "x"), ("b", "c", "y")]
    assert (graph.arcs.weights.tolist(), graph.arcs.times.tolist()) == ([0.5, 1], [86400, 1036800])
    assert graph.arcs.split.tolist() == [TRAIN, TEST]


def test_one_date_among_blanks(read):
    assert read("src,dst,time\n1,2,1970-01-02\n2,3,\n").arcs.times[0] == 86400


def test_attributes_of_a_frame():
    times = pd.to_datetime(["1970-01-02", None])
    frame = pd.DataFrame({"src": [1, 2], "dst": [2, 3], "time": times, "split": ["val", None]})
    found = from_object(frame).arcs
    assert np.array_equal(found.times, [86400, np.nan], equal_nan=True)
    assert found.split.tolist() == [VAL, MISSING]


@pytest.mark.parametrize(
    ("column", "cells"),
    [("weight", ["heavy", "light"]), ("time", ["01/02/2024", "03/04/2024"]), ("split", ["A", "B"])],
)
def test_a_column_that_holds_something_else_is_ignored_unless_named(
    read, write, refusal, column, cells
):
    text = f"src,dst,{column}\n1,2,{cells[0]}\n2,3,{cells[1]}\n"
    graph = read(text)
    assert graph.arcs[5:8] == (None, None, None)
    assert f"Column {column} ignored: in g.csv, line 2, '{cells[0]}'" in graph.notes[0]
    key = {"edge_split" if column == "split" else column: column}
    assert "g.csv, line 2" in refusal(write({"g.csv": text}) / "g.csv", **key)


@pytest.mark.parametrize("cell", ["abc", "inf", "1e60"])
def test_one_bad_weight_is_an_error_that_a_key_lifts(read, write, refusal, cell):
    text = f"src,dst,weight\n1,2,1\n2,3,{cell}\n3,4,2\n"
    assert f"line 3: weight '{cell}' is not a number" in refusal(write({"g.csv": text}) / "g.csv")
    assert read(text, {"data.columns.weight": "none"}).arcs.weights is None


def test_gephi_says_the_direction_of_each_edge(read, arcs):
    graph = read("Source,Target,Type\na,b,Directed\nb,c,Undirected\n")
    assert graph.arcs.directed
    assert arcs(graph) == [("a", "b", None), ("b", "c", None), ("c", "b", None)]
    assert not read("Source,Target,Type\na,b,Undirected\n").arcs.directed
    assert not read("Source,Target,Type\na,b,Directed\n", {"data.directed": "false"}).arcs.directed


def test_dgls_layout(read):
    nodes = 'node_id,feat,train_mask,test_mask\n0,"1, 2",True,False\n1,"3, 4",False,True\n'
    graph = read({"edges.csv": "src_id,dst_id\n0,1\n", "nodes.csv": nodes})
    assert (graph.features.tolist(), graph.split.tolist()) == ([[1, 2], [3, 4]], [TRAIN, TEST])


def test_one_relation_of_a_typed_dgl_folder_is_refused(write, refusal):
    meta = "edge_data:\n- file_name: edges.csv\n  etype: [user, like, item]\n"
    assert "with types" in refusal(write({"edges.csv": "src_id,dst_id\n0,1\n", "meta.yaml": meta}))


@pytest.mark.parametrize("large", ["1,250.5", "1.250,5", "1\xa0250,5", "1'250.5", "1.2505e3"])
def test_weights_in_any_locale(read, large):
    small = "0,5" if large[-2] == "," else "0.5"
    assert read(f"src;dst;weight\n1;2;{large}\n2;3;{small}\n").arcs.weights.tolist() == [
        1250.5,
        0.5,
    ]


@pytest.mark.parametrize(
    ("header", "ends"),
    [
        ("user,item,start,end", ["user", "item"]),
        ("user1,user2,game,player", ["user1", "user2"]),
        ("user_id,item_id,parent_asin,rating", ["user_id", "item_id"]),
        ("user_id,parent_asin,rating,time", ["user_id", "parent_asin"]),
        ("start_date,end_date,from_stop,to_stop", ["from_stop", "to_stop"]),
        ("user_id:token,item_id:token,rating:float,x", ["user_id:token", "item_id:token"]),
    ],
)
def test_which_columns_are_the_ends(read, header, ends):
    graph = read(f"{header}\n1,1,1,2\n2,3,3,4\n")
    assert [it.name for it in graph.columns if it.use in ("src", "dst")] == ends
    assert (len(graph.arcs.ends), graph.arcs.hierarchy) == (2, False)


@pytest.mark.parametrize("header", ["drug,relation,disease", "h,r,t", "S,P,O"])
def test_a_header_of_triples(read, arcs, header):
    graph = read(f"{header}\naspirin,treats,pain\n")
    assert (arcs(graph), graph.arcs.directed) == ([("aspirin", "pain", "treats")], True)


def test_types_in_the_edges_leave_the_nodes_in_their_order(read, labels):
    edges = "src,dst,src_type,dst_type\nbob,acme,person,firm\nann,bob,person,{}\n"
    files = {
        "edges.csv": edges.format("person"),
        "nodes.csv": "id,label\nann,A\nbob,B\nacme,C\nx,D\n",
    }
    graph = read(files)
    assert (graph.ids.to_pylist(), labels(graph)) == (["ann", "bob", "acme", "x"], list("ABCD"))
    assert [graph.type_names[it] for it in graph.node_types] == ["person", "person", "firm", ""]
    graph = read(files | {"edges.csv": edges.format("firm")})
    assert (graph.node_types, labels(graph)) == (None, list("ABCD"))


def test_types_in_the_edges_must_be_those_of_the_nodes(write, refusal):
    edges, nodes = "src,dst,src_type,dst_type\n1,2,user,film\n", "id,type\n1,user\n2,user\n3,film\n"
    assert "line 2: dst '2'" in refusal(write({"edges.csv": edges, "nodes.csv": nodes}))


@pytest.mark.parametrize(
    "rest", ["date\n1,2,2024-01-01\n2,3,unknown", "interaction\n1,2,0.5\n2,3,1"]
)
def test_a_column_with_only_a_like_name_never_stops_the_reading(read, rest):
    graph = read(f"src,dst,{rest}\n")
    assert (graph.arcs.times, graph.arcs.labels, graph.columns[2].use) == (None, None, "ignored")


def test_ids_that_restart_in_each_graph(read, arcs):
    edges = "graph_id,src_id,dst_id\n0,0,1\n1,1,0\n"
    assert "an id is one node in all graphs" in read(edges).notes[0]
    graph = read({"edges.csv": edges, "nodes.csv": "graph_id,node_id\n0,0\n0,1\n1,0\n1,1\n"})
    assert arcs(graph) == [("0:0", "0:1", None), ("1:1", "1:0", None)]
