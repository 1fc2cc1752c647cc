import tracemalloc
from collections import Counter
from functools import partial

import networkx as nx
import numpy as np
import pytest
import torch

from hgnn_dist import InputError
from hgnn_dist.distributed.group import Group
from hgnn_dist.evaluation import inference
from hgnn_dist.graph import rows
from hgnn_dist.graph.block import Block
from tests.samples import task_of, train, write_communities, write_graph

LINKS = {"task": "link_prediction"}


def numbers(features, nodes):
    """Undo the first feature of the sample graphs, which is the node's number / nodes."""
    return (features[:, 0] * nodes).round().long()


def seeds_by_step(group, given):
    task = task_of(given, group)
    own = set(
        task.store.nodes()["source_row"].to_pylist()[slice(*task.graph.bounds[group.rank :][:2])]
    )
    steps = [
        (numbers(b.inputs.features, 5000)[b.ends[:, 0]].tolist(), b.total)
        for b in task.objective.batches(0)
    ]
    # Only a few are handed over, to even out the loads.
    assert np.mean([seed in own for seeds, _ in steps for seed in seeds]) > 0.9
    return steps


def test_4097_seeds_on_4_workers_are_each_used_once(ranks, tmp_path):
    split = ["train"] * 4097 + ["val"] * 903
    features = [[node / 5000] for node in range(5000)]
    graph = nx.random_labeled_tree(5000, seed=0)
    write_graph(tmp_path, graph, label=[0, 1] * 2500, split=split, features=features)
    workers = ranks(4, seeds_by_step, {"data.path": tmp_path, "train.batch_size": 1024})
    assert [len(steps) for steps in workers] == [5] * 4
    used = Counter(seed for steps in workers for seeds, _ in steps for seed in seeds)
    assert used == Counter(range(4097))
    for step in zip(*workers, strict=True):
        assert {total for _, total in step} == {sum(len(seeds) for seeds, _ in step)} <= {819, 820}


def pairs_of(array):
    return {frozenset(pair) for pair in array.tolist()}


def messages_and_examples(group, given):
    task = task_of(given, group)
    steps = []
    for batch in task.objective.batches(0):
        node, messages = numbers(batch.inputs.features, 300), set()
        for indptr, indices, *_ in batch.blocks:
            dst = torch.repeat_interleave(indptr.diff())
            messages |= pairs_of(node[torch.stack([indices, dst], 1)])
        ends = node[batch.ends]
        steps.append((messages, *(ends[batch.targets == kind].numpy() for kind in (1, 0))))
    return steps


def test_supervised_and_held_out_edges_carry_no_message_on_any_worker(ranks, tmp_path):
    graph, _ = write_communities(tmp_path)
    given = {**LINKS, "data.path": tmp_path, "sampler.fanouts": -1, "train.batch_size": 200}
    given["data.stable_split"] = False  # for exact shares
    store = task_of(given, Group()).store
    source_row = store.nodes()["source_row"].to_numpy()
    training = pairs_of(source_row[store.array("train_edges")])
    assert len(training) == pytest.approx(0.85 * graph.number_of_edges(), abs=1)
    seen = set()
    for step in zip(*ranks(2, messages_and_examples, given), strict=True):
        messages, positives, negatives = zip(*step, strict=True)
        positives, negatives = np.concatenate(positives), np.concatenate(negatives)
        assert set.union(*messages) <= training - pairs_of(positives)
        assert len(set.union(*messages)) > 0.9 * (len(training) - len(positives))
        assert len(negatives) == len(positives)
        assert not pairs_of(negatives) & training
        seen |= pairs_of(positives)
    assert seen == training


