import hashlib
from collections import namedtuple
from dataclasses import fields, replace

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hgnn_dist import InputError
from hgnn_dist.config.schema import ColumnsConfig, DataConfig, Section, SirConfig, SyntheticConfig
from hgnn_dist.datasets.graph_bytes import LATER_OF_ARCS, LATER_OF_GRAPH
from hgnn_dist.datasets.reading import Reading
from hgnn_dist.datasets.source import LoadedSource, Source, locate, source_of
from hgnn_dist.graph import spool
from hgnn_dist.graph.graph import Arcs, Graph


def path_with(**attributes):
    graph = nx.path_graph(3)
    for name, values in attributes.items():
        nx.set_node_attributes(graph, dict(enumerate(values)), name)
    return graph


@pytest.mark.parametrize("chunk", [1, 1000], ids=["spooled", "in memory"])
def test_the_fingerprint_of_an_object_follows_all_that_is_stored(monkeypatch, chunk):
    monkeypatch.setattr(spool, "CHUNK_VALUES", chunk)
    graphs = [
        path_with(),
        path_with(features=np.eye(3)),
        path_with(features=np.diag([1, 1, 2])),
        path_with(split=["train", "val", "test"]),
        path_with(split=["train", "test", "val"]),
        path_with(label=[["a", "b"], ["a"], []]),
        path_with(label=[["a", "b"], ["b"], []]),
    ]
    prints = [source_of(graph, DataConfig()).fingerprint for graph in graphs]
    assert prints == [source_of(graph.copy(), DataConfig()).fingerprint for graph in graphs]
    assert len({*prints, source_of(graphs[0], DataConfig(split_seed=1)).fingerprint}) == 8


def test_column_names_reach_the_reader(tmp_path):
    frame, data = pd.DataFrame({"a": [1], "b": [2]}), DataConfig(columns={"src": "b", "dst": "a"})
    frame.to_csv(tmp_path / "g.csv")
    for given, name in ((frame, "the pandas frame"), (tmp_path / "g.csv", f"{tmp_path}/g.csv")):
        source = source_of(given, data)
        assert (source.read().ids.to_pylist(), source.data.path) == ([2, 1], name)


def test_the_folders_of_parts_count_in_the_fingerprint(tmp_path):
    frame = pd.DataFrame({"src": [1], "dst": [2], "label": ["a"]})
    frame.to_parquet(edges := tmp_path / "edges.parquet", partition_cols=["label"])
    before = source_of(tmp_path, DataConfig()).fingerprint
    (edges / "label=a").rename(edges / "label=b")
    assert source_of(tmp_path, DataConfig()).fingerprint != before


class LaterColumns(ColumnsConfig):
    colour: str = ""


class LaterSir(SirConfig):
    growth: int = 3


class LaterSynthetic(SyntheticConfig):
    density: tuple[int, int] = (1, 4)


class TextConfig(Section):
    dim: int = 256


class LaterData(DataConfig):
    """The settings of a later release, with new keys at every level and a new section."""

    signed: bool = False
    columns: LaterColumns = LaterColumns()
    sir: LaterSir = LaterSir()
    synthetic: LaterSynthetic = LaterSynthetic()
    text: TextConfig = TextConfig(dim=64)


# Computed by the first release. Users' runs and stores hold such hashes: never update them.
RELEASED = {
    "sir": "3cb4fcf0cf5aa53048ffdcb006315929a0c31e29521c2c81813034776d91c7de",
    "synthetic": "f20ef43d6bde05aebaf6a53fe0d85677254d81df00a35095746e8619b09e19e6",
    "folder": "b6dec3d8bf2f1c56207a77f93bdb8e51d4a8604889093917a485d35aba807097",
    "file": "c019f54b0f9803b74a99b77e2742f5232b164f5bcc7d7b7d77e3506501406c72",
    "object": "d9334675c6e697661366195ebe173dc5f91c2787b8b8f624a76540287bdf61a7",
}


@pytest.fixture
def sources(tmp_path):
    """Return what was given, and the settings, for each hash in RELEASED."""
    (tmp_path / "edges.csv").write_bytes(b"src,dst\n1,2\n")
    (tmp_path / "nodes.csv").write_bytes(b"id,kind\n1,a\n2,b\n")
    graph = nx.DiGraph()
    graph.add_node("a", label="x", features=[0.5], split="train", graph=0)
    graph.add_node("b", label="y", features=[2.0], split="test", graph=0)
    graph.add_edge("a", "b", label="is_a")
    return {
        "sir": ("sir", {}),
        "synthetic": ("synthetic", {"synthetic": {"graphs": 7}}),
        "folder": (tmp_path, {"split_seed": 3, "columns": {"label": "kind"}}),
        "file": (tmp_path / "edges.csv", {}),
        "object": (graph, {}),
    }


def fingerprints(sources, config, **later):
    return {
        name: source_of(given, config(**keys | later)).fingerprint
        for name, (given, keys) in sources.items()
    }


@pytest.mark.parametrize("config", [DataConfig, LaterData])
def test_released_fingerprints_survive_new_keys(sources, config):
    assert fingerprints(sources, config) == RELEASED


