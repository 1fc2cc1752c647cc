"""A hierarchy kept as a table with a column for each level, or with a column of paths."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import NO_COLUMN, DataConfig
from hgnn_dist.datasets.readers.build import graph_from_edges, with_sides
from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.ends import find_ends, is_parent
from hgnn_dist.datasets.readers.header import format_names, position
from hgnn_dist.datasets.readers.hierarchies import breadcrumbs, level_names
from hgnn_dist.datasets.readers.hierarchies.items import graph_of_rows
from hgnn_dist.datasets.readers.hierarchies.level_cells import blanks, level_text, paths_of_levels
from hgnn_dist.datasets.readers.hierarchies.tree import Paths
from hgnn_dist.datasets.readers.names import all_match
from hgnn_dist.datasets.readers.opened import OpenTable
from hgnn_dist.datasets.readers.table import LISTS, NUMERAL, Table, concat_chunks, is_text
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph


def names_levels(header: list[str], data: DataConfig) -> bool:
    """Tell whether a header is that of such a table."""
    columns = data.columns
    if columns.levels:
        names = {name.strip().lower() for name in header}
        given = {name.strip().lower() for name in columns.levels}
        return columns.levels != (NO_COLUMN,) and not names.isdisjoint(given)
    if columns.src or columns.dst or columns.parent not in ("", NO_COLUMN):
        return False
    levels = level_names.find_levels(header)
    others = [name for i, name in enumerate(header) if i not in levels]
    has_parent = not columns.parent and any(map(is_parent, others))
    return bool(levels) and not (has_parent or find_ends(others) or data.bipartite is True)


def read_levels(table: OpenTable, data: DataConfig) -> Graph:
    """Read a table whose header `names_levels` accepts. Its rows may yet show it to be edges."""
    chosen = data.columns.levels
    levels = _chosen_levels(table, chosen) if chosen else level_names.find_levels(table.header)
    roles = [f"level {i + 1}" for i in range(len(levels))] if len(levels) > 1 else ["path"]
    rows = concat_chunks(table.read(_roles(table, dict(zip(roles, levels, strict=True)), data)))
    if not len(rows):
        raise InputError(f"{table.path}: has no rows, so the hierarchy is empty.")
    if not chosen and len(table.header) == 2 and _are_numbers(rows):
        return _as_edges(table, levels, data)
    if len(levels) > 1:
        paths = paths_of_levels(rows, roles, data.missing_ids)
    elif (found := _paths_of_column(rows, data)) is not None:
        paths = found
    else:
        return _as_edges(table, levels, data)
    if not chosen:
        names = format_names([table.header[i] for i in levels])
        rows = rows.noting(f"Hierarchy read from {names}. data.columns.levels chooses others.")
    return graph_of_rows(rows, paths, data.columns)


def _chosen_levels(table: OpenTable, names: tuple[str, ...]) -> list[int]:
    levels: list[int] = []
    for name in names:
        if (i := position(table.path, table.header, name)) is None or i in levels:
            fault = "has no column" if i is None else "cannot have two levels in the column"
            raise InputError(
                f"{table.path}: {fault} {name!r}; its columns are "
                f"{format_names(table.header, 30)}. Correct data.columns.levels."
            )
        levels.append(i)
    return levels


def _roles(table: OpenTable, levels: dict[str, int], data: DataConfig) -> Roles:
    """Return the roles of a table of nodes, with the levels, and an id and a name if it has any."""
    columns, found = data.columns, dict(levels)
    given = {role: name for role, name in Roles.for_nodes(columns).given.items() if role != "graph"}
    named = [*given.values(), *columns.text, *columns.features, *columns.categories]
    taken = [
        i for name in named if name and (i := position(table.path, table.header, name)) is not None
    ]
    if given["id"] in ("", NO_COLUMN):
        del given["id"]
    wanted = {"id": level_names.IDS} if not columns.id else {}
    wanted |= {"name": level_names.NAMES} if columns.id != NO_COLUMN else {}
    for role, patterns in wanted.items():
        if (
            i := level_names.find_column(table.header, patterns, [*taken, *found.values()])
        ) is not None:
            found[role] = i
    given = dict.fromkeys(found, "") | given
    return Roles(given, tuple(levels), columns, found=tuple(found.items()))


def _paths_of_column(rows: Table, data: DataConfig) -> Paths | None:
    """Split the column "path". Return None if it was only guessed, and holds single names."""
    cells, chosen = rows.columns["path"], bool(data.columns.levels)
    if isinstance(cells.type, LISTS):
        return breadcrumbs.from_lists(cells)
    if not (chosen or is_text(cells)):
        return None
    cells = level_text(rows, "path")
    cells = pc.if_else(blanks(cells, data.missing_ids), pa.scalar(None, cells.type), cells)
    certain = chosen or re.fullmatch(breadcrumbs.PATH_HEADER, rows.name("path"))
    mark = breadcrumbs.find_mark(cells, share=0 if certain else 0.5)
    return breadcrumbs.split_paths(cells, mark or ">") if mark or chosen else None


def _are_numbers(rows: Table) -> bool:
    return rows.lines is not None and all(all_match(it, NUMERAL) for it in rows.columns.values())


def _as_edges(table: OpenTable, levels: list[int], data: DataConfig) -> Graph:
    """Read two columns as the ends of edges. With more, the error asks which are the ends."""
    found = (("src", 0), ("dst", 1)) if len(table.header) == 2 else ()
    edges = concat_chunks(table.read(replace(Roles.for_edges(data.columns), found=found)))
    key = f"data.columns.levels=[{','.join(table.header[i] for i in levels)}]"
    edges = edges.noting(
        f"{table.path.name} read as edges, under the header {format_names(table.header)}. "
        f"If it holds levels, set {key}."
    )
    return with_sides(graph_from_edges(edges, data), edges, data)
