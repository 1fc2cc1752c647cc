"""evaluate, embed and predict, against float64 equations, geoopt and scikit-learn."""

import json
import shutil
from functools import partial

import geoopt
import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from sklearn.metrics import accuracy_score, f1_score

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.api.inference_job import InferenceJob
from hgnn_dist.datasets.source import Source
from hgnn_dist.graph import rows
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.serving.questions import scores, write_embeddings, write_predictions
from hgnn_dist.serving.worker import Request, serve
from hgnn_dist.tasks.task import PredictRequest
from tests.samples import name, snapshot, train, train_on, write_communities, write_graph

LINKS = {"task": "link_prediction"}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    graph, labels = write_communities(folder / "g")
    given = {"data.path": folder / "g", "train.lr": 0.05, "train.epochs": 8}
    metrics = {
        run: train(folder / run, given | more)
        for run, more in {"nc": {}, "lp": LINKS, "table": LINKS | {"model.inputs": "table"}}.items()
    }
    return folder, nx.relabel_nodes(graph, name), labels, metrics


def embedded(run, file, **options):
    about = hgnn_dist.embed(run, file, **options)
    table = pq.read_table(file)
    return table["id"].to_pylist(), torch.tensor(table["embedding"].to_pylist(), dtype=float), about


def all_distances(run, file, **options):
    ids, points, about = embedded(run, file, space="poincare", **options)
    ball = geoopt.PoincareBall(torch.tensor(1 / about["curvature"], dtype=float))
    return ids, ball.dist(points[:, None], points[None]).detach().numpy()


@pytest.mark.parametrize("run", ["nc", "lp", "table"])
def test_evaluate_repeats_the_runs_scores_and_changes_nothing(world, run, tmp_path, monkeypatch):
    folder, _, _, metrics = world
    moved = shutil.copytree(folder / run, tmp_path / "moved")
    before = snapshot(moved)
    monkeypatch.chdir(tmp_path)
    assert hgnn_dist.evaluate("moved") == {split: metrics[run][split] for split in ("val", "test")}
    assert snapshot(moved) == before


def test_the_three_spaces_hold_the_same_points_under_the_users_ids(world, tmp_path):
    run, got = world[0] / "lp", {}
    for space in (None, "poincare", "tangent"):
        ids, got[space], about = embedded(run, tmp_path / f"{space}.parquet", space=space)
        assert ids == [name(node) for node in range(300)]
        stored = json.loads(pq.read_schema(about["file"]).metadata[b"hgnn-dist"])
        assert (stored["space"], stored["curvature"]) == (about["space"], about["curvature"])
    lorentz = geoopt.Lorentz(torch.tensor(k := about["curvature"], dtype=float))
    assert abs(k - 1) > 0.01
    points = lorentz.expmap0(torch.nn.functional.pad(got["tangent"], (1, 0)))
    torch.testing.assert_close(got[None], points, rtol=1e-5, atol=1e-5)
    assert lorentz.check_point_on_manifold(got[None], atol=1e-9, rtol=1e-9)
    torch.testing.assert_close(
        got["poincare"], k**0.5 * got[None][:, 1:] / (got[None][:, :1] + k**0.5)
    )


def test_classes_come_with_probabilities_and_give_the_runs_score(world):
    folder, _, labels, metrics = world
    best, every = (hgnn_dist.predict(folder / "nc", top=top).to_pandas() for top in (None, 9))
    assert best.id.tolist() == [name(node) for node in range(300)]
    store = InferenceJob(folder / "nc", None, None).store()
    test = store.source_rows()[store.array("test_nodes")[:, 0]]
    assert (best.label == labels).iloc[test].mean() == metrics["nc"]["test"]["accuracy"]
    assert every.groupby("id").probability.sum().tolist() == pytest.approx([1] * 300)
    assert every.iloc[::3].values.tolist() == best.values.tolist()
    some = hgnn_dist.predict(folder / "nc", nodes=["n007", "n002"])
    assert some["label"].to_pylist() == best.label[[7, 2]].tolist()


