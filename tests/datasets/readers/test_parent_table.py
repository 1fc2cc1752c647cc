import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hgnn_dist.datasets.readers import from_object, read_graph
from hgnn_dist.datasets.readers.cycles import find_cycle

FOREST = [(3, 1, None), (4, 2, None)]


@pytest.mark.parametrize("none", ["", "NULL", "None", "nan", "\\N", "N/A", "-", "0", "-1", "{id}"])
@pytest.mark.parametrize("name", ["", ",name"])
def test_spellings_of_no_parent(read, arcs, none, name):
    rows = [(1, none.format(id=1)), (2, none.format(id=2)), (3, 1), (4, 2)]
    graph = read(f"id,parent{name}\n" + "".join(f"{a},{b}{name and ',x'}\n" for a, b in rows))
    assert (graph.ids.to_pylist(), arcs(graph), graph.arcs.hierarchy) == (
        [1, 2, 3, 4],
        FOREST,
        True,
    )


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("Name;Parent ID;ID\na;;1\nb;;2\nc;1;3\nd;2;4\n", {}),
        ("id,parent_name,parent_id,name\n1,,,a\n2,,,b\n3,a,1.0,c\n4,b,2.0,d\n", {}),
        ("tax_id,parent_tax_id,sci_name\n1,1,a\n2,2,b\n3,1,c\n4,2,d\n", {}),
        ("employee_id,name,manager_id\n1,a,\n2,b,\n3,c,1\n4,d,2\n", {}),
        (
            "up,no,title\n,1,a\n,2,b\n1,3,c\n2,4,d\n",
            {"data.columns.parent": "up", "data.columns.id": "no"},
        ),
    ],
)
@pytest.mark.parametrize("file", [None, "nodes.csv", "ours.csv"])
def test_ways_to_save_one_forest(read, arcs, text, keys, file):
    graph = read({file: text} if file else text, keys)
    assert (arcs(graph), graph.text.to_pylist()) == (FOREST, ["a", "b", "c", "d"])


def test_a_frame_keeps_its_other_columns(arcs, labels):
    graph = from_object(
        pd.DataFrame({"id": [1, 2, 3, 4], "parent": [None, None, 1, 2], "label": list("xyxy")})
    )
    assert (arcs(graph), labels(graph)) == (FOREST, list("xyxy"))


@pytest.mark.parametrize("rows", ["c,a,C\nc,b,C", "c,a|b,C", 'c,"a, b",C', "c,\"['a', 'b']\",C"])
def test_several_parents(read, arcs, rows):
    graph = read(f"id,parent,name\na,,A\nb,,B\n{rows}\n")
    assert (graph.num_nodes, arcs(graph)) == (3, [("c", "a", None), ("c", "b", None)])


def test_lists_of_parents_in_parquet(read, arcs):
    graph = read(
        {"nodes.parquet": {"id": [1, 2, 3], "parents": [[], None, [1, 2]], "name": list("abc")}}
    )
    assert arcs(graph) == [(3, 1, None), (3, 2, None)]


@pytest.mark.parametrize(
    ("text", "keys", "ids"),
    [
        ("id,parent\n0,\n1,0\n", {}, [0, 1]),
        ("child,parent\n1,0\n2,0\n", {}, [1, 0, 2]),
        ("id,parent\n1,0\n2,0\n", {"data.missing_ids": "NULL"}, [1, 0, 2]),
        ("id,parent\nNA,\nUS,NA\n", {}, ["NA", "US"]),
        ("id,parent,name\na,top,A\nb,top,B\n", {}, ["a", "b", "top"]),
        ('id,parent\n"a,b",\na,\nb,\nc,"a,b"\n', {}, ["a,b", "a", "b", "c"]),
    ],
)
def test_a_parent_that_is_a_node(read, text, keys, ids):
    assert read(text, keys).ids.to_pylist() == ids


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "id,parent,name\nr,,R\na,c,A\nb,a,B\nc,b,C\n",
            "line 3: the hierarchy has a cycle: 'a' is under 'c', under 'b', under 'a'",
        ),
        ("id,parent\n9,\n1,2\n2,1\n", "line 3: the hierarchy has a cycle: 1 is under 2, under 1"),
        ("id,parent,name\n1,,a\n2,7,b\n", "line 3: parent '7' has no row of its own"),
        ("id,parent,name\n1,,a\n2,1,b\n2,1,c\n", "line 4: id '2' has another name"),
        ("id,parent,name\n1,,a\n,1,b\n", "line 3: id is blank"),
    ],
)
def test_faults_are_named(write, refusal, text, message):
    assert message in refusal(write({"g.csv": text}) / "g.csv")


def test_nodes_without_parents_or_edges(write, refusal):
    assert "has no column of parents" in refusal(write({"nodes.csv": "id,label\n1,a\n"}))


def test_a_cycle_in_a_list_of_edges_is_only_noted(read):
    assert "'a' is under 'b', under 'a'" in read("child,parent\na,b\nb,a\n").notes[0]


@pytest.mark.parametrize("seed", range(30))
def test_cycles_against_networkx(seed):
    graph = nx.gnm_random_graph(12, 11, seed, directed=True)
    ends = np.array(graph.edges)
    cycle = ends[find_cycle(ends, 12)]
    assert (len(cycle) == 0) == nx.is_directed_acyclic_graph(graph)
    assert (cycle[:, 1] == np.roll(cycle[:, 0], -1)).all()


def test_icd10cm(dataset):
    graph = read_graph(dataset("icd10cm"))
    roots = graph.num_nodes - len(np.unique(graph.arcs.ends[:, 0]))
    assert (graph.num_nodes, len(graph.edges), roots) == (47_200, 47_178, 22)


def test_a_root_with_no_row_may_differ_in_type(read):
    graph = read({"t.parquet": {"id": [1, 2], "parent": ["all", "1"], "name": ["a", "b"]}})
    assert graph.ids.to_pylist() == ["1", "2", "all"]
    assert "such as '1' in g.csv, line 3" in read("id,parent\n001,\n002,1\n").notes[0]


def test_rows_that_are_edges_keep_their_loops(read, arcs):
    assert arcs(read("parent,child\n1,1\n1,2\n")) == [(1, 1, None), (2, 1, None)]
    keys = {"data.columns.src": "a", "data.columns.dst": "manager"}
    assert arcs(read("a,manager\n1,0\n2,2\n", keys)) == [(1, 0, None), (2, 2, None)]
