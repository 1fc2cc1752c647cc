"""Counts that could never be listed, against closed forms and published figures."""

import itertools
import math
import random
import re
import tarfile

import networkx as nx
import numpy as np
import pytest

import hgnn_dist
from hgnn_dist.matching.exact import wide
from hgnn_dist.matching.exact.profiles import MAX_SIZE, Profiles
from tests.matching.exact.test_search import Search, found
from tests.matching.graphs import labelled, planted, random_graph


def test_wide_counts_add_and_multiply_like_pythons_integers():
    def as_count(number):
        digits = [number >> at & wide.MASK for at in range(0, number.bit_length(), wide.DIGIT_BITS)]
        return np.array([len(digits), *digits, *[-7] * (15 - len(digits))])  # the rest is stale

    rng = random.Random(0)
    numbers = [0, 1, 2**31 - 1, 2**31, 2**62 - 1, 2**155 - 1]
    numbers += [rng.getrandbits(rng.randint(1, 200)) for _ in range(20)]
    for a in numbers:
        for b in numbers:
            for operation, want in ((wide.add, a + b), (wide.multiply, a * b)):
                operation(count := as_count(a), as_count(b))
                assert (wide.as_int(count), count[0]) == (want, as_count(want)[0])


def test_profiles_agree_with_networkx():
    graph = nx.disjoint_union(nx.powerlaw_cluster_graph(60, 5, 0.5, 0), random_graph(0, 30, 30))
    arrays, want = labelled(graph).arrays, np.zeros((len(graph), 5), int)
    for cycle in nx.simple_cycles(graph, length_bound=4):
        want[cycle, len(cycle)] += 1
    for node, core in nx.core_number(graph).items():
        want[node, :3] = graph.degree[node], core, len(nx.node_connected_component(graph, node))
    assert want.max() > MAX_SIZE
    assert (Profiles.of(*arrays[:2], arrays.labels).sizes == want.clip(max=MAX_SIZE)).all()


def test_cycles_that_would_take_too_long_to_count_rule_out_nothing():
    assert Search(nx.complete_graph(300)).count(nx.complete_graph(4)) == math.perm(300, 4)


def two_hubs(left, shared, right):
    """Return adjacent hubs 0 and 1, with so many neighbours of their own and in common."""
    graph = nx.empty_graph(2 + left + shared + right)
    graph.add_edges_from((0, v) for v in range(1, 2 + left + shared))
    graph.add_edges_from((1, v) for v in range(2 + left, len(graph)))
    nx.set_node_attributes(graph, {v: f"{min(v, 2)}" for v in graph}, "label")
    return graph


@pytest.mark.parametrize("twins", [True, False])
def test_leaves_that_compete_for_the_same_nodes_are_counted_beyond_64_bits(twins):
    target = two_hubs(100, 50, 200)
    if not twins:
        nx.add_path(target, range(2, len(target)))
    want = sum(
        math.comb(12, k) * math.perm(50, k) * math.perm(100, 12 - k) * math.perm(250 - k, 15)
        for k in range(13)
    )
    assert want > 2**190
    for steadily in (False, True):
        assert Search(target).count(two_hubs(12, 0, 15), steadily=steadily) == want


def test_a_tree_of_distinct_labels_is_multiplied_out():
    query, rng = nx.balanced_tree(2, 3), np.random.default_rng(0)
    nx.set_node_attributes(query, {u: u for u in query}, "label")
    target, below = nx.Graph(), {u: np.ones(30, object) for u in query}
    target.add_nodes_from((30 * u + at, {"label": u}) for u in query for at in range(30))
    for parent, child in reversed(list(nx.bfs_edges(query, 0))):
        joined = rng.random((30, 30)) < 0.8
        target.add_edges_from((np.argwhere(joined) + np.array([30 * parent, 30 * child])).tolist())
        below[parent] = below[parent] * (joined.astype(object) @ below[child])
    assert Search(target).count(query) == below[0].sum() > 2**64


@pytest.mark.parametrize("threads", [1, 3])
def test_a_long_count_uses_symmetry_and_threads_and_stays_exact(threads, monkeypatch):
    monkeypatch.setattr("hgnn_dist.matching.exact.stages.SOLO_WORK", 200_000)
    monkeypatch.setattr("hgnn_dist.matching.exact.team.SLICE", 20_000)
    target = nx.gnp_random_graph(70, 0.3, 0)
    a = nx.to_numpy_array(target, dtype=np.int64)
    degrees, walks = a.sum(1), np.linalg.matrix_power(a, 3)
    # Closed walks, less those that are not cycles (Harary and Manvel 1971).
    squares = np.trace(walks @ a) - 2 * (degrees**2).sum() + degrees.sum()
    pentagons = np.trace(walks @ a @ a) - 5 * (np.diag(walks) * (degrees - 1)).sum()
    search = Search(target, threads=threads)
    assert search.count(nx.cycle_graph(5)) == pentagons
    assert search.count(nx.cycle_graph(4), steadily=True) == squares
    assert sum(len(it.mappings) for it in search.slices(nx.cycle_graph(4))) == squares


def test_too_few_nodes_for_many_that_need_one_is_seen_at_once():
    target = nx.complete_graph(4)
    for hubs in itertools.combinations(range(4), 3):
        around = range(len(target), len(target) + 14)
        target.add_edges_from(itertools.product(hubs, around))
        nx.add_path(target, around)  # so that no two are twins
    query = nx.complete_graph(3)
    query.add_edges_from(itertools.product(range(3), range(3, 19)))
    assert len(list(itertools.islice(Search(target).slices(query), 20))) < 20
    assert found(Search(target), query) == []


def test_a_count_in_a_large_target_starts_with_a_sample():
    target = nx.grid_2d_graph(150, 150)
    search = Search(target := nx.convert_node_labels_to_integers(target))
    pattern = search.patterns.of(labelled(planted(target, 4, 0)))
    first = next(it for it in search.searcher.count(pattern, steadily=True) if it.found)
    assert first.mappings.max() < 1000
    assert (
        search.count(nx.cycle_graph(4))
        == search.count(nx.cycle_graph(4), steadily=True)
        == 8 * 149**2
    )


@pytest.mark.parametrize(
    ("suite", "names"), [("yeast", r"(dense_32|sparse_8)_1?\d\."), ("wordnet", r"dense_8_1?\d\.")]
)
def test_the_published_counts(dataset, tmp_path, suite, names):
    folder = dataset("hprd").parent / suite
    with tarfile.open(folder / "queries.tar.gz") as archive:
        for member in (it for it in archive if re.search(names, it.name)):
            (tmp_path / member.name.split("/")[-1]).write_bytes(archive.extractfile(member).read())
    text = next(folder.glob(f"{suite}*.txt")).read_text()
    want = {name: int(n) for name, n in re.findall(r"(?m)^(\w+)\.graph.* (\d+)\s*$", text)}
    queries = [file for file in sorted(tmp_path.glob("*.graph")) if file.stem in want]
    answers = hgnn_dist.match(next(folder.glob("*.graph*")), queries)
    assert len(answers) > 5
    assert [it["count"] for it in answers] == [want[it["query"]] for it in answers]


def test_a_count_beyond_the_largest_float():
    (answer,) = hgnn_dist.match(nx.star_graph(2000), [nx.star_graph(120)])
    assert (answer["count"], answer["complete"]) == (math.perm(2000, 120), True)
