import math
import random

import igraph
import networkx as nx
import pytest

from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.symmetry import ascending, order_of, symmetry
from tests.matching.graphs import labelled, random_graph
from tests.matching.patterns import mappings_of, patterns_for


def pattern_of(graph):
    query = labelled(graph)
    return Patterns(query, False).of(query)


def by_igraph(graph):
    """Count with each edge made a path through two coloured nodes, which show its direction."""
    colours, edges = [("node", label) for _, label in graph.nodes("label")], []
    for u, v, label in graph.edges(data="label"):
        edges += [(u, len(colours)), (len(colours), len(colours) + 1), (len(colours) + 1, v)]
        colours += [(False, label), (graph.is_directed(), label)]
    numbers = {colour: number for number, colour in enumerate(set(colours))}
    count = igraph.Graph(len(colours), edges).count_automorphisms(
        color=[*map(numbers.get, colours)]
    )
    return count if graph.is_directed() else count >> nx.number_of_selfloops(graph)


ROOK = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
SHRIKHANDE = nx.Graph(  # colour refinement cannot tell it from ROOK, even with one node fixed
    ((x, y), ((x + a) % 4, (y + b) % 4)) for x, y in ROOK for a, b in ((0, 1), (1, 0), (1, 1))
)
SHAPES = {
    "node": nx.empty_graph(1),
    "no edges": nx.empty_graph(9),
    "star": nx.star_graph(255),
    "clique": nx.complete_graph(256),
    "biclique": nx.complete_bipartite_graph(40, 40),
    "cycle": nx.cycle_graph(256),
    "grid": nx.grid_2d_graph(16, 16),
    "torus": nx.grid_2d_graph(16, 16, periodic=True),
    "hypercube": nx.hypercube_graph(8),
    "tree": nx.balanced_tree(2, 7),
    "Frucht": nx.frucht_graph(),
    "Hoffman-Singleton": nx.hoffman_singleton_graph(),
    "Paley": nx.Graph(nx.paley_graph(101)),
    "regular": nx.random_regular_graph(3, 256, seed=0),
    "cycles": nx.disjoint_union_all(nx.cycle_graph(n) for n in [3, 6, 4, 12] * 10),
    "look-alikes": nx.disjoint_union_all([ROOK, SHRIKHANDE] * 4),
}


@pytest.mark.parametrize("name", SHAPES)
def test_the_order_of_known_shapes(name):
    graph = nx.convert_node_labels_to_integers(SHAPES[name])
    mixed = nx.empty_graph(len(graph))
    number = random.Random(0).sample(range(len(graph)), len(graph))
    mixed.add_edges_from((number[u], number[v]) for u, v in graph.edges)
    if name == "clique":
        expected = math.factorial(256)
    else:
        expected = igraph.Graph(len(graph), list(graph.edges)).count_automorphisms()
    assert symmetry(pattern_of(mixed)).order == expected


@pytest.mark.parametrize("directed", [False, True])
def test_the_order_with_labels_direction_and_loops(directed):
    orders = set()
    for seed in range(120):
        part = random_graph(seed, 5, seed % 9, directed, seed % 3, seed // 3 % 3, seed % 5 // 3)
        other = random_graph(seed + 1, 5, seed % 9, directed, seed % 3, seed // 3 % 3)
        graph = nx.disjoint_union_all([part, other, part][: 1 + seed % 4])
        orders.add(order := symmetry(pattern_of(graph)).order)
        assert order == by_igraph(graph), seed
    assert len(orders) > 10


def test_sets_of_labels_and_types_are_respected():
    def star(attribute, values, on_edges=False):
        graph = nx.star_graph(len(values))
        for leaf, value in enumerate(values, 1):
            (graph.edges[0, leaf] if on_edges else graph.nodes[leaf])[attribute] = value
        return graph

    target = nx.compose(star("label", "abc"), star("label", "abc", on_edges=True))
    nx.set_node_attributes(target, dict(enumerate("xxyy")), "type")
    sets = ["a|b", "b|a", ["a", "b"], "a|c", "a|c", "a", None]
    queries = [star("label", sets), star("label", sets, on_edges=True), star("type", "xxxyy")]
    assert [symmetry(it).order for it in patterns_for(target, queries)[1]] == [12, 12, 12]


@pytest.mark.parametrize(
    "query",
    [
        nx.cycle_graph(5),
        nx.Graph(nx.complete_bipartite_graph(2, 3).edges),
        nx.Graph([(0, 1), (2, 3)]),
        nx.Graph([(0, 4), (1, 4), (2, 3), (2, 4), (3, 4)]),
    ],
)
def test_each_prefix_divides_the_mappings(query):
    target, (pattern,) = patterns_for(random_graph(0, 7, 16), [query])
    orbits, every = symmetry(pattern).orbits, mappings_of(pattern, target)
    for length in range(1, len(orbits) + 1):
        kept = mappings_of(pattern._replace(ascending=ascending(orbits[:length])), target)
        assert len(kept) * order_of(orbits[:length]) == len(every) > 0
    edges = nx.convert_node_labels_to_integers(query).edges
    subgraphs = {frozenset(frozenset((it[u], it[v])) for u, v in edges) for it in kept}
    assert len(subgraphs) == len(kept)


def test_the_dense_part_comes_first():
    graph = nx.empty_graph(13)
    graph.add_edges_from([(6, 8), (7, 8), (8, 9), (9, 10), (9, 11), (10, 11), (8, 12)])
    graph.add_edges_from((leaf, 6 + leaf // 3) for leaf in range(6))
    assert [base for base, _ in symmetry(pattern_of(graph)).orbits] == [10, 6, 0, 1, 3, 4]
