"""Small files in the shapes that users bring, each of which is easy to misread."""

from pathlib import Path

import pytest

import hgnn_dist

CASES = Path(__file__).with_name("cases")

# Nodes, edges, and other fields of the report. "note" is a part of one of its notes.
GRAPHS = {
    "triples-relation-in-the-middle.txt": (6, 5, {"directed": True, "edge_labels": 2}),
    "triples-folder": (6, 6, {"directed": True, "edge_labels": 2}),
    "n-triples.nt": (4, 3, {"directed": True}),
    "sif-numeric-ids.sif": (6, 5, {"edge_labels": 2}),
    "sif-named-ids.sif": (5, 3, {"isolated_nodes": 1, "edge_labels": 2}),
    "bipartite-konect/out.shelves": (6, 4, {}),
    "bipartite-ratings/pairs.csv": (6, 4, {}),
    "bipartite-ratings/ratings.csv": (6, 4, {}),
    "bipartite-neo4j/borrowed.csv": (6, 4, {"directed": True}),
    "graphml-repeated-edge-id/target.graphml": (3, 2, {"directed": True, "edge_labels": 2}),
    "graphml-key-for-all/target.graphml": (3, 2, {"classes": 2}),
    "graphml-unused-attribute.graphml": (3, 2, {"note": "ignored"}),
    "graphml-undeclared-keys.graphml": (3, 2, {"directed": True, "edge_labels": 1}),
    "matrix-market-size-line/target.mtx": (6, 3, {"isolated_nodes": 2}),
    "matrix-market-pattern.mtx": (4, 3, {}),
    "ogb-raw": (7, 4, {"graphs": 2}),
    "ogb-raw/raw": (7, 4, {"graphs": 2}),
    "hash-ids.csv": (5, 4, {}),
    "hash-and-space-ids.tsv": (4, 3, {}),
    "root-parent-null.csv": (5, 3, {"components": 2}),
    "root-parent-zero.csv": (5, 3, {"components": 2, "note": "'0' read as no parent"}),
    "root-parent-minus-one.csv": (5, 3, {"components": 2}),
    "r-missing-end.csv": (5, 2, {"isolated_nodes": 2}),
    "r-row-names.csv": (4, 3, {"direction": {"from": "from", "to": "to"}}),
    "gephi-directed/edges.csv": (3, 3, {"directed": True}),
    "gephi-label": (
        4,
        3,
        {"classes": 0, "suits_classes": False, "note": "data.columns.label=NAME"},
    ),
    "quote-in-tsv.tsv": (5, 4, {}),
    "quote-unpaired-in-tsv.tsv": (4, 3, {}),
    "edgelist-with-label-dicts/target.edgelist": (3, 2, {"edge_labels": 2}),
    "count-line.txt": (6, 5, {"note": "may be counts, since 4 rows follow and no id exceeds 6"}),
    "tu-two-label-columns": (5, 3, {"graphs": 2, "classes": 3}),
    "id-parent-name.csv": (4, 3, {}),
    "id1-id2-weight.csv": (4, 4, {}),
    "tilde-from-to.csv": (4, 3, {"direction": {"from": "~from", "to": "~to"}}),
    "dgl-csv-folder": (4, 3, {"features": 2, "classes": 2}),
    "three-field-taxdump": (4, 3, {"classes": 0}),
    "molecules.smi": (9, 6, {"graphs": 3, "classes": 3}),
    "gml.gml": (3, 2, {}),
    "pajek.net": (4, 2, {}),
    "newick.nwk": (7, 6, {}),
    "ontology.obo": (3, 2, {}),
    "path-taxonomy.txt": (4, 3, {}),
    "adjacency-list.adjlist": (4, 5, {}),
    "adjacency-matrix.csv": (4, 2, {}),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_what_is_read(name):
    nodes, edges, expected = GRAPHS[name]
    report = hgnn_dist.inspect(CASES / name)
    note = expected.get("note", "")
    report |= {
        "classes": len(report["labels"]["classes"]) if report["labels"] else 0,
        "suits_classes": "node_classification" in report["tasks"],
        "components": report["components"]["count"],
        "note": note if note in " ".join(report["notes"]) else report["notes"],
    }
    assert (report["nodes"], report["edges"]) == (nodes, edges)
    assert {field: report[field] for field in expected} == expected


def test_a_line_of_counts_on_request():
    report = hgnn_dist.inspect(CASES / "count-line.txt", {"data.first_line": "counts"})
    assert (report["nodes"], report["edges"]) == (6, 4)


@pytest.mark.parametrize(
    ("folder", "target", "query", "directed", "count", "note"),
    [
        ("bipartite-konect", "out.shelves", "triangle.csv", None, 0, ""),
        ("bipartite-ratings", "pairs.csv", "triangle.csv", None, 0, ""),
        ("bipartite-ratings", "ratings.csv", "triangle.csv", None, 0, ""),
        ("bipartite-neo4j", "borrowed.csv", "triangle.csv", False, 0, ""),
        ("graphml-repeated-edge-id", "target.graphml", "query.csv", None, 1, ""),
        ("graphml-key-for-all", "target.graphml", "query.graph", None, 2, ""),
        ("matrix-market-size-line", "target.mtx", "loop.csv", None, 0, ""),
        ("ogb-raw", "raw", "triangle.csv", None, 0, ""),
        ("gephi-directed", "edges.csv", "cycle.csv", None, 0, ""),
        ("header-to-from", "target.csv", "fork.csv", True, 6, ""),
        ("header-parent-child", "target.csv", "siblings.csv", True, 6, ""),
        ("query-doubled-edge", "target.csv", "query.csv", None, 4, "merged"),
        ("dummy-edge-label", "target.graph", "query.graph", None, 2, "no edge labels"),
        ("edgelist-with-label-dicts", "target.edgelist", "ferry.edgelist", None, 0, ""),
        ("edgelist-with-label-dicts", "target.edgelist", "road.csv", None, 2, ""),
    ],
)
def test_what_is_matched(caplog, folder, target, query, directed, count, note):
    (answer,) = hgnn_dist.match(
        CASES / folder / target, [CASES / folder / query], directed=directed
    )
    assert (answer["count"], answer["complete"]) == (count, True)
    assert note in caplog.text


def test_one_file_of_an_ogb_folder_is_refused():
    with pytest.raises(hgnn_dist.InputError, match=r"num-node-list\.csv"):
        hgnn_dist.inspect(CASES / "ogb-raw/raw/edge.csv")


def test_captions_are_not_trained_on(tmp_path):
    with pytest.raises(hgnn_dist.InputError, match=r"Label in nodes\.csv differs"):
        hgnn_dist.train(None, {"output.dir": tmp_path / "run"}, graph=CASES / "gephi-label")
    assert not (tmp_path / "run").exists()
