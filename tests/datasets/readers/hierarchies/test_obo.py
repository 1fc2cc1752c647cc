import io

import obonet
import pytest

from hgnn_dist.datasets.readers import read_graph

OBO = """format-version: 1.2
default-namespace: plants
ontology: ex

[Term]
id: EX:1
name: plant

[Term]
id: EX:2
name: tree
def: "A \\"tall\\" one ! with {bark}." [ISBN:1]
is_a: EX:1 ! plant
relationship: part_of EX:4

[Term]
id: EX:3
name: oak
namespace: woods
is_a: EX:2 {source="x"} ! tree
is_a: UP:1

[Term]
id: EX:4
is_obsolete: true

[Typedef]
id: part_of
is_a: overlaps
"""


@pytest.mark.parametrize("name", ["a.obo", "a.OBO.gz", "a.txt"])
def test_terms_and_links(read, links, texts, labels, name):
    graph = read(OBO, name)
    edges = obonet.read_obo(io.StringIO(OBO)).edges
    assert links(graph) == {(child, parent) for child, parent, key in edges if key == "is_a"}
    assert list(texts(graph).values()) == [
        "plant",
        'tree: A "tall" one ! with {bark}.',
        "oak",
        None,
    ]
    assert labels(graph) == ["plants", "plants", "woods", None]
    assert graph.notes[:2] == (
        "Relationships other than is_a left out: part_of (1).",
        "Obsolete terms left out: 1.",
    )


def test_spacing_does_not_matter(read, links, resave):
    assert links(read(resave(OBO.replace("\n\n", "\n")), "a.obo")) == links(read(OBO))


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        (
            "[Term]\nid: EX:1\nis_a: EX:3",
            "line 5: the hierarchy has a cycle: 'EX:1' is under 'EX:3'",
        ),
        ("[Term]\nname: elm", "line 30: this [Term] has no id"),
        ("id: EX:5", "line 30: is a second id"),
        ("[Term", "line 30: '[Term' should be [Term]"),
    ],
)
def test_faults_are_named(write, refusal, tail, message):
    assert message in refusal(write({"a.obo": OBO + tail}))


def test_the_gene_ontology(dataset):
    graph = read_graph(dataset("gene_ontology"))
    children = graph.arcs.ends[:, 0].tolist()
    assert (graph.num_nodes, len(graph.edges), len(graph.classes)) == (37_841, 62_183, 3)
    assert graph.num_nodes - len(set(children)) == 3
