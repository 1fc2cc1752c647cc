import dataclasses
import json
import os
import shutil

import networkx as nx
import numpy as np
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import Source, locate
from hgnn_dist.graph.graph import SPLITS
from hgnn_dist.io import atomic
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.store import fields
from hgnn_dist.store.store import Manifest, Store
from tests.samples import name, snapshot, train, write_communities, write_graph


def stored(path, parts=1, **settings):
    return store_for(Source(DataConfig(path=str(path), **settings)), parts)


def in_ids(store, array):
    """Training items come in the order from which batches are drawn, and others sorted."""
    items = np.array(store.nodes()["id"].to_pylist())[store.array(array)]
    if array.startswith("train"):
        return items[store.array(f"{array}_places").argsort()].tolist()
    return sorted(items.tolist())


def test_the_store_is_the_users_graph_under_the_users_ids(tmp_path, capfd):
    graph, labels = write_communities(tmp_path)
    store = stored(tmp_path, 3)
    ids = store.nodes()["id"].to_pylist()
    assert ids != sorted(ids) == [name(node) for node in range(300)]
    indptr, indices = store.adjacency("all")
    for row, node in enumerate(int(text[1:]) for text in ids):
        neighbours = [ids[j] for j in indices[indptr[row] : indptr[row + 1]]]
        assert sorted(neighbours) == sorted(map(name, graph[node]))
        assert store.array("features")[row, 0] == pytest.approx(node / 300)
        assert store.manifest.classes[store.array("labels")[row]] == labels[node]

    part = dict(zip(ids, np.repeat(range(3), np.diff(store.manifest.bounds)), strict=True))
    assert store.manifest.cut_edges == sum(part[name(a)] != part[name(b)] for a, b in graph.edges)
    assert store.manifest.cut_edges < 0.25 * graph.number_of_edges()  # two thirds by chance
    assert isinstance(store.part(1).array("all_neighbours").base, np.memmap)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("partitioner", ["metis", "stream"])
def test_training_nodes_are_balanced_even_when_they_lie_together(tmp_path, partitioner):
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(40, 40))
    write_graph(tmp_path, graph, label=[0, 1] * 800, split=["train"] * 400 + ["val"] * 1200)
    store = stored(tmp_path, 4, partitioner=partitioner)
    counts = np.histogram(store.array("train_nodes"), store.manifest.bounds)[0]
    assert counts.tolist() == store.manifest.training_nodes == pytest.approx([100] * 4, abs=6)


def test_splits_are_disjoint_and_do_not_depend_on_the_partitioning(tmp_path):
    graph, _ = write_communities(tmp_path)
    one, four, other = stored(tmp_path), stored(tmp_path, 4), stored(tmp_path, split_seed=1)
    edge_arrays = [f"{split}_edges" for split in SPLITS]
    non_edge_arrays = ["val_non_edges", "test_non_edges"]
    for array in [*edge_arrays, *non_edge_arrays, *(f"{split}_nodes" for split in SPLITS)]:
        assert in_ids(one, array) == in_ids(four, array) != in_ids(other, array)

    def pairs(arrays):
        return [tuple(sorted(pair)) for array in arrays for pair in in_ids(four, array)]

    edges, non_edges = pairs(edge_arrays), pairs(non_edge_arrays)
    assert sorted(edges) == sorted(tuple(sorted(map(name, edge))) for edge in graph.edges)
    assert len(set(non_edges) - set(edges)) == len(non_edges) == len(pairs(edge_arrays[1:]))
    assert len(four.array("val_non_edges")) == len(four.array("val_edges")) > 0
    assert stored(tmp_path, stable_split=False).manifest.sizes["val_edges"] == round(
        0.05 * len(edges)
    )
    assert all(a != b for a, b in non_edges)


def test_skewed_classes_are_shuffled_in_proportion(tmp_path):
    labels = [0] * 900 + [1] * 70 + [2] * 20 + [3] * 9 + [4] + [None] * 50
    store = stored(write_graph(tmp_path, nx.path_graph(1050), label=labels), stable_split=False)
    parts = [store.array(f"{split}_nodes").ravel() for split in SPLITS]
    assert [len(part) for part in parts] == [600, 200, 200]
    assert sorted(np.concatenate(parts)) == list(range(1000))
    for part, share in zip(parts, (0.6, 0.2, 0.2), strict=True):
        counts = np.bincount(store.array("labels")[part], minlength=5)
        assert counts == pytest.approx(share * np.array([900, 70, 20, 9, 1]), abs=1.01)
    assert 999 in parts[0]  # the only node of its class


def test_a_given_split_is_kept_and_gains_a_validation_set_if_it_has_none(tmp_path):
    write_graph(
        tmp_path, nx.path_graph(50), label=[0, 1] * 25, split=["train"] * 40 + ["test"] * 10
    )
    store = stored(tmp_path, stable_split=False)
    train_nodes, val, test = (store.array(f"{split}_nodes").ravel().tolist() for split in SPLITS)
    assert (sorted(train_nodes + val), len(val), test) == (list(range(40)), 10, list(range(40, 50)))
    assert "No node is marked val" in store.manifest.embedding_notes[0]


