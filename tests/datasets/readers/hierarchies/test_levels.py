import io

import pandas as pd
import pytest

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers import from_object, read_graph
from hgnn_dist.datasets.readers.hierarchies.levels import names_levels
from hgnn_dist.errors import InputError

ROWS = "A,B,C\nA,B,D\nA,E,\nF,B,\n"
LINKS = {
    ("A > B", "A"),
    ("A > B > C", "A > B"),
    ("A > B > D", "A > B"),
    ("A > E", "A"),
    ("F > B", "F"),
}


@pytest.fixture
def read(write):
    def graph(content, name="a.csv", missing_ids=(), **columns):
        data = DataConfig(columns=ColumnsConfig(**columns), missing_ids=missing_ids)
        return read_graph(write({name: content}) / name, data)

    return graph


@pytest.mark.parametrize(
    "header",
    [
        "level1,level2,level3",
        "L0,L1,L2",
        "Category Level 1,Category Level 2,Category Level 10",
        "Kingdom,Phylum,Class",
        "Main Category,Sub-Category,Sub-Sub-Category",
    ],
)
def test_usual_headers_in_any_order(read, links, header):
    lines = f"{header}\n{ROWS}".splitlines()
    assert links(read("\n".join(lines))) == LINKS
    assert links(read("\n".join(";".join(it.split(",")[::-1]) for it in lines))) == LINKS


@pytest.mark.parametrize(
    "header",
    ["src,dst,category", "user,item,l1,l2", "id,parent,path", "order,class", "id1,id2", "x,y"],
)
def test_other_headers(header):
    assert not names_levels(header.split(","), DataConfig())


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        "A,B,C\nA,B,D\nA,E,NA\nF,B,NULL\n",
        "A,B,C\nA,B,D\nA,,E\nF,NA,B\n",
        "A,B,C\n,,D\n,E,\nF,B,\n",
        "A,,\n,B,\n,,C\n,,D\n,E,\nF,,\n,B,\n",
    ],
)
def test_blanks_in_text_parquet_and_frames(read, links, rows):
    text, levels = "x,y,z\n" + rows, ["x", "y", "z"]
    frame = pd.read_csv(io.StringIO(text))
    data = DataConfig(columns=ColumnsConfig(levels=levels))
    assert links(read(text, levels=levels)) == LINKS
    assert links(read(frame.to_parquet(), "a.parquet", levels=levels)) == LINKS
    assert links(from_object(frame, data)) == LINKS


def test_na_may_be_a_name(read, links):
    text = "region,subregion\nEU,West\nNA,East\n"
    with pytest.raises(InputError, match=r"line 3: region 'NA' may be a name.*missing_ids=none"):
        read(text)
    assert ("NA > East", "NA") in links(read(text, missing_ids="none"))
    assert ("EU > East", "EU") in links(read(text, missing_ids="NA"))


@pytest.mark.parametrize("rows", ["1,2\n2,3\n", "L2,L3\nL3,L4\n"])
def test_an_edge_list_stays_one(read, rows):
    graph = read("L1,L2\n" + rows)
    assert not graph.arcs.hierarchy
    assert graph.num_nodes == len(graph.edges) + 1
    assert read("L1,L2\n" + rows, levels=["L1", "L2"]).num_nodes == 4


def test_items_are_leaves_with_labels_and_several_parents(read, links, texts, labels):
    graph = read("sku,name,l1,l2,label\n007,Pot,A,B,x\n8,,A,,y\n007,Pot,A,C,x\n")
    assert links(graph) == {
        *[("A > B", "A"), ("A > C", "A")],
        *[("007", "A > B"), ("007", "A > C"), ("8", "A")],
    }
    assert texts(graph) == {"A": "A", "A > B": "B", "A > C": "C", "007": "Pot", "8": "8"}
    assert labels(graph) == [None, None, None, "x", "y"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,l1,l2\n5,A,\n6,A,B", {(6, 5)}),
        ("id,name,path\n5,A,A\n6,B,A/B", {(6, 5)}),
        ("id,path\n6,A > B", {("6", "A")}),
        ("id,path\n5,A > B\n6,A > B", {("A > B", "A"), ("5", "A > B"), ("6", "A > B")}),
        ("id,category\n5,A|B", {("A|B", "A"), ("5", "A|B")}),
        ("name,l1,l2\nPot,A,B", {("A > B", "A"), ("A > B > Pot", "A > B")}),
        ("lineage,count\nk__A; p__B; g__,3", {("k__A; p__B", "k__A")}),
        ("l1,l2,l3\n1,2,3.0\n1,2,", {("1 > 2", "1"), ("1 > 2 > 3", "1 > 2")}),
    ],
)
def test_what_a_row_stands_for(read, links, text, expected):
    assert links(read(text)) == expected


def test_integer_ids_of_parquet_stay_integers(read, links):
    assert links(read({"id": [5, 6], "path": ["A", "A/B"]}, "a.parquet")) == {(6, 5)}


def test_a_column_of_lists(read, links):
    graph = read({"where": [["A", "B"], None, ["A"]]}, "a.parquet", levels="where")
    assert links(graph) == {("A > B", "A")}
    assert "Rows without a path skipped: 1." in graph.notes


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("l1,l2\nA,B\nA,C\n,D", {}, "line 4: l1 is blank, which may mean the same as above"),
        ("sku,l1,l2\nx,A,B\nA,A,B", {}, "line 3: two nodes would have the id 'A'"),
        ("x,y\nA,B", {"levels": ["x", "z"]}, "has no column 'z'; its columns are x, y"),
        ("a,b\n", {"levels": ["a", "b"]}, "has no rows"),
    ],
)
def test_faults_are_named(read, text, columns, message):
    with pytest.raises(InputError, match=message):
        read(text, **columns)
