"""A loaded run's answers for new nodes, against those of the commands on the whole larger graph."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.links import indexes
from hgnn_dist.store import integrity
from tests.growing import assert_same_answers, before_and_new, frames, saved_as, train_on_frames
from tests.samples import train_on

WHOLE = EDGES, NODES = frames()
BEFORE, NEW = before_and_new(WHOLE, 12)
NAMES = NEW[1].id.tolist()
LINKS = {"task": "link_prediction", "train.epochs": 1}
SOFTMAX = LINKS | {"train.link_loss": "softmax", "train.negatives": 8}
RUNS = {
    "classes": {},
    "degrees": {"model.name": "gcn", "model.inputs": "degree", "model.layers": 3},
    "attributes": {"model.edge_attributes": True, "data.directed": True},
    "alone": {"model.name": "mlp"},
    "links": LINKS | {"model.name": "gcn"},
    "relations": SOFTMAX | {"model.decoder": "relations", "data.directed": True},
    "reranked": SOFTMAX | {"train.rerank": True},
    "table": {"model.inputs": "table"},
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new")

    def run(kind):
        if not (folder / kind).exists():
            train_on_frames(folder / kind, BEFORE, RUNS[kind])
        return folder / kind

    return run


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("classes", {"top": 3}),
        ("classes", {"nodes": ["n3", NEW[0].src.iloc[0], NEW[0].dst.iloc[0]], "top": 3}),
        ("degrees", {"top": 3}),
        ("attributes", {"top": 3}),
        ("alone", {}),
        ("links", {"top": 300}),
        ("links", {"pairs": [("n239", "n1"), ("n2", "n230")]}),
        ("relations", {"relation": "is", "reverse": True}),
        ("reranked", {"top": 3}),
    ],
)
def test_new_nodes_get_the_answers_of_the_whole_graph(runs, kind, options):
    model = hgnn_dist.load(runs(kind))
    known = model.embed()
    asked = options if "pairs" in options else {"nodes": NAMES} | options
    found, expected = (
        model.predict(new=NEW, **options),
        hgnn_dist.predict(runs(kind), graph=WHOLE, **asked),
    )
    if kind == "links":  # so long a list has near ties
        found, expected = (
            it.sort_by([("src", "ascending"), ("dst", "ascending")]) for it in (found, expected)
        )
    assert_same_answers(found, expected)
    assert model.embed() == known
    with pytest.raises(InputError, match="'n239' is not a node"):
        model.embed(["n239"])


@pytest.mark.parametrize("kind", ["classes", "links"])
def test_new_nodes_get_the_embeddings_of_the_whole_graph(runs, kind, tmp_path):
    hgnn_dist.embed(runs(kind), tmp_path / "e.parquet", graph=WHOLE)
    folder, expected = saved_as(tmp_path / "new", NEW), pq.read_table(tmp_path / "e.parquet")[-12:]
    for new in (NEW, (folder / "edges.parquet", folder / "nodes.parquet")):
        found = hgnn_dist.load(runs(kind)).embed(new=new)
        assert (found.schema, found["id"]) == (expected.schema, expected["id"])
        rows = (it["embedding"].to_pylist() for it in (found, expected))
        np.testing.assert_allclose(*rows, rtol=1e-4, atol=1e-5)


def test_repeated_edges_and_loops_count_as_in_a_source_and_edges_may_be_absent(runs):
    loop = pd.DataFrame({"src": ["n239"], "dst": "n239", "label": "is", "weight": 1.0})
    edges = pd.concat([NEW[0], NEW[0][:9], NEW[0][:5].assign(weight=9.0), loop])
    for kind in ("degrees", "attributes"):
        model = hgnn_dist.load(runs(kind))
        for given in (edges, edges[:0], None):
            whole = pd.concat([BEFORE[0], given]), WHOLE[1]
            expected = hgnn_dist.predict(runs(kind), graph=whole, nodes=NAMES, top=3)
            assert_same_answers(model.predict(new=(given, NEW[1]), top=3), expected)


def test_columns_are_encoded_as_in_training_under_the_runs_own_names(tmp_path):
    rng, (edges, nodes) = np.random.default_rng(1), frames()
    edges = pd.DataFrame({"a": edges.src.str[1:].astype(int), "b": edges.dst.str[1:].astype(int)})
    words = [" ".join(rng.choice(["oak", "elm", "fir", it], 3)) for it in nodes.label]
    nodes = pd.DataFrame({"key": range(240), "kind": nodes.label, "text": words})
    nodes = nodes.assign(year=rng.integers(1990, 2020, 240), soil=rng.choice(["wet", "dry"], 240))
    keys = {"src": "a", "dst": "b", "id": "key", "label": "kind", "features": ["year", "soil"]}
    keys["text"] = ["text"]
    is_new = edges.max(axis=1) >= 238
    train_on_frames(tmp_path / "run", (edges[~is_new], nodes[:238]), {"data.columns": keys})
    expected = hgnn_dist.predict(
        tmp_path / "run",
        graph=(edges, nodes.assign(kind=nodes.kind[:238])),
        nodes=[238, 239],
        top=3,
    )
    own = nodes[238:][["soil", "text", "year", "key"]]
    for new in (
        (edges[is_new], own),
        (
            edges[is_new].set_axis(["src", "dst"], axis=1),
            pa.table(own.rename(columns={"key": "id"}).to_dict("list")),
        ),
    ):
        assert_same_answers(hgnn_dist.load(tmp_path / "run").predict(new=new, top=3), expected)


@pytest.mark.parametrize("case", ["one", "several", "marked", "no val", "numbers"])
def test_the_labels_of_new_nodes_count_as_in_the_whole_graph(tmp_path, case):
    """Those that fall in the training split speak for their neighbours. One is a new class."""
    edges, nodes = frames(480, 2000)
    nodes["label"] = {
        "several": [[it, "tall"][: 1 + at % 2] for at, it in enumerate(nodes.label)],
        "numbers": nodes.index % 3 + np.sin(nodes.index) / 5,
    }.get(case, nodes.label.where(nodes.index < 476, "alder"))
    if case in ("marked", "no val"):
        nodes["split"] = ["train", "train", "test", "val" if case == "marked" else "train"] * 120
    before, new = before_and_new((edges, nodes), 30)
    task = {"task": "node_regression"} if case == "numbers" else {}
    metrics = train_on_frames(run := tmp_path / "run", before, task | {"train.epochs": 1})
    assert task or "model_alone" in metrics["baselines"]["val"]  # so the answers use labels
    model, options = hgnn_dist.load(run), {} if task else {"top": 3, "truth": case != "one"}
    found = model.predict(new=new, **options)
    expected = hgnn_dist.predict(run, graph=(edges, nodes), nodes=new[1].id, **options)
    assert_same_answers(*(it.select(expected.column_names[:4]) for it in (found, expected)))
    blank = new[0], new[1].drop(columns="label")
    column = "value" if task else "probability"
    assert model.predict(new=blank, **options)[column] != found[column]


def test_sparse_features_serve_new_nodes(tmp_path):
    rng = np.random.default_rng(0)
    whole = (
        EDGES,
        NODES.assign(features=list(rng.random((240, 50)) * (rng.random((240, 50)) < 0.1))),
    )
    before, new = before_and_new(whole, 12)
    train_on_frames(tmp_path / "run", before, {"train.epochs": 1})
    expected = hgnn_dist.predict(tmp_path / "run", graph=whole, nodes=NAMES, top=3)
    assert_same_answers(hgnn_dist.load(tmp_path / "run").predict(new=new, top=3), expected)


def test_a_new_user_may_have_the_id_of_an_item(tmp_path):
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(rng.integers(0, [41, 60], (400, 2)), columns=["user", "item"])
    is_new, settings = edges.user == 40, LINKS | {"model.inputs": "degree"}
    train_on_frames(tmp_path / "run", edges[~is_new], settings)
    found = hgnn_dist.load(tmp_path / "run").predict(new=(edges[is_new], pa.table({"id": [40]})))
    assert_same_answers(found, hgnn_dist.predict(tmp_path / "run", graph=edges, nodes=["user:40"]))


def test_a_run_of_two_workers_answers_for_new_nodes(ranks, tmp_path):
    given = {"data.path": saved_as(tmp_path / "g", BEFORE), "train.epochs": 1}
    train_on(ranks, 2, tmp_path / "run", given | RUNS["attributes"])
    expected = hgnn_dist.predict(tmp_path / "run", graph=WHOLE, nodes=NAMES, top=3)
    assert_same_answers(hgnn_dist.load(tmp_path / "run").predict(new=NEW, top=3), expected)


def edge(src, dst, **more):
    return pd.DataFrame([{"src": src, "dst": dst, "label": "is", "weight": 1.0, **more}])


@pytest.mark.parametrize(
    ("kind", "new", "message"),
    [
        ("classes", NEW[1], r"pair of tables"),
        ("classes", (NEW[0], None), "at least their `id`"),
        ("classes", (NEW[0], [1]), "should be an Arrow or pandas table"),
        ("classes", (NEW[0], NEW[1][:0]), "has no rows"),
        ("classes", (NEW[0], "absent.csv"), "absent.csv"),
        ("classes", (None, WHOLE[1][5:]), "row 1: id 'n5' is a node of the graph already"),
        ("classes", (None, pd.concat([NEW[1]] * 2)), "row 13: id 'n228' is a duplicate"),
        ("classes", (edge("n239", "n999"), NEW[1]), "row 1: dst 'n999' is neither a node"),
        ("classes", (edge("n1", "n2"), NEW[1]), "both known nodes"),
        ("classes", (None, NEW[1][["id"]]), "feature"),
        ("classes", (None, NEW[1].assign(features=[[1.0]] * 12)), "of 1|1 feature"),
        ("classes", (None, NEW[1].assign(features=[[np.inf] * 4] * 12)), "row 1"),
        (
            "attributes",
            (edge("n239", "n1", label="was"), NEW[1]),
            "'was' is a label that the model",
        ),
        ("attributes", (edge("n239", "n1", weight=-1.0), NEW[1]), "is negative"),
        ("attributes", (NEW[0][["src", "dst"]], NEW[1]), "no column `label`"),
        ("table", NEW, "train.init_from="),
    ],
)
def test_bad_new_nodes_are_refused(runs, kind, new, message):
    model = hgnn_dist.load(runs(kind))
    for ask in (model.predict, model.embed):
        with pytest.raises(InputError, match=message):
            ask(new=new)


def test_threads_get_their_own_answers_for_one_id(runs):
    model, node = hgnn_dist.load(runs("classes")), NEW[1][-1:]

    def ask(other):
        return model.predict(new=(edge("n239", f"n{other}"), node), top=3)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(ask, range(24)))
    assert together == list(map(ask, range(24)))
    assert len({it["probability"][0].as_py() for it in together}) == 24


def test_a_loaded_run_opens_no_file_to_write(runs, monkeypatch):
    folders, written, watching = [runs("classes"), runs("reranked")], [], [True]
    monkeypatch.setattr(indexes, "QUICK_SCAN", 0)  # as for a large graph
    monkeypatch.setattr(integrity, "ALWAYS_CHECKED", 0)

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if watching and (writes or event == "os.mkdir") and "__pycache__" not in str(arguments[0]):
            written.append(arguments[0])

    sys.addaudithook(watch)  # which cannot be removed again
    try:
        for model in map(hgnn_dist.load, folders):
            model.predict(["n1"]), model.predict(new=NEW), model.embed(new=NEW)
    finally:
        watching.clear()
    assert written == []
