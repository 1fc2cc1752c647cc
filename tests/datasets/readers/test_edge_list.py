import gzip

import pyarrow as pa
import pytest

from hgnn_dist.datasets.readers import read_graph

SAME_GRAPH = {
    "plain": "5,7\n7,9\n",
    "no final newline": "5,7\n7,9",
    "header": "src,dst\n5,7\n7,9\n",
    "header in another case, padded": " Src , DST \n 5 , 7 \n7, 9\n",
    "columns in another order": "weight,dst,src\n1,7,5\n2,9,7\n",
    "semicolons": "src;dst\n5;7\n7;9\n",
    "pipes": "5|7\n7|9\n",
    "tabs": "5\t7\n7\t9\n",
    "aligned with spaces": "src   dst\n  5     7\n  7     9  \n",
    "tabs and spaces": "5\t7\n7 9\n",
    "BOM and CRLF": "\ufeffsrc,dst\r\n5,7\r\n7,9\r\n",
    "CR": "5,7\r7,9\r",
    "empty rows": "\nsrc,dst\n\n5,7\n,\n  \n7,9\n,\n",
    "quotes": '"src", "dst"\n"5", "7"\n"7", "9"\n',
    "SNAP": "# Nodes: 3, Edges: 2\n#FromNodeId\tToNodeId\n5\t7\n% more\n7\t9\n",
    "row commented out": "src,dst\n5,7\n#7,8\n7,9\n",
    "title over a header": "Links from src to dst\nExported:,today\n\nsrc,dst\n5,7\n7,9\n",
    "title alone": "My small graph\n5 7\n7 9\n",
    "one word over a usual header": "Taxonomy\nValues,\nchild,parent\n5,7\n7,9\n",
    "Excel's separator line": "sep=;\nchild;parent\n5;7\n7;9\n",
    "padded title": "My graph,\n5,7\n7,9\n",
    "pandas index": ",src,dst\n0,5,7\n1,7,9\n",
    "trailing separators": "src,dst\n5,7,\n7,9,\n",
    "trailing separators, no header": "5,7,\n7,9,\n",
    "joined files": "src,dst\n5,7\nsrc,dst\n7,9\n",
    "usual header": "Source,Target,Type,Weight\n5,7,Directed,1\n7,9,Directed,1\n",
    "unknown header": "employee,manager\n5,7\n7,9\n",
    "weights": "5 7 0.5\n7 9 1e-3\n",
    "decimal commas": "5;7;0,5\n7;9;1,5\n",
    "decimal commas and spaces": "5 7 0,5\n7 9 1\n",
    "networkx": "5 7 {}\n7 9 {'weight': 2, 'colour': 'red'}\n",
}


