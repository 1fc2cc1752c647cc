from collections import Counter

import networkx as nx
import numpy as np
import pytest

from hgnn_dist.config import DataConfig
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.cache import store_for
from hgnn_dist.graph.keyed import shuffle
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.graph.sampler import sample, sweep
from hgnn_dist.graph.source import Source
from hgnn_dist.graph.view import GraphView, ShardedView
from hgnn_dist.group import Group
from tests.samples import write_graph


def stored(folder, graph, parts):
    """The store, and the graph in its numbering."""
    store = store_for(Source(DataConfig(path=str(write_graph(folder, graph)))), parts)
    return store, nx.relabel_nodes(graph, {old: new for new, old in enumerate(store.source_rows())})


def lists(nodes, block):
    indptr, indices = (tensor.numpy() for tensor in block)
    return {
        nodes[i]: nodes[indices[indptr[i] : indptr[i + 1]]].tolist() for i in range(block.num_dst)
    }


def check_blocks(group, store, graph, sharded):
    name = "all_neighbours"
    view = ShardedView(store, name, group, 0) if sharded else GraphView(store, name, group)
    for seed in range(5):
        rng = np.random.default_rng([seed, group.rank])
        seeds = rng.permutation(200)[: 20 * (seed + group.rank > 0)]
        nodes, blocks = sample(view, seeds, [2, -1, 4], rng)
        assert nodes[: len(seeds)].tolist() == seeds.tolist()
        assert len(set(nodes)) == len(nodes)
        assert blocks[-1].num_dst == len(seeds)
        for block, fanout in zip(blocks, [2, 999, 4], strict=True):
            for node, drawn in lists(nodes, block).items():
                true = set(drawn) & set(graph[node])
                assert len(true) == len(drawn) == min(fanout, graph.degree[node])


@pytest.mark.parametrize("sharded", [False, True])
def test_blocks_hold_distinct_true_neighbours_up_to_each_layers_fanout(ranks, tmp_path, sharded):
    ranks(2, check_blocks, *stored(tmp_path, nx.gnm_random_graph(200, 500, seed=0), 5), sharded)


def test_draws_are_uniform_and_follow_the_seed(tmp_path):
    view = GraphView(stored(tmp_path, nx.star_graph(10), 1)[0], "all_neighbours", Group())

    def draw(seed):
        return sample(view, np.array([0]), [3], np.random.default_rng(seed))[0][1:].tolist()

    draws = [draw(seed) for seed in range(1000)]
    counts = Counter(leaf for drawn in draws for leaf in drawn)
    assert [counts[leaf] for leaf in range(1, 11)] == pytest.approx([300] * 10, abs=60)
    assert draw(7) == draws[7]


def test_a_sweep_covers_every_edge_in_bounded_blocks():
    graph = nx.barabasi_albert_graph(300, 2, seed=0)
    graph.add_nodes_from(range(300, 400))
    (indptr, indices), found = Adjacency.of(np.array(graph.edges), len(graph)), {}
    for nodes, block in sweep(Ragged(indptr[1:391], indices), 1, 25):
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
