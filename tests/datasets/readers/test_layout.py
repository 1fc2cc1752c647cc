"""Edge lists with no header, lines of counts, and files for each split."""

import pytest

from hgnn_dist.datasets.readers import read_graph
from hgnn_dist.graph.graph import TEST, TRAIN, VAL

TRIPLES = [("oak", "tree", "is"), ("tree", "plant", "is"), ("leaf", "tree", "on")]


@pytest.mark.parametrize("order", ["{0} {2} {1}\n", "{0} {1} {2}\n"])
def test_the_relation_is_found_in_either_place(read, arcs, resave, order):
    graph = read(resave("".join(order.format(*row) for row in TRIPLES)))
    assert arcs(graph) == TRIPLES
    assert "data.columns.names" in graph.notes[0]


@pytest.mark.parametrize(
    ("text", "first", "field"),
    [
        ("1 binds 2\n2 binds 3\n", (1, 2, "binds"), "labels"),
        ("1 2 binds\n2 3 binds\n", (1, 2, "binds"), "labels"),
        ("x part_of y\n", ("x", "y", "part_of"), "labels"),
        ("1 pear 5\n2 plum 5\n2 fig 4\n", ("1", "pear", None), "weights"),
        ("ann bob 3\nbob cy 4\n", ("ann", "bob", None), "weights"),
        ("1 2 7\n2 3 9\n", (1, 2, None), "weights"),
        ("1 2 2024-05-01\n2 3 2024-05-02\n", (1, 2, None), "times"),
    ],
)
def test_the_third_column_is_told_from_its_content(read, arcs, text, first, field):
    graph = read(text)
    assert arcs(graph)[0] == first
    assert getattr(graph.arcs, field) is not None


def test_the_user_may_name_the_columns(read, arcs):
    graph = read("1 7 2 100\n2 8 3 200\n", {"data.columns.names": "src,label,dst,time"})
    assert (arcs(graph), graph.arcs.times.tolist()) == ([(1, 2, 7), (2, 3, 8)], [100, 200])
    assert read("1 7 2\n", {"data.columns.names": "src,label,dst"}).arcs.directed


@pytest.mark.parametrize(("first_line", "edges"), [("header", 1), ("edge", 2)])
def test_a_key_decides_a_doubtful_first_line(read, first_line, edges):
    assert len(read("boss,aide\nann,bob\n", {"data.first_line": first_line}).edges) == edges


@pytest.mark.parametrize(
    ("text", "first_line", "ids", "edges"),
    [
        ("5 2\n1 2\n2 3\n", "counts", [1, 2, 3, 4, 5], 2),
        ("4 2\n0 2\n2 3\n", "counts", [0, 1, 2, 3], 2),
        ("4 2\n1 2 0.5\n2 3 1.5\n", "auto", [1, 2, 3, 4], 2),
        ("4 4 2\n1 2\n2 3\n", "auto", [1, 2, 3, 4], 2),
        ("2\n1 2\n2 3\n", "auto", [1, 2, 3], 2),
        ("4\n1 2\n2 3\n", "auto", [1, 2, 3, 4], 2),
        ("5 2\n1 2\n2 3\n", "edge", [1, 2, 3, 5], 3),
    ],
)
def test_a_line_of_counts(read, text, first_line, ids, edges):
    graph = read(text, {"data.first_line": first_line})
    assert (sorted(graph.ids.to_pylist()), len(graph.edges)) == (ids, edges)


def test_a_line_that_may_be_counts_is_pointed_out(read):
    assert "data.first_line=counts" in read("5 2\n1 2\n2 3\n").notes[0]
    assert not read("5 2\n1 2\n2 9\n").notes


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt.gz": "a is b\nb is c\n", "dev.txt": "c has a\n", "test.txt": "d has e\n"},
        {
            "Train.csv": "head,relation,tail\na,is,b\nb,is,c\n",
            "val.csv": "tail,head,relation\na,c,has\n",
            "test.tsv": "head\trelation\ttail\nd\thas\te\n",
        },
    ],
)
def test_a_file_for_each_split(read, arcs, files):
    graph = read(files)
    assert arcs(graph) == [("a", "b", "is"), ("b", "c", "is"), ("c", "a", "has"), ("d", "e", "has")]
    assert (graph.arcs.split.tolist(), graph.arcs.directed) == ([TRAIN, TRAIN, VAL, TEST], True)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"train.csv": "src,dst\n1,2\n", "test.csv": "src,dst\n\n2,\n"},
            "test.csv, line 3: dst is",
        ),
        ({"train.csv": "src,dst\n1,2\n", "test.csv": "src,dst,label\n2,3,a\n"}, "other columns"),
        ({"train.txt": "0 1 2\n2 1 5\n"}, "line 1: has three integers"),
    ],
)
def test_faults_name_their_own_file(write, refusal, files, message):
    assert message in refusal(write(files))


def test_wn18rr(dataset):
    graph = read_graph(dataset("wn18rr"))
    assert (graph.num_nodes, len(graph.arcs.classes), graph.arcs.directed) == (40_943, 11, True)
    assert [(graph.arcs.split == code).sum() for code in range(3)] == [86_835, 3_034, 3_134]


def test_amazon_cd(dataset):
    graph = read_graph(dataset("amazon_cd"))
    assert [(graph.node_types == side).sum() for side in graph.sides] == [22_947, 18_395]
    assert [(graph.arcs.split == code).sum() for code in range(3)] == [328_779, 0, 93_522]


@pytest.mark.parametrize(
    ("text", "keys", "nodes", "edges"),
    [
        ("userId::movieId::rating\n1::1::5\n2::1::3\n", {}, 3, 2),
        ("1\tGarden\n2\tGarden > Pots\n3\tGarden > Seeds\n", {}, 3, 2),
        ("Garden > Pots,12\nGarden > Seeds,4\n", {}, 3, 2),
        ("k__B; p__F; c__X\nk__B; p__F; c__Y\nk__B; p__G; c__Z\n", {}, 6, 5),
        ("ann born_in UK\nbob lives_in UK\nann works_in UK\n", {}, 3, 2),
        ("one,two,three\na,is,b\nb,is,c\n", {"data.first_line": "header"}, 3, 2),
        ("5\n2\n0 1\n1 2\n", {}, 5, 2),
        ("V1\tV2\n1\t10\t20\n2\t20\t30\n", {}, 3, 2),
        ("a,b,{'weight': 1, 'x': 2}\nb,c,{}\n", {}, 3, 2),
    ],
)
def test_other_layouts(read, text, keys, nodes, edges):
    graph = read(text, keys)
    assert (graph.num_nodes, len(graph.edges)) == (nodes, edges)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1::9::5::978\n1::6::3::979\n", "data.columns.names"),
        ("Ann Lee E1 {}\nBo Ray E1 {}\n", "more than two ids"),
        ("0 0 1 2\n1 1 3\n2 0 2 3 4\n", ".adjlist"),
        ("a: b c\nb: c d\n", ".adjlist"),
    ],
)
def test_a_refusal_names_the_layout(write, refusal, text, message):
    assert message in refusal(write({"g.txt": text}) / "g.txt")
