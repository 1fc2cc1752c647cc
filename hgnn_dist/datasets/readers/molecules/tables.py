"""Find the molecules and their names in a table, or in a file with a SMILES on each line."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from hgnn_dist.config.schema import NO_COLUMN, DataConfig
from hgnn_dist.datasets.readers import delimited
from hgnn_dist.datasets.readers.columns import Roles, named_columns
from hgnn_dist.datasets.readers.ends import find_ends, is_parent
from hgnn_dist.datasets.readers.files import first_lines, reading
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.header import Selection, format_names, position
from hgnn_dist.datasets.readers.lines import Lines, read_lines, read_top
from hgnn_dist.datasets.readers.molecules.graphs import SMILES_ROLE, from_smiles, refuse_column_keys
from hgnn_dist.datasets.readers.opened import OpenTable, open_file, open_text
from hgnn_dist.datasets.readers.parquet import is_parquet, parquet_header
from hgnn_dist.datasets.readers.table import Table, concat_chunks
from hgnn_dist.datasets.smiles import SMILES
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

# Column names, the likelier first.
SMILES_NAMES = (r"#? ?smiles", r"(\w+[ _.-]?)?smiles", r"smiles(_\w+| ?\(\w+\))")
OF_WHAT = r"(mol(ecule)?|compound|cmpd|drug(bank)?|ligand|chembl|zinc|pubchem|catalog)[ _.-]?"
NAME_NAMES = (rf"({OF_WHAT}){{0,2}}c?id|identifier|idnumber", rf"({OF_WHAT})?name|title|graph")
NAME_KEYS = ("graph", "id")
OTHER_KEYS = {"src", "dst", "names", "parent", "levels"}  # say that a table is another graph
# A name runs to the next tab or the line's end. Where a comma or semicolon leads it, to the next.
LINE = (
    r'^\s*"?(?P<smiles>[^\s,;"]*(?: \|[^|]*\|)?)"?'
    r'(?:[,;]\s*(?P<cell>"[^"]*"|[^,;]*)|\s*(?P<rest>[^\t]*))'
)


class FoundRoles(Roles):
    """Roles whose columns have all been found already."""

    def select(self, path: Path, header: Sequence[str]) -> Selection:
        return dict(self.found), ()


def names_molecules(header: Sequence[str], data: DataConfig) -> bool:
    """Tell whether a header is of molecules. Edges and parents may carry a SMILES too."""
    if data.bipartite is True or OTHER_KEYS & {*named_columns(data.columns)}:
        return False
    return _has_smiles(header) and not (find_ends(header) or any(map(is_parent, header)))


def holds_molecules(path: Path, data: DataConfig) -> bool:
    """Tell whether a file is a table of molecules."""
    if is_parquet(path):
        with reading(path, "Parquet"):
            return names_molecules(parquet_header(path), data)
    start = " ".join(first_lines(path)).lower()
    if "smiles" not in start or "\0" in start:
        return False
    return _header_in(read_top(path), data) is not None


def read_molecules(files: Files, data: DataConfig) -> Graph:
    """Read a table of molecules, or a file that has a SMILES and perhaps a name on each line."""
    path = files["molecules"]
    if is_parquet(path):
        return read_table(open_file(path, bool), data)
    top = read_top(path)
    if not (header := _header_in(top, data)):
        return _read_lines(read_lines(path), data)
    table = open_text(top, *header)
    unquoted = header[1] == " " and len(table.header) == 2  # so a name may hold spaces
    if unquoted and _find(table.header, SMILES_NAMES) == 0 and not named_columns(data.columns):
        named = _find(table.header, NAME_NAMES) is not None
        return _read_lines(read_lines(path)[header[0] + 1 :], data, named)
    return read_table(table, data)


def read_table(table: OpenTable, data: DataConfig) -> Graph:
    """Read a table for whose header `names_molecules` is true."""
    refuse_column_keys(table.path, data, NAME_KEYS)
    key = next((key for key in NAME_KEYS if getattr(data.columns, key)), NAME_KEYS[0])
    given, name = getattr(data.columns, key), _find(table.header, NAME_NAMES)
    if given:
        name = position(table.path, table.header, given)
        if name is None and given != NO_COLUMN:
            raise InputError(
                f"{table.path}: has no column {given!r} for data.columns.{key}; its columns are "
                f"{format_names(table.header, 30)}."
            )
    found = {SMILES_ROLE: _find(table.header, SMILES_NAMES), "graph": name}
    columns = tuple((role, at) for role, at in found.items() if at is not None)
    return from_smiles(concat_chunks(table.read(FoundRoles({"graph": given}, (), found=columns))))


def _read_lines(lines: Lines, data: DataConfig, named: bool = True) -> Graph:
    by_row = data.columns.graph == NO_COLUMN or data.columns.id == NO_COLUMN
    refuse_column_keys(lines.path, data)
    smiles, cell, rest = pc.extract_regex(lines.text, LINE).flatten()
    names = pc.utf8_trim(pc.if_else(pc.equal(cell, ""), rest, cell), ' "')
    table = Table(lines.path, {SMILES_ROLE: smiles}, lines.numbers, header=(("1", SMILES_ROLE),))
    if named and not by_row and pc.any(pc.not_equal(names, "")).as_py():
        header = (*table.header, ("2", "graph"))
        table = replace(table, columns=table.columns | {"graph": names}, header=header)
    return from_smiles(table)


def _find(header: Sequence[str], patterns: Sequence[str]) -> int | None:
    names = [name.strip().lower() for name in header]
    found = (i for it in patterns for i, name in enumerate(names) if re.fullmatch(it, name))
    return next(found, None)


def _header_in(top: Lines, data: DataConfig) -> tuple[int, str] | None:
    """Return the position and the separator of a header of molecules, if there is one.

    "smiles" is also a word, in a title or as a node of an edge list, so the rows must bear it out.
    """
    best, start = None, 0
    while found := delimited.find_header(top[start:], _has_smiles):
        row, separator = start + found[0], found[1]
        header, start = delimited.header_at(top, row, separator), row + 1
        at = _find(header, SMILES_NAMES) or 0
        rows = [delimited.split_line(line, separator) for line in top.head()[start:]]
        likely = sum(bool(SMILES.fullmatch("".join(it[at : at + 1]))) for it in rows)
        if likely and (row == 0 or 2 * likely >= len(rows)):
            best = row, separator
            break
        if row == 0 and (len(header) == 1 or not rows or _find(header, NAME_NAMES) is not None):
            best = row, separator  # of no rows or of faulty ones, unless a header follows
    return best if best and names_molecules(delimited.header_at(top, *best), data) else None


def _has_smiles(header: Sequence[str]) -> bool:
    return _find(header, SMILES_NAMES) is not None


FORMAT = Format(
    name="a file of SMILES",
    expected="one NAME.smi",
    read=read_molecules,
    required={"molecules": r".+\.(smi|smiles)(\.gz)?"},
    has_columns=True,
)
