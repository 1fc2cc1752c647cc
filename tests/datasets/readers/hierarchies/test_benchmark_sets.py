"""SemEval's taxonomies, and WordNet's numbered closure."""

import numpy as np
import pytest

from hgnn_dist.datasets.readers import read_graph
from hgnn_dist.graph.graph import MISSING, TEST, TRAIN

SEMEVAL = {
    "x.terms": '5\tfood\n7\t"hot" dog||dog.n.02\n9\ttea\n',
    "x.taxo": "5\t7\n5\t9\n",
    "x.desc": 'tea\ta drink\n"hot" dog||dog.n.02\t"hot" dog is a sausage\n',
    "x.terms.train": "0\n",
    "x.terms.test": "2\n2\n",
}
CLOSURE = {
    "big.tsv.vocab.gz": "1\tanimal.n.01\n0\thunting_dog.n.01\n2\tcat.n.01\n",
    "big.tsv.train_0percent": "1\t0\n1\t2\n",
    "big.tsv.test": "1\t2\n",
    "a.tsv.vocab": "0\ta\n1\tb\n",
    "a.tsv.train_0percent": "0\t1\n",
    "other.test": "0\t1\n",
}


@pytest.mark.parametrize("taxo", ["5\t7\n5\t9\n", '0\t"hot" dog||dog.n.02\tfood\n1\ttea\tfood\n'])
def test_semeval(write, links, texts, taxo):
    graph = read_graph(write(SEMEVAL | {"x.taxo": taxo}))
    assert links(graph) == {(7, 5), (9, 5)}
    assert texts(graph) == {5: "food", 7: '"hot" dog is a sausage', 9: "tea: a drink"}
    assert graph.split.tolist() == [TRAIN, MISSING, TEST]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"x.taxo": "5\t7\n7\t5"}, "x.taxo, line 1: the hierarchy has a cycle: 7 is under 5"),
        ({"x.taxo": "5\t8"}, "x.taxo, line 1: child '8' is not in x.terms"),
        ({"x.terms.test": "3"}, "line 1: row '3' is not in x.terms"),
        ({"x.terms.test": "0"}, "line 1: row '0' is in another split too"),
    ],
)
def test_faults_are_named(write, refusal, files, message):
    assert message in refusal(write(SEMEVAL | files))


def test_numbered_pairs_take_their_names_from_the_vocabulary(write, links, texts):
    folder = write(CLOSURE)
    graph = read_graph(folder)
    assert links(graph) == {("hunting_dog.n.01", "animal.n.01"), ("cat.n.01", "animal.n.01")}
    assert texts(graph)["hunting_dog.n.01"] == "hunting dog"
    assert links(read_graph(folder / "big.tsv.test")) == {("cat.n.01", "animal.n.01")}
    assert read_graph(folder / "other.test").ids.to_pylist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "roots", "held_out"),
    [
        ("semeval_food", 1_486, 1_533, 1, 148),
        ("semeval_verb", 13_936, 13_407, 560, 970),  # 1,000 lines, of which 30 repeat
        ("wordnet_closure", 82_114, 84_363, 3, 0),
    ],
)
def test_the_published_sets(dataset, name, nodes, edges, roots, held_out):
    graph = read_graph(dataset(name))
    assert (graph.num_nodes, len(graph.edges)) == (nodes, edges)
    assert nodes - len(np.unique(graph.arcs.ends[:, 0])) == roots
    assert (np.sum(graph.split == TEST), graph.text.null_count) == (held_out, 0)


def test_the_other_published_files(dataset, refusal):
    folder = dataset("wordnet_closure")
    assert len(read_graph(folder / "noun_closure.tsv.test.gz").edges) == 28_838
    assert len(read_graph(folder / "mammal_closure.tsv").edges) == 6_540
    codes = read_graph(dataset("icd10cm"))
    assert (codes.num_nodes, len(codes.edges)) == (47_200, 47_178)
    assert "is ICD-10-CM's XML" in refusal(next(dataset("icd10cm").glob("*.xml.gz")))
