"""Which relation `predict` answers for: a pair's own label, the one given, or none."""

import numpy as np
import pandas as pd
import pytest

import hgnn_dist
from hgnn_dist import InputError
from tests.links import graphs
from tests.links.test_reranker import LINKS, TYPED
from tests.samples import train

NUMBERS = {"parent": 7, "child": 8, "grandparent": 9}


@pytest.fixture(scope="module", params=[False, True], ids=["alone", "reranked"])
def partly_labelled(tmp_path_factory, request):
    folder, edges = tmp_path_factory.mktemp("partly"), graphs.families(60)
    edges = edges.assign(kind=edges.pop("label").replace("child", ""))
    given = {"data.path": graphs.write(folder / "data", edges), "train.rerank": request.param}
    train(folder / "run", LINKS | TYPED | given | {"data.columns.edge_label": "kind"})
    return hgnn_dist.load(folder / "run"), edges


def one_by_one(model, rows):
    tables = (model.predict(pairs=[(src, dst)], relation=label) for src, label, dst in rows)
    return [it["probability"][0].as_py() for it in tables]


@pytest.mark.parametrize("column", ["kind", "label", "type"])
def test_each_pair_is_scored_under_its_own_label(partly_labelled, tmp_path, column):
    model, file = partly_labelled[0], tmp_path / "pairs.csv"
    rows = [(src, label, 3) for src in (5, 6) for label in ("parent", "", "grandparent")]
    pd.DataFrame(rows, columns=["src", column, "dst"]).to_csv(file, index=False)
    expected = one_by_one(model, rows)
    assert len(set(expected)) == len(rows)
    np.testing.assert_allclose(model.predict(pairs=file)["probability"], expected, rtol=1e-4)
    forced = model.predict(pairs=file, relation="parent")["probability"]
    np.testing.assert_allclose(forced, np.repeat(expected[::3], 3), rtol=1e-4)


def test_an_unknown_label_is_refused_with_its_line(partly_labelled, tmp_path):
    (file := tmp_path / "pairs.csv").write_text("src,dst,label\n5,3,parent\n6,3,uncle\n")
    with pytest.raises(InputError, match=r"pairs\.csv.*line 3.*'uncle'.*not a relation"):
        partly_labelled[0].predict(pairs=file)


def test_the_blank_relation_leaves_out_the_unlabelled_edges(partly_labelled):
    model, edges = partly_labelled
    for reverse in (False, True):
        found = model.predict(relation="", reverse=reverse, top=100).to_pandas()
        known = edges.query("kind == ''")
        assert found.merge(known).empty
        count = found.src.nunique()
        assert len(found) == count * (count - 1) - len(known)


def test_numbered_triples_are_read_as_in_training_and_no_blank_is_untrained(tmp_path):
    triples, file = graphs.families(60).drop(columns="split"), tmp_path / "triples.txt"
    triples = triples.assign(label=triples.label.map(NUMBERS))
    triples.to_csv(file, index=False, header=False)
    given = {"data.path": file, "data.columns.names": ["src", "label", "dst"]}
    train(tmp_path / "run", LINKS | TYPED | given | {"train.rerank": False})
    model = hgnn_dist.load(tmp_path / "run")
    expected = one_by_one(model, triples.values[::20].tolist())
    np.testing.assert_allclose(model.predict(pairs=file)["probability"][::20], expected, rtol=1e-4)
    assert model.predict(pairs=file, relation=7)["dst"].to_pylist() == triples.dst.tolist()
    with pytest.raises(InputError, match="every edge of the graph has one"):
        model.predict([5], relation="")
