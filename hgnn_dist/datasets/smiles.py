"""The look of a SMILES string, and the labels that atoms and bonds get. None of it needs RDKit."""

import re
from typing import NamedTuple

PREFIX = "smiles:"  # marks a query as a molecule, whatever files exist
ATOM = r"Cl|Br|[BCNOPSFIbcnops*]|\[[^\]\s]+\]"
SMILES = re.compile(rf"({ATOM})({ATOM}|[\d()=#$:~%/\\.<>-])*")
ATOM_LABEL = re.compile(r"(\d{0,9})([A-Z][a-z]{0,2}|\*)([+-]\d{0,9})?(\.*)")
DATIVE = "->"  # stands between the labels of the donor and the acceptor
UNSPECIFIED = "unspecified"  # the bond `~`


class Atom(NamedTuple):
    """What RDKit compares of an atom. As a label it reads like `C`, `13C`, `Cu+2` or `O.`."""

    element: str
    charge: int = 0
    isotope: int = 0
    radicals: int = 0

    def __str__(self) -> str:
        charge = {0: "", 1: "+", -1: "-"}.get(self.charge, f"{self.charge:+}")
        return f"{self.isotope or ''}{self.element}{charge}{'.' * self.radicals}"

    @classmethod
    def of(cls, label: str) -> "Atom":
        """Parse a label. One that is not an atom's is kept whole, as the element."""
        if not (found := ATOM_LABEL.fullmatch(label)):
            return cls(label)
        isotope, element, charge, dots = found.groups("0")
        charge += "1" * (charge in "+-")
        return cls(element, int(charge), int(isotope or 0), len(dots))


def atom_admits(query: str, target: str) -> bool:
    """Tell whether RDKit lets a query's atom map to a target's, given their labels."""
    wanted, given = Atom.of(query), Atom.of(target)
    if wanted.element == given.element == "*":
        return not (wanted.isotope and given.isotope) or wanted.isotope == given.isotope
    return all(not mine or mine == theirs for mine, theirs in zip(wanted, given, strict=True))


def bond_admits(query: str, target: str) -> bool:
    """Tell whether RDKit lets a query's bond map to a target's, given their labels."""
    if DATIVE in query and DATIVE in target:
        return all(map(atom_admits, query.rsplit(DATIVE, 1), target.rsplit(DATIVE, 1)))
    return query == target or UNSPECIFIED in (query, target)
