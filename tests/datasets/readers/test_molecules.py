import sys

import pandas as pd
import pytest
from rdkit import Chem

from hgnn_dist.datasets.readers import from_object, read_graph
from hgnn_dist.datasets.smiles import Atom
from hgnn_dist.errors import InputError

THREE = ["CCO", "[Na+].[Cl-]", "C"]
NAMED = ["spirit", "table salt", "gas"]
ODD = [
    "c1ccccc1N(=O)=O",
    "C1=CC=CC=C1",
    "c1cc[nH]c1",
    "[H]OC([2H])[13CH3]",
    "[H][H]",
    "[#1]C",
    "C[O]",
    "[CH2]",
    "*C[2*]",
    "N->[Pt+2]<-N",
    "CN(C)(C)[Cu]",
    "C~C$[Mo]",
    "C1=CC=CC#C1",
    "F/C=C/[C@H](N)O",
    "CC |^1:0|",
    "C" * 400,
]


def members(graph):
    return graph.graphs.unique().to_pylist()


def test_atoms_and_bonds_are_those_of_rdkit(read, labels, arcs):
    graph, atoms, bonds = read({"m.smi": "\n".join(ODD)}), {}, {}
    for row, molecule in enumerate(map(Chem.MolFromSmiles, ODD)):
        for it in molecule.GetAtoms():
            state = it.GetFormalCharge(), it.GetIsotope(), it.GetNumRadicalElectrons()
            atoms[f"{row}:{it.GetIdx()}"] = Atom(it.GetSymbol(), *state)
        for it in molecule.GetBonds():
            ends = frozenset(f"{row}:{end}" for end in (it.GetBeginAtomIdx(), it.GetEndAtomIdx()))
            bonds[ends] = it.GetBondType().name.lower()
    assert dict(zip(graph.ids.to_pylist(), map(Atom.of, labels(graph)), strict=True)) == atoms
    assert {"N+", "2H", "13C", "O.", "C..", "2*", "Pt+2"} <= {*graph.classes}
    assert {frozenset(it[:2]): "dative" if "->" in it[2] else it[2] for it in arcs(graph)} == bonds
    assert "N->Pt+2" in graph.arcs.classes


@pytest.mark.parametrize(
    ("name", "content", "names"),
    [
        ("m.csv", "smiles\nCCO\n[Na+].[Cl-]\nC\n", [0, 1, 2]),
        ("m.csv.gz", "SMILES,a,b\nCCO,0,1\n\n[Na+].[Cl-] ,1,0\nC,0,0\n", [0, 1, 2]),
        ("m.tsv", "Name\tSmiles\nspirit\tCCO\ntable salt\t[Na+].[Cl-]\ngas\tC\n", NAMED),
        (
            "m.csv",
            "Our SMILES\nname;cid;canonical_smiles\na;7;CCO\nb;5;[Na+].[Cl-]\nc;6;C",
            [7, 5, 6],
        ),
        ("m.parquet", {"SMILES": THREE, "mol_id": NAMED}, NAMED),
        ("m.smi", "CCO\n[Na+].[Cl-]\nC", [0, 1, 2]),
        ("m.smi", "# three\nCCO spirit\n[Na+].[Cl-]  table salt\nC\tgas\t16.04\n", NAMED),
        ("m.SMILES.gz", "SMILES Name \nCCO spirit\n[Na+].[Cl-] table salt\nC gas\n", NAMED),
        ("m.smi", "smiles mass id\nCCO 46 a\n[Na+].[Cl-] 58 b\nC 16 c\n", ["a", "b", "c"]),
        ("m.smi", 'CCO,spirit,1\n[Na+].[Cl-],"table salt",2\nC,gas,3\n', NAMED),
    ],
)
def test_layouts(write, name, content, names):
    folder = write({name: content})
    for graph in map(read_graph, (folder / name, folder)):
        assert (members(graph), graph.num_nodes, len(graph.edges)) == (names, 6, 2)
        assert graph.ids[4].as_py() == f"{names[1]}:1"


def test_lines_of_smiles_under_any_name(write):
    graph = read_graph(write({"g.txt": "CC(=O)O acid\nCCO spirit\n"}) / "g.txt")
    assert members(graph) == ["acid", "spirit"]


def test_objects():
    assert members(from_object(pd.DataFrame({"smiles": THREE, "name": NAMED}))) == NAMED
    graph = from_object([None, *map(Chem.MolFromSmiles, THREE)])
    assert (members(graph), graph.notes) == (
        [1, 2, 3],
        ("Molecules skipped, as None or empty, at 0.",),
    )
    assert from_object(Chem.AddHs(Chem.MolFromSmiles("C"))).classes == ("C", "H")
    with pytest.raises(InputError, match="SMARTS"):
        from_object(Chem.MolFromSmarts("[N,O]C"))


def test_bad_molecules_are_skipped_and_keep_their_row(read, capfd):
    graph = read("smiles,x\nC1CC,1\nCCO,2\n,3\nC(C)(C)(C)(C)C,4\nCC,5\nCCé,6\n")
    assert members(graph) == [1, 4]
    assert graph.notes == (
        "Molecules of g.csv skipped, as RDKit cannot read them: 4, in lines 2, 4, 5, 7.",
    )
    assert capfd.readouterr().err == ""


def test_names_must_differ(read):
    text = "name,smiles,code\na,CC,x\nb,CO,y\na,CN,z\n"
    assert members(read(text)) == [0, 1, 2]
    assert members(read("id,smiles\n7,CC\n,units\n8,CO\nTotal,2\n")) == [7, 8]
    assert "line 4 repeats the name 'a'" in read(text).notes[0]
    assert members(read(text, {"data.columns.graph": "code"})) == ["x", "y", "z"]
    assert members(read(text, {"data.columns.id": "smiles"})) == ["CC", "CO", "CN"]
    assert read(text, {"data.columns.graph": "none"}).notes == ()
    assert members(read("CC(=O)O a\nCO b", {"data.columns.graph": "none"})) == [0, 1]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("smiles\nC(C)(C)(C)(C)C\nxyz\n", {}, "line 2: 'C(C)(C)(C)(C)C' is not a SMILES"),
        ("smiles,mass\n", {}, "has no molecules"),
        ("smiles,n\nCC,a\nCO,a\n", {"graph": "n"}, "line 3: repeats the name 'a'"),
        ("smiles,n\nCC,a\n", {"graph": "m"}, "no column 'm' for data.columns.graph"),
        ("smiles,n\nCC,a\n", {"label": "n"}, "no use for data.columns.label"),
    ],
)
def test_refusals(write, refusal, text, columns, message):
    assert message in refusal(write({"m.csv": text}) / "m.csv", **columns)


def test_a_smiles_column_of_another_graph(read):
    assert read("src,dst,smiles\n1,2,CCO\n").graphs is None
    assert read("id,parent,smiles\n1,,CC\n2,1,CCO\n").arcs.hierarchy
    keys = {"data.columns.src": "smiles", "data.columns.dst": "protein"}
    assert read("smiles,protein\nCCO,p\nCC,p\n", keys).num_nodes == 3


def test_without_rdkit_the_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(InputError, match=r"g\.csv: .*hgnn-dist\[chem\]"):
        read("smiles\nCC\n")
