"""Searching molecules from end to end, beside RDKit."""

import json
from collections import Counter

import pandas as pd
import pyarrow.parquet as pq
from rdkit import Chem

import hgnn_dist
from hgnn_dist.cli.commands import run

QUERIES = ["c1ccccc1C(=O)O", "C=O", "N", "[O-]", "Cl.Cl", "O.C(=O)O", "[Na+].[Cl-]", "C~N", "*"]
TABLE = "smiles\nOC(=O)c1ccccc1O\nC1CC\n[Na+].[Cl-]\nN\nCC(=O)[O-].O.[NH4+]\nClCCl\nCl\nCC#N\n"


def by_rdkit(molecules, query):
    """Return the mappings as (row, atoms)."""
    query, options = Chem.MolFromSmiles(query), {"uniquify": False, "maxMatches": 10**7}
    return [
        (row, atoms)
        for row, molecule in enumerate(molecules)
        for atoms in (molecule.GetSubstructMatches(query, **options) if molecule else ())
    ]


def test_the_command_gives_rdkits_mappings_from_a_table_and_its_store(tmp_path, capsys):
    table, store = tmp_path / "m.csv", tmp_path / "store"
    table.write_text(TABLE)
    molecules = list(map(Chem.MolFromSmiles, TABLE.split()[1:]))
    assert run(["partition", str(table), "--parts", "1", "--out", str(store)]) == 0
    for target in (table, store):
        out = tmp_path / f"{target.stem}.parquet"
        capsys.readouterr()
        assert run(["match", str(target), *QUERIES, "--json", "--out", str(out)]) == 0
        answers = map(json.loads, capsys.readouterr().out.splitlines())
        rows = pq.read_table(out).to_pylist()
        for query, answer in zip(QUERIES, answers, strict=True):
            expected = by_rdkit(molecules, query)
            assert answer["graphs"] == sorted({row for row, _ in expected}), query
            found = [tuple(it["target_nodes"]) for it in rows if it["query"] == query]
            ids = [tuple(f"{row}:{atom}" for atom in atoms) for row, atoms in expected]
            assert Counter(found) == Counter(ids), query


def test_delaneys_molecules(dataset):
    path = dataset("molecules/delaney-processed.csv")
    frame = pd.read_csv(path)
    molecules, queries = (
        list(map(Chem.MolFromSmiles, frame.smiles)),
        [*QUERIES, *frame.smiles[::50]],
    )
    for query, answer in zip(queries, hgnn_dist.match(path, queries), strict=True):
        expected = by_rdkit(molecules, query)
        names = {frame["Compound ID"][row].strip() for row, _ in expected}
        assert (answer["count"], set(answer["graphs"])) == (len(expected), names), query
