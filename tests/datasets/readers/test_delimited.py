"""Quotes, comment marks and missing values that are, or are not, part of an id."""

import csv
import io
import random

import pytest

from hgnn_dist.datasets.readers import files


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("src,dst\n1,#x\n#x,#y\n#y,2\n", ["1>#x", "#x>#y", "#y>2"]),
        ("```csv\nsrc,dst,\n1,#x,\n#y,#z,\n```\n", ["1>#x", "#y>#z"]),
        ("from,to\n#Nodes: 2\na,b\n", ["a>b"]),
        ("src\tdst\n# of cups\tcup\n# a remark\n% full\tcup\n", ["# of cups>cup", "% full>cup"]),
        ("src,dst\na,b\n# made today, by us\n# a,c\nb,c\n", ["a>b", "b>c"]),
        ("src,dst\n1,2\n#2,3\n#more,later\n", ["1>2"]),
        ('src\tdst\n"A" b\tc\n"A"\tA\n', ['"A" b>c', '"A">A']),
        ('src\tdst\n"tis\ta\nb\tc\n5"\td\n', ['"tis>a', "b>c", '5">d']),
        ('src\tdst\n"a\tb"\t"c ""d"""\n', ['a\tb>c "d"']),
        ('src,dst\n"A" b,c\n"d,e",c\n', ['"A" b>c', "d,e>c"]),
        ('"from","to"\n"a",NA\n"NA","b"\n', ["NA>b"]),
        ('"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n', ["a>b", "b>c"]),
        ('"","V1","V2"\n"1","a","b"\n', ["a>b"]),
        (",0,1\n0,5,6\n1,6,7\n", ["5>6", "6>7"]),
        ("src,dst\n1,2\n3,NULL\n", ["1>2"]),
        ("src,dst\nZA,NA\n", ["ZA>NA"]),
    ],
)
def test_what_is_an_id(read, arcs, text, edges):
    assert [f"{u}>{v}" for u, v, _ in arcs(read(text))] == edges


def test_a_key_names_the_missing_ids(read):
    graph = read("src,dst\na,b\nc,?\n,d\n", {"data.missing_ids": "?"})
    assert (graph.ids.to_pylist(), len(graph.edges)) == (["a", "b", "c", "d"], 1)


def test_a_stray_quote_counts_for_the_whole_file(read, arcs, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 1)
    assert arcs(read('src\tdst\n"A"\tA\nb\tc\n"B" c\tc\n'))[0] == ('"A"', "A", None)


@pytest.mark.parametrize("separator", ",;\t")
def test_any_text_survives_pythons_csv_writer(read, separator):
    rng, pieces = random.Random(0), ["a", " b", '"', "\n", "\n\n", "\n# c", ",", ";", "\t", "é"]
    texts = ["x" + "".join(rng.choices(pieces, k=rng.randrange(6))) + "y" for _ in range(300)]
    csv.writer(out := io.StringIO(), delimiter=separator).writerows(
        [("id", "text"), *enumerate(texts)]
    )
    assert read({"edges.csv": "0,1\n", "nodes.csv": out.getvalue()}).text.to_pylist() == texts


def test_lines_are_counted_through_quoted_breaks(write, refusal):
    nodes = 'id,about\n1,"a\n\nb"\n1,c\n'
    assert "line 5: id '1'" in refusal(write({"edges.csv": "1,2\n", "nodes.csv": nodes}))
