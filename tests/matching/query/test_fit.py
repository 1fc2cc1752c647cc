"""Node types, and the notes on queries that may not mean what they seem to."""

import random
import tarfile
from dataclasses import replace

import networkx as nx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hgnn_dist
from hgnn_dist.cli.match_command import _describe
from hgnn_dist.datasets.readers import from_object
from hgnn_dist.datasets.readers.bipartite import as_bipartite
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.query.fit import Fitter
from hgnn_dist.matching.query.matcher import Matcher, Options
from tests.matching.graphs import all_mappings, planted, random_graph


def edges(text, **columns):
    """Return a table of edges, from pairs of letters."""
    src, dst = zip(*text.split(), strict=True)
    return pa.table({"src": src, "dst": dst, **columns})


def with_nodes(text, **columns):
    return edges(text), pa.table({"id": sorted({*text} - {" "}), **columns})


def as_tables(graph):
    columns = {name: [graph.nodes[v].get(name, "") for v in graph] for name in ("label", "type")}
    src, dst = zip(*graph.edges, strict=True)
    return pa.table({"src": src, "dst": dst}), pa.table({"id": list(graph), **columns})


@pytest.mark.parametrize(("directed", "induced"), [(False, False), (True, False), (False, True)])
def test_typed_counts_agree_with_networkx(directed, induced, tmp_path):
    rng, target = random.Random(0), random_graph(1, 40, 130, directed, labels=2)
    for node in rng.sample(list(target), 36):
        target.nodes[node]["type"] = rng.choice(["author", "paper", "venue"])
    queries = [planted(target, 3 + seed % 3, seed) for seed in range(12)]
    for query in queries:
        for _, attributes in query.nodes(data=True):
            attributes.pop(rng.choice(["label", "type", "neither"]), None)
    want = [len(all_mappings(target, query, induced)) for query in queries]
    hgnn_dist.partition(as_tables(target), 2, tmp_path / "store")
    for given in (as_tables(target), tmp_path / "store"):
        found = hgnn_dist.match(
            given, [*map(as_tables, queries)], directed=directed, induced=induced
        )
        assert [answer["count"] for answer in found] == want
        assert found[0]["example"].keys() == {"query_nodes", "target_nodes"}


def sided(text, *names):
    return as_bipartite(from_object(edges(text)), names, "")


@pytest.mark.parametrize(
    ("target", "names", "count", "note"),
    [
        (sided("ax ay az bx", "user", "movie"), ("user", "item"), 6, ""),
        (sided("ax ay az bx", "src", "dst"), ("user", "item"), 6, ""),
        (sided("ax ay az bx", "user", "movie"), ("Movie", "fan"), 2, ""),
        (from_object(edges("ax ay az bx")), ("user", "item"), 8, "no node types"),
        (from_object(with_nodes("ax ay az bx", type=[*"UUMMG"])), ("u", "m"), 2, ""),
        (from_object(with_nodes("ax ay az bx", type=[*"UUMMG"])), ("u", "item"), 6, "item may be"),
    ],
)
def test_a_two_sided_query_maps_side_to_side(target, names, count, note):
    target = LabelledGraph.of(target)
    query, notes = Fitter(target, False)(sided("pq pr", *names))
    assert Matcher(target, Options()).answer("", query)["count"] == count
    assert [note in it for it in notes] == [True] * bool(note)


def test_answers_give_types_where_ids_are_shared(tmp_path):
    ratings, keys = edges("12 21 22"), {"data.bipartite": True}
    fan = with_nodes("pq pr", type=["src", "", ""])
    hgnn_dist.partition(ratings, 2, tmp_path / "store", keys)
    for name, target in {"table": ratings, "store": tmp_path / "store"}.items():
        out = tmp_path / f"{name}.parquet"
        (answer,) = hgnn_dist.match(target, [fan], keys, out=out)
        rows = pq.read_table(out).to_pylist()
        assert sorted(row["target_nodes"] for row in rows) == [[*"212"], [*"221"]]
        assert [row["target_types"] for row in rows] == [["src", "dst", "dst"]] * 2
        assert answer["example"].items() <= rows[0].items()
        assert "first: p->src:2, q->dst:" in _describe(answer, "mapping(s)")


PATH = edges("ab bc")


@pytest.mark.parametrize(
    ("target", "query", "count", "note"),
    [
        (PATH, edges("xy yx"), 4, ""),
        (edges("ab", label=["r"]), edges("xy xy", label=["r", "r"]), 2, "repeated edge was merged"),
        (PATH, nx.MultiGraph([(0, 1), (1, 0)]), 4, "repeated edge was merged"),
        (edges("ab ab", label=[*"rs"]), edges("xy xy", label=[*"rs"]), 2, ""),
        (PATH, edges("xy yz", label=[0, 0]), 2, "no edge labels, so the edge label '0' is ignored"),
        (PATH, edges("xy yz", label=[0, 1]), 0, "the target has no edge labels"),
        (PATH, edges("xy", label=["road"]), 0, "the target has no edge labels"),
        (edges("ab", label=[1]), edges("xy", label=[0]), 0, "the target has no edge label 0"),
        (PATH, with_nodes("xy", label=[0, 0]), 4, "the node label '0' is ignored"),
        (PATH, with_nodes("xy", label=["C", "C"]), 0, "the target has no node labels"),
        (PATH, with_nodes("xy", type=["C", "C"]), 4, "the target has no node types"),
        (with_nodes("ab", label=[*"CN"]), with_nodes("xy", label=[*"Cn"]), 0, "The nearest is N."),
        (PATH, edges("xy", weight=[2.5], time=[7]), 4, "does not compare its weights or times"),
        (nx.DiGraph([(0, 1), (2, 1)]), PATH, 0, "--no-directed ignores direction"),
        (nx.DiGraph([(0, 1)]), nx.path_graph(2), 0, "must run both ways"),
    ],
)
def test_what_is_assumed_is_noted(target, query, count, note, caplog):
    assert hgnn_dist.match(target, [query])[0]["count"] == count
    notes = [message for message in caplog.messages if message.startswith("Query ")]
    assert [note in it for it in notes] == [True] * bool(note)


def test_a_hierarchy_is_searched_without_direction_only_with_a_note():
    tree = from_object(PATH)
    target = LabelledGraph.of(replace(tree, arcs=tree.arcs._replace(hierarchy=True)))
    assert "Give --directed" in Fitter(target, direction_given=False)(tree)[1][0]
    assert Fitter(target, direction_given=True)(tree)[1] == []


def test_the_yeast_queries_have_their_published_counts(dataset, tmp_path, caplog):
    folder = dataset("yeast")
    rows = map(str.split, (folder / "yeast_ans.txt").read_text().splitlines())
    published = {name: int(count) for name, _, count in rows if int(count) < 10_000}
    with tarfile.open(folder / "queries.tar.gz") as archive:
        files = {it.name.rpartition("/")[2]: it for it in archive if it.isfile()}
        names = sorted(published.keys() & files.keys())[::8]
        for name in names:
            (tmp_path / name).write_bytes(archive.extractfile(files[name]).read())
    answers = hgnn_dist.match(folder / "yeast.graph", [tmp_path / name for name in names])
    assert [answer["count"] for answer in answers] == [published[name] for name in names]
    assert len(caplog.messages) == 1
