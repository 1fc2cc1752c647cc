"""Labels that are or look the same, headers over names like theirs, and line breaks in names."""

import csv

import networkx as nx
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import from_object, read_graph
from hgnn_dist.datasets.readers.names import lookalike_notes
from hgnn_dist.datasets.reading import Reading

ONE, TWO = "caf\N{LATIN SMALL LETTER E WITH ACUTE}", "cafe\N{COMBINING ACUTE ACCENT}"


def path_with(*labels):
    graph = nx.path_graph(len(labels))
    nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
    return graph


def test_equal_text_is_one_class_and_a_lone_spelling_stays():
    given = path_with(TWO, "tea", ONE, None)
    nx.set_edge_attributes(given, {(0, 1): ONE, (1, 2): TWO}, "label")
    graph = from_object(given)
    assert (graph.classes, graph.labels.tolist()) == ((ONE, "tea"), [0, 1, 0, -1])
    assert (graph.arcs.classes, graph.arcs.labels.tolist()) == ((ONE,), [0, 0, -1])
    assert not any("alike" in note for note in graph.notes)
    several = from_object(path_with([ONE, TWO, "tea"], [TWO]))
    assert several.memberships.tolist() == [[0, 0], [0, 1], [1, 0]]
    assert from_object(path_with(TWO, "tea")).classes == (TWO, "tea")
    assert len(from_object(given, Reading(1).settings(DataConfig())).classes) == 3


def test_a_query_matches_the_other_spelling():
    (answer,) = hgnn_dist.match(path_with(TWO, "tea", TWO), [path_with(ONE, "tea")])
    assert answer["count"] == 2


@pytest.mark.parametrize(
    ("labels", "alike"),
    [
        (("ANIMAL", "animal"), True),
        (("sci-fi", "sci fi"), True),
        (("U.S.A.", "USA"), True),
        (("class-1", "class_1"), True),
        (("1", "1.0"), True),
        (("-1", "1", "1.5", "15", "1.1.2", "1.12"), False),
        (("C", "C#", "C++", "-", "?"), False),
        (("\u0915\u093f", "\u0915\u0941"), False),
    ],
)
def test_a_note_names_labels_that_differ_in_case_or_punctuation(labels, alike):
    assert bool(lookalike_notes(labels)) == alike


@pytest.mark.parametrize("header", ["weight,parent,child", "weight,hypernym,hyponym"])
def test_a_header_is_read_by_its_names_though_nodes_have_them_too(tmp_path, header):
    _, parent, child = header.split(",")
    (file := tmp_path / "t.csv").write_text(f"{header}\n1,{parent},a\n2.5,a,{child}\n")
    graph = read_graph(file)
    ends = [graph.ids.take(it).to_pylist() for it in graph.arcs.ends]
    assert (ends, graph.arcs.weights.tolist()) == ([["a", parent], [child, "a"]], [1, 2.5])


@pytest.mark.parametrize("separator", ",;\t")
def test_any_quoted_cell_may_hold_a_line_break(tmp_path, separator):
    name, label = "two\nlines", f"a label{separator}\n\nof three"
    tables = {
        "edges": [("src", "dst", "label"), (name, "b", label), ("b", "c", "plain")],
        "nodes": [("id", "label", "text"), (name, "x", label), ("b", label, ""), ("c", "x", "")],
    }
    for stem, rows in tables.items():
        with (tmp_path / f"{stem}.csv").open("w", newline="") as file:
            csv.writer(file, delimiter=separator).writerows(rows)
    graph = read_graph(tmp_path)
    assert graph.ids.to_pylist() == [name, "b", "c"]
    assert graph.classes[0] == graph.arcs.classes[0] == graph.text[0].as_py() == label


@pytest.mark.parametrize("rows", ['"a,b\nb,c\nc",d\n', 'a,"b\nb,c"\n'])
def test_rows_that_stray_quotes_have_joined_are_refused(tmp_path, rows):
    (tmp_path / "edges.csv").write_text(f"src,dst\n{rows}d,e\n")
    with pytest.raises(InputError, match=r"line 2: .* runs over a line end"):
        read_graph(tmp_path)
