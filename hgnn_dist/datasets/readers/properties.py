"""Read the named attributes of a graph's nodes or edges like the columns of a table.

Graph objects carry attributes for many purposes. So one that would be a weight, a time, a type or
the like only by its name is ignored with a note if its values do not fit, and is never an error.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import ColumnsConfig
from hgnn_dist.datasets.readers.attributes import DIRECTIONS, read_arcs
from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.feature_roles import is_feature
from hgnn_dist.datasets.readers.table import Table, is_text, matches
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs

Aliases = Mapping[str, tuple[str, ...]]  # role -> a library's or a format's own names for it
ONLY_IN_TABLES = ("src_type", "dst_type", "parent")


def select(
    origin: Path, roles: Roles, attributes: Iterable[str], aliases: Aliases
) -> tuple[Table, dict[str, str]]:
    """Give attributes their roles. Returns a table without cells, and role -> attribute."""
    names, roles = list(attributes), roles.for_attributes()
    given = {role: name for role, name in roles.given.items() if role not in ONLY_IN_TABLES}
    found = {
        role: names.index(alias)
        for role, usual in aliases.items()
        if given.get(role) == "" and role not in map(str.lower, names)
        for alias in reversed(usual)
        if alias in names
    }
    roles = replace(roles, given=given, found=tuple(found.items()))
    selected, notes = roles.select(origin, names)
    table = Table(origin, {}, notes=notes, **roles.describe(names, selected))
    return table, {role: names[i] for role, i in selected.items()}


def is_guess(role: str, name: str, columns: ColumnsConfig) -> bool:
    """Tell whether an attribute of nodes is their type or text only because of its name."""
    if role == "type":
        return not columns.type
    named = (*columns.features, *columns.text, *columns.categories)
    return is_feature(role) and name.lower() == "text" and "text" not in map(str.lower, named)


def ignoring(table: Table, role: str, reason: str) -> Table:
    note = f"Attribute {table.name(role)} of {table.path.name} ignored: {reason}."
    return table.recast(role, "").noting(note)


def with_column(table: Table, role: str, cells: Callable[[], pa.Array], *, needed: bool) -> Table:
    """Add a column. `cells` raises ValueError, with a reason, if the values cannot form one."""
    try:
        return replace(table, columns=table.columns | {role: cells()})
    except ValueError as error:
        if needed or role in table.chosen:
            raise InputError(f"{table.path}: {table.name(role)!r} {error}.") from None
        return ignoring(table, role, f"it {error}")


def arcs_from_attributes(
    origin: Path,
    ends: np.ndarray,
    attributes: Iterable[str],
    cells: Callable[[str, str], pa.Array],
    columns: ColumnsConfig,
    aliases: Aliases,
) -> tuple[Arcs, Table]:
    """Attach labels, weights, times and splits to edges, as `read_arcs` does.

    Args:
        origin: The edges' name in messages.
        ends: [A, 2] the node numbers of each edge's source and destination.
        attributes: The names of the edges' attributes.
        cells: Returns the [A] values for a role and an attribute's name, as for `with_column`.
        columns: The user's names for the attributes.
        aliases: Further usual names.
    """
    table, names = select(origin, Roles.for_edges(columns), attributes, aliases)
    for role, name in names.items():
        needed = role == name.lower() == "label"
        table = with_column(table, role, lambda: cells(role, name), needed=needed)  # noqa: B023
    kinds = table.columns.get("direction")
    if kinds is not None and is_text(kinds) and matches(kinds, DIRECTIONS).all():
        table = ignoring(table, "direction", "the graph itself says whether it is directed")
    with suppress(InputError):
        return read_arcs(table, ends)
    for role, values in table.columns.items():
        if role not in table.chosen and names[role].lower() != "label":
            try:
                read_arcs(replace(table, columns={role: values}), ends)
            except InputError as error:
                fault = str(error).removeprefix(str(origin)).split(". ")[0]
                table = ignoring(table, role, fault.strip(",:. "))
    return read_arcs(table, ends)


def refuse_node_attributes(origin: Path, columns: ColumnsConfig) -> None:
    """Raise if a `data.columns` key names an attribute of nodes. For formats that have none."""
    select(Path(f"{origin}'s nodes"), Roles.for_nodes(columns), (), {})