@pytest.mark.parametrize(
    ("later", "changed"),
    [
        ({"signed": False, "text": {"dim": 64}}, set()),
        ({"signed": True}, set(RELEASED)),
        ({"text": {"dim": 256}}, set(RELEASED)),
        ({"sir": {"growth": 2}}, {"sir"}),
        ({"synthetic": {"graphs": 7, "density": (2, 2)}}, {"synthetic"}),
    ],
)
def test_a_new_key_is_hashed_when_it_is_set_and_applies(sources, later, changed):
    found = fingerprints(sources, LaterData, **later)
    assert {name for name in RELEASED if found[name] != RELEASED[name]} == changed


def test_a_new_column_key_is_hashed_when_set_and_always_recorded():
    default, given = Source(LaterData()), Source(LaterData(columns={"colour": "w"}))
    assert default.fingerprint != given.fingerprint
    assert default.settings["data.columns.colour"] == ""


def test_the_fingerprint_of_an_object_survives_a_new_field_of_arcs(sources):
    source = source_of(sources["object"][0], DataConfig())
    graph = source.read()
    arcs = namedtuple("LaterArcs", [*Arcs._fields, "signs"])(*graph.arcs, None)
    assert LoadedSource(replace(graph, arcs=arcs), source.data).fingerprint == RELEASED["object"]


def test_no_field_of_a_graph_is_left_out_of_the_fingerprint_by_accident():
    """If this fails, hash the new field in `graph_bytes` unless it is at its default."""
    hashed = {"ids", "features", "labels", "classes", "memberships", "split", "graphs", "arcs"}
    hashed |= {"feature_table", *LATER_OF_GRAPH}
    unhashed = {"edges", "notes", "simplified", "columns"}
    assert {field.name for field in fields(Graph)} - hashed == unhashed
    assert Arcs._fields == ("ends", "labels", "classes", "directed", "oriented", *LATER_OF_ARCS)


def test_each_later_field_changes_the_fingerprint_except_for_runs_of_the_first_release(sources):
    graph, one = source_of(sources["object"][0], DataConfig()).read(), np.ones(1)
    of_arcs = [{"weights": one}, {"weights": 2 * one}, {"times": one}, {"split": one}]
    changes = [{"arcs": graph.arcs._replace(**it)} for it in (*of_arcs, {"hierarchy": True})]
    changes += [{"node_types": np.arange(2)}, {"type_names": ("a",)}, {"sides": (0, 1)}]
    changes += [{"text": pa.array(["a", it])} for it in ("b", None)]
    data, graphs = DataConfig(path="a graph"), [replace(graph, **it) for it in changes]
    found = {LoadedSource(it, data).fingerprint for it in graphs}
    assert len(found - {RELEASED["object"]}) == len(changes)
    assert {LoadedSource(it, data, Reading(1)).fingerprint for it in graphs} == {RELEASED["object"]}


def test_objects_that_differ_in_any_feature_column_get_different_stores():
    columns = [[0, 1, 2], [None, 1, 2], ["a", "b", "a"], ["a", "b", "b"]]
    columns += [[1e12, 1e12, 1e12 + step] for step in (1, 2)]  # equal as float32
    graphs = [*(path_with(f1=it) for it in columns), path_with(f2=columns[0])]
    assert len({source_of(it, DataConfig()).store_key for it in graphs}) == len(graphs)


def test_a_subclass_without_settings_hashes_the_files_alone(sources):
    class FilesOnly(Source):
        settings = property(lambda self: {})

    source = FilesOnly(LaterData(path=str(sources["file"][0]), signed=True))
    assert source.fingerprint == hashlib.sha256(b"{}edges.csv:12:src,dst\n1,2\n").hexdigest()


def test_of_two_folders_with_a_name_the_one_in_its_own_format_is_meant(tmp_path, monkeypatch):
    database = [f"large/wordnet/data.{part}" for part in ("noun", "verb", "adj", "adv")]
    for name in (*database, "exact/wordnet/wordnet.graph", "a/mine/edges.csv", "b/mine/edges.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setenv("HGNN_DIST_DATA", str(tmp_path))
    assert locate("wordnet") == tmp_path / "large/wordnet"
    with pytest.raises(InputError, match=r"mine could be .*a/mine or .*b/mine"):
        locate("mine")


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("src,dst,relation\n1,2,a\n", [1, 2]),
        ("Source,Target,Type\n1,2,Directed\n", [1, 2]),
        ("src,dst\n1,NA\n", ["1", "NA"]),
        ("parent,child\nNULL,a\n", ["NULL", "a"]),
    ],
)
def test_the_first_releases_runs_read_files_as_it_did(tmp_path, text, ends):
    (tmp_path / "g.csv").write_text(text)
    graph = source_of(tmp_path / "g.csv", DataConfig(), Reading(1)).read()
    assert graph.ids.take(graph.arcs.ends[0]).to_pylist() == ends
    assert (graph.arcs.classes, graph.arcs.directed) == ((), False)
