"""A run learns from encoded columns, and reads every later graph as it read its own."""

import json
import shutil

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.runs.folder import RunFolder

QUICK = {"model.name": "mlp", "model.dim": 16, "train.epochs": 15, "train.batch_size": 64}
QUICK |= {"output.pictures": False}


def patients(count=600):
    """The label is the majority of three votes: a wild number, a category and a text."""
    rng = np.random.default_rng(0)
    votes = rng.integers(2, size=(3, count))
    words = np.array([["calm", "rested"], ["feverish", "aching"]])[votes[2], np.arange(count) % 2]
    return pd.DataFrame(
        {
            "id": range(count),
            "stamp": 1.7e12 + votes[0] + rng.uniform(0, 0.5, count),
            "ward": np.array([["A", "B"], ["C", "D"]])[votes[1], rng.integers(2, size=count)],
            "note": [f"was {word} on day {rng.integers(40)}" for word in words],
            "dose": np.where(rng.random(count) < 0.2, np.nan, rng.lognormal(0, 5, count)),
            "label": (votes.sum(0) > 1).astype(int),
        }
    )


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HGNN_DIST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def embedded(run, graph=None):
    out = run.parent / "embedded.parquet"
    out.unlink(missing_ok=True)
    hgnn_dist.embed(run, out, graph=graph)
    return np.stack(pd.read_parquet(out).sort_values("id")["embedding"])


def test_a_run_learns_from_mixed_columns_and_keeps_their_encoding(save, tmp_path, cache):
    run, nodes = tmp_path / "run", patients()
    keys = {"data.columns.features": ["stamp", "ward", "note", "dose"]}
    scores = hgnn_dist.train(None, QUICK | keys | {"output.dir": run}, graph=save(nodes))
    assert scores["test"]["accuracy"] > 0.95  # any two of the three give 0.75

    own, few = embedded(run), nodes[nodes["ward"] == "D"].iloc[:5, ::-1]
    hgnn_dist.partition(save(few), 1, tmp_path / "store", keys)
    hgnn_dist.train(None, QUICK | keys | {"output.dir": tmp_path / "b"}, graph=save(nodes[:50]))
    for rows in (few, nodes[:50]):  # the second has a cached store with an encoding of its own
        assert embedded(run, save(rows)) == pytest.approx(own[rows["id"]], abs=1e-5)
    with pytest.raises(InputError, match="another encoding"):
        embedded(run, tmp_path / "store")

    encoding = RunFolder.at(run).data_info().encoding
    shutil.rmtree(cache)
    hgnn_dist.train(None, {"output.dir": run, "train.resume": True, "train.epochs": 16})
    assert RunFolder.at(run).data_info().encoding == encoding


# The first release's fingerprint of karate(True).
KARATE = "9a2fd156b97726e73f43213d1d6d58487d8c8e2b8a74319e9721bc1f0027b62e"


def karate(new_columns):
    graph = nx.Graph(list(nx.karate_club_graph().edges))
    for node, row in graph.nodes.items():
        row |= {"label": node % 2, "f1": 1e7 * node, "f2": node % 3}
        row |= {"text": f"member {node}", "type": "ab"[node % 2]} if new_columns else {}
    for u, v, row in graph.edges(data=True) if new_columns else ():
        row |= {"weight": u + v, "time": u, "relation": "knows"}
    return graph


@pytest.mark.parametrize("inputs", ["auto", "table"])
def test_a_run_of_the_first_release_ignores_what_that_release_did(tmp_path, cache, inputs):
    """The run is made as that release made it: without the new columns, and with no scaling."""
    run = tmp_path / "run"
    store = tmp_path / "store"
    hgnn_dist.partition(karate(False), 1, store, {"data.scale": False})
    keys = QUICK | {"model.name": "gcn", "model.inputs": inputs, "train.epochs": 2}
    hgnn_dist.train(None, keys | {"output.dir": run}, graph=store)
    before, record = embedded(run), json.loads((run / "run.json").read_text())
    del record["data"]["encoding"], record["data"]["reader_version"]
    record["data"]["fingerprint"] = KARATE
    (run / "run.json").write_text(json.dumps(record))
    shutil.rmtree(store)

    assert np.array_equal(embedded(run, karate(True)), before)
    resumed = {"output.dir": run, "train.resume": True, "train.epochs": 3}
    hgnn_dist.train(None, resumed, graph=karate(True))
    info = RunFolder.at(run).data_info()
    assert (info.fingerprint, info.reader_version, info.encoding) == (KARATE, 1, [])
    assert RunFolder.at(run).saved_config().data.columns.weight == ""


def test_a_run_on_a_store_knows_the_stores_columns(tmp_path, cache):
    edges = pd.DataFrame({"src": range(29), "dst": range(1, 30)})
    nodes = pd.DataFrame({"id": range(30), "town": list("abc") * 10, "label": list("xyz") * 10})
    hgnn_dist.partition((edges, nodes), 1, tmp_path / "store", {"data.columns.features": "town"})
    keys = {"output.dir": tmp_path / "run", "train.epochs": 1, "output.pictures": False}
    hgnn_dist.train(None, keys, graph=tmp_path / "store", progress=False)
    on_source = hgnn_dist.predict(tmp_path / "run", graph=(edges, nodes))
    assert on_source.equals(hgnn_dist.predict(tmp_path / "run"))


def test_a_new_node_is_read_with_the_runs_decimal_comma_and_order_of_dates(save, tmp_path):
    days = pd.date_range("2024-03-01", periods=40).strftime("%d/%m/%Y")
    nodes = {"price": [f"{it},5" for it in range(40)], "day": days, "label": [0, 1] * 20}
    given = {"data.path": save(nodes), "data.columns.features": "price,day", "train.epochs": 1}
    hgnn_dist.train(None, QUICK | given | {"output.dir": tmp_path / "run"})
    new = ({"price": ["1,234"], "day": ["05/03/2024"]}, {"price": [1.234], "day": ["2024-03-05"]})
    run = hgnn_dist.load(tmp_path / "run")
    written, plain = (run.predict(new=(None, pd.DataFrame({"id": [99]} | it))) for it in new)
    assert written == plain
