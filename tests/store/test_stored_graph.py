"""A store gives back the graph that it was made from."""

import numpy as np
import pyarrow as pa
import pytest

from hgnn_dist.graph.graph import MISSING, TEST, TRAIN, VAL, ColumnUse
from hgnn_dist.store import fields
from hgnn_dist.store.stored_graph import graph_from_store
from tests.rich_graphs import events, store_of, typed_store


def test_every_attribute_comes_back(tmp_path):
    ids, types, text = [1, 2, 1, 2], [0, 0, 1, 1], ["Ann", None, "Alien", "Up"]
    arcs = {
        "labels": np.array([0, MISSING, 1, 0, 0]),
        "classes": ("rates", "views"),
        "weights": np.float32([1.5, 2, 3, 4, 4]),
        "times": np.array([1e9 + 0.125, np.nan, 3, 4, 4]),
        "split": np.int8([TRAIN, VAL, TEST, TEST, TRAIN]),
        "directed": True,
        "hierarchy": True,
    }
    ends, columns = [[0, 2], [0, 3], [1, 2], [1, 3], [1, 3]], (ColumnUse("e.csv", "w", "weight"),)
    given = {"sides": (0, 1), "text": pa.array(text), "columns": columns, "notes": ("A note.",)}
    store = typed_store(tmp_path, ids, types, ends, ("user", "film"), arcs, **given)
    graph, source_row = graph_from_store(tmp_path), store.source_rows()

    order = source_row.argsort()
    assert graph.ids.take(order).to_pylist() == ids
    assert graph.node_types[order].tolist() == types
    assert graph.text.take(order).to_pylist() == text
    assert (graph.type_names, graph.sides, graph.columns) == (("user", "film"), (0, 1), columns)
    assert graph.notes[0] == "A note."
    assert "text is encoded" in graph.notes[1]  # a note of the encoding, made after reading
    assert store.manifest.separate_ids
    assert "text" not in store.nodes().column_names

    found = graph.arcs._replace(ends=source_row[graph.arcs.ends])
    found = found.take(np.lexsort(found.ends.T[::-1]))
    np.testing.assert_equal(found._asdict(), arcs | {"ends": np.array(ends), "oriented": True})


@pytest.mark.parametrize(
    ("column", "added"),
    [
        ([], []),
        (["split"], ["arc_split"]),
        (["weight"], ["arc_split", "arc_weights", "_arc_neighbours", "_edge_weight"]),
    ],
)
def test_only_the_attributes_that_a_graph_has_are_written(tmp_path, column, added):
    store = store_of(tmp_path, events()[["src", "dst", *column]])
    optional = {it for it in fields.DECLARED.values() if it.optional and store.has(it)}
    assert {it.removeprefix("all").removeprefix("train") for it in optional} == set(added)
    assert (graph_from_store(store.path).arcs.split is None) == (column != ["split"])
