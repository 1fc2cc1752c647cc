from pathlib import Path

import pyarrow as pa
import pytest
import scipy.sparse
from rdkit import Chem

import hgnn_dist
from hgnn_dist.cli.words import paths_and_overrides
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import source_of
from hgnn_dist.matching.query import inputs

PATH = pa.table({"src": [1, 2], "dst": [2, 3]})
SEVERAL = PATH, pa.table({"id": [1, 2, 3], "label": [["a", "b"], ["a"], []]})


def test_objects_are_targets_and_queries():
    triangle = scipy.sparse.csr_array([[0, 1, 1], [0, 0, 1], [0, 0, 0]])
    answers = hgnn_dist.match(triangle, [PATH, triangle])
    assert [(a["query"], a["count"]) for a in answers] == [("query_0", 6), ("query_1", 6)]


def test_several_labels_are_refused_where_a_node_needs_one(tmp_path):
    with pytest.raises(hgnn_dist.InputError, match="Arrow table: has nodes with several labels"):
        hgnn_dist.motifs(SEVERAL, size=3, out=tmp_path / "motifs")


def test_a_query_has_the_targets_column_names_or_the_usual_ones():
    own = PATH.rename_columns(["a", "b"])
    keys = {"data": {"columns": {"src": "a", "dst": "b"}}}
    assert [it["count"] for it in hgnn_dist.match(own, [own, PATH], keys)] == [2, 2]
    with pytest.raises(hgnn_dist.InputError, match="The keys describe the target"):
        hgnn_dist.match(own, [PATH.rename_columns(["p", "q"])], keys)


def test_the_ways_to_give_a_molecule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("one.smi").write_text("CC=O ethanal\n")
    Path("row.csv").write_text("name,smiles\nethanal,CC=O\n")
    Path("CO").write_text("src,dst\na,b\n")
    named = Chem.MolFromSmiles("CC=O ethanal")
    given = ["CC=O", "smiles:CC=O", "one.smi", "row.csv", named, "smiles:CO", "CO", "C" * 256]
    table = pa.table({"smiles": ["CC=O"], "code": ["a"]})
    source = source_of(table, DataConfig().with_columns(graph="code"))
    loaded = inputs.load(source, given, None)[1]
    assert [it.name for it in loaded[:7]] == ["CC=O", "CC=O", "one", "row", "ethanal", "CO", "CO"]
    ids = [it.graph.ids.to_pylist() for it in loaded]
    assert ids == [*[[0, 1, 2]] * 5, [0, 1], ["a", "b"], list(range(256))]


def test_a_smiles_is_no_setting():
    words = ["C=O", "O=C1CCC1", "smiles:C=C", "data.columns.id=C", "task=C"]
    assert paths_and_overrides(words) == (words[:3], {"data.columns.id": "C", "task": "C"})


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("c1cccc1", r"no file has this name.*is not a SMILES that RDKit can read \(Can't kekulize"),
        ("smiles:", "'' is not a SMILES"),
        ("CC.csv", "no such file"),
    ],
)
def test_bad_molecules(query, message):
    with pytest.raises(hgnn_dist.InputError, match=message):
        hgnn_dist.match(PATH, [query])