def test_a_forest_splits_by_tree_and_its_non_edges_stay_within_a_tree():
    store = stored("sir", 2, sir={"nodes": 2000, "trees": 10}, split_by="graph")
    tree = np.array(store.nodes()["graph"].to_pylist())
    trees = [set(tree[store.array(f"{split}_nodes").ravel()]) for split in SPLITS]
    assert [len(part) for part in trees] == [6, 2, 2]
    assert len(set.union(*trees)) == 10
    first, second = tree[store.array("test_non_edges")].T
    assert (first == second).all()


def test_the_cache_follows_content_and_mends_itself(tmp_path):
    source = write_graph(tmp_path / "g", nx.path_graph(77))
    before, first = snapshot(source), stored(source)
    written = (first.path / "store.json").stat().st_mtime_ns
    assert stored(shutil.copytree(source, tmp_path / "copy")).path == first.path
    assert (first.path / "store.json").stat().st_mtime_ns == written
    assert snapshot(source) == before

    os.truncate(first.path / "part-0000/all_neighbours.npy", 140)
    assert len(stored(source).array("all_neighbours")) == 152

    text = tmp_path / "edges.csv"
    text.write_text("src,dst\n1,2\n2,3\n")
    times = text.stat()
    assert stored(text).manifest.num_nodes == 3
    text.write_text("src,dst\n1,2\n4,3\n")  # same size, same time
    os.utime(text, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert stored(text).manifest.num_nodes == 4


def test_an_interrupted_folder_leaves_nothing(tmp_path):
    def write():
        with atomic.new_folder(tmp_path / "store") as draft:
            (draft / "half").write_text("")
            assert not (tmp_path / "store").exists()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert list(tmp_path.iterdir()) == []


def test_a_store_trains_without_its_source_and_is_never_overwritten(tmp_path):
    source, out = tmp_path / "g", tmp_path / "store"
    write_communities(source)
    counts = hgnn_dist.partition(source, 3, out)
    before = snapshot(out)
    assert hgnn_dist.partition(source, 3, out) == counts
    for parts, folder, message in [(2, out, "holds a store of other"), (2, source, "not an empty")]:
        with pytest.raises(InputError, match=message):
            hgnn_dist.partition(source, parts, folder)
    with pytest.raises(InputError, match="300 nodes, too few for 301 parts"):
        hgnn_dist.partition(source, 301, tmp_path / "other")
    with pytest.raises(InputError, match="has only 3 partition"):
        stored(out, 4)
    with pytest.raises(InputError, match=r"data.split_seed=5, but the store"):
        stored(out, split_seed=5)

    direct = train(tmp_path / "a", {"data.path": source, "sampler.fanouts": -1})
    shutil.rmtree(source)
    via_store = train(tmp_path / "b", {"data.path": out, "sampler.fanouts": -1})
    assert via_store["train_loss"] == pytest.approx(direct["train_loss"], abs=1e-5)
    assert snapshot(out) == before


def test_a_damaged_or_newer_store_is_refused(tmp_path):
    hgnn_dist.partition("sir", 2, tmp_path, {"data.sir.nodes": 50})
    (tmp_path / "part-0001/labels.npy").unlink()
    with pytest.raises(InputError, match=r"labels.npy is missing or damaged"):
        stored(tmp_path)
    manifest = tmp_path / "store.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "version": 99}))
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        Store(tmp_path)


@pytest.mark.parametrize("setting", [{"split_by": "graph"}, {"reconstruct": True}])
def test_every_stored_array_is_declared_with_its_type_and_folder(setting):
    store, written = stored("sir", 2, sir={"nodes": 200, "trees": 5}, **setting), set()
    for file in store.path.rglob("*.npy"):
        if not file.stem.endswith("_indptr"):
            field = fields.DECLARED[file.stem]
            assert np.load(file).dtype == field.dtype
            assert (file.parent.name == "common") == (field.per == "store")
            written.add(field)
    assert {field for field in fields.DECLARED.values() if store.has(field)} == written
    assert store.count(fields.ARCS) == len(store.array(fields.ARCS)) == 195


def test_a_store_serves_a_release_with_more_fields_if_they_are_optional(tmp_path, monkeypatch):
    hgnn_dist.partition("sir", 2, tmp_path, {"data.sir.nodes": 50})
    added = [("num_edge_types", int, 0)]
    newer = dataclasses.make_dataclass("Newer", added, bases=(Manifest,), frozen=True)
    monkeypatch.setattr("hgnn_dist.store.store.Manifest", newer)
    monkeypatch.setitem(fields.DECLARED, "motifs", None)  # so that it is removed afterwards
    motifs = fields.DECLARED["motifs"] = fields.Field("motifs", "item", optional=True)
    store = stored(tmp_path)
    assert (store.manifest.num_edge_types, store.has(motifs), store.count(motifs)) == (0, False, 0)
    motifs.optional = False
    with pytest.raises(InputError, match=r"part-0000/motifs.npy is missing"):
        stored(tmp_path)


def test_names_are_looked_up_under_the_data_folder(tmp_path, monkeypatch):
    for folder in ("top", "group/nested", "group/twice", "other/twice"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("HGNN_DIST_DATA", str(tmp_path))
    assert locate("top") == tmp_path / "top"
    assert locate("nested") == locate("group/nested") == tmp_path / "group/nested"
    for missing, message in [
        ("twice", "could be"),
        ("n*", "no such file"),
        ("/no/such", "no such"),
    ]:
        with pytest.raises(InputError, match=message):
            locate(missing)
