"""Turn the cells of level columns into paths, deciding what each blank means."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.ends import bare
from hgnn_dist.datasets.readers.hierarchies.level_names import RANKS
from hgnn_dist.datasets.readers.hierarchies.tree import Paths
from hgnn_dist.datasets.readers.names import WHOLE_FLOAT, all_match, read_names
from hgnn_dist.datasets.readers.numbers import is_missing
from hgnn_dist.datasets.readers.table import Table, first_true, quote
from hgnn_dist.errors import InputError


def paths_of_levels(table: Table, roles: list[str], no_name: tuple[str, ...]) -> Paths:
    """Read a path from each row.

    Args:
        table: R rows.
        roles: Its L level columns, from the top down.
        no_name: The cells that stand for a blank. If none is given, NA, NULL and their like.
    """
    names = pa.concat_arrays([level_text(table, role) for role in roles])
    # [R, L] positions in `names`.
    cells = np.arange(len(names)).reshape(len(roles), -1).T
    missing = blanks(names, no_name)
    filled, spelled = ~missing[cells], (missing & names.is_valid().to_numpy(False))[cells]
    ranks = all(bare(table.name(role)) in RANKS.split() for role in roles)
    notes = []
    if not no_name and (i := first_true(spelled.ravel())) is not None:
        if not ranks and (row := first_true(spelled[:, 0] & filled.any(axis=1))) is not None:
            word = names[row].as_py()
            raise InputError(
                f"{table.where(row)}: {table.name(roles[0])} {quote(word)} may be a name or a "
                f"blank. Set data.missing_ids=none if a name, or data.missing_ids={word} if blank."
            )
        notes.append(
            f"Cells such as {quote(names[cells.ravel()[i]].as_py())} read as blank: "
            f"{spelled.sum():,}. If they are names, set data.missing_ids=none."
        )
    indent = filled.argmax(axis=1)
    if (row := first_true(indent > 0)) is not None:
        tops = names.take(np.flatnonzero(filled[:, 0]))
        if filled[0, 0] and not pc.equal(tops[1:], tops[:-1]).true_count:
            # An item with no level at all is then under the row above as well.
            indent[~filled.any(axis=1)] = len(roles)
            written = np.arange(len(roles)) >= indent[:, None]
            source = np.maximum.accumulate(written * np.arange(len(table))[:, None])
            cells = np.take_along_axis(cells, source, axis=0)
            filled = ~missing[cells]
            notes.append("Blank cells to the left of a name read as repeating the row above.")
        elif not ranks:
            raise InputError(
                f"{table.where(row)}: {table.name(roles[0])} is blank, which may mean the same as "
                "above, or unknown. Fill it in, or leave it out of data.columns.levels."
            )
    gaps = (filled[:, 1:] & ~filled[:, :-1]).any(axis=1)
    if (row := first_true(gaps)) is not None:
        notes.append(
            f"Rows that skip a level: {gaps.sum():,}. "
            "The name after the gap is put under the name before it, if there is one."
        )
    return Paths(names.take(cells[filled]), np.nonzero(filled)[0], notes=tuple(notes))


def level_text(table: Table, role: str) -> pa.Array:
    """Return a column as [R] trimmed strings, with null for a blank."""
    names = pc.utf8_trim_whitespace(read_names(table, role, blanks=True).cast(pa.large_string()))
    return pc.utf8_slice_codeunits(names, 0, -2) if all_match(names, WHOLE_FLOAT) else names


def blanks(names: pa.Array, no_name: tuple[str, ...]) -> np.ndarray:
    """Return a mask of the strings that stand for no name."""
    if not no_name:
        return is_missing(names)
    return pc.is_in(names, pa.array([*no_name, None], names.type)).to_numpy(False)
