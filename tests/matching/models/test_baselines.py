"""The models that score pairs: each against its equations, and each through the trainer."""

import networkx as nx
import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity, leaky_relu, softplus

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.config.registry import model_class
from hgnn_dist.config.schema import ModelConfig
from hgnn_dist.distributed.group import Group
from hgnn_dist.matching.models.comparisons import SHARPNESS, SLICES
from hgnn_dist.matching.models.padded import Padded
from hgnn_dist.matching.models.pair_model import PairBatch
from hgnn_dist.matching.models.rdgcn import MIXED_IN, aligned
from hgnn_dist.matching.pairs.pairs import pairs_for
from hgnn_dist.matching.pairs.vocabulary import batch_pairs
from tests.matching.graphs import random_graph
from tests.matching.pairs.test_pairs import source_of
from tests.samples import task_of, train

BASELINES = ["nm_mlp", "nm_ntn", "nm_box", "gmnn", "rdgcn"]
DIM, RELATIONS = 6, 7
QUICK = {
    "task": "subgraph_matching",
    "data.path": "synthetic",
    "data.synthetic.graphs": 40,
    "data.synthetic.labels": 4,
    "model.dim": 16,
    "model.layers": 1,
    "matching.max_nodes": 10,
    "matching.steps_per_epoch": 80,
    "matching.eval_pairs": 240,
    "train.batch_size": 16,
    "train.epochs": 1,
    "train.lr": 0.01,
}


def model_of(name):
    torch.manual_seed(0)
    return model_class(name)(ModelConfig(dim=DIM), 3, RELATIONS).double()


def paired(targets, queries, target_of, width=10):
    graphs = batch_pairs(targets, queries, model_class("gmnn"))
    return PairBatch(graphs._replace(cycles=graphs.cycles.double()), torch.tensor(target_of), width)


@pytest.fixture(scope="module")
def drawn():
    source = source_of(random_graph(0, 40, 90, True, 2, 2), 10, 2)
    return pairs_for(source.grow(np.arange(4), np.arange(7, 11), 9, 0), np.full(4, 3), 0)


@pytest.fixture
def sides():
    return torch.rand(2, 5, DIM, dtype=torch.float64, generator=torch.manual_seed(1)) + 0.2


def test_the_mlp_is_one_on_both_embeddings(sides):
    model = model_of("nm_mlp")
    (first, _, second), (query, target) = model.decide, sides
    left, right = first.weight.tensor_split(2, dim=1)
    hidden = query @ left.T + target @ (right / 4 - left).T + first.bias
    torch.testing.assert_close(model.compare(query, target), second(hidden.relu())[:, 0])


def test_the_tensor_network_follows_its_equation(sides):
    model, (query, target) = model_of("nm_ntn"), sides
    tensor = model.tensor.weight.view(SLICES, DIM, DIM)
    hidden = torch.einsum("pi,kij,pj->pk", query - target, tensor, target / 4) / DIM
    hidden = hidden + model.linear(torch.cat([query - target, target / 4], dim=1))
    torch.testing.assert_close(model.compare(query, target), model.decide(hidden.relu())[:, 0])


def test_a_boxes_probability_is_the_share_of_the_query_that_is_covered(sides):
    model = model_of("nm_box")
    (low, high), (start, stop) = ((model.centre(z) - z, model.centre(z) + z) for z in sides)
    shared = softplus(high.minimum(stop) - low.maximum(start), SHARPNESS).prod(1)
    share = shared / softplus(high - low, SHARPNESS).prod(1)
    torch.testing.assert_close(model.compare(*sides).sigmoid(), share, rtol=1e-3, atol=0)
    model.centre.weight.data.zero_()
    assert model.compare(sides[0], sides[0] + 1).sigmoid().min() > 0.999


def test_gmnn_compares_from_each_perspective(sides):
    model, (own, other) = model_of("gmnn"), sides
    want = torch.stack([cosine_similarity(w * own, w * other) for w in model.perspectives.T], 1)
    torch.testing.assert_close(model.match(own, other, model.lengths(own)), want, atol=1e-4, rtol=0)


def test_rdgcn_aligns_by_distance_and_ignores_padding(sides):
    query, target = sides
    weights = (-torch.cdist(query, target[:3]).square() / (2 * DIM**0.5)).softmax(1)
    real = (torch.arange(5) < 3).double()[None, :, None]
    torch.testing.assert_close(aligned(query[None], target[None], real)[0], weights @ target[:3])


