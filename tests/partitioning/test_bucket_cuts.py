"""The cut that buckets find, beside that of `stream` on the same shuffled graph."""

import networkx as nx
import numpy as np
import pytest

from hgnn_dist.partitioning.buckets import build
from hgnn_dist.partitioning.buckets.lists import Buckets, codes_of, sampled
from hgnn_dist.partitioning.streaming import SLACK
from hgnn_dist.store import fields
from tests.partitioning.parquet_graphs import stored, write
from tests.samples import slow

PARTS = 3
GRAPHS = {
    "tree": lambda: nx.random_labeled_tree(4000, seed=0),
    "stars": lambda: nx.compose(nx.star_graph(3000), nx.balanced_tree(4, 5)),
    "mesh": lambda: nx.convert_node_labels_to_integers(nx.grid_2d_graph(50, 50)),
    "communities": lambda: nx.planted_partition_graph(12, 100, 0.06, 0.001, seed=0),
    "power law": lambda: nx.barabasi_albert_graph(2000, 3, seed=0),
    "scraps": lambda: nx.gnm_random_graph(6000, 2000, seed=0),
}


@pytest.mark.parametrize(
    "name", [pytest.param(it, marks=[slow] * (it not in ("stars", "communities"))) for it in GRAPHS]
)
def test_the_cut_is_no_worse_than_streams_and_as_even(tmp_path, monkeypatch, name):
    graph = GRAPHS[name]()
    ends, order = np.array(graph.edges), np.random.default_rng(0).permutation(len(graph))
    monkeypatch.setattr(build, "BUCKET", 4096)
    # The training nodes lie together, which takes a trade between the cut and the balance.
    nodes = {"id": order, "label": np.where(order < len(graph) // 4, "a", None)}
    source = write(tmp_path / "g", {"src": ends[:, 0], "dst": ends[:, 1]}, nodes)
    ours, theirs = (stored(source, tmp_path / it, it, PARTS) for it in ("buckets", "stream"))
    assert ours.manifest.cut_edges <= 1.1 * theirs.manifest.cut_edges
    training = np.array([len(it.array(fields.NODES["train"])) for it in ours.all_parts()])
    for sizes in (training, np.diff(ours.manifest.bounds) - training):
        assert abs(sizes - sizes.mean()).max() <= SLACK * sizes.mean()


def test_no_bucket_is_much_larger_for_a_hub():
    rng, size, count = np.random.default_rng(0), 10_000, 200_000
    nodes = np.r_[np.full(count, 77), (count * rng.random(count) ** 8).astype(int)]
    codes = codes_of(nodes, rng.integers(count, size=len(nodes)))
    buckets = Buckets.balanced([codes[sampled(len(codes), size, 0)]], count, size, count)
    assert np.histogram(codes, buckets.cuts)[0].max() < 2 * size
    owned = [np.r_[buckets.owned(b)] for b in range(buckets.total)]
    assert np.concatenate(owned).tolist() == list(range(count))
    assert max(map(len, owned)) < 2 * size
