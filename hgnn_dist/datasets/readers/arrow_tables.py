"""Read Arrow tables and pandas frames that are already in memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.table import Table, decode_column
from hgnn_dist.errors import InputError
from hgnn_dist.graph.spool import rows_per_chunk

STRICT = ("src", "dst", "id", "label", "graph", "parent")  # where 1 and "1" must not be merged


def with_header(origin: Path, table: Any) -> tuple[Any, list[str]]:
    """Return the table, with any named index as a column, and the names of its columns."""
    if isinstance(table, pa.Table | pa.RecordBatch):
        return table, table.column_names
    if not (hasattr(table, "iloc") and table.ndim == 2):
        raise InputError(
            f"{origin}: should be an Arrow or pandas table, not {type(table).__name__}."
        )
    index_names = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(index_names) if index_names else table
    return table, [str(name) for name in table.columns]


def read_chunks(origin: Path, table: Any, header: list[str], roles: Roles) -> Iterator[Table]:
    """Yield the columns that have a role, a chunk of rows at a time."""
    selected, notes = roles.select(origin, header)
    if isinstance(table, pa.Table | pa.RecordBatch):
        data = pa.table({role: table.column(i) for role, i in selected.items()})
    else:
        data = pa.table(
            {role: _to_arrow(origin, role, table.iloc[:, i]) for role, i in selected.items()}
        )
    step = rows_per_chunk(data.nbytes // 4 // max(len(data), 1))
    for start in range(0, max(len(data), 1), step):
        rows = data.slice(start, step)
        cells = {role: decode_column(rows[role].combine_chunks()) for role in selected}
        yield Table(origin, cells, notes=notes, start=start, **roles.describe(header, selected))


def _to_arrow(origin: Path, role: str, series: Any) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        if role not in STRICT and not role.startswith("feature"):
            return pa.array(series.map(str, na_action="ignore"), pa.string(), from_pandas=True)
        raise InputError(
            f"{origin}: column {series.name!r} mixes types, or holds integers beyond 64 bits. "
            "Convert it, as with astype(str)."
        ) from None