def test_rdgcns_dual_and_primal_attention_follow_their_equations(drawn):
    model, target = model_of("rdgcn"), drawn.targets.take([3])
    pairs = paired(target, drawn.queries.take([0]), [0])
    start = model.inputs(pairs.graphs)
    found = model._interact(start, pairs.graphs, Padded(pairs))[:10]

    has = np.stack([target.links[0] >> r & 1 for r in range(RELATIONS)])
    has = has[has.any((1, 2))]
    ends = [[set(nodes.tolist()) for nodes in np.nonzero(matrix)] for matrix in has]
    overlap = torch.tensor(
        [
            [sum(len(x & y) / len(x | y) for x, y in zip(a, b, strict=True)) for b in ends]
            for a in ends
        ]
    )
    rows, dual = start[:10], None
    for share, between, weigh in zip(MIXED_IN, model.dual, model.primal, strict=True):
        narrow = model.narrow(rows)
        means = torch.stack([torch.cat([narrow[list(it)].mean(0) for it in r]) for r in ends])
        first, second = between(means).T
        scores = (overlap * leaky_relu(first[:, None] + second)).where(overlap > 0, -torch.inf)
        dual = (scores.softmax(1) @ (means if dual is None else dual)).relu()
        weights = (leaky_relu(weigh(dual)).exp()[..., None] * torch.from_numpy(has)).sum(0)
        rows = start[:10] + share * (weights / weights.sum(1, keepdim=True) @ rows).relu()
    torch.testing.assert_close(found, rows, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", BASELINES)
def test_a_score_depends_on_neither_batch_nor_padding_nor_node_order(name, drawn):
    model = model_of(name)
    together = model(paired(drawn.targets, drawn.queries, drawn.target_of))
    assert len(together.unique()) > 8
    for q, t in enumerate(drawn.target_of):
        target = drawn.targets.take([t])
        size = target.sizes[0]
        order = np.r_[0, size - 1 : 0 : -1, size:10]
        target = target._replace(
            labels=target.labels[:, order], links=target.links[:, order][:, :, order].copy()
        )
        alone = model(
            paired(target._replace(labels=target.labels.copy()), drawn.queries.take([q]), [0], 13)
        )
        torch.testing.assert_close(alone[0], together[q])


@pytest.mark.parametrize("name", BASELINES)
def test_a_worker_with_no_pairs_can_take_its_step(name):
    objective = task_of({**QUICK, "model.name": name}, Group()).objective
    objective.local_batch_size = 0
    loss = objective.loss(next(objective.batches(0)))
    loss.backward()
    assert loss == 0


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_learns_and_is_scored_again_but_has_no_embeddings(name, tmp_path):
    run = tmp_path / "run"
    metrics = train(run, {**QUICK, "model.name": name})
    assert metrics["test"]["auroc_paper_mix"] > 0.75
    assert hgnn_dist.evaluate(run)["test"] == metrics["test"]
    for use in (
        lambda: hgnn_dist.match(nx.path_graph(9), [nx.path_graph(3)], model=run),
        lambda: hgnn_dist.embed(run, tmp_path / "z.parquet"),
        lambda: hgnn_dist.plot(run),
    ):
        with pytest.raises(InputError, match=f"{name}, which scores pairs and has no order"):
            use()


def test_another_graph_is_scored_on_its_own_pairs_by_labels_that_the_model_never_saw(tmp_path):
    graph = nx.disjoint_union_all(random_graph(seed, 30, 45, labels=3) for seed in range(8))
    train(tmp_path / "labelled", {**QUICK, "data.synthetic.labels": 8, "train.lr": 0.02})
    train(tmp_path / "plain", {**QUICK, "data.synthetic.labels": 0})
    labelled, plain = (
        hgnn_dist.evaluate(tmp_path / name, graph=graph)["test"] for name in ("labelled", "plain")
    )
    assert labelled["count_test_paper_mix"] == plain["count_test_paper_mix"] > 0.9
    assert 1 - labelled["auroc_paper_mix"] < (1 - plain["auroc_paper_mix"]) / 2


def test_another_graph_is_scored_at_the_threshold_that_match_uses(tmp_path):
    graph = nx.disjoint_union_all(random_graph(seed, 30, 45, labels=3) for seed in range(8))
    train(tmp_path, QUICK | {"train.rerank": False})  # an alignment has no threshold
    assert hgnn_dist.evaluate(tmp_path, graph=graph)["val"]["accuracy"] > 0.55
    file = max((tmp_path / "checkpoints").iterdir())
    content = torch.load(file)
    content["best_model"]["threshold"].fill_(torch.inf)  # which accepts every pair
    torch.save(content, file)
    assert hgnn_dist.evaluate(tmp_path, graph=graph)["val"]["accuracy"] == 0.5
