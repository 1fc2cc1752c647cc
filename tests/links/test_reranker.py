"""Runs with `train.rerank`, from training to answers."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hgnn_dist
from hgnn_dist.api.inference_job import InferenceJob
from hgnn_dist.cli.printing import score_lines
from hgnn_dist.datasets.source import Source
from hgnn_dist.distributed.group import Group
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.links import indexes
from hgnn_dist.links.baselines import Baselines
from hgnn_dist.links.fitting import Examples, fit
from hgnn_dist.links.network import FOLDS, PairNetwork, Pairs
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.serving.questions import write_predictions
from hgnn_dist.serving.worker import Request, serve
from hgnn_dist.tasks.task import PredictRequest
from tests.links import graphs
from tests.samples import train, train_on
from tests.serving.test_questions import served

KINDS = ("plain", "typed", "two-sided")
LINKS = {"task": "link_prediction", "train.rerank": True, "train.epochs": 1, "sampler.fanouts": -1}
TYPED = {"model.name": "poincare", "model.decoder": "relations", "train.link_loss": "softmax"}
TYPED |= {"data.directed": True, "train.negatives": 16}


def marked(edges):
    marks = np.random.default_rng(0).choice(["train", "val", "test"], len(edges), p=[0.7, 0.2, 0.1])
    return edges.assign(split=marks)


def settings_for(kind, folder):
    if kind == "typed":
        return LINKS | TYPED | {"data.path": graphs.write(folder, graphs.families())}
    edges, nodes = graphs.towns() if kind == "plain" else (graphs.shoppers(), None)
    return LINKS | {"data.path": graphs.write(folder, marked(edges), nodes)}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    made = {}

    def run(kind):
        if kind not in made:
            folder = tmp_path_factory.mktemp(kind)
            settings = settings_for(kind, folder / "data")
            made[kind] = folder / "run", settings, train(folder / "run", settings)
        return made[kind]

    return run


@pytest.mark.parametrize("kind", KINDS)
def test_a_barely_trained_model_is_lifted_to_the_baselines_and_loads_again(runs, kind):
    folder, _, result = runs(kind)
    others = {name: it["mrr"] for name, it in result["baselines"]["test"].items()}
    assert ("feature_similarity" in others) == (kind == "plain")
    assert result["test"]["mrr"] > 1.5 * others["before_reranking"]
    assert result["test"]["mrr"] > (1.2 if kind == "typed" else 0.9) * max(others.values())
    assert result["test"]["auc"] > 0.9
    again = hgnn_dist.evaluate(folder, baselines=True)
    assert again == {key: result[key] for key in ("val", "test", "baselines")}
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Baselines, "scores")
        assert hgnn_dist.evaluate(folder) == {key: result[key] for key in ("val", "test")}
    assert f"{others['popularity']:.4f}" in score_lines(result)["baselines"]


@pytest.mark.parametrize("kind", KINDS)
def test_two_sharded_workers_give_the_same_scores(runs, ranks, tmp_path, kind):
    _, settings, one = runs(kind)
    two = train_on(ranks, 2, tmp_path / "run", settings | {"cluster.sharded": True})
    for split in ("val", "test"):
        assert two[split] == pytest.approx(one[split], abs=2e-3)
        for name, scores in one["baselines"][split].items():
            assert two["baselines"][split][name] == pytest.approx(scores, abs=2e-3)


def test_the_scores_before_reranking_are_those_of_a_run_without_it(runs, tmp_path):
    _, settings, result = runs("typed")
    alone = train(tmp_path / "run", settings | {"train.rerank": False})
    for split in ("val", "test"):
        assert result["baselines"][split]["before_reranking"] == pytest.approx(alone[split])


def served_by_indexes(group, request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(indexes.SCANNED_DISTANCES, "cpu", 0)
        return served(group, request)


def test_sharded_indexes_give_nearly_the_lists_of_the_scans(runs, ranks, tmp_path):
    folder, (edges, nodes) = runs("plain")[0], graphs.towns()
    other = graphs.write(tmp_path / "dense", edges, nodes.drop(columns="text"))
    job = InferenceJob(folder, {"cluster.sharded": True, "data.path": other}, None)
    out, store = tmp_path / "p.parquet", store_for(Source(job.config.data), 2)
    question = partial(write_predictions, PredictRequest(None, None, 10), StoragePath.of(out))
    ranks(2, served_by_indexes, Request(job.config, store.path, job.run, question, True))
    true = hgnn_dist.predict(folder, graph=other).to_pandas()
    assert len(pd.read_parquet(out).merge(true, on=["src", "dst"])) >= 0.95 * len(true)


def ask(folder, question):
    """Call `question` on the loaded run, with held-out edges carrying no messages."""
    run, replies = RunFolder.at(folder), []
    store = Path(run.data_info().store)
    serve(Request(run.saved_config(), store, run, question, False), Group(), replies.append)
    return replies[-1].answer


def test_the_test_scores_are_those_of_the_lists_that_predict_would_give(runs):
    folder, settings, result = runs("plain")
    edges = pd.read_csv(settings["data.path"] + "/edges.csv")
    seen = graphs.write(folder.parent / "seen", edges.query("split == 'train'"), graphs.towns()[1])
    lists = (
        hgnn_dist.predict(folder, graph=seen, top=10).to_pandas().groupby("src")["dst"].agg(list)
    )

    def asked(run):
        ids, (queries, targets, _) = run.predictor().ids, run.evaluator()._questions("test")
        ends = queries.nodes[targets.row_ids()], targets.values
        return zip(*(ids.of(it).to_pylist() for it in ends), strict=True)

    known = {frozenset(pair) for pair in zip(edges.src, edges.dst, strict=True)}
    firsts = [
        next(it for it in lists[src] if it == dst or {src, it} not in known) == dst
        for src, dst in ask(folder, asked)
    ]
    assert np.mean(firsts) == pytest.approx(result["test"]["hits@1"])


def test_a_pair_scores_the_same_in_a_list_and_from_either_end(runs):
    folder = runs("plain")[0]
    best = hgnn_dist.predict(folder, nodes=[3, 7], top=150).to_pandas()
    assert len(best) == 300
    assert best.groupby("src")["probability"].is_monotonic_decreasing.all()
    pairs = [*zip(best.src, best.dst, strict=True), *zip(best.dst, best.src, strict=True)]
    scored = hgnn_dist.predict(folder, pairs=pairs)["probability"].to_numpy()
    np.testing.assert_allclose(scored, np.tile(best.probability, 2), rtol=1e-3)
    assert scored[0] > 0.8
    assert scored[149] < 0.2


def test_a_known_triple_is_likely_and_its_reverse_is_not(runs):
    known = graphs.families().query("label == 'parent'")
    pairs = [*zip(known.src, known.dst, strict=True), *zip(known.dst, known.src, strict=True)]
    scored = hgnn_dist.predict(runs("typed")[0], pairs=pairs, relation="parent")["probability"]
    forward, backward = np.median(scored.to_numpy().reshape(2, -1), axis=1)
    assert forward > 0.9
    assert backward < 0.5


def test_a_graph_without_the_text_still_gets_answers(runs, tmp_path):
    edges, nodes = graphs.towns(100)
    other = graphs.write(tmp_path, edges.drop(columns="weight"), nodes.drop(columns="text"))
    answers = hgnn_dist.predict(runs("plain")[0], graph=other, top=3)
    assert len(answers) == 300
    assert np.isfinite(answers["probability"]).all()


def test_a_finished_run_goes_on_from_its_last_weights(runs, tmp_path):
    folder, settings, _ = runs("two-sided")
    longer = settings | {"train.epochs": 2}
    shutil.copytree(folder, tmp_path / "resumed")
    resumed = train(tmp_path / "resumed", longer | {"train.resume": True})
    assert resumed["test"] == train(tmp_path / "whole", longer)["test"]


def test_a_fold_is_scored_by_a_network_that_never_saw_it():
    """The signals are noise, so a network can put a target first only by having learned it."""
    rng, count, size = np.random.default_rng(0), 200, 10
    names = ["distance", *map(str, range(60))]
    signals = dict(zip(names, rng.normal(size=(61, count * size)).astype("f4"), strict=True))
    pairs = Pairs(signals, np.zeros(count * size, int), rng.integers(FOLDS, size=count * size))
    targets, network = np.arange(count) * size, PairNetwork()
    fit(network, pairs, Examples(targets, targets[:0], targets, targets[:, None] + [1, size]), 0)
    first = network(pairs).reshape(FOLDS, count, size).argmax(2) == 0
    own = pairs.folds[targets] == np.arange(FOLDS)[:, None]
    assert first[own].mean() < 0.18
    assert first[~own].mean() > 0.35


def test_the_smallest_graph_trains_and_a_reconstruction_is_refused(tmp_path):
    edges = pd.DataFrame({"src": [0, 1, 2], "dst": [1, 2, 3]})
    settings = LINKS | {"data.path": graphs.write(tmp_path / "data", edges)}
    assert train(tmp_path / "run", settings)["test"]["mrr"] > 0
    assert np.isfinite(hgnn_dist.predict(tmp_path / "run")["probability"]).all()
    with pytest.raises(hgnn_dist.InputError, match="holds none out"):
        train(tmp_path / "other", settings | {"data.reconstruct": True})
