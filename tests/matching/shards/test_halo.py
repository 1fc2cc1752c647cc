import networkx as nx
import numpy as np
import pytest

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import source_of
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.query.matcher import Options
from hgnn_dist.matching.query.target_store import target_store
from hgnn_dist.matching.shards.halo import Walk
from hgnn_dist.matching.shards.plan import plan
from hgnn_dist.matching.shards.reader import Reader
from tests.matching.graphs import labelled, random_graph


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("hgnn_dist.matching.shards.reader.CHUNK_ROWS", 16)
    monkeypatch.setattr("hgnn_dist.matching.shards.plan.LEAST_PIECE", 0)


def reader_of(graph):
    return Reader(target_store(source_of(graph, DataConfig()), 2)[0], None)


def walk_of(reader, query, induced=False):
    outline = reader.outline()
    return Walk(reader, Patterns(outline, induced).of(labelled(query)), outline.classes)


def loaded(reader, halo):
    graph, _ = reader.subgraph(halo.held, halo.inner)
    (indptr, indices), ids = graph.arrays[:2], np.array(graph.ids)
    assert (np.diff(ids) > 0).all()  # the source's order
    result = nx.empty_graph(ids)
    result.add_edges_from(zip(ids.repeat(np.diff(indptr)), ids[indices], strict=True))
    return result


@pytest.mark.parametrize("induced", [False, True])
def test_pieces_cover_the_roots_and_fit_the_share(induced):
    target = random_graph(0, 300, 500)
    reader = reader_of(target)
    walk = walk_of(reader, nx.path_graph(5), induced)
    roots = walk.roots(range(300))
    assert (walk.centre, len(roots)) == (2, sum(degree > 1 for _, degree in target.degree))
    pieces = list(walk.pieces(roots, 0.3, len(roots)))
    assert 3 < len(pieces) < len(roots) / 3
    assert np.array_equal(np.concatenate([it.roots for it in pieces]), roots)
    for piece in pieces:
        graph = loaded(reader, piece)
        assert piece.size == max(len(graph) / 300, graph.size() / 500) <= 0.3
        assert not induced or graph.size() == target.subgraph(graph).size()


def test_a_halo_follows_the_querys_labels_and_degrees():
    target, query = (
        nx.Graph([(0, 1), (1, 2), (2, 3), (3, 4), (2, 5), (2, 6), (6, 7)]),
        nx.path_graph(5),
    )
    nx.set_node_attributes(target, dict(enumerate("abcbabxa")), "label")
    nx.set_node_attributes(query, dict(enumerate("abcba")), "label")
    reader = reader_of(target)
    walk = walk_of(reader, query)
    assert sorted(loaded(reader, walk.halo(walk.roots(range(8))))) == [0, 1, 2, 3, 4]


def test_members_are_dealt_by_size_unless_one_is_too_large():
    def plan_for(sizes):
        members = [nx.cycle_graph(size) for size in sizes]
        for at, member in enumerate(members):
            nx.set_node_attributes(member, at, "graph")
        return plan(reader_of(nx.disjoint_union_all(members)), [], Options(), 2)

    sizes = [30, 30, 10, 10, 10, 10]
    assert np.bincount(plan_for(sizes).owners, sizes).tolist() == [50, 50]
    assert plan_for([80, 10, 10]).owners is None
