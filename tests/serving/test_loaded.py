"""A loaded run against the commands, and links through an index against the exact scan."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.api.inference_job import InferenceJob
from hgnn_dist.cli.commands import run as command
from hgnn_dist.config.released import PLAIN_MATCHING
from hgnn_dist.datasets.source import Source
from hgnn_dist.evaluation import index
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.links import indexes
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.serving.questions import write_predictions
from hgnn_dist.serving.worker import Request
from hgnn_dist.store import node_ids
from hgnn_dist.tasks.task import PredictRequest
from tests.samples import snapshot, train, write_communities
from tests.serving.test_questions import served
from tests.tasks.test_placement import NEW, menu, write

LINKS = {"task": "link_prediction", "train.epochs": 2}
TABLE = LINKS | {"model.name": "poincare", "train.table_lr": 0.3}
MATCHING = {"matching.steps_per_epoch": 1, "matching.eval_pairs": 12, "data.synthetic.graphs": 20}
MATCHING |= PLAIN_MATCHING


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Train a run of the kind asked for, once."""
    folder, rng = tmp_path_factory.mktemp("loaded"), np.random.default_rng(0)
    write_communities(folder / "g")
    edges = pd.DataFrame(rng.integers(0, [150, 200], (1500, 2)), columns=["src", "dst"])
    edges.to_csv(folder / "shop.csv", index=False)
    edges.assign(label=rng.choice(["has", "is"], 1500)).to_csv(folder / "facts.csv", index=False)
    write(folder / "menu.csv", ("code", "parent", "title"), menu())
    typed = {"data.directed": True, "model.decoder": "relations", "train.link_loss": "softmax"}
    kinds = {
        "classes": {"data.path": folder / "g"},
        "links": LINKS | {"data.path": folder / "g"},
        "flat": LINKS | {"data.path": folder / "g", "model.name": "sage"},
        "shop": TABLE | {"data.path": folder / "shop.csv", "data.bipartite": True},
        "facts": TABLE | typed | {"data.path": folder / "facts.csv", "train.negatives": 8},
        "menu": {"task": "hierarchy", "data.path": folder / "menu.csv", "train.epochs": 1},
        "matching": MATCHING
        | {"task": "subgraph_matching", "data.path": "synthetic", "train.epochs": 1},
    }

    def run(kind):
        if not (folder / kind).exists():
            train(folder / kind, kinds[kind])
        return folder / kind

    return run


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("classes", {"nodes": ["n007", "n002"], "top": 2}),
        ("links", {"nodes": ["n299"]}),
        ("links", {"pairs": [("n001", "n002")]}),
        ("shop", {"nodes": [7, "dst:7", 199], "top": 3}),
        ("shop", {}),
        ("facts", {"nodes": [10], "relation": "is", "reverse": True}),
        ("menu", {"place": pa.table(NEW), "top": 2}),
    ],
)
def test_a_loaded_run_predicts_as_the_command_does(runs, kind, options, monkeypatch):
    monkeypatch.setattr(node_ids, "IDS_PER_BISECTION", 1)
    assert hgnn_dist.load(runs(kind)).predict(**options) == hgnn_dist.predict(runs(kind), **options)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("links", {"space": "poincare"}), ("menu", {"place": pa.table(NEW)}), ("matching", {})],
)
def test_a_loaded_run_embeds_as_the_command_does(runs, kind, options, tmp_path):
    hgnn_dist.embed(runs(kind), tmp_path / "e.parquet", **options)
    written, model = pq.read_table(tmp_path / "e.parquet"), hgnn_dist.load(runs(kind))
    assert model.embed(**options) == written
    assert model.embed(**options).schema.metadata == written.schema.metadata
    some = written.take([9, 2, 9])
    assert model.embed(nodes=some["id"].to_pylist(), **options)[:3] == some


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("links", {"nodes": ["n0"]}),
        ("links", {"nodes": ["zebra"]}),
        ("links", {"nodes": 7}),
        ("links", {"top": 2.5}),
        ("classes", {"pairs": [("n001", "n002")]}),
        ("shop", {"pairs": [(199, 1)]}),
        ("facts", {"nodes": [10], "relation": "was"}),
        ("matching", {}),
    ],
)
def test_a_loaded_run_refuses_as_the_command_does(runs, kind, options):
    with pytest.raises(InputError) as expected:
        hgnn_dist.predict(runs(kind), **options)
    with pytest.raises(InputError) as found:
        hgnn_dist.load(runs(kind)).predict(**options)
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize(("kind", "advice"), [("menu", "as `place`"), ("matching", "as `graph`")])
def test_a_task_without_new_nodes_says_what_to_use(runs, kind, advice):
    with pytest.raises(InputError, match=advice):
        hgnn_dist.load(runs(kind)).embed(new=(None, pa.table({"id": ["new"]})))


