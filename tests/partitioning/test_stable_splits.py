"""What is held out stays held out as a graph grows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import source_of
from hgnn_dist.graph.id_hashes import hash_ids
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.partitioning.splits import split_by_hashes
from hgnn_dist.store import fields
from tests.growing import before_and_new, frames

PINNED = [5019356938840994720, 8147104208329303767, 5188750399973526361]


def splits_of(graph, items, **keys):
    """Map the ids of each node or edge to its split."""
    store = store_for(source_of(graph, DataConfig(**keys)), 1)
    ids = np.array(store.nodes()["id"].to_pylist(), str)
    return {frozenset(it): name for name, field in items.items() for it in ids[store.array(field)]}


@pytest.mark.parametrize("items", [fields.NODES, fields.EDGES], ids=["nodes", "edges"])
@pytest.mark.parametrize("case", ["drawn", "no val", "by graph"])
def test_nodes_and_edges_keep_their_split_when_others_arrive(items, case):
    edges, nodes = frames(1500, 6000)
    keys = {"split_by": "graph"} if case == "by graph" else {}
    if case == "no val":
        edges["split"], nodes["split"] = (
            np.where(it.index % 5, "train", "test") for it in (edges, nodes)
        )
    if case == "by graph":
        nodes["graph"] = [f"g{it % 3}-{it // 100}" for it in range(1500)]
    before = splits_of(before_and_new((edges, nodes), 130)[0], items, **keys)
    turned = edges.rename(columns={"src": "dst", "dst": "src"})
    after = splits_of((turned[::-1], nodes.sample(frac=1, random_state=0)), items, **keys)
    assert set(before.values()) == {"train", "val", "test"}
    assert before.items() < after.items()


def test_the_shares_are_met_and_seeds_are_independent():
    ids = pa.array(np.arange(40_000))
    first, second = (
        split_by_hashes(np.arange(40_000), hash_ids(ids, seed), (0.6, 0.2, 0.2)) for seed in (0, 1)
    )
    assert [len(it) / 40_000 for it in first] == pytest.approx([0.6, 0.2, 0.2], abs=0.01)
    assert np.isin(first[2], second[0]).mean() == pytest.approx(0.6, abs=0.02)
    assert np.bincount(first[2] % 10) / len(first[2]) == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize("count", [3, 4, 6])
def test_no_part_of_a_tiny_split_is_empty(count):
    for seed in range(40):
        hashes = hash_ids(pa.array(range(count)), seed)
        parts = split_by_hashes(np.arange(count), hashes, (0.85, 0.05, 0.1))
        assert all(map(len, parts))
        assert sorted(np.concatenate(parts)) == list(range(count))


def test_a_hash_depends_on_the_text_alone_and_never_changes():
    texts = pa.array(["x", "7", "", "é"])
    assert hash_ids(texts[1:]).tolist() == hash_ids(texts).tolist()[1:] == PINNED
    assert hash_ids(pa.array([7]))[0] == hash_ids(texts)[1]


def test_no_label_affects_a_split():
    edges, nodes = frames()
    relabelled = nodes.assign(label=np.where(nodes.index < 50, "ash", "birch"))
    assert splits_of((edges, nodes), fields.NODES) == splits_of((edges, relabelled), fields.NODES)


def test_a_shuffled_split_has_exact_shares_of_each_class_and_a_store_of_its_own():
    _, nodes = graph = frames(300)
    stable, shuffled = (splits_of(graph, fields.NODES, stable_split=it) for it in (True, False))
    counts = pd.crosstab(nodes.label, nodes.id.map(lambda it: shuffled[frozenset([it])]))
    assert (counts[["train", "val", "test"]] == [60, 20, 20]).all(axis=None)
    assert stable != shuffled
