"""Sets of labels in queries, against a direct reading of the definition and against RDKit."""

import itertools
import random

import networkx as nx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rdkit import Chem

from hgnn_dist import InputError
from tests.matching.patterns import mappings_of, patterns_for

MOLECULES = """
    C [CH3] [CH2] [13CH4] [13CH3][O-] CO C[O] CC C=C C#N C~C c1ccccc1O C1=CC=CC=C1 c1cc[nH]c1
    c1cc[nH+]cc1 CN(=O)=O C[N+](C)(C)C [Na+].[Cl-] CC(=O)[O-].[Na+] Cl O.O [2H]C [H]C [H][H] [H+]
    *C [1*]C [2*]C.* [*+]C N->[Pt] [Pt]->N N[Pt] N~[Pt] [Cu+]->[Cu] [Cu]->[Cu+] [Cu]->[Cu] [Cu+2]
    C[C@H](N)O C[C@@H](N)O F/C=C/F F/C=C\\F C:C C.C
""".split()  # noqa: SIM905


def test_molecules_match_as_in_rdkit():
    molecules = list(map(Chem.MolFromSmiles, MOLECULES))
    target, patterns = patterns_for(pa.table({"smiles": MOLECULES}), MOLECULES)
    ids = [tuple(map(int, it.split(":"))) for it in target.ids.to_pylist()]
    for smiles, query, pattern in zip(MOLECULES, molecules, patterns, strict=True):
        found = [tuple(ids[v] for v in it) for it in mappings_of(pattern, target)]
        expected = [
            tuple((row, atom) for atom in it)
            for row, molecule in enumerate(molecules)
            for it in molecule.GetSubstructMatches(query, uniquify=False)
        ]
        assert [it for it in found if len({row for row, _ in it}) == 1] == sorted(expected), smiles


def random_multigraph(rng, kind, nodes, edges, label):
    graph = kind()
    graph.add_nodes_from((node, {"label": label()}) for node in range(nodes))
    for _ in range(edges):
        graph.add_edge(rng.randrange(nodes), rng.randrange(nodes), label=label())
    return graph


def by_definition(target, query, induced):
    def allows(wanted, given):
        return wanted is None or given in (wanted.split("|") if isinstance(wanted, str) else wanted)

    def between(graph, u, v):
        return [it["label"] for it in graph.get_edge_data(u, v, default={}).values()]

    def fits(wanted, given):
        spare = induced and not all(any(allows(a, b) for a in wanted) for b in given)
        return not spare and all(any(allows(a, b) for b in given) for a in wanted)

    return [
        it
        for it in itertools.permutations(target, len(query))
        if all(allows(label, target.nodes[it[u]]["label"]) for u, label in query.nodes("label"))
        and all(
            fits(between(query, u, v), between(target, it[u], it[v])) for u in query for v in query
        )
    ]


@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize("kind", [nx.MultiGraph, nx.MultiDiGraph])
def test_sets_of_labels_on_nodes_and_edges(kind, induced):
    rng, matched = random.Random(0), 0
    sets = [None, "a", "a|b", "b|c", ["c", "a"], {"a", "b"}, frozenset("bc"), "a|z", ["b"]]
    target = random_multigraph(rng, kind, 9, 28, lambda: rng.choice("abc"))
    queries = [
        random_multigraph(rng, kind, 3, 1 + k % 4, lambda: rng.choice(sets)) for k in range(40)
    ]
    graph, patterns = patterns_for(target, queries, induced)
    for query, pattern in zip(queries, patterns, strict=True):
        expected = by_definition(target, query, induced)
        assert mappings_of(pattern, graph) == expected
        matched += bool(expected)
    assert matched >= 8


def star(*labels):
    graph = nx.star_graph(len(labels) - 1)
    nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
    nx.set_edge_attributes(graph, {(0, leaf): leaf for leaf in range(1, len(labels))}, "label")
    return graph


def found(target, query):
    graph, (pattern,) = patterns_for(target, [query])
    return mappings_of(pattern, graph)


def node(label):
    graph = nx.Graph()
    graph.add_node(0, label=label)
    return graph


def test_a_label_that_the_target_has_is_not_split():
    target = star("N|O", "N", "O")
    assert found(target, node("N|O")) == [(0,)]
    assert found(target, node("O | N")) == found(target, node(["N", "O"])) == [(1,), (2,)]


def test_files(tmp_path, caplog):
    target = star("C", "N", "O", "N")
    (tmp_path / "q.graph").write_text("t 3 2\nv 0 C\nv 1 N|O\nv 2 N\ne 0 1 1.0|2\ne 0 2 3\n")
    assert found(target, tmp_path / "q.graph") == [(0, 1, 3), (0, 2, 3)]
    assert not caplog.text
    edges = pa.table({"src": [0, 0], "dst": [1, 2], "label": [[1, 2], [3]]})
    pq.write_table(edges, tmp_path / "edges.parquet")
    nodes = pa.table({"id": [0, 1, 2], "label": [["C"], ["N", "O"], []]})
    pq.write_table(nodes, tmp_path / "nodes.parquet")
    assert found(target, tmp_path) == [(0, 1, 3), (0, 2, 3)]
    with pytest.raises(InputError, match="labels are lists"):
        found(edges, node("C"))


@pytest.mark.parametrize(
    ("query", "count", "note"),
    [
        (node("N|S|P"), 1, "no node label P, S, so only the other alternatives can match"),
        (node("S|P"), 0, "no node label P, S, so it cannot match"),
        ("[N+](=O)[O-]", 0, "as a radical"),
        ("*", 0, "matches only another *"),
        (nx.empty_graph(2), 2, "it is disconnected, and its 2 parts"),
        (pa.table({"user": [1, 2], "item": [2, 3]}), 0, "use the header src,dst"),
    ],
)
def test_notes(caplog, query, count, note):
    assert len(found(star("C", "N"), query)) == count
    assert note in caplog.text