def test_a_shared_id_and_several_workers_are_refused(runs):
    with pytest.raises(InputError, match=r"several nodes.*'dst:7'"):
        hgnn_dist.load(runs("shop")).embed(nodes=[7])
    with pytest.raises(InputError, match=r"leave out cluster\.workers=2"):
        hgnn_dist.load(runs("shop"), {"cluster.workers": 2})


def test_threads_share_a_loaded_run_which_leaves_its_folder_alone(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(indexes, "QUICK_SCAN", 0)
    run = shutil.copytree(runs("facts"), tmp_path / "run")
    before, model = snapshot(run), hgnn_dist.load(run)

    def ask(node):
        return model.predict([node], relation=("has", "is")[node % 2], exact=node % 3 == 0)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(ask, range(40)))
    assert snapshot(run) == before
    shutil.rmtree(run)
    assert together == list(map(ask, range(40)))


def shared(found, true):
    pairs = [
        set(zip(*it.select(["src", "dst"]).to_pydict().values(), strict=True))
        for it in (found, true)
    ]
    return len(pairs[0] & pairs[1]) / len(true)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("links", {}),
        ("flat", {}),
        ("shop", {"nodes": [*range(40), *(f"dst:{it}" for it in range(40))]}),
        ("shop", {"nodes": [3], "top": 1000}),
        ("facts", {"relation": "is", "reverse": True}),
    ],
)
def test_an_index_finds_the_links_of_the_scan(runs, kind, options, monkeypatch):
    true, model = hgnn_dist.predict(runs(kind), **options), hgnn_dist.load(runs(kind))
    monkeypatch.setattr(indexes, "QUICK_SCAN", 0)
    assert model.predict(**options) == true
    monkeypatch.setattr(indexes, "QUICK_CELLS", 0)
    assert shared(model.predict(**options), true) >= 0.95


def test_only_a_large_request_that_is_not_exact_gets_an_index(runs, tmp_path, monkeypatch):
    run, few = runs("links"), ["n001", "n002"]
    true, true_of_few = hgnn_dist.predict(run), hgnn_dist.predict(run, nodes=few)
    monkeypatch.setattr(index, "RECALL", 0)
    assert hgnn_dist.predict(run) == true
    monkeypatch.setitem(indexes.SCANNED_DISTANCES, "cpu", 0)
    assert hgnn_dist.predict(run, {"cluster.device": "cpu"}) != true  # this index misses some
    assert hgnn_dist.predict(run, nodes=few) == true_of_few
    assert command(["predict", str(run), "--exact", "--out", str(tmp_path / "p.parquet")]) == 0
    assert pq.read_table(tmp_path / "p.parquet") == true


def served_by_an_index(group, request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(indexes.SCANNED_DISTANCES, "cpu", 0)
        return served(group, request)


@pytest.mark.parametrize(("kind", "relation"), [("shop", None), ("facts", "has")])
def test_sharded_workers_merge_the_answers_of_their_indexes(runs, ranks, kind, relation, tmp_path):
    job, out = InferenceJob(runs(kind), {"cluster.sharded": True}, None), tmp_path / "p.parquet"
    asked = PredictRequest(None, None, 5, relation=relation)
    question = partial(write_predictions, asked, StoragePath.of(out))
    store = store_for(Source(job.config.data), 2)
    ranks(2, served_by_an_index, Request(job.config, store.path, job.run, question, True))
    true = hgnn_dist.predict(runs(kind), top=5, relation=relation)
    assert pq.read_metadata(out).num_rows == len(true)
    assert shared(pq.read_table(out), true) >= 0.95
