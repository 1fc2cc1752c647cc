"""Answers on graphs in which an id alone may name two nodes."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.api.inference_job import InferenceJob
from hgnn_dist.datasets.source import Source
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.serving.questions import sample, write_predictions
from hgnn_dist.serving.worker import Request
from hgnn_dist.store import fields
from hgnn_dist.tasks.task import PredictRequest
from tests.rich_graphs import ids_of, typed_store
from tests.samples import train
from tests.serving.test_questions import served

USERS, ITEMS = range(30), range(20, 60)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A link run on users 0..29 and items 20..59, its edges, its points and its test scores."""
    folder, rng = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    edges = {(item % 30, item) for item in ITEMS}
    edges |= set(zip(rng.choice(USERS, 200).tolist(), rng.choice(ITEMS, 200).tolist(), strict=True))
    pd.DataFrame(sorted(edges), columns=["src", "dst"]).to_csv(folder / "edges.csv", index=False)
    given = {"data.path": folder / "edges.csv", "data.bipartite": True, "model.name": "euclidean"}
    metrics = train(folder / "run", given | {"task": "link_prediction"})
    hgnn_dist.embed(folder / "run", folder / "points.parquet")
    table = pq.read_table(folder / "points.parquet")
    assert table.column_names == ["id", "embedding", "type"]
    points = {(row["type"], row["id"]): np.array(row["embedding"]) for row in table.to_pylist()}
    assert points.keys() == {("src", it) for it in USERS} | {("dst", it) for it in ITEMS}
    return folder / "run", edges, points, metrics["test"]


def distance(points, user, item):
    return np.linalg.norm(points["src", user] - points["dst", item])


def new_items(shop, user):
    _, edges, points, _ = shop
    return sorted(
        (it for it in ITEMS if (user, it) not in edges), key=partial(distance, points, user)
    )


def test_each_user_is_offered_the_nearest_new_items(shop):
    table = hgnn_dist.predict(shop[0], top=3).to_pandas()
    assert list(table) == ["src", "dst", "probability", "distance", "src_type", "dst_type"]
    assert (set(table.src_type), set(table.dst_type)) == ({"src"}, {"dst"})
    assert table.groupby("src").dst.agg(list).to_dict() == {
        u: new_items(shop, u)[:3] for u in USERS
    }


def test_items_are_ranked_among_items(shop):
    store = InferenceJob(shop[0], None, None).store()
    edges = store.array(fields.EDGES["test"])
    user_first = np.take_along_axis(edges, store.array(fields.NODE_TYPE)[edges].argsort(), 1)
    edges = user_first[:, ::-1] if store.manifest.sides[0] else user_first
    ranks = [
        1
        + sum(
            distance(shop[2], user, it) < distance(shop[2], user, item)
            for it in new_items(shop, user)
        )
        for user, item in ids_of(store)[edges]
    ]
    assert shop[3]["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))


def test_pairs_are_looked_up_by_side(shop):
    pairs = [(25, 25), (21, 22), (22, 21)]
    found = hgnn_dist.predict(shop[0], pairs=pairs)["distance"].to_pylist()
    assert found == pytest.approx([distance(shop[2], *pair) for pair in pairs], abs=1e-4)
    with pytest.raises(InputError, match="'3' is not among the 'dst' nodes"):
        hgnn_dist.predict(shop[0], pairs=[(25, 3)])


def test_a_bare_id_is_a_user_if_it_can_be_on_sharded_workers_too(shop, ranks, tmp_path):
    job = InferenceJob(shop[0], {"cluster.sharded": True}, None)
    store = store_for(Source(job.config.data), 2)

    def ask(question):
        return ranks(2, served, Request(job.config, store.path, job.run, question, True))[0][0]

    nodes = ["25", "dst:25", "src:25", "50"]
    request = PredictRequest(pa.array(nodes), None, 1)
    ask(partial(write_predictions, request, StoragePath.of(tmp_path / "two.parquet")))
    one = hgnn_dist.predict(shop[0], nodes=nodes, top=1).drop_columns(["probability", "distance"])
    assert pq.read_table(tmp_path / "two.parquet", columns=one.column_names) == one
    assert one["src_type"].to_pylist() == ["src", "dst", "src", "dst"]
    assert one["dst_type"].to_pylist() == ["dst", "src", "dst", "src"]
    assert sorted(ask(sample).answer.ids) == sorted(f"{kind}:{id_}" for kind, id_ in shop[2])


@pytest.mark.parametrize("separate", [False, True])
def test_a_classifier_asks_for_the_type_of_an_ambiguous_id(tmp_path, separate):
    ids = [f"x{at % 19 if separate else at}" for at in range(20)]
    given = {"labels": np.arange(20) % 2, "classes": ("even", "odd")}
    ends = np.c_[:19, 1:20]
    typed_store(tmp_path / "g", ids, np.arange(20) % 2, ends, ("paper", "author"), **given)
    train(tmp_path / "run", {"data.path": tmp_path / "g", "train.epochs": 1})
    table = hgnn_dist.predict(tmp_path / "run", nodes=["paper:x0", "x1"]).to_pydict()
    assert table["id"] == ["x0", "x1"]
    assert table.get("type") == (["paper", "author"] if separate else None)
    if separate:
        with pytest.raises(InputError, match="TYPE:ID, that is 'paper:x0' or 'author:x0'"):
            hgnn_dist.predict(tmp_path / "run", nodes=["x0"])


@pytest.mark.parametrize(("nodes", "how"), [(40, "fewer"), (60, "more")])
def test_a_node_table_refuses_its_source_once_that_is_read_with_other_nodes(tmp_path, nodes, how):
    """The same fingerprint on another graph is what a corrected reader gives."""
    store, run = tmp_path / "store", tmp_path / "run"
    hgnn_dist.partition("sir", 1, store, {"data.sir.nodes": 50})
    train(run, {"data.path": store, "model.inputs": "table", "train.epochs": 1})
    before = json.loads(store.rename(tmp_path / "gone").joinpath("store.json").read_text())
    hgnn_dist.partition("sir", 1, store, {"data.sir.nodes": nodes})
    after = json.loads((store / "store.json").read_text()) | {"fingerprint": before["fingerprint"]}
    (store / "store.json").write_text(json.dumps(after))
    with pytest.raises(InputError, match=f"{nodes} nodes, which is {how} than"):
        hgnn_dist.embed(run, tmp_path / "points.parquet")
    assert not (tmp_path / "points.parquet").exists()
    with pytest.raises(InputError, match=f"{nodes} nodes, which is {how} than"):
        hgnn_dist.train(None, {"output.dir": run, "train.resume": True, "train.epochs": 2})


def test_pairs_may_give_their_types_as_predict_writes_them(shop, tmp_path):
    hgnn_dist.predict_to(shop[0], tmp_path / "top.csv", nodes=[25], top=3)
    again = hgnn_dist.predict(shop[0], pairs=tmp_path / "top.csv")
    assert again.equals(hgnn_dist.predict(shop[0], nodes=[25], top=3))
    (tmp_path / "wrong.csv").write_text("src,dst,src_type,dst_type\n25,25,dst,dst\n")
    with pytest.raises(InputError, match="'dst:25' is not among the 'src' nodes"):
        hgnn_dist.predict(shop[0], pairs=tmp_path / "wrong.csv")
