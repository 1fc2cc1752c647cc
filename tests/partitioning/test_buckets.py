"""The store that buckets write, beside the one that a single process writes from the same files."""

import pickle
import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.table import Table
from hgnn_dist.datasets.source import Source
from hgnn_dist.encoding import sample
from hgnn_dist.partitioning import choice
from hgnn_dist.partitioning.buckets import build
from hgnn_dist.partitioning.buckets.chunks import in_chunks
from hgnn_dist.partitioning.buckets.columns import mapped
from hgnn_dist.partitioning.buckets.scratch import Scratch, in_this_process
from hgnn_dist.partitioning.cache import store_at
from hgnn_dist.store import fields
from tests.partitioning.parquet_graphs import (
    BUCKET,
    NODES,
    arcs,
    check_by_sets,
    content,
    stored,
    write,
)
from tests.samples import slow, train, train_on

RNG = np.random.default_rng(1)
ENDS = arcs()
IDS = RNG.permutation(NODES) * 7 - 50
WORDS = np.array([f"n{it}" for it in IDS])
EDGES = {"src": IDS[ENDS[:, 0]], "dst": IDS[ENDS[:, 1]]}
NAMED = {"src": WORDS[ENDS[:, 0]], "dst": WORDS[ENDS[:, 1]]}
LISTS = RNG.normal(size=(NODES, 3)).tolist()
GRAPHS = np.arange(NODES) % 6
INSIDE = np.c_[
    ENDS[:, 0], np.where(np.arange(len(ENDS)) % 50, ENDS[:, 1] // 6 * 6 + ENDS[:, 0] % 6, 1)
]
KINDS = np.array(["item", "user"])
TWICE = {"id": np.tile(IDS, 2), "type": KINDS.repeat(NODES)}


def some(values, count=None):
    return [values[i] for i in RNG.integers(len(values), size=count or len(ENDS))]


def nodes(**columns):
    return {"id": IDS, **columns}


def changed(values, row, value):
    return [*values[:row], value, *values[row + 1 :]]


LABELLED = nodes(label=some(["a", "b", "é", "e\u0301", None], NODES), features=LISTS)
RICH = {
    "label": some(["is", "has", None]),
    "weight": [None] * 500 + some([0.5, 2.0, None], len(ENDS) - 500),
    "time": some([1, 2, 3, None]),
    "split": some(["train"] * 6 + ["val", "test", None]),
}
SAME = {
    "edges alone": (EDGES, None, {}),
    "strings, with the ends in another order": (
        {"to": NAMED["dst"], "from": NAMED["src"]},
        None,
        {},
    ),
    "classes and features": (EDGES, LABELLED, {"split_seed": 3}),
    "integers that the nodes write as strings": (EDGES, {"id": IDS.astype(str)}, {}),
    "ids too large for int64": (
        {"src": ENDS[:, 0], "dst": pa.array(changed(ENDS[:, 1].tolist(), 900, 2**63), pa.uint64())},
        None,
        {},
    ),
    "attributes": (EDGES | RICH, LABELLED, {"directed": True}),
    "undirected attributes, and no val": (
        NAMED | RICH | {"split": some(["train", "train", "test"])},
        None,
        {},
    ),
    "triples": ({"head": NAMED["src"], "relation": some("xyz"), "tail": NAMED["dst"]}, None, {}),
    "columns that are ignored": (
        EDGES
        | {
            "rating": changed(some("123"), 999, "bad"),
            "type": some("pq"),
            "graph": some([1]),
            "Unnamed: 6": some([1]),
        },
        None,
        {},
    ),
    "named columns": (
        {"a": EDGES["src"], "b": EDGES["dst"], "fold": RICH["split"]},
        {"key": IDS, "y": some([1, 2], NODES)},
        {"columns": {"src": "a", "dst": "b", "id": "key", "label": "y", "split": "fold"}},
    ),
    "by time": (EDGES | {"time": RNG.normal(size=len(ENDS)).round(2)}, None, {"split_by": "time"}),
    "by few times": (
        EDGES | {"time": some([1] + [2] * 30 + [3] * 300)},
        None,
        {"split_by": "time"},
    ),
    "missing ends": (
        {
            "src": changed(NAMED["src"], 700, "new"),
            "dst": changed(NAMED["dst"], 700, None),
            "weight": RICH["weight"],
        },
        None,
        {"missing_ids": "n-50"},
    ),
    "users and items": ({"user": EDGES["src"], "item": EDGES["dst"]}, None, {}),
    "users and items that share ids": ({"user": EDGES["src"], "item": EDGES["dst"]}, TWICE, {}),
    "sides that only the ids tell": (
        {"src": ENDS[:, 0] % 100, "dst": ENDS[:, 1]},
        {"id": np.r_[:100, :NODES], "type": ["b"] * 100 + ["a"] * NODES},
        {"bipartite": True},
    ),
    "sides of untyped nodes": (
        {"src": ENDS[:, 0] // 2 * 2, "dst": ENDS[:, 1] // 2 * 2 + 1},
        {"id": np.arange(NODES), "features": LISTS},
        {"bipartite": True},
    ),
    "typed ends": (EDGES | {"src_type": some(KINDS), "dst_type": some(KINDS)}, None, {}),
    "typed ends and nodes": (EDGES | {"src_type": some(KINDS), "dst_type": some(KINDS)}, TWICE, {}),
    "marked nodes, none for val": (
        EDGES,
        LABELLED | {"split": some(["train", "test", None], NODES), "type": some(KINDS, NODES)},
        {},
    ),
    "parts that would be empty": (
        EDGES,
        nodes(label=[1, 2, 1, 2] + [None] * (NODES - 4)),
        {"node_split": [0.98, 0.01, 0.01], "edge_split": [0.9999998, 1e-7, 1e-7]},
    ),
    "several labels": (
        EDGES,
        nodes(label=[["b"]] * 200 + some([["a", "c"], [], ["c", "b", "c"]], 100)),
        {},
    ),
    "values, whole in the first rows": (
        EDGES,
        nodes(label=[1.0] * 200 + some([0.5, None], 100)),
        {},
    ),
    "numeric labels": (
        EDGES,
        nodes(label=some([1, 5, None], NODES)),
        {"columns": {"numeric_label": True}},
    ),
    "kinds of feature": (
        EDGES,
        nodes(
            f1=some([1.0, 900.0, None], NODES),
            f2=some("rgb", NODES),
            f3=some(["2024-01-31", "2020-05-05"], NODES),
            text=some(["red fox", "a dog", None], NODES),
        ),
        {"columns": {"text": "text"}},
    ),
    "member graphs": (
        {"src": IDS[INSIDE[:, 0]], "dst": IDS[INSIDE[:, 1]]},
        LABELLED | {"graph": GRAPHS[::-1]},
        {},
    ),
    "by graph": (
        {"src": IDS[INSIDE[:, 0]], "dst": IDS[INSIDE[:, 1]], "label": RICH["label"]},
        LABELLED | {"graph": GRAPHS.astype(str)},
        {"split_by": "graph"},
    ),
    "ids that restart in each graph": (
        {"src": ENDS[:, 0] // 6, "dst": ENDS[:, 1] // 6, "graph": some(range(6))},
        {"id": np.arange(NODES) // 6, "graph": GRAPHS},
        {"split_by": "graph"},
    ),
}


@pytest.fixture(autouse=True)
def small_buckets(monkeypatch):
    monkeypatch.setattr(build, "BUCKET", BUCKET)


QUICK = (
    "strings, with the ends in another order",
    "attributes",
    "by time",
    "users and items",
    "typed ends and nodes",
    "values, whole in the first rows",
    "by graph",
)


@pytest.mark.parametrize(
    "case", [pytest.param(it, marks=[slow] * (it not in QUICK)) for it in SAME]
)
def test_the_store_is_that_of_one_process(tmp_path, case):
    edges, table, given = SAME[case]
    source = write(tmp_path / "g", edges, table, files=1 + 10 * (len(case) % 2))
    ours = stored(source, tmp_path / "ours", **given)
    expected, found = content(stored(source, tmp_path / "one", "stream", **given)), content(ours)
    assert found.keys() == expected.keys()
    for key in expected:
        assert found[key] == expected[key], key
    check_by_sets(ours)


def test_sources_that_are_all_hubs_get_non_edges(tmp_path):
    source = write(tmp_path / "g", {"user": np.arange(1200) // 600, "item": range(1200)})
    store = stored(source, tmp_path / "store", parts=1)
    for split, field in fields.NON_EDGES.items():
        assert store.count(field) == store.count(fields.EDGES[split]) > 0
    check_by_sets(store)


def test_the_files_do_not_depend_on_the_tasks_order_or_on_retries(tmp_path, monkeypatch):
    def backwards_and_twice(task, count):
        task = pickle.loads(pickle.dumps(task))
        yield from reversed([[task(i), task(i)][1] for i in reversed(range(count))])

    monkeypatch.setattr(build, "BUCKET", 4 * BUCKET)
    path = write(tmp_path / "g", EDGES | RICH, LABELLED)
    source = Source(DataConfig(path=str(path), partitioner="buckets"))
    source.open_tasks = lambda: nullcontext(backwards_and_twice)
    assert (
        store_at(source, 3, tmp_path / "odd").manifest == stored(path, tmp_path / "usual").manifest
    )


@slow
def test_examples_do_not_depend_on_the_number_of_partitions(tmp_path):
    def examples(store):
        rows, field = store.source_rows(), fields.EDGES["train"]
        training = rows[store.array(field)][store.array(fields.POSITIONS[field]).argsort()]
        return training.tolist(), sorted(rows[store.array(fields.NON_EDGES["val"])].tolist())

    source = write(tmp_path / "g", EDGES)
    assert examples(stored(source, tmp_path / "1", parts=1)) == examples(
        stored(source, tmp_path / "4", parts=4)
    )


def test_an_encoding_from_a_sample_keeps_extremes_gaps_and_rare_categories(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", (20, 20))
    table = nodes(
        f1=changed(some([1.0, 2.0], NODES), 211, None), f2=changed(some("ab", NODES), 123, "rare")
    )
    table["f3"] = changed([[0.0, 1.0]] * NODES, 222, [1.0, 1.0])
    store = stored(write(tmp_path / "g", EDGES, table), tmp_path / "store")
    gaps, words, lists = store.manifest.encoding
    assert (gaps["width"], sorted(words["levels"])) == (2, ["a", "b", "rare"])
    features = store.rows(fields.FEATURES)[store.source_rows().argsort()]
    assert features[:, 1].nonzero()[0].tolist() == [211]
    assert features[:, -2].nonzero()[0].tolist() == [222]
    assert lists["width"] == 2


BAD = {
    "a null": (EDGES | {"dst": changed(EDGES["dst"], 1234, None)}, None, {}),
    "a repeated id": (EDGES, {"id": changed(IDS, 295, IDS[3])}, {}),
    "an unknown node": (EDGES | {"dst": changed(EDGES["dst"], 1234, 1)}, nodes(), {}),
    "an unknown type": (
        EDGES | {"src_type": some(KINDS), "dst_type": changed(some(KINDS), 999, "x")},
        TWICE,
        {},
    ),
    "a node of another type": (
        EDGES | {"src_type": ["user"] * len(ENDS), "dst_type": ["item"] * len(ENDS)},
        nodes(type=changed(["user"] * NODES, 299, "item")),
        {},
    ),
    "a node on both sides": (EDGES, LABELLED, {"bipartite": True}),
    "a missing column": ({"src": EDGES["src"], "b": EDGES["dst"]}, None, {}),
    "a key for absent nodes": (EDGES, None, {"columns": {"label": "y"}}),
    "a bad weight": (EDGES | {"weight": changed(some([1.0]), 1234, np.inf)}, None, {}),
    "a bad split that fills a chunk": (
        EDGES | {"split": ["holdout"] * 400 + ["train"] * (len(ENDS) - 400)},
        None,
        {},
    ),
    "a bad split": (EDGES, nodes(split=changed(some(["train"], NODES), 250, "trian")), {}),
    "a short list": (EDGES, nodes(features=changed(LISTS, 250, [1.0])), {}),
    "lists as labels of edges": (EDGES | {"label": some([["a"]])}, None, {}),
    "only loops": ({"src": IDS, "dst": IDS}, None, {}),
    "no edges": ({k: it[:0] for k, it in EDGES.items()}, nodes(), {}),
    "no nodes": (EDGES, {"id": IDS[:0]}, {}),
    "too few nodes": ({"src": [1], "dst": [2]}, None, {}),
    "no times": (EDGES, None, {"split_by": "time"}),
    "blank times": (EDGES | RICH, None, {"split_by": "time"}),
    "two times": (EDGES | {"time": some([1, 2])}, None, {"split_by": "time"}),
    "no graphs": (EDGES, LABELLED, {"split_by": "graph"}),
}


def errors_of(source, folder, **given):
    found = []
    for partitioner in ("buckets", "stream"):
        with pytest.raises(InputError) as caught:
            stored(source, folder / "out" / "store", partitioner, **given)
        found.append(str(caught.value))
        assert not list(folder.glob("out/*"))
    return found


@pytest.mark.parametrize("case", BAD)
def test_bad_input_gets_the_message_of_one_process(tmp_path, case):
    edges, table, given = BAD[case]
    ours, expected = errors_of(write(tmp_path / "g", edges, table), tmp_path, **given)
    assert ours == expected


@pytest.mark.parametrize(
    "other", [NAMED, {"src": [1], "to": [2]}, {"src": np.uint64([2**63]), "dst": [2]}, b"torn"]
)
def test_parts_that_differ_get_the_message_of_one_process(tmp_path, other):
    last = write(tmp_path / "g", EDGES, files=3) / "edges.parquet/part2.parquet"
    last.write_bytes(other) if other == b"torn" else pq.write_table(pa.table(other), last)
    ours, expected = errors_of(tmp_path / "g", tmp_path)
    assert ours == expected


def test_parts_may_have_narrower_types_and_columns_in_their_folders(tmp_path):
    table = pa.table(EDGES | {"split": some(["train", "val", "test"])})
    pq.write_to_dataset(table, tmp_path / "g.parquet", ["split"])
    (file,) = tmp_path.glob("g.parquet/split=val/*")
    narrow = pa.schema([("dst", pa.int16()), ("src", pa.int32())])
    pq.write_table(pq.ParquetFile(file).read(narrow.names).cast(narrow), file)
    stores = (stored(tmp_path / "g.parquet", tmp_path / it, it) for it in ("buckets", "stream"))
    ours, expected = map(content, stores)
    assert ours == expected


def test_the_types_of_empty_parts_do_not_count(tmp_path):
    ends = {"src": IDS[:5] + 2**60, "dst": IDS[1:6] + 2**60}
    source = write(tmp_path / "g", ends, files=2)
    empty = pa.table({end: np.empty(0) for end in ends})  # as pandas saves a frame of no rows
    for name in ("first", "zero"):
        pq.write_table(empty, source / f"edges.parquet/{name}.parquet")
    for method in ("buckets", "stream"):
        ids = stored(source, tmp_path / method, method, parts=1).nodes()["id"]
        assert ids.to_pylist() == (IDS[:6] + 2**60).tolist()


def test_a_first_part_with_no_columns_is_named(tmp_path):
    source = write(tmp_path / "g", EDGES, files=2)
    pq.write_table(pa.table({}), source / "edges.parquet/first.parquet")
    with pytest.raises(InputError, match=r"part0.parquet: has other columns than first.parquet"):
        stored(source, tmp_path / "store")


def test_narrow_features_count_as_the_floats_that_they_become():
    bits = pa.array(np.ones((64, 100), bool).tolist())
    chunks = in_chunks((Table(Path(), {"features": bits[i : i + 8]}) for i in range(8)), 64, 6400)
    assert list(map(len, chunks)) == [16] * 4


def test_a_look_up_may_span_many_windows(tmp_path):
    values, rows = RNG.integers(99, size=(1000, 2)), RNG.integers(3, 1000, size=(2, 50))
    column = mapped(Scratch(tmp_path, 1000, in_this_process), values.__getitem__, len(values))
    for window in (3, 400):
        assert (replace(column, window=window)[rows] == values[rows]).all()


REFUSED = {
    "row 801: time '01/02/2024' can be read only beside all": (
        EDGES | {"time": [None] * 800 + ["01/02/2024"] * 799 + ["25/02/2024"]},
        None,
        {},
    ),
    "weight '1,234' can": (EDGES | {"weight": changed(some(["1,234"]), 999, "1,5")}, None, {}),
    "label '1,5' can": (
        EDGES,
        nodes(label=changed(["1.234"] * NODES, 299, "1,5")),
        {"columns": {"numeric_label": True}},
    ),
    "data.reconstruct=true": (EDGES, None, {"reconstruct": True}),
    "data.stable_split=false": (EDGES, None, {"stable_split": False}),
    "'parent' makes it a hierarchy": ({"child": IDS[1:], "parent": IDS[:-1]}, None, {}),
    "'Type' gives each edge a direction": (
        EDGES | {"Type": some(["Directed", "Undirected"])},
        None,
        {},
    ),
    "the nodes a column `type`": (
        EDGES | {"src_type": some("a"), "dst_type": some("a")},
        nodes(),
        {},
    ),
    "'label' looks like lists": (EDGES, nodes(label=[[0, 1]] * 200 + [[2, 3]] * 100), {}),
}


@pytest.mark.parametrize("named", REFUSED)
def test_what_takes_the_whole_graph_is_refused_or_left_to_one_process(
    tmp_path, monkeypatch, caplog, named
):
    edges, table, given = REFUSED[named]
    source = write(tmp_path / "g", edges, table)
    with pytest.raises(InputError, match=f"{re.escape(named)}.*data.partitioner=stream"):
        stored(source, tmp_path / "store", **given)
    assert list(tmp_path.iterdir()) == [source]
    monkeypatch.setattr(choice, "METIS_UP_TO", 100)
    assert (
        stored(source, tmp_path / "store", "auto", parts=1, **given).manifest.partitioner == "metis"
    )
    assert named in caplog.text


def test_only_large_parquet_goes_by_buckets_unasked(tmp_path, monkeypatch):
    source = write(tmp_path / "g", EDGES, nodes())
    (tmp_path / "edges.csv").write_text("src,dst\n" + "".join(f"{a},{b}\n" for a, b in ENDS))
    monkeypatch.setattr(choice, "METIS_UP_TO", len(ENDS) + NODES)
    assert stored(source, tmp_path / "small", "auto", parts=1).manifest.partitioner == "metis"
    monkeypatch.setattr(choice, "METIS_UP_TO", len(ENDS))
    assert stored(source, tmp_path / "large", "auto").manifest.partitioner == "buckets"
    assert (
        stored(tmp_path / "edges.csv", tmp_path / "text", "auto", 1).manifest.partitioner == "metis"
    )
    with pytest.raises(InputError, match=r"in Parquet, which .*edges.csv is not"):
        stored(tmp_path / "edges.csv", tmp_path / "forced")


def test_an_interruption_leaves_nothing(tmp_path):
    def interrupted(task, count):
        if len(list(tmp_path.glob(".store.*/scratch/*"))) > 100:
            raise KeyboardInterrupt
        yield from map(task, range(count))

    source = Source(DataConfig(path=str(write(tmp_path / "g", EDGES)), partitioner="buckets"))
    source.open_tasks = lambda: nullcontext(interrupted)
    with pytest.raises(KeyboardInterrupt):
        store_at(source, 2, tmp_path / "store")
    assert [it.name for it in tmp_path.iterdir()] == ["g"]


def test_what_a_killed_process_has_left_is_pointed_out(tmp_path, caplog):
    (draft := tmp_path / ".store[1].0123abcd.partial").mkdir()
    stored(write(tmp_path / "g", EDGES), tmp_path / "store[1]", "stream")
    assert f"{draft} is an unfinished store" in caplog.text
    assert draft.exists()


def test_a_classifier_trains_as_on_the_store_of_one_process(tmp_path):
    source = write(tmp_path / "g", EDGES, LABELLED)
    given = {"data.path": source, "sampler.fanouts": -1, "train.epochs": 2}
    ours, expected = (
        train(tmp_path / it, given | {"data.partitioner": it}) for it in ("buckets", "stream")
    )
    assert ours["train_loss"] == pytest.approx(expected["train_loss"], rel=1e-5)
    other = write(tmp_path / "other", EDGES, LABELLED | {"features": LISTS[::-1]})
    scores = [
        hgnn_dist.evaluate(tmp_path / it, {"data.path": other}) for it in ("buckets", "stream")
    ]
    assert scores[0]["test"] == scores[1]["test"]


@slow
def test_links_are_learnt_by_sharded_workers(tmp_path, ranks):
    ends = np.c_[ENDS[:, 0], ENDS[:, 1] // 10 * 10 + ENDS[:, 0] % 10]  # ten communities
    source = write(tmp_path / "g", {"src": ends[:, 0], "dst": ends[:, 1], "label": some("ab")})
    given = {"task": "link_prediction", "data.path": source, "data.partitioner": "buckets"}
    given |= {"model.inputs": "table", "cluster.sharded": True, "train.epochs": 8}
    assert train_on(ranks, 2, tmp_path / "run", given)["test"]["auc"] > 0.75
