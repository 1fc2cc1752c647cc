"""The tasks that turn ids into node numbers. Each id has a bucket, by its hash.

A chunk of edges sends a *request* for each of its distinct ids, so a hub weighs little more than
any node. A request's *slot* is its number within the chunk. Its *tag* is `3 * type + side`, where
the side is 0 for a source, 1 for a destination, and LONE for an end whose row has no other.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.build import in_order_of_numbering
from hgnn_dist.datasets.readers.names import ENDS
from hgnn_dist.datasets.readers.node_types import NO_SUCH_TYPE, has_end_types
from hgnn_dist.graph.id_hashes import hash_ids
from hgnn_dist.partitioning.buckets.chunks import Chunks, Classes
from hgnn_dist.partitioning.buckets.columns import Column
from hgnn_dist.partitioning.buckets.edge_rows import Edges
from hgnn_dist.partitioning.buckets.scratch import Files, Rows, joined, taken

LONE, NO_ID, NO_TYPE = 2, -1, -2


class Hashing(NamedTuple):
    """Ids are compared as this `kind`, and spread over so many `buckets`."""

    kind: pa.DataType
    buckets: int

    def send(self, files: Files, sender: int, rows: Rows) -> None:
        ids = rows["id"].cast(self.kind)
        if self.kind == pa.string():
            hashes = hash_ids(ids) >> 32
        else:  # Fibonacci hashing, which needs no text
            hashes = ids.to_numpy().view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33)
        bounds = np.linspace(0, 2**31, self.buckets + 1).astype(np.int64)
        files.send(sender, rows | {"id": ids}, hashes, bounds)


def distinct(values: Any) -> tuple[np.ndarray, pa.Array]:
    """Return each value's position among the distinct ones, or -1, and those as they appear."""
    encoded = pa.array(values).dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def _distinct_in_blocks(values: pa.Array, block: int) -> tuple[np.ndarray, pa.Array]:
    """Like `distinct`, but a value is listed again in each block that has it.

    Arrow's hash table takes up to 140 bytes for each distinct value. For a whole chunk, that would
    make a task's memory grow with the number of nodes in the graph.
    """
    codes, listed = np.empty(len(values), np.int32), list[pa.Array]()
    for start in range(0, len(values), block):
        own, found = distinct(values[start : start + block])
        codes[start : start + block] = np.where(own < 0, own, own + sum(map(len, listed)))
        listed.append(found)
    return codes, pa.concat_arrays(listed)


def is_first(codes: np.ndarray) -> np.ndarray:
    """Mask the first appearances, given the positions that `distinct` has returned."""
    return np.asarray(np.diff(np.maximum.accumulate(codes), prepend=-1) > 0)


def send_requests(
    i: int,
    edges: Edges,
    types: Classes,
    tagged: bool,
    lone: bool,
    by: Hashing,
    requests: Files,
    block: int,
) -> None:
    """Send a chunk's distinct ends to their buckets, and keep which of them each end is.

    Args:
        types: Those that the ends may have.
        tagged: Whether types or sides matter.
        lone: Whether the end of a row that has no other counts.
        block: How many ends are compared with each other at a time.
    """
    ids, tags = _write_slots(i, edges, types, tagged, lone, by.kind, block)
    pa.default_memory_pool().release_unused()  # which NumPy could not use again
    by.send(requests, i, {"id": ids, "tag": tags, "slot": np.arange(len(ids), dtype=np.int32)})


def _write_slots(
    i: int, edges: Edges, types: Classes, tagged: bool, lone: bool, kind: pa.DataType, block: int
) -> tuple[pa.Array, np.ndarray]:
    """Write the slot of each end, and return the id and the tag of each slot."""
    rows, typed = edges.chunks.read(i, "ids"), has_end_types(edges.head)
    ends = ENDS if typed else in_order_of_numbering(edges.head)
    both = pa.concat_arrays([rows[end].cast(kind) for end in ends])
    whole = np.asarray(pc.and_(*(rows[end].is_valid() for end in ends)))
    in_turn = np.arange(len(both), dtype=np.int32).reshape(2, -1).T
    both = both.take(pa.array(in_turn.ravel(), mask=~(whole | lone).repeat(2)))
    slots, ids = _distinct_in_blocks(both, block)
    tags = np.zeros(len(ids), np.int32)
    if tagged:
        every = np.where(whole[:, None], [ENDS.index(end) for end in ends], LONE)
        if typed:
            table = edges.table(i, rows)
            for side, end in enumerate(ends):
                codes = types.encode(rows[f"{end}_type"])
                table.refuse(whole & (codes < 0), f"{end}_type", NO_SUCH_TYPE)
                every[:, side] += 3 * codes
        keys = pa.array(slots.astype(np.int64) << 32 | every.ravel(), mask=slots < 0)
        slots, keys = _distinct_in_blocks(keys, block)
        ids, tags = ids.take(keys.to_numpy() >> 32), keys.to_numpy().astype(np.int32)
    by_end = dict(zip(ends, slots.reshape(-1, 2).T, strict=True))
    edges.chunks.write(i, "slots", {"whole": whole, **by_end})
    return ids, tags


def gather_requests(b: int, requests: Files) -> tuple[Rows, np.ndarray]:
    """Return what all chunks have asked of a bucket, and the bounds of each chunk's."""
    batches = list(requests.each(b))
    return joined(batches), np.cumsum([0, *(len(it["id"]) for it in batches)])