@pytest.mark.parametrize("run", ["lp", "table"])
def test_pairs_and_likeliest_links_follow_the_distances(world, run, tmp_path, monkeypatch):
    folder, graph, *_ = world
    ids, distances = all_distances(folder / run, tmp_path / "e.parquet")
    (tmp_path / "pairs.csv").write_bytes(b"\xef\xbb\xbfSrc;Dst\r\nn003;n250\r\n\r\nn009;n009\r\n")
    scored = hgnn_dist.predict(folder / run, pairs=tmp_path / "pairs.csv").to_pydict()
    want = distances[[3, 9], [250, 9]]
    assert (scored["src"], scored["dst"]) == (["n003", "n009"], ["n250", "n009"])
    assert scored["distance"] == pytest.approx(want, abs=1e-4)
    assert scored["probability"] == pytest.approx(1 / (np.exp(want**2 - 2) + 1), abs=1e-4)

    monkeypatch.setattr(rows, "CHUNK_VALUES", 300 * 64)
    links = hgnn_dist.predict(folder / run, top=4).to_pandas()
    distances[nx.to_numpy_array(graph, ids) + np.eye(300) > 0] = np.inf
    assert links.src.tolist() == np.repeat(ids, 4).tolist()
    assert links.distance.tolist() == pytest.approx(np.sort(distances)[:, :4].ravel(), abs=1e-4)
    assert not any(graph.has_edge(*pair) for pair in zip(links.src, links.dst, strict=True))
    everyone = hgnn_dist.predict(folder / run, nodes=["n000"], top=1000)
    assert len(everyone) == 299 - graph.degree["n000"]


def test_mrr_and_hits_rank_each_held_out_edge_among_all_nodes(world, tmp_path):
    folder, graph, _, metrics = world
    store = InferenceJob(folder / "lp", None, None).store()
    source, seen = store.source_rows(), nx.empty_graph(300)
    seen.add_edges_from(source[store.array("train_edges")].tolist())
    features = pq.read_table(folder / "g/nodes.parquet")["features"]
    write_graph(tmp_path / "seen", seen, features=features)
    ids, distances = all_distances(folder / "lp", tmp_path / "e.parquet", graph=tmp_path / "seen")
    rivals = nx.to_numpy_array(graph, ids) + np.eye(300) == 0
    ranks = np.array(
        [
            1 + (distances[a][rivals[a]] <= distances[a, b]).sum()
            for a, b in source[store.array("test_edges")]
        ]
    )
    want = {"mrr": (1 / ranks).mean()} | {f"hits@{k}": (ranks <= k).mean() for k in (1, 10, 100)}
    assert {key: metrics["lp"]["test"][key] for key in want} == pytest.approx(want)
    assert 0 < want["hits@10"] < want["hits@100"]


def test_an_unseen_graph_needs_no_labels_and_may_have_fewer_classes(world, tmp_path):
    run = world[0] / "nc"
    graph, labels = write_communities(tmp_path / "all", nodes=150)
    features = pq.read_table(tmp_path / "all/nodes.parquet")["features"]
    write_graph(tmp_path / "bare", graph, features=features)
    predicted = hgnn_dist.predict(run, {"data.path": tmp_path / "bare"})["label"].to_pylist()
    assert accuracy_score(labels, predicted) > 0.8

    some = [None if label == "ash" else label for label in labels]
    write_graph(tmp_path / "some", graph, features=features, label=some)
    predicted = hgnn_dist.predict(run, graph=tmp_path / "some")["label"].to_pylist()
    right = [a == b for a, b in zip(some, predicted, strict=True) if a]
    assert hgnn_dist.evaluate(run, graph=tmp_path / "some")["all"]["accuracy"] == np.mean(right)


