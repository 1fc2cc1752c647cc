from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.stats import chi2_contingency, chisquare

from hgnn_dist.config.schema import ClusterConfig, DataConfig
from hgnn_dist.datasets.source import Source
from hgnn_dist.distributed.group import Group
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.keyed import shuffle
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.sampling.device_sampler import sampler_for
from hgnn_dist.sampling.sampler import (
    SamplerInput,
    cover_with_blocks,
)
from hgnn_dist.store import fields
from hgnn_dist.store.view import view_of
from tests.samples import write_graph


def stored(folder, graph, parts):
    """The store, and the graph in its numbering."""
    store = store_for(Source(DataConfig(path=str(write_graph(folder, graph)))), parts)
    return store, nx.relabel_nodes(graph, {old: new for new, old in enumerate(store.source_rows())})


def lists(nodes, block):
    indptr, indices = (tensor.cpu().numpy() for tensor in block[:2])
    return {
        nodes[i]: nodes[indices[indptr[i] : indptr[i + 1]]].tolist() for i in range(block.num_dst)
    }


NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
BACKENDS = [("dgl", "cpu"), ("torch", "cpu"), pytest.param("torch", "cuda", marks=NO_GPU)]


def view_on(group, store, sharded):
    return view_of(store, fields.NEIGHBOURS["all"], group, ClusterConfig(sharded=sharded))


def check_blocks(group, store, graph, sharded, backend="dgl", device="cpu"):
    sample = sampler_for(view_on(group, store, sharded), backend, torch.device(device))
    rng = np.random.default_rng(group.rank)
    batches = [SamplerInput(rng.permutation(200)[: 20 * (at + group.rank > 0)]) for at in range(5)]
    sampled = sample(batches, [2, -1, 4], rng)
    for (seeds, _), (nodes, blocks) in zip(batches, sampled, strict=True):
        assert nodes[: len(seeds)].tolist() == seeds.tolist()
        assert len(set(nodes)) == len(nodes)
        assert blocks[-1].num_dst == len(seeds)
        assert all(set(block[2:]) == {None} for block in blocks)
        for block, fanout in zip(blocks, [2, 999, 4], strict=True):
            for node, drawn in lists(nodes, block).items():
                true = set(drawn) & set(graph[node])
                assert len(true) == len(drawn) == min(fanout, graph.degree[node])


@pytest.mark.parametrize(("sharded", "backend"), [(False, "dgl"), (True, "dgl"), (False, "torch")])
def test_blocks_hold_distinct_true_neighbours_up_to_each_layers_fanout(
    ranks, tmp_path, sharded, backend
):
    store, graph = stored(tmp_path, nx.gnm_random_graph(200, 500, seed=0), 5)
    ranks(2, check_blocks, store, graph, sharded, backend)


def sampler_on(folder, graph, backend, device):
    view = view_on(Group(), stored(folder, graph, 1)[0], False)
    return sampler_for(view, backend, torch.device(device))


@pytest.mark.parametrize(("backend", "device"), BACKENDS)
def test_a_batch_excludes_its_own_edges_both_ways_and_no_others(tmp_path, backend, device):
    graph = nx.gnm_random_graph(60, 200, seed=0)
    sample, edges = sampler_on(tmp_path, graph, backend, device), np.array(graph.edges)
    batches = [SamplerInput(np.arange(60), edges[at::3]) for at in range(3)]
    for at, (nodes, blocks) in enumerate(sample(batches, [-1, -1], np.random.default_rng(0))):
        left = nx.restricted_view(graph, [], list(map(tuple, edges[at::3])))
        for block in blocks:
            assert lists(nodes, block) == {node: sorted(left[node]) for node in graph}


def subsets(sample, seed, count):
    """How often each pair of draws comes up: 2 of one node's 4 neighbours, and of another's."""
    sampled = sample([SamplerInput(np.array([0, 1]))] * count, [2], np.random.default_rng(seed))
    return Counter(
        tuple(frozenset(drawn) for drawn in lists(nodes, block).values())
        for nodes, (block,) in sampled
    )


@pytest.mark.parametrize(("backend", "device"), BACKENDS[1:])
def test_torch_and_dgl_draw_every_subset_alike_and_independently(tmp_path, backend, device):
    graph = nx.complete_bipartite_graph(2, 4)
    samplers = [sampler_on(tmp_path, graph, *kind) for kind in (BACKENDS[0], (backend, device))]
    found = [subsets(sample, 0, 1800) for sample in samplers]
    table = [[counts[cell] for cell in found[0]] for counts in found]
    assert len(found[0]) == len(found[1]) == 6 * 6
    assert chi2_contingency(table).pvalue > 0.001
    for sample, counts in zip(samplers, table, strict=True):
        assert chisquare(counts).pvalue > 0.001
        assert subsets(sample, 1, 20) == subsets(sample, 1, 20) != subsets(sample, 2, 20)


def test_full_neighbour_blocks_cover_every_edge_and_are_bounded():
    graph = nx.barabasi_albert_graph(300, 2, seed=0)
    graph.add_nodes_from(range(300, 400))
    (indptr, indices), found = Adjacency.of(np.array(graph.edges), len(graph)), {}
    for nodes, block in cover_with_blocks(Ragged(indptr[1:391], indices), 1, 25):
        assert block.num_dst == 1 or max(block.num_dst, len(block.indices)) <= 25
        found |= lists(nodes, block)
    assert found == {node: sorted(graph[node]) for node in range(1, 390)}


@pytest.mark.parametrize("total", [1, 2, 5, 16, 17, 1000])
def test_the_keyed_shuffle_is_a_permutation_that_any_holder_can_compute(total):
    whole = shuffle(np.arange(total), total, 3)
    assert sorted(whole) == list(range(total))
    assert shuffle(np.arange(0, total, 3), total, 3).tolist() == whole[::3].tolist()


def test_the_keyed_shuffle_puts_two_neighbours_in_any_two_batches_alike():
    batches = Counter(tuple(shuffle(np.arange(2), 400, seed << 20) // 100) for seed in range(4000))
    assert sorted(batches.values()) == pytest.approx([250] * 16, abs=60)
