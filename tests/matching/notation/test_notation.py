import datetime
import re

import pyarrow as pa
import pytest

import hgnn_dist
from hgnn_dist.matching.notation.files import split
from hgnn_dist.matching.notation.grammar import Text
from hgnn_dist.matching.notation.syntax import parse

NODES = {
    "id": ["p", "q", "r", "s"],
    "label": ["high", "normal", "C+", None],
    "type": ["Gene", "Gene", "Drug", "Disease"],
    "full name": ["O'Hara", "Ng", "007", None],
    "size": [1, 20, None, 3],
    "mass": [0.1, float("nan"), 2.5, -1.0],
    "seen": [datetime.date(2020 + it, 1, 1) for it in range(4)],
    "active": [True, False, None, True],
}


@pytest.fixture(scope="module")
def opened():
    edges = pa.table({"src": [*"pqr"], "dst": [*"qrs"], "label": ["binds", "binds", "treats"]})
    return hgnn_dist.load_target((edges, pa.table(NODES)), directed=True)


@pytest.mark.parametrize(
    ("pattern", "images"),
    [
        ("match (a:Gene)-[e:binds]->(:Drug);", "q"),
        ("(a)<-[:treats|:binds]-()", "qrs"),
        ("(a:Gene:normal)", "q"),
        ("(a:Drug|high|Disease)", "prs"),
        ("(a:!Gene)", "rs"),
        ("(a:`C+`)", "r"),
        ("(a {`full name`: 'O\\'Hara', size: 1})", "p"),
        ("(a WHERE a.size >= 2.5)", "qs"),
        ("(a) WHERE 3 > a.size OR a.`full name` STARTS WITH '0'", "pr"),
        ("(a) WHERE a.size <> 3", "pq"),
        ("(a) WHERE NOT (a.size IN [1, 20] AND a.mass = 0.1)", "rs"),
        ("(a) WHERE a.mass IS NULL OR a.mass < -0.5", "qs"),
        ("(a) WHERE a.seen >= '2022-01-01' /* late */", "rs"),
        ("(a) WHERE NOT a.active", "q"),
        ("(a)--(b) WHERE id(b) = 'q' AND a <> b", "pr"),
        ("(a), (b {id: 'q'}) WHERE NOT EXISTS { (a)-->(b) }", "rs"),
        ("(a), (b {id: 'q'}), NOT (a)--(b)", "s"),
        ("(a), (b:Disease) WHERE (a)--(b)", "r"),
        ("(a {id: 'nobody'})", ""),
    ],
)
def test_what_a_pattern_means(opened, pattern, images):
    (answer,) = hgnn_dist.match(opened, pattern=pattern, table=True)
    assert sorted(answer["table"]["a"].to_pylist()) == [*images]


@pytest.mark.parametrize(
    ("pattern", "fault"),
    [  # ^ marks the place
        ("(a)--(b^", "expected ')'"),
        ("(a)-^>(b)", "expected '-' or '['"),
        ("(a)--(b) ^RETURN a", "RETURN is not supported"),
        ("^OPTIONAL MATCH (a)", "OPTIONAL MATCH is not"),
        ("(a) WHERE a.size = 1 ^ORDER BY a.size", "ORDER BY is not"),
        ("(a) ^DETACH DELETE a", "DETACH DELETE is not"),
        ("(a)-[^*1..3]-(b)", "a path of variable length is not"),
        ("(a)-[:binds ^{weight: 1}]-(b)", "a condition on an edge is not"),
        ("^shortestPath((a)--(b))", "the function shortestPath() is not"),
        ("(a) WHERE ^__import__('os').system('x')", "the function __import__() is not"),
        ("(a) WHERE a.size^+1 > 2", "arithmetic is not"),
        ("(a) WHERE a.size = ^$n", "a parameter is not"),
        ("(a)--(b) WHERE a.size < ^b.size", "a comparison of two columns is not"),
        ("(a)--(b) WHERE a.size = 1 OR ^b.size = 1", "a condition on two nodes is not"),
        ("(a) WHERE NOT (a)--^(:Drug)", "a test of further nodes is not"),
        ("(a) WHERE ^z.size = 1", "the pattern has no node z"),
        ("(a) WHERE ^a.sizes = 1", "the nodes have no column 'sizes'. They have size,"),
        ("(a) WHERE ^a.label > 1", "the column label holds text"),
        ("(a) WHERE ^a.size = 'big'", "the column size holds int64"),
        ("(a) WHERE " + "NOT " * 33 + "^" + "NOT " * 2000 + "a.active", "conditions may be nested"),
        ("()--" * 256 + "^()", "this is node 257, but a query may have 256"),
    ],
    ids=lambda it: it[:40],
)
def test_a_fault_is_named_and_pointed_at(opened, pattern, fault):
    before, after = pattern.split("^")
    with pytest.raises(hgnn_dist.InputError) as caught:
        hgnn_dist.match(opened, pattern=before + after)
    message, shown, pointer = str(caught.value).splitlines()
    assert message.startswith(f"pattern1, column {len(before) + 1}: {fault}")
    assert shown[len(pointer) - 1 :] == after[:40]


def test_a_long_text_is_refused_before_the_target_is_read(tmp_path):
    (tmp_path / "edges.csv").write_text("")
    with pytest.raises(hgnn_dist.InputError, match="a pattern may have 32,768"):
        hgnn_dist.match(tmp_path, pattern="(a)--" * 10**6)


@pytest.mark.parametrize(
    ("pattern", "note"),
    [
        ("(a:hihg)", "label or type hihg, so it cannot match. The nearest is high."),
        ("(a:gene|Drug)", "so only the other alternatives can match. The nearest is Gene."),
        ("(a)--(b) WHERE NOT (a)-[:bind]-(b)", "bind, so nothing has it. The nearest is binds."),
    ],
)
def test_a_label_that_the_target_lacks_gets_a_note_each_time(opened, caplog, pattern, note):
    for _ in range(2):
        hgnn_dist.match(opened, [pattern])
    assert caplog.text.count(note) == 2


def test_a_file_is_split_outside_quotes_and_comments():
    texts = [*split("MATCH (a {n: ';'}) // ;\nWHERE a.x = 1;\n\n (b); (c)-\n-(d e)\n", "q.gql")]
    assert [parse(it).names for it in texts[:2]] == [["a"], ["b"]]
    with pytest.raises(hgnn_dist.InputError, match=re.escape("q.gql, line 5, column 5: expected")):
        parse(texts[2])
    assert parse(Text("(_1)--()--(`a b`)", "")).names == ["_1", "_2", "a b"]
