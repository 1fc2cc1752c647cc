"""Join the arrays that DGL and PyG keep for each type of node or edge into whole columns."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.readers.attributes import MASKS
from hgnn_dist.datasets.readers.table import first_true
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING


class Group(NamedTuple):
    """The R nodes or edges of one type.

    Attributes:
        name: The type, or "" in a graph without types.
        size: R.
        arrays: Attribute -> [R, ...] tensor, array or list.
    """

    name: str
    size: int
    arrays: Mapping[str, Any]

    def array(self, attribute: str) -> np.ndarray | None:
        """Return an attribute, if this type has it. Raises ValueError unless it has R rows."""
        if attribute not in self.arrays:
            return None
        values = to_numpy(self.arrays[attribute])
        if values.shape[:1] != (self.size,):
            raise ValueError(f"has shape {values.shape}, not {self.size:,} rows")
        return values


def to_numpy(values: Any) -> np.ndarray:
    """Convert to NumPy. A tensor is copied only if it is sparse, bfloat16 or not on the CPU."""
    if hasattr(values, "toarray"):
        values = values.toarray()
    if hasattr(values, "detach"):
        values = values.detach().cpu().to_dense()
        values = (values.float() if str(values.dtype) == "torch.bfloat16" else values).numpy()
    return values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)


def to_sparse(values: Any) -> Any:
    """Return a sparse matrix of SciPy or torch as SciPy's, or None for anything else."""
    if hasattr(values, "tocoo"):
        return values
    if "sparse" not in str(getattr(values, "layout", "")) or values.dim() != 2:
        return None
    from scipy.sparse import coo_array  # a slow import that most graphs do not need

    entries = values.detach().cpu().to_sparse_coo().coalesce()
    if entries.dense_dim():
        return None
    return coo_array((to_numpy(entries.values()), entries.indices().numpy()), tuple(values.shape))


def to_arrow(values: np.ndarray) -> pa.Array:
    """Convert [R] values, or an [R, ...] array to R lists."""
    flat, width = pa.array(values.ravel()), values.size // max(len(values), 1)
    return pa.FixedSizeListArray.from_arrays(flat, width) if width > 1 else flat


def attributes_of(groups: Sequence[Group]) -> list[str]:
    return list(dict.fromkeys(name for group in groups for name in group.arrays))


def joined(groups: Sequence[Group], attribute: str, *, lists: bool = False) -> pa.Array:
    """Return an attribute of all the groups, with nulls for those that lack it.

    Raises:
        ValueError: If the arrays do not form one column, or have rows of several values
            although `lists` is false.
    """
    parts = []
    try:
        for group in groups:
            values = group.array(attribute)
            cells = pa.nulls(group.size) if values is None else to_arrow(values)
            parts.append(pa.table({attribute: cells}))
        column = pa.concat_tables(parts, promote_options="permissive")[0].combine_chunks()
    except (pa.ArrowException, OverflowError):
        raise ValueError("holds values of different types or shapes") from None
    if pa.types.is_nested(column.type) and not lists:
        raise ValueError("holds lists or dicts, not single values")
    return column


def side_by_side(blocks: Sequence[tuple[int, Any]], start: int, stop: int) -> np.ndarray:
    """Return some rows of the matrix in which each block has columns of its own, and 0 elsewhere.

    Args:
        blocks: The first row of each [R, F] block, and the block.
        start, stop: The range of rows.
    """
    parts = []
    for first, block in blocks:
        part = np.zeros((stop - start, block.shape[1]), block.dtype)
        rows = block[max(start - first, 0) : max(stop - first, 0)]
        part[max(first - start, 0) :][: rows.shape[0]] = to_numpy(rows)
        parts.append(part)
    return np.hstack(parts)


def sparse_side_by_side(blocks: Sequence[tuple[int, Any]], count: int) -> Any:
    """Return all `count` rows of what `side_by_side` gives, as a SciPy matrix."""
    from scipy.sparse import coo_array, hstack

    parts = [(first, coo_array(block)) for first, block in blocks]
    shifted = [(it.data, (it.row + first, it.col)) for first, it in parts]
    widths = (block.shape[1] for _, block in blocks)
    return hstack([coo_array(it, (count, n)) for it, n in zip(shifted, widths, strict=True)], "csr")


def split_from_masks(origin: Path, group: Group, item: str) -> np.ndarray:
    """Combine a group's train, val and test masks into [R] int8 split codes."""
    split = np.full(group.size, MISSING, np.int8)
    for name in (name for name in MASKS if name in group.arrays):
        mask = to_numpy(group.arrays[name])
        if mask.shape not in ((group.size,), (group.size, 1)) or not np.isin(mask, (0, 1)).all():
            raise InputError(
                f"{origin}: {name} should be one boolean for each {item}, not {mask.dtype} of "
                f"shape {mask.shape}. Of several splits choose one, as with {name}[:, 0]."
            )
        mask = mask.ravel().astype(bool)
        if (i := first_true(mask & (split != MISSING))) is not None:
            which = f"{group.name or item} {i}"
            raise InputError(f"{origin}: {which} is in both {list(MASKS)[split[i]]} and {name}.")
        split[mask] = MASKS[name]
    return split
