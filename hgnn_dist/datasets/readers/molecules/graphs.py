"""Build a collection with a member graph for each molecule."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.columns import named_columns
from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.datasets.readers.molecules.structure import (
    Structure,
    import_rdkit,
    parse,
    structure_of,
)
from hgnn_dist.datasets.readers.names import infer_integers, prefix_ids, read_names
from hgnn_dist.datasets.readers.table import Table, first_true, is_text, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import ColumnUse, Graph

SMILES_ROLE = "smiles"
PLACES_SHOWN = 10


def is_molecular(graph: Graph) -> bool:
    return any(column.use == SMILES_ROLE for column in graph.columns)


def from_smiles(table: Table) -> Graph:
    """Convert a table with the column SMILES_ROLE, and perhaps the names as "graph"."""
    chem, cells = import_rdkit(table.path), table.columns[SMILES_ROLE]
    if not len(cells):
        raise InputError(f"{table.path}: has no molecules.")
    if not is_text(cells):
        raise InputError(f"{table.path}: column {table.name(SMILES_ROLE)!r} should hold text.")
    from rdkit.rdBase import BlockLogs

    strings = pc.utf8_trim_whitespace(cells).to_pylist()
    with BlockLogs():
        structure = structure_of(chem, (parse(chem, it) for it in strings), from_smiles=True)
        if not structure.sizes.any():
            others = " Nor is any other." if len(strings) > 1 else ""
            raise InputError(f"{table.where(0)}: {_fault(chem, strings[0])}.{others}")
    names, table = _names(table, structure.sizes > 0)
    if skipped := np.flatnonzero(structure.sizes == 0).tolist():
        places = [table.place(row).rpartition(" ")[2] for row in skipped]
        table = table.noting(
            f"Molecules of {table.path.name} skipped, as RDKit cannot read them: {len(skipped):,}, "
            f"in {'row' if table.lines is None else 'line'}{'s' * (len(skipped) > 1)} "
            f"{format_names(places, PLACES_SHOWN)}."
        )
    return _collection(structure, names, table.notes, table.uses())


def from_string(smiles: str, origin: str) -> Graph:
    """Convert one SMILES, which messages call `origin`."""
    chem = import_rdkit(origin)
    from rdkit.rdBase import BlockLogs

    with BlockLogs():
        if (molecule := parse(chem, smiles)) is None:
            raise InputError(f"{origin}: {_fault(chem, smiles)}.")
    return from_rdkit(molecule, DataConfig())


def from_rdkit(given: Any, data: DataConfig) -> Graph:
    """Convert an RDKit molecule, or a list of them in which any None is skipped."""
    molecules = given if isinstance(given, list | tuple) else [given]
    origin = "the RDKit molecules" if molecules is given else "the RDKit molecule"
    chem = import_rdkit(origin)
    refuse_column_keys(origin, data)
    for molecule in molecules:
        if not isinstance(molecule, chem.Mol | None):
            raise InputError(f"{origin}: expected a Mol, not {type(molecule).__name__}.")
        if molecule is not None and molecule.HasQuery() and _has_conditions(molecule):
            raise InputError(
                f"{origin}: has query atoms or bonds, as SMARTS gives, and those are not read. "
                "Use Chem.MolFromSmiles, or a networkx graph with labels such as N|O."
            )
    structure = structure_of(chem, molecules, from_smiles=False)
    skipped = [str(row) for row in np.flatnonzero(structure.sizes == 0)]
    notes = [f"Molecules skipped, as None or empty, at {format_names(skipped, PLACES_SHOWN)}."]
    uses = (ColumnUse(origin, SMILES_ROLE, SMILES_ROLE),)
    return _collection(structure, pa.array(range(len(molecules))), notes * bool(skipped), uses)


def refuse_column_keys(origin: Path | str, data: DataConfig, allowed: Sequence[str] = ()) -> None:
    if keys := {*named_columns(data.columns)} - {*allowed}:
        raise InputError(
            f"{origin}: is read as molecules, which have no use for data.columns.{min(keys)}. "
            "Leave it out."
        )


def as_one_molecule(graph: Graph) -> Graph:
    """Give the atoms of a lone molecule RDKit's indices as their ids."""
    return replace(graph, ids=pa.array(range(graph.num_nodes)), graphs=None)


def _has_conditions(molecule: Any) -> bool:
    bonds = (bond for bond in molecule.GetBonds() if bond.GetSmarts() != "~")
    return any(it.HasQuery() for it in (*molecule.GetAtoms(), *bonds))


def _collection(
    structure: Structure, names: pa.Array, notes: Sequence[str], uses: tuple[ColumnUse, ...]
) -> Graph:
    sizes, (labels, classes), bonds = structure
    member = np.repeat(np.arange(len(sizes)), sizes)
    graphs, atoms = names.take(member), np.arange(len(member)) - (sizes.cumsum() - sizes)[member]
    fields = {"labels": labels, "classes": classes, "graphs": graphs, "columns": uses}
    return Graph.from_arcs(prefix_ids(graphs, pa.array(atoms)), bonds, notes=(*notes,), **fields)


def _names(table: Table, kept: np.ndarray) -> tuple[pa.Array, Table]:
    """Return each row's name, or its number unless all rows in the mask `kept` have their own."""
    numbers = pa.array(np.arange(len(table)))
    if "graph" not in table.columns:
        return numbers, table
    names = pc.if_else(kept, read_names(table, "graph", blanks=True), None)
    names = infer_integers(table, names)
    codes = names.dictionary_encode().indices.fill_null(-1).to_numpy()
    if (row := first_true(kept & (codes != kept.cumsum() - 1))) is None:
        return names, table
    name = names[row].as_py()
    fault = "has no name" if name is None else f"repeats the name {quote(name)}"
    if "graph" in table.chosen:
        raise InputError(f"{table.where(row)}: {fault}. Each molecule needs its own.")
    note = f"Molecules are named by their row, from 0, since {table.place(row)} {fault}."
    return numbers, table.recast("graph", "").noting(*[note] * (len(table) > 1))


def _fault(chem: Any, smiles: str | None) -> str:
    """Say why RDKit cannot read a SMILES."""
    molecule = chem.MolFromSmiles(smiles, sanitize=False) if smiles and smiles.isascii() else None
    problems = () if molecule is None else chem.DetectChemistryProblems(molecule)
    reason = f" ({' '.join(problems[0].Message().split())})" if problems else ""
    return f"{quote(smiles or '')} is not a SMILES that RDKit can read{reason}"
