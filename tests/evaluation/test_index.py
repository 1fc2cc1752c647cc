"""The index against distances from geoopt, in float64."""

import geoopt
import numpy as np
import pytest
import torch

from hgnn_dist.evaluation.index import DEPTHS, CellIndex, Probes
from hgnn_dist.graph.rows import Ragged

NODES, DIM = 6000, 20


@pytest.fixture(scope="module")
def rows():
    """Clusters of many sizes and widths, within radius 1."""
    rng = np.random.default_rng(0)
    cluster = rng.zipf(1.3, NODES) % 200
    centres = rng.normal(size=(200, DIM)) * rng.uniform(0.3, 1, (200, 1))
    rows = centres[cluster] + rng.normal(size=(NODES, DIM)) * rng.uniform(0, 0.5, (200, 1))[cluster]
    return (rows / np.linalg.norm(rows, axis=1).max()).astype(np.float32)


@pytest.fixture(scope="module")
def index(rows):
    return CellIndex(rows, np.arange(NODES))


def distances(a, b, curvature):
    a, b = torch.tensor(a).double(), torch.tensor(b).double()
    if not curvature:
        return torch.cdist(a, b, compute_mode="donot_use_mm_for_euclid_dist").numpy()
    a, b = (it * (12 * curvature**0.5 / it.norm(dim=1, keepdim=True)).clamp(max=1) for it in (a, b))
    space = geoopt.Lorentz(torch.tensor(curvature, dtype=float))
    x, y = (space.expmap0(torch.nn.functional.pad(it, (1, 0))) for it in (a, b))
    return np.stack([space.dist(point, y).detach().numpy() for point in x])


def probes(rows, nodes, curvature, excluded=None):
    lists = np.empty((len(nodes), 0), np.int64) if excluded is None else np.sort(excluded)
    lengths = np.full(len(nodes), lists.shape[1])
    return Probes(rows[nodes], curvature, nodes, Ragged.of(lengths, lists.ravel()))


def true_order(rows, nodes, curvature):
    between = distances(rows[nodes], rows, curvature)
    between[np.arange(len(nodes)), nodes] = np.inf
    return between.argsort(1)


def recall(found, true):
    return np.mean([np.isin(a, b).mean() for a, b in zip(found, true, strict=True)])


@pytest.mark.parametrize("curvature", [0.0, 300.0, 0.1, 1 / 12**2, 1 / 16**2])
def test_every_cell_gives_the_true_order_and_a_tuned_search_most_of_it(rows, index, curvature):
    nodes = np.arange(100)
    true, asked = true_order(rows, nodes, curvature), probes(rows, nodes, curvature)
    assert np.array_equal(index.search(asked, 10)[1], true[:, :10])
    reach = index.tune(probes(rows, np.arange(100, 356), curvature))
    assert np.isfinite(reach).all()
    for top in (1, 10, 100):
        assert recall(index.search(asked, top, reach)[1], true[:, :top]) >= 0.95
    assert recall(index.search(asked, 10, 0 * reach)[1], true[:, :10]) < 0.9


@pytest.mark.parametrize("links", [100, 2000, 5000])
def test_a_hub_gets_the_nodes_beyond_all_its_links(rows, index, links):
    nodes = np.arange(30)
    true = true_order(rows, nodes, 0.1)
    reach = index.tune(probes(rows, np.arange(100, 356), 0.1))
    found = index.search(probes(rows, nodes, 0.1, true[:, :links]), 10, reach)[1]
    assert recall(found, true[:, :links]) == 0
    assert recall(found, true[:, links : links + 10]) >= 0.95


def test_close_points_are_told_apart_at_the_largest_radius():
    rng = np.random.default_rng(0)
    rows = (11.9 * np.eye(4)[0] + rng.normal(size=(500, 4)) * [0.01, 1e-4, 1e-4, 1e-4]).astype("f")
    nodes = np.arange(20)
    found = CellIndex(rows, np.arange(500)).search(probes(rows, nodes, 1.0), 5)[1]
    assert np.array_equal(found, true_order(rows, nodes, 1.0)[:, :5])


@pytest.mark.parametrize("chosen", [[3], [1, 3, 4], range(40)])
def test_few_or_equal_rows_are_all_found_under_their_nodes_numbers(chosen):
    rows = np.zeros((40, 2), np.float32)
    index = CellIndex(rows, np.array(chosen), first=100)
    asked = probes(rows, np.array([3]), 1.0)._replace(own=np.array([103]))
    values, nodes = index.search(asked, 50, index.tune(asked))
    assert sorted(nodes[np.isfinite(values)]) == [100 + row for row in chosen if row != 3]


def test_threads_give_the_answers_of_one(rows, index):
    asked = probes(rows, np.arange(99), 0.1, np.arange(990).reshape(99, 10))
    alone, before = index.search(asked, 10, np.ones(len(DEPTHS)))[1], torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert np.array_equal(index.search(asked, 10, np.ones(len(DEPTHS)))[1], alone)
    finally:
        torch.set_num_threads(before)