@pytest.mark.parametrize("text", SAME_GRAPH.values(), ids=SAME_GRAPH)
def test_ways_to_save_one_graph(write, text):
    graph = read_graph(write({"g.txt": text}) / "g.txt")
    assert graph.ids.equals(pa.array([5, 7, 9]))
    assert graph.edges.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("name", "content"), [("G.TXT.GZ", "9 5\n5 7\n"), ("g.parquet", {"src": [9, 5], "dst": [5, 7]})]
)
def test_nodes_are_in_order_of_first_appearance(write, name, content):
    assert read_graph(write({name: content}) / name).ids.to_pylist() == [9, 5, 7]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("007,7\n7,NA\n", [("007", "7"), ("7", "NA")]),
        (f"{2**63 - 1},-3\n", [(-3, 2**63 - 1)]),
        (f"{2**63},{2**63 + 1}\n", [(str(2**63), str(2**63 + 1))]),
        ("+1,1\n1,-0\n", [("+1", "1"), ("-0", "1")]),
        ("u v\nv w\n", [("u", "v"), ("v", "w")]),
        ("n1,n2\nn3,n4\n", [("n1", "n2"), ("n3", "n4")]),
        ("parent,child\nanimal,dog\n", [("animal", "dog")]),
        ('New York,Oslo\nOslo,"Rome, GA"\n', [("New York", "Oslo"), ("Oslo", "Rome, GA")]),
        ("src,dst\n#go,#zig\nc,#go\n", [("#go", "#zig"), ("#go", "c")]),
    ],
)
def test_ids_stay_the_users_own(write, pairs, text, expected):
    assert pairs(read_graph(write({"g.csv": text}) / "g.csv")) == expected


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("1 2 0.5\n", "read as src, dst, weight"),
        ("src,dst,Colour\n1,2,3\n", "Columns of g.csv ignored: Colour."),
        ("boss,aide\n1,2\n", "Line 1 of g.csv read as a header: boss, aide."),
        ("src,dst,label\n1,2,on\n2,3,On\n", "Labels 'On' and 'on' look alike"),
        ("1,2\n2,3\nTotal,5\n", "because of 'Total' on line 3."),
        ("1,2\n#N/A,3\n", "because of '#N/A' on line 2."),
        ("src,dst\nann,bob\nbob,Ann\n", "Ids 'ann' and 'Ann' look alike"),
        ("1.0,2.0\n", "because of '1.0' on line 1."),
    ],
)
def test_notes_tell_what_was_left_out_or_assumed(write, text, note):
    assert note in read_graph(write({"g.csv": text}) / "g.csv").notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("# nothing\n", "has no rows"),
        ("src,dst\n", "the graph is empty"),
        ("t 2 1\nv 0 5\nv 1 5\ne 0 1\n", "line 1: 't 2 1' is in the t/v/e format"),
        ("1,1\n2,2\n", "has no edges"),
        ("1\n2\n", "line 1: '1' is not an edge"),
        ("# c\n1,2\n\n3\n", "line 4: '3' should have 2 cells, not 1"),
        ("src,dst\n1,2\n2,3,4\n", "line 3: '2,3,4' should have 2 cells, not 3"),
        ("src,dst\n1,2,\n2,3,4\n", "line 3: '4' is in a column with no name"),
        ("src,dst\n1,2\n\n,3\n", "line 4: src is blank"),
        ("src,weight\n1,2\n", "no column 'dst'"),
        ("src,dst,SRC\n1,2,3\n", "two columns named 'src'"),
        ("1,2\nsrc,dst\n2,3\n", "line 1: '1,2' looks like a row"),
        ('src,dst\n1,"2\n3,4\n', "line 2: '1,\"2' opens a quote"),
        ("boss,aide\nann,bob\n", "line 1: 'boss,aide' may be a header or an edge"),
        ("row,a,b\n7,1,2\n", "does not say which columns are the ends"),
        ("0,5,7\n1,7,9\n2,9,4\n", "may start with a row number"),
        ("1,2,0,5\n", "has 4 cells"),
        (
            "ann likes bob\ncy hates bob\nann fears bob\n",
            "may have its relation in the middle or at the end",
        ),
        ("1 2 3\n2 3 x\n3 4 1\n", "line 2: '2 3 x' has a third cell that is not a weight"),
        ("#go,zig\nc,zig\nzig,d\n", "line 1: '#go,zig' may be a comment or an edge"),
        ("1.0,2\n2.0,3\n", "line 1: src '1.0' is written as a float"),
        ("1,2\nZoë,3\n".encode("latin1"), "line 2: is not UTF-8"),
        ("1,2\n".encode("utf-16"), "line 1: is not UTF-8"),
        ("1,2\n".encode("utf-16-le"), "line 1: has a NUL character"),
    ],
)
def test_faults_are_named(write, refusal, content, message):
    found = refusal(write({"g.csv": content}) / "g.csv")
    assert "g.csv" in found
    assert message in found


def test_arcs_keep_what_the_simple_graph_drops(write, arcs):
    graph = read_graph(write({"g.txt": "7 5 1\n5 7 2\n5 5 3\n"}) / "g.txt")
    assert arcs(graph) == [(7, 5, None), (5, 7, None), (5, 5, None)]
    assert not graph.arcs.directed
    assert graph.simplified == ("Self-loops dropped: 1.", "Repeated or reversed edges merged: 1.")
    assert not set(graph.simplified) & set(graph.notes)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.csv", "src,dst,label\n5,7,20\n7,9,\n9,5,3\n"),
        ("g.csv", "Label;dst;src\n20.0;7;5\n;9;7\n3.0;5;9\n"),
        ("g.csv", "Source,Target,Weight,Label\n5,7,1,20\n7,9,1,\n9,5,1,3\n"),
        ("g.tsv", "from\tto\tlabel\n5\t7\t20\n7\t9\t\n9\t5\t3\n"),
        ("g.parquet", {"src": [5, 7, 9], "dst": [7, 9, 5], "label": [20, None, 3]}),
    ],
)
def test_edge_labels(write, arcs, name, content):
    graph = read_graph(write({name: content}) / name)
    assert arcs(graph) == [(5, 7, 20), (7, 9, None), (9, 5, 3)]
    assert graph.arcs.classes == (3, 20)


def test_edge_labels_beside_node_labels(write, arcs, labels):
    files = {"edges.csv": "src,dst,label\nb,a,knows\n", "nodes.csv": "id,label\na,1\nb,2\n"}
    graph = read_graph(write(files))
    assert (arcs(graph), labels(graph)) == ([("b", "a", "knows")], [1, 2])


def test_truncated_gzip(write, refusal):
    folder = write({"g.gz": gzip.compress(b"1,2\n" * 99)[:-9]})
    assert "g.gz: cannot be read as gzipped text" in refusal(folder / "g.gz")
