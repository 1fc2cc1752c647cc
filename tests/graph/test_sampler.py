from collections import Counter

import networkx as nx
import numpy as np
import pytest

from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.sampler import Sampler


def sampler_of(graph):
    return Sampler(Adjacency.of(np.array(graph.edges), len(graph)))


def lists(nodes, block):
    indptr, indices = (tensor.numpy() for tensor in block)
    return {
        nodes[i]: nodes[indices[indptr[i] : indptr[i + 1]]].tolist() for i in range(block.num_dst)
    }


@pytest.mark.parametrize("seed", range(5))
def test_blocks_hold_distinct_true_neighbours_up_to_each_layers_fanout(seed):
    graph = nx.gnm_random_graph(200, 500, seed=seed)
    seeds = np.random.default_rng(seed).permutation(200)[:20]
    nodes, blocks = sampler_of(graph).sample(seeds, [2, -1, 4], seed)
    assert nodes[:20].tolist() == seeds.tolist()
    assert len(set(nodes)) == len(nodes)
    assert blocks[-1].num_dst == 20
    for block, fanout in zip(blocks, [2, 999, 4], strict=True):
        for node, drawn in lists(nodes, block).items():
            assert (
                len(set(drawn) & set(graph[node])) == len(drawn) == min(fanout, graph.degree[node])
            )


def test_draws_are_uniform_and_follow_the_seed():
    sampler = sampler_of(nx.star_graph(10))
    draws = [sampler.sample(np.array([0]), [3], seed)[0][1:].tolist() for seed in range(1000)]
    counts = Counter(leaf for draw in draws for leaf in draw)
    assert [counts[leaf] for leaf in range(1, 11)] == pytest.approx([300] * 10, abs=60)
    assert sampler.sample(np.array([0]), [3], 7)[0][1:].tolist() == draws[7]


def test_a_sweep_covers_every_edge_in_bounded_blocks():
    graph = nx.barabasi_albert_graph(300, 2, seed=0)
    graph.add_nodes_from(range(300, 400))
    found = {}
    for nodes, block in sampler_of(graph).sweep(range(1, 390), 25):
        assert block.num_dst == 1 or max(block.num_dst, len(block.indices)) <= 25
        found |= lists(nodes, block)
    assert found == {node: sorted(graph[node]) for node in range(1, 390)}
