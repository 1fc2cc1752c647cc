import pytest

from hgnn_dist.datasets.readers import read_graph

ROWS = [(1, 1, 8), (2, 90, 0), (90, 1, 8), (7, 2, 0)]
NODES = "".join(f"{id}\t|\t{up}\t|\tno rank\t|\t\t|\t{part}\t|\t0\t|\n" for id, up, part in ROWS)
DIVISION = "0\t|\tBCT\t|\tBacteria\t|\t\t|\n8\t|\tUNA\t|\tUnassigned\t|\tNo species\t|\n"


def test_a_taxdump_folder(write, arcs, labels):
    others = dict.fromkeys(["names.dmp", "delnodes.dmp", "merged.dmp", "readme.txt"], "")
    graph = read_graph(write({"nodes.dmp": NODES, "division.dmp": DIVISION} | others))
    assert arcs(graph) == [(2, 90, None), (90, 1, None), (7, 2, None)]
    assert labels(graph) == ["Unassigned", "Bacteria", "Unassigned", "Bacteria"]
    assert (graph.features, graph.notes, graph.simplified) == (None, (), ())


def test_a_lone_file_has_division_codes(write, labels, resave):
    graph = read_graph(write({"nodes.dmp.gz": resave(NODES)}) / "nodes.dmp.gz")
    assert (graph.ids.to_pylist(), labels(graph)) == ([1, 2, 90, 7], [8, 0, 8, 0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("8|9|genus||0|", "parent '9' has no line of its own"),
        ("7|1|genus||0|", "id '7' is a duplicate"),
        ("8|1|genus||3|", "division '3' is not in division.dmp"),
        ("8|1|genus||0", "'8|1|genus||0' should have at least 5 fields"),
        ("x|1|genus||0|", "id 'x' should be a whole number"),
    ],
)
def test_faults_are_named(write, refusal, line, message):
    folder = write({"nodes.dmp": NODES + line, "division.dmp": DIVISION})
    assert f"nodes.dmp, line 5: {message}" in refusal(folder)


def test_the_published_taxonomy(dataset):
    graph = read_graph(dataset("ncbi_taxonomy"))
    assert (graph.num_nodes, len(graph.edges), len(graph.classes)) == (1_038_022, 1_038_021, 12)


@pytest.mark.parametrize("tail", ["", "\t-\t|", "\t\t|\t\t|"])
def test_a_custom_taxonomy_has_no_divisions(write, links, tail):
    rows = "".join(f"{id}\t|\t{up}\t|\tgenus\t|{tail}\n" for id, up, _ in ROWS)
    graph = read_graph(write({"nodes.dmp": rows}))
    assert (links(graph), graph.labels) == ({(2, 90), (90, 1), (7, 2)}, None)


def test_a_cycle_is_named(write, refusal):
    message = refusal(write({"nodes.dmp": NODES + "8|9|genus||0|\n9|8|genus||0|"}))
    assert "line 5: the hierarchy has a cycle: 8 is under 9, under 8" in message
