import networkx as nx
import numpy as np
import pytest

from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.hierarchy.structure import Hierarchy


@pytest.mark.parametrize("seed", range(5))
def test_a_random_dag_against_networkx(seed):
    names = np.random.default_rng(seed).permutation(30)
    graph = nx.DiGraph(names[np.sort(nx.gnm_random_graph(30, 60, seed).edges)].tolist())
    graph.add_nodes_from(range(30))
    found, pairs = Hierarchy.of(np.array(graph.edges), 30), np.argwhere(np.ones((30, 30)))
    assert {*map(tuple, pairs[found.is_under(pairs)])} == {*nx.transitive_closure(graph).edges}
    kept = found.edges[~found.is_implied()]
    assert {*map(tuple, kept)} == {*nx.transitive_reduction(graph).edges}
    assert found.depths.max() == nx.dag_longest_path_length(graph)


def test_a_spanning_forest_has_the_shortest_paths_to_its_roots():
    graph = nx.gnm_random_graph(50, 60, seed=0)
    forest = Hierarchy.spanning(Adjacency.of(np.array(graph.edges), 50))
    for part in nx.connected_components(graph):
        hops = nx.shortest_path_length(graph, min(part))
        assert {node: forest.depths[node] for node in part} == hops
