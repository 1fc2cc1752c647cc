"""Turn molecules into one graph of atoms and bonds, with as few calls to RDKit as will do."""

from collections.abc import Iterable
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.readers.names import Labels, encode_labels
from hgnn_dist.datasets.smiles import DATIVE, Atom
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs

ORDERS = {1.0: "single", 1.5: "aromatic", 2.0: "double", 3.0: "triple", 4.0: "quadruple"}
BATCH = 64  # molecules; taking each step for several at a time is a fifth quicker
MAX_MATRIX_ATOMS = 300  # beyond this, a call for each bond costs less than the matrix


class Structure(NamedTuple):
    """M molecules, whose N atoms are numbered in order.

    Attributes:
        sizes: [M] the number of atoms, which is 0 for a molecule that was skipped.
        atoms: The [N] atoms' labels.
        bonds: Each bond once, with its label.
    """

    sizes: np.ndarray
    atoms: Labels
    bonds: Arcs


def import_rdkit(origin: Path | str) -> Any:
    """Return the module `rdkit.Chem`, which `origin` needs."""
    try:
        from rdkit import Chem
    except ImportError:
        raise InputError(
            f"{origin}: SMILES needs RDKit. Install it with pip install 'hgnn-dist[chem]'."
        ) from None
    return Chem


def parse(chem: Any, smiles: str | None) -> Any:
    """Return RDKit's molecule, or None. RDKit itself would trim letters such as é from the ends."""
    return chem.MolFromSmiles(smiles) if smiles and smiles.isascii() else None


def structure_of(chem: Any, molecules: Iterable[Any], from_smiles: bool) -> Structure:
    """Join RDKit's molecules, skipping any None.

    Args:
        from_smiles: Whether `parse` made them, so that a bond's order tells its type.
    """
    atoms: list[str] = []
    bonds: list[str] = []
    sizes: list[int] = []
    ends = [np.empty((0, 2), np.int64)]
    remaining = iter(molecules)
    while batch := list(islice(remaining, BATCH)):
        labelled = [[] if it is None else _atom_labels(chem, it) for it in batch]
        sizes += map(len, labelled)
        for molecule, labels in zip(batch, labelled, strict=True):
            if labels:
                quick = from_smiles and len(labels) <= MAX_MATRIX_ATOMS
                pairs, kinds = (quick and _by_order(chem, molecule)) or _by_type(molecule, labels)
                ends.append(pairs + len(atoms))
                atoms += labels
                bonds += kinds
    arcs = Arcs(np.concatenate(ends), *encode_labels(pa.array(bonds, pa.string())), oriented=False)
    return Structure(np.array(sizes, np.int64), encode_labels(pa.array(atoms, pa.string())), arcs)


@cache
def _unusual_atom() -> Any:
    """Return a query for the few atoms that have a charge, an isotope or unpaired electrons."""
    from rdkit.Chem import CompositeQueryType, rdqueries

    query = rdqueries.FormalChargeEqualsQueryAtom(0, negate=True)
    for other in (rdqueries.IsotopeEqualsQueryAtom, rdqueries.NumRadicalElectronsEqualsQueryAtom):
        query.ExpandQuery(other(0, negate=True), CompositeQueryType.COMPOSITE_OR)
    return query


@cache
def _symbols(chem: Any) -> list[str]:
    return ["*", *map(chem.GetPeriodicTable().GetElementSymbol, range(1, 119))]


def _atom_labels(chem: Any, molecule: Any) -> list[str]:
    symbols, atom_at = _symbols(chem), molecule.GetAtomWithIdx  # GetAtoms() is twice as slow
    labels = [symbols[atom_at(i).GetAtomicNum()] for i in range(molecule.GetNumAtoms())]
    unusual = molecule.GetAtomsMatchingQuery(_unusual_atom())
    for atom in map(unusual.__getitem__, range(len(unusual))):
        state = atom.GetFormalCharge(), atom.GetIsotope(), atom.GetNumRadicalElectrons()
        labels[atom.GetIdx()] = str(Atom(labels[atom.GetIdx()], *state))
    return labels


def _by_order(chem: Any, molecule: Any) -> tuple[np.ndarray, list[str]] | None:
    """Return the bonds' [B, 2] ends and labels from one call, or None if any is unusual."""
    orders = chem.GetAdjacencyMatrix(molecule, useBO=True)
    src, dst = orders.nonzero()
    if len(src) != 2 * molecule.GetNumBonds():  # a dative bond has one entry, and `~` has none
        return None
    once = src < dst
    src, dst = src[once], dst[once]
    return np.array([src, dst]).T, [ORDERS[order] for order in orders[src, dst].tolist()]


def _by_type(molecule: Any, atoms: list[str]) -> tuple[np.ndarray, list[str]]:
    pairs, labels = [], []
    for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
        u, v, kind = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType().name.lower()
        pairs.append((u, v))
        labels.append(f"{atoms[u]}{DATIVE}{atoms[v]}" if kind == "dative" else kind)
    return np.array(pairs, np.int64).reshape(-1, 2), labels