def layerwise_error(group, given):
    task = task_of(given, group)
    encoder, inputs = task.model.encoder, task.objective.inputs
    everyone = np.arange(task.graph.num_nodes)
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        patch.setattr(rows, "CHUNK_VALUES", 40 * 8)
        table = inference.embed(encoder, task.graph, inputs).table
        whole = Block(*map(torch.tensor, task.store.adjacency("train")))
        want = encoder(inputs.complete(inputs.prefetch(everyone)), [whole] * 3)
    radius = inference.radius(table, group)
    assert radius["mean"] == pytest.approx(want.norm(dim=1).mean().item(), rel=1e-4)
    assert radius["max"] == pytest.approx(want.norm(dim=1).max().item(), rel=1e-4)
    return (table.take(everyone) - want).abs().max().item()


def test_layerwise_embedding_equals_one_pass_over_the_whole_graph(ranks, tmp_path):
    graph = nx.barabasi_albert_graph(400, 2, seed=0)  # its hubs exceed a chunk
    graph.add_nodes_from(range(400, 410))
    write_graph(tmp_path, graph, features=np.random.default_rng(0).normal(size=(410, 5)).tolist())
    given = {**LINKS, "data.path": tmp_path, "model.dim": 8, "model.layers": 3}
    assert max(ranks(2, layerwise_error, given)) < 1e-5


def evaluation(group, given):
    scores = task_of(given, group).evaluator.evaluate(["val"], thorough=True).scores
    return [row["nodes"] for row in scores["classes"]["val"]["by_class"]]


def test_fewer_validation_items_than_workers_count_once_each(ranks, tmp_path):
    split = ["val"] * 3 + ["train"] * 37
    write_graph(tmp_path, nx.path_graph(40), label=[0, 1, 2, 3] * 10, split=split)
    assert ranks(4, evaluation, {"data.path": tmp_path}) == [[1, 1, 1, 0]] * 4


def peak_bytes(function):
    """The most that NumPy, and that torch, hold at once for a call. tracemalloc sees only NumPy."""
    tracemalloc.start()
    function()
    numpy_peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with torch.profiler.profile(profile_memory=True) as profile:
        function()
    events = [it for it in profile.profiler.kineto_results.events() if it.name() == "[memory]"]
    changes = [it.nbytes() for it in sorted(events, key=lambda it: it.start_ns())]
    return numpy_peak, np.cumsum(changes).max()


def test_link_evaluation_never_holds_a_whole_layer(monkeypatch):
    task = task_of({**LINKS, "data.sir.nodes": 30_000, "model.dim": 128}, Group())
    layer_bytes, evaluate = 30_000 * 128 * 4, partial(task.evaluator.evaluate, ["val"])
    evaluate()  # compiles
    monkeypatch.setattr(rows, "CHUNK_VALUES", 1 << 16)
    assert max(peak_bytes(evaluate)) < layer_bytes / 5
    monkeypatch.setattr(rows, "CHUNK_VALUES", 1 << 30)
    assert min(peak_bytes(evaluate)) > layer_bytes  # so the measure does see a whole layer


@pytest.mark.parametrize(
    ("graph", "columns", "given", "message"),
    [
        (nx.path_graph(9), {}, {}, "has no node labels"),
        (nx.path_graph(9), {"label": [7] * 9}, {}, "1 distinct label"),
        (nx.path_graph(4), {"label": [0, 1] * 2, "split": ["test"] * 4}, {}, "its train split"),
        (nx.path_graph(3), {}, LINKS, "needs at least 3"),
        (nx.complete_graph(9), {}, LINKS, "too few unlinked pairs"),
    ],
)
def test_data_that_does_not_suit_the_task_is_refused(tmp_path, graph, columns, given, message):
    with pytest.raises(InputError, match=message):
        train(
            tmp_path / "run", {"data.path": write_graph(tmp_path / "g", graph, **columns), **given}
        )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("batch", "warned"), [(509, True), (508, False)])
def test_a_batch_that_hides_the_whole_graph_is_warned_of(tmp_path, caplog, batch, warned):
    train(
        tmp_path,
        {**LINKS, "train.batch_size": batch, "train.epochs": 1, "data.stable_split": False},
    )
    assert ("One batch holds all 509 training edges" in caplog.text) == warned