def cut_up(rows: Rows, bounds: np.ndarray) -> Iterator[Rows]:
    return ({k: it[a:b] for k, it in rows.items()} for a, b in pairwise(bounds))


def discover(b: int, requests: Files, by_side: bool, replies: Files) -> None:
    """Tell each chunk which ids it is the first to name. One on both sides is two nodes."""
    rows, bounds = gather_requests(b, requests)
    codes, (kinds, sides) = distinct(rows["id"])[0], np.divmod(rows["tag"], 3)
    if kinds.any():
        codes = distinct(codes.astype(np.int64) << 32 | kinds)[0]
    first = np.flatnonzero(is_first(codes))
    found = taken(rows, first) | {"type": kinds[first], "twice": np.zeros(len(first), bool)}
    if by_side:
        src, dst = (np.bincount(codes[sides == it], minlength=len(first)) > 0 for it in (0, 1))
        found |= {"type": (dst & ~src).astype(np.int32), "twice": src & dst}
    replies.write_each(b, cut_up(found, first.searchsorted(bounds)))


def list_nodes(i: int, replies: Files, chunks: int, files: Files) -> tuple[Rows, None]:
    """Write the nodes that first appear in a chunk. Tasks beyond `chunks` write their doubles."""
    rows = replies.gather(i % chunks)
    order = rows["slot"].argsort()
    rows = taken(rows, order if i < chunks else order[rows["twice"][order]])
    files.named("ids").write(i, {"id": rows["id"]})
    return {"type": rows["type"] + np.int32(i >= chunks)}, None


def send_nodes(i: int, nodes: Chunks, types: Column | None, by: Hashing, known: Files) -> None:
    at = nodes.at(i)
    rows = np.arange(at.start, at.stop, dtype=np.int32)
    kinds = types[at] if types else np.zeros_like(rows)
    by.send(known, i, {"id": nodes.read(i, "ids")["id"], "type": kinds, "row": rows})


def repeats(b: int, known: Files) -> tuple[list[int], bool]:
    """Return any first row that repeats an id within its type, and whether types share an id."""
    rows = known.gather(b)
    codes, ids = distinct(rows["id"])
    again = ~is_first(distinct(codes.astype(np.int64) << 32 | rows["type"])[0])
    return rows["row"][again][:1].tolist(), len(ids) < len(codes)


def _by_type(nodes: Rows, ids: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Return a code for each of some ids, or NO_ID, and that of each node with its type."""
    codes, known = distinct(nodes["id"])
    found = pc.index_in(ids, known).fill_null(NO_ID).to_numpy().astype(np.int64)
    return found, pa.array(codes.astype(np.int64) << 32 | nodes["type"])


def fitting_types(b: int, known: Files, requests: Files, count: int) -> np.ndarray:
    """Return a [2, count] mask of the types that have all known sources, and all destinations."""
    nodes, rows = known.gather(b), requests.gather(b)
    codes, keys = _by_type(nodes, rows["id"])
    fits = np.zeros((2, count), bool)
    for side in (0, 1):
        wanted = np.unique(codes[(rows["tag"] == side) & (codes != NO_ID)])
        having = np.isin(keys.to_numpy() >> 32, wanted)
        fits[side] = np.bincount(nodes["type"][having], minlength=count) == len(wanted)
    return fits


def resolve(
    b: int, known: Files, requests: Files, kinds: np.ndarray | None, replies: Files
) -> dict[str, Any]:
    """Answer each request with its node, NO_ID or NO_TYPE, and sum up how the nodes are used.

    Args:
        kinds: The type that each tag asks for. With None an id is enough.
    """
    nodes, (rows, bounds) = known.gather(b), gather_requests(b, requests)
    if kinds is None:
        at = pc.index_in(rows["id"], nodes["id"]).fill_null(NO_ID).to_numpy()
    else:
        codes, keys = _by_type(nodes, rows["id"])
        at = pc.index_in(pa.array(codes << 32 | kinds[rows["tag"]]), keys).fill_null(NO_TYPE)
        at = np.where(codes == NO_ID, NO_ID, at.to_numpy())
    numbers = np.append(nodes["row"], np.array([NO_TYPE, NO_ID], np.int32))[at]
    replies.write_each(b, cut_up({"slot": rows["slot"], "node": numbers}, bounds))
    src, dst = np.zeros((2, len(nodes["row"]) + 2), bool)
    src[at[rows["tag"] % 3 == 0]], dst[at[rows["tag"] % 3 == 1]] = True, True
    src, dst = src[:-2], dst[:-2]
    replies.named("destinations").write(b, {"row": nodes["row"][dst]})
    isolated = nodes["row"][~(src | dst)]
    return {
        "types": [
            set(np.flatnonzero(np.bincount(nodes["type"][it])).tolist()) for it in (src, dst)
        ],
        "both": nodes["row"][src & dst][:1].tolist(),
        "isolated": len(isolated),
        "last": isolated[-1:].tolist(),
    }


def destinations(b: int, replies: Files) -> tuple[np.ndarray, np.ndarray]:
    rows = replies.named("destinations").read(b)["row"]
    return rows, np.ones(len(rows), np.int32)
