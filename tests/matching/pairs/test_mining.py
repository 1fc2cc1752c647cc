import networkx as nx
import numpy as np
import torch

from hgnn_dist.config.schema import MatchingConfig
from hgnn_dist.distributed.group import Group
from hgnn_dist.matching.pairs.mining import NEAREST, Miner
from hgnn_dist.matching.pairs.planted import planted_balls
from hgnn_dist.matching.pairs.vocabulary import Vocabulary
from tests.matching.graphs import labelled, random_graph


def encoded(graph):
    graph = labelled(graph)
    return Vocabulary(list(graph.classes), [], False).encode(graph)


def test_planted_queries_reach_a_hundred_nodes():
    clique, rng = encoded(nx.complete_graph(120)), np.random.default_rng(0)
    sizes = planted_balls(clique, np.zeros(200, int), 8, 120, rng).sizes
    assert (sizes.min(), sizes.max() > 90, sizes.max() <= 100) == (8, True, True)


def test_the_mined_places_are_the_least_violated_that_labels_and_degrees_allow():
    graph = nx.path_graph(300)
    graph.update(random_graph(0, 300, 500, labels=2))
    arrays, rng = encoded(graph), np.random.default_rng(0)

    def embed(batch):
        return torch.from_numpy(np.c_[batch.sizes, batch.links.sum((1, 2))]).float()

    miner = Miner(arrays, np.arange(300), embed, MatchingConfig(), 20, Group())
    planted = miner.plant(np.arange(20), 0, rng)
    assert miner.loss(planted) > 0
    queries, nodes = embed(planted.balls), miner.state["nodes"].tolist()
    index = dict(zip(nodes, miner.state["embeddings"], strict=True))
    for anchor, mined in enumerate(miner._mine(planted, queries).reshape(20, -1).tolist()):
        degree, label = planted.balls.links[anchor, 0].sum(), graph.nodes[anchor]["label"]
        rivals = [v for v in graph if graph.nodes[v]["label"] == label and v != anchor]
        rivals = [v for v in rivals if graph.degree[v] >= degree]
        violations = {v: (queries[anchor] - index[v]).relu().square().sum() for v in rivals}
        if len(rivals) >= NEAREST:
            assert all(violations[v] <= sorted(violations.values())[NEAREST - 1] for v in mined)
