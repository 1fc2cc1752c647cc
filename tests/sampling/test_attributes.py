"""Blocks with attributes, against the rows of the source."""

from collections import Counter

import numpy as np
import pytest
import torch

from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.distributed.group import Group
from hgnn_dist.graph import rows as row_module
from hgnn_dist.sampling.device_sampler import sampler_for
from hgnn_dist.sampling.sampler import NO_BLOCK, SamplerInput, full_neighbour_blocks
from hgnn_dist.store import fields
from hgnn_dist.store.view import view_of
from tests.rich_graphs import events, ids_of, store_of, typed_store
from tests.sampling.test_sampler import BACKENDS


def messages_of(table, directed):
    """Each message once: from, to, label, weight, time, and whether it runs against its arc."""
    found = set()
    for row in table[table.src != table.dst].itertuples():
        values = row.label, row.weight, row.time
        found |= {(row.src, row.dst, *values, False), (row.dst, row.src, *values, directed)}
    return found


def messages_in(store, nodes, block):
    block = block.to(torch.device("cpu"))
    src, dst = ids_of(store)[nodes[block.edge_index().numpy()]].tolist()
    labels = [store.manifest.edge_classes[code] for code in block.edge_type]
    assert (block.edge_reversed is not None) == store.manifest.directed
    against = block.edge_reversed.tolist() if store.manifest.directed else [False] * len(src)
    values = block.edge_weight.tolist(), block.edge_time.tolist()
    return list(zip(src, dst, labels, *values, against, strict=True))


def check_blocks(group, store, table, sharded, backend="dgl", device="cpu"):
    ids, rng = ids_of(store), np.random.default_rng(group.rank)
    for edges, rows in {"all": table, "train": table[table.split.isin(["train", ""])]}.items():
        view = view_of(store, fields.NEIGHBOURS[edges], group, ClusterConfig(sharded=sharded), True)
        expected, found = messages_of(rows, store.manifest.directed), []
        for nodes, block in view.channel.in_lockstep(full_neighbour_blocks(view, 50), NO_BLOCK):
            found += messages_in(store, nodes, block)
        assert sorted(found) == sorted(it for it in expected if it[1] in ids[view.nodes])

        excluded = store.array(fields.EDGES["train"])[::3]
        gone = {frozenset(pair) for pair in ids[excluded].tolist()}
        batches = [SamplerInput(np.arange(9 * group.rank)), SamplerInput(np.arange(40), excluded)]
        sample = sampler_for(view, backend, torch.device(device))
        _, (nodes, blocks) = sample(batches, [-1, -1], rng)
        for block in blocks:
            left = (it for it in expected if frozenset(it[:2]) not in gone)
            assert sorted(messages_in(store, nodes, block)) == sorted(left)

        ((nodes, (block,)),) = sample([SamplerInput(np.arange(40))], [20], rng)
        drawn, degrees = messages_in(store, nodes, block), Counter(it[1] for it in expected)
        assert len(set(drawn) & expected) == len(drawn)
        assert Counter(it[1] for it in drawn) == {at: min(n, 20) for at, n in degrees.items()}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("backend", "device"), BACKENDS)
def test_blocks_hold_every_distinct_row_at_both_ends(
    tmp_path, monkeypatch, directed, backend, device
):
    monkeypatch.setattr(row_module, "CHUNK_VALUES", 200)  # lists are written in several chunks
    store = store_of(tmp_path, events(), directed=directed)
    check_blocks(Group(), store, events(), False, backend, device)
    indptr, neighbours = store.rows(fields.ARC_NEIGHBOURS["all"])
    assert all((np.diff(it) >= 0).all() for it in np.split(neighbours, indptr[1:-1]))


@pytest.mark.parametrize("sharded", [False, True])
def test_they_hold_those_of_other_workers_too(ranks, tmp_path, sharded):
    ranks(2, check_blocks, store_of(tmp_path, events(), directed=True), events(), sharded)


def test_a_model_that_does_not_ask_gets_the_blocks_of_the_plain_graph(tmp_path):
    blocks = []
    for table in (events()[["src", "dst"]], events()):
        store = store_of(tmp_path, table, partitioner="stream")
        view = view_of(store, fields.NEIGHBOURS["all"], Group(), ClusterConfig())
        sample = sampler_for(view, "dgl", torch.device("cpu"))
        blocks.append(sample([SamplerInput(np.arange(5))], [3, 3], np.random.default_rng(0)))
    torch.testing.assert_close(*blocks)


@pytest.mark.parametrize(("backend", "device"), BACKENDS)
def test_node_types_come_without_any_attribute_of_edges(tmp_path, backend, device):
    ends = np.random.default_rng(0).integers(30, size=(50, 2))
    store = typed_store(tmp_path, range(30), np.arange(30) % 3, ends, ("a", "b", "c"))
    view = view_of(store, fields.NEIGHBOURS["all"], Group(), ClusterConfig(), True)
    sample = sampler_for(view, backend, torch.device(device))
    ((nodes, (block,)),) = sample([SamplerInput(np.arange(4))], [2], np.random.default_rng())
    assert block.node_type.tolist() == (ids_of(store)[nodes] % 3).tolist()
    assert block.edge_type is block.edge_reversed is None