def test_a_run_finds_its_graph_in_the_cache_or_at_its_source(tmp_path, monkeypatch):
    monkeypatch.setenv("HGNN_DIST_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    write_communities(tmp_path / "g")
    test = train("run", {"data.path": "g"})["test"]
    monkeypatch.chdir("/")
    shutil.rmtree(tmp_path / "cache")
    assert hgnn_dist.evaluate(tmp_path / "run")["test"] == test
    shutil.rmtree(tmp_path / "g")
    assert hgnn_dist.evaluate(tmp_path / "run")["test"] == test
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(InputError, match=r"has no store left.*data\.path="):
        hgnn_dist.evaluate(tmp_path / "run")


def served(group, request):
    messages = []
    serve(request, group, messages.append)
    return messages


@pytest.mark.parametrize("run", ["nc", "lp", "table"])
def test_sharded_workers_give_the_answers_of_one(world, ranks, run, tmp_path):
    job = InferenceJob(world[0] / run, {"cluster.sharded": True}, None)
    store = store_for(Source(job.config.data), 4)

    def ask(question, all_edges=True):
        request = Request(job.config, store.path, job.run, question, all_edges)
        return ranks(4, served, request)[0][0].answer

    assert ask(scores, False)["test"] == pytest.approx(world[3][run]["test"])
    ask(partial(write_embeddings, "tangent", StoragePath.of(tmp_path / "4.parquet")))
    ids, points, _ = embedded(world[0] / run, tmp_path / "1.parquet", space="tangent")
    four = pq.read_table(tmp_path / "4.parquet").to_pydict()
    assert four["id"] == ids
    np.testing.assert_allclose(four["embedding"], points, atol=1e-4)

    nodes = ["n299", "n000", "n150"]
    request = PredictRequest(pa.array(nodes), None, 2)
    ask(partial(write_predictions, request, StoragePath.of(tmp_path / "p.parquet")))
    four, one = (
        pq.read_table(tmp_path / "p.parquet"),
        hgnn_dist.predict(job.run.path.root, nodes=nodes, top=2),
    )
    assert four.select([0, 1]) == one.select([0, 1])
    assert four["probability"].to_pylist() == pytest.approx(
        one["probability"].to_pylist(), abs=1e-4
    )


def test_several_labels_a_node(ranks, tmp_path):
    rng = np.random.default_rng(0)
    has = (rng.random((30, 4)) < 0.4).repeat(10, axis=0)
    labels = [[kind for kind, it in zip("abcd", row, strict=True) if it] for row in has]
    features = (has + rng.normal(0, 0.5, has.shape)).tolist()
    write_graph(tmp_path / "g", nx.connected_caveman_graph(30, 10), label=labels, features=features)
    given = {"data.path": tmp_path / "g", "train.epochs": 30, "train.lr": 0.05}
    metrics = train_on(ranks, 2, tmp_path / "run", given | {"cluster.sharded": True})
    chosen = np.zeros_like(has)
    for row in hgnn_dist.predict(tmp_path / "run").to_pylist():
        chosen[int(row["id"][1:]), "abcd".index(row["label"])] = True
    store = InferenceJob(tmp_path / "run", None, None).store()
    test = store.source_rows()[store.array("test_nodes")[:, 0]]
    truth, chosen = has[test], chosen[test]
    want = {
        "f1": f1_score(truth, chosen, average="micro"),
        "accuracy": accuracy_score(truth, chosen),
    }
    assert {name: metrics["test"][name] for name in want} == pytest.approx(want)
    assert want["f1"] > 0.9


def test_a_python_graph_is_trained_on_and_answered_for(tmp_path):
    graph = nx.karate_club_graph()
    given = {"data.columns.label": "club", "output.dir": tmp_path, "output.pictures": False}
    assert hgnn_dist.train(None, given | {"train.epochs": 2}, graph=graph)["epochs"] == 2
    assert hgnn_dist.predict(tmp_path, nodes=[33])["id"].to_pylist() == [33]
    assert hgnn_dist.predict(tmp_path, graph=graph) == hgnn_dist.predict(tmp_path)
    assert hgnn_dist.inspect(graph)["edges"] == 78


@pytest.mark.parametrize(
    ("function", "run", "options", "message"),
    [
        ("evaluate", "g", {}, "is not a run folder"),
        ("evaluate", "nc", {"overrides": {"model.dim": 3}}, "model.dim is fixed by the run"),
        ("evaluate", "nc", {"graph": "sir"}, r"has 16 feature\(s\) a node, but .* trained on 4"),
        ("evaluate", "table", {"graph": nx.path_graph(300)}, "learned a point for each node"),
        (
            "evaluate",
            "nc",
            {"graph": {"label": ["elm"] * 300}},
            "only labels that the model never saw: 'elm'",
        ),
        ("evaluate", "nc", {"graph": {"label": [None] * 300}}, "no node labels to score"),
        ("embed", "nc", {"out": "e.csv"}, r"must end in \.parquet"),
        ("embed", "nc", {"out": "kept.parquet"}, "exists already"),
        ("embed", "nc", {"out": "no/e.parquet"}, "is not a folder"),
        ("predict_to", "nc", {"out": "p.csv", "nodes": ["n1", 7]}, "'n1' is not a node.*1 more"),
        ("predict", "nc", {"nodes": "n001"}, "as a list"),
        ("predict", "nc", {"pairs": [("n001", "n002")]}, "--pairs needs"),
        ("predict", "lp", {"pairs": "absent.csv"}, "absent.csv"),
        ("predict", "lp", {"top": 0}, "--top is from 1"),
        ("plot", "lp", {"picture": "order"}, "has no order picture"),
        ("plot", "lp", {"picture": "disc"}, "is not one of"),
    ],
)
def test_bad_questions_get_one_message_and_write_nothing(
    world, tmp_path, monkeypatch, function, run, options, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.parquet").write_text("precious")
    if isinstance(options.get("graph"), dict):
        write_communities(tmp_path / "other", **options["graph"])
        options = {"graph": "other"}
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=message):
        getattr(hgnn_dist, function)(world[0] / run, **options)
    assert snapshot(tmp_path) == before
