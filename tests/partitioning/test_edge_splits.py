"""Splits of edges that the source, its times or its sides decide."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hgnn_dist import InputError
from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.graph.graph import SPLITS
from hgnn_dist.sampling.negatives import draw_local_non_edges, draw_negatives
from hgnn_dist.store import fields
from hgnn_dist.store.view import view_of
from tests.rich_graphs import events, ids_of, pairs_in, store_of, typed_store


def pairs_of(table):
    return {frozenset(it) for it in zip(table.src, table.dst, strict=True) if it[0] != it[1]}


def parts_of(store):
    return [pairs_in(store, field) for field in fields.EDGES.values()]


def listed(store, field):
    lists, ids = store.rows(field), ids_of(store)
    return set(map(frozenset, zip(ids[lists.row_ids()], ids[lists.values], strict=True)))


def notes_of(store):
    return " ".join(store.manifest.embedding_notes)


def chain(times):
    return pd.DataFrame({"src": range(len(times)), "dst": range(1, len(times) + 1), "time": times})


def test_a_given_split_is_used_and_a_training_pair_is_never_scored(tmp_path):
    table = events()
    store = store_of(tmp_path, table)
    train, val, test = (pairs_of(table[table.split.replace("", "train") == it]) for it in SPLITS)
    assert parts_of(store) == [train, val - train, test - val - train]
    assert listed(store, fields.NEIGHBOURS["train"]) == train
    assert f"not scored: {len(train & (val | test))}." in notes_of(store)
    assert f"{(table.split == '').sum()} blank(s) as train" in notes_of(store)


@pytest.mark.parametrize("missing", ["val", "test"])
def test_a_missing_part_is_drawn_from_the_training_edges(tmp_path, missing):
    table = events().replace({"split": {missing: "train", "": "train"}})
    store = store_of(tmp_path, table, edge_split=(0.6, 0.2, 0.2), stable_split=False)
    parts, marked = dict(zip(SPLITS, parts_of(store), strict=True)), table[table.split == "train"]
    assert parts["train"] | parts[missing] == pairs_of(marked)
    assert len(parts[missing]) == round(len(pairs_of(marked)) / 4)
    assert listed(store, fields.ARC_NEIGHBOURS["train"]) == parts["train"]
    assert f"No edge is held out as {missing}" in notes_of(store)


@pytest.mark.parametrize("reconstruct", [False, True])
def test_attributes_change_no_draw_and_follow_the_random_split(tmp_path, reconstruct):
    table = events() if reconstruct else events().drop(columns="split")
    plain, rich = (
        store_of(tmp_path, it, 1, reconstruct=reconstruct) for it in (table[["src", "dst"]], table)
    )
    for field in (*fields.EDGES.values(), *fields.NON_EDGES.values()):
        assert plain.array(field).tolist() == rich.array(field).tolist()
    assert listed(rich, fields.ARC_NEIGHBOURS["train"]) == parts_of(plain)[0]
    assert ("data.reconstruct=true replaces" in notes_of(rich)) == reconstruct


def test_splitting_by_graph_replaces_a_given_split_in_the_attribute_lists_too(tmp_path):
    rng = np.random.default_rng(0)
    inside = rng.integers(10, size=(150, 2)) + 10 * rng.integers(5, size=(150, 1))
    ends = np.r_[inside, rng.integers(50, size=(30, 2))]
    arcs = {"directed": True, "split": rng.integers(3, size=180).astype(np.int8)}
    given = {"settings": {"split_by": "graph"}, "graphs": pa.array(np.arange(50) // 10)}
    store = typed_store(tmp_path, range(50), [0] * 50, ends, ("atom",), arcs, **given)
    for edges, field in fields.NEIGHBOURS.items():
        assert listed(store, fields.ARC_NEIGHBOURS[edges]) == listed(store, field)
    assert "left out" in notes_of(store)
    assert "data.split_by=graph replaces the source's split of edges" in notes_of(store)


def test_the_latest_edges_are_held_out_and_no_later_arc_carries_messages(tmp_path):
    table = events().assign(time=np.random.default_rng(0).integers(200, size=700))
    store = store_of(tmp_path, table, split_by="time", edge_split=(0.7, 0.1, 0.2))
    first = {}
    for row in table[table.src != table.dst].sort_values("time").itertuples():
        first.setdefault(frozenset((row.src, row.dst)), row.time)
    train, val, test = ([first[pair] for pair in part] for part in parts_of(store))
    assert max(train) < min(val) <= max(val) < min(test)
    shares = [len(part) / len(first) for part in (train, val, test)]
    assert shares == pytest.approx([0.7, 0.1, 0.2], abs=0.015)

    times = store.array(fields.EDGE_ATTRIBUTES["train"]["edge_time"])
    assert set(times) == set(table.time[(table.time < min(val)) & (table.src != table.dst)])
    assert "data.split_by=time replaces" in notes_of(store)


@pytest.mark.parametrize("counts", [(1, 1, 98), (98, 1, 1), (1, 98, 1)])
def test_three_moments_are_three_parts_however_uneven(tmp_path, counts):
    store = store_of(tmp_path, chain(np.repeat([5, 6, 7], counts)), split_by="time")
    assert tuple(map(len, parts_of(store))) == counts


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (chain([1, 2, 3])[["src", "dst"]], "has none. .* data.columns.time"),
        (chain([1, 2, None, 4]), "has 1 without, such as that from 2 to 3"),
        (chain([1, 2, 2, 1]), "at least 3 distinct times .* has 2"),
    ],
)
def test_times_that_cannot_split_the_edges_are_refused(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        store_of(tmp_path, table, split_by="time")


def negatives(group, store):
    view = view_of(store, fields.NEIGHBOURS["train"], group, ClusterConfig(sharded=True))
    pairs = draw_local_non_edges(view, 300, np.random.default_rng(0))
    edges = view.local(fields.EDGES["train"])
    drawn, valid = draw_negatives(view, edges, 4, 0.5, np.random.default_rng(0))
    return np.r_[pairs, np.c_[edges[:, 0].repeat(4), drawn.ravel()][valid.ravel()]]


def test_negatives_and_non_edges_join_the_two_sides_of_one_member_graph(ranks, tmp_path):
    """Node i is in graph i // 30 and has type i % 3. Type 1 has no edges, and graph 2 one node."""
    rng = np.random.default_rng(0)
    ends = 3 * rng.integers(10, size=(90, 2)) + [2, 0] + 30 * rng.integers(2, size=(90, 1))
    given = {"sides": (2, 0), "graphs": pa.array(np.arange(61) // 30)}
    store = typed_store(tmp_path, range(61), np.arange(61) % 3, ends, ("a", "b", "c"), **given)
    held_out = [store.array(field) for field in fields.NON_EDGES.values()]
    assert list(map(len, held_out)) == list(map(len, parts_of(store)[1:]))
    pairs = ids_of(store)[np.concatenate([*held_out, *ranks(2, negatives, store)])]
    assert len(pairs) > 300
    assert (np.sort(pairs % 3) == [0, 2]).all()
    assert np.equal(*(pairs // 30).T).all()
    assert not set(map(frozenset, pairs.tolist())) & parts_of(store)[0]
