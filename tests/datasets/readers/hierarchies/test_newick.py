import random

import pytest
from Bio import Phylo

from hgnn_dist.datasets.readers import read_graph

TREE = "((oak:0.5,elm:2):3,ash:1e-2);"
LINKS = {("oak", "#2"), ("elm", "#2"), ("#2", "#1"), ("ash", "#1")}


def test_what_biopython_writes(tmp_path, links):
    random.seed(0)
    tree = Phylo.BaseTree.Tree.randomized(["O'Hara (x), 1:2", "a b", *"cdefghij"])
    for i, clade in enumerate(tree.get_nonterminals()):
        clade.name = f"inner{i}"
    Phylo.write(tree, tmp_path / "a.nwk", "newick")
    expected = {(child.name, clade.name) for clade in tree.find_clades() for child in clade}
    assert links(read_graph(tmp_path)) == expected


@pytest.mark.parametrize("name", ["a.nhx", "a.tre.gz"])
@pytest.mark.parametrize(
    "text",
    [
        TREE,
        "\ufeff(\r\n  (oak : .5,\r\n   elm : 2.) : 3,\r\n  ash:0.01\r\n);\r\n",
        "[&R] (('oak':[&rate=1]0.5,\"elm\":2[it's; (odd)])[&&NHX:S=x]:3,ash:0.01):0;",
        "((oak:0.5,elm:2)95:3,ash:0.01)1.0;",
        "((oak:0.5,elm:2)80.5/95:3,ash:0.01)",
    ],
)
def test_spellings_of_one_tree(read, links, name, text):
    graph = read(text, name)
    assert links(graph) == LINKS
    assert graph.arcs.weights.tolist() == pytest.approx([3, 0.5, 2, 0.01])


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("(Homo sapiens,007,'a\\','b');", ["#1", "Homo sapiens", "007", "a\\", "b"]),
        ("(a,a,#1,);", ["##1", "a##2", "a##3", "#1", "##5"]),
        ("((9606,9598)207598,10090)314146;", [314146, 207598, 9606, 9598, 10090]),
        ("((1,2)100,3);", ["#1", "#2", "1", "2", "3"]),
    ],
)
def test_ids(read, text, ids):
    assert read(text).ids.to_pylist() == ids


def test_several_trees_are_member_graphs(read, links):
    graph = read("(a,b)r;(a_x)r;\n(b)r;\n")
    assert links(graph) == {("0:a", "0:r"), ("0:b", "0:r"), ("1:a_x", "1:r"), ("2:b", "2:r")}
    assert graph.graphs.to_pylist() == [0, 0, 0, 1, 1, 2, 2]
    assert (graph.text[4].as_py(), graph.arcs.weights) == ("a x", None)


def test_a_deep_tree(read):
    graph = read("(" * 20_000 + "a" + ")" * 20_000 + ";", "a.nwk")
    assert graph.arcs.ends.tolist() == [[i + 1, i] for i in range(20_000)]


@pytest.mark.parametrize("row", ["{} {}", "({},0) ({},0)", "({},0);({},0)", "({}),({})"])
def test_an_edge_list_stays_one(read, row):
    quoted = row.replace("({},0)", "({}_0)") if " " in row else row
    graph = read("\n".join(quoted.format(i, i + 1) for i in range(3)), "a.tree")
    assert (graph.num_nodes, graph.arcs.hierarchy) == (4, False)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.nwk", "(a,b);\n((a,b),c;", "line 2: is not a whole Newick tree"),
        ("a.nwk", "(a,\n b:x);", "line 2: 'b:x' is not a name"),
        ("a.nwk", "(a,b)\n(c,d)", "line 2: '(' is not a name"),
        ("a.nwk", "((a,b)(c,d));", "line 1: ')(' is not a name"),
        ("a.nwk", "a b\nb c", "line 1: 'a b' is not a Newick tree"),
        ("a.nwk", "\n", "is empty"),
        ("a.nwk", "#NEXUS\nbegin trees;", "is a Nexus file"),
        ("a.tre", "#NEXUS\nbegin trees;", "is a Nexus file"),
        ("a.xml", '<?xml version="1.0"?>\n<phyloxml>', "is phyloXML"),
        ("a.xml", '<?xml version="1.0"?>\n<ICD10CM.tabular>', "is ICD-10-CM's XML"),
    ],
)
def test_faults_are_named(write, refusal, name, text, message):
    assert message in refusal(write({name: text}) / name)
