"""Prefix sums, sums by group, ranks and scatters over columns."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hgnn_dist.partitioning.buckets.columns import Column, make_column, mapped, on_range, ranges
from hgnn_dist.partitioning.buckets.scratch import Files, Rows, Scratch


def apportioned(amounts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Divide whole [...] amounts among B buckets by their [B, ...] weights."""
    so_far = weights.cumsum(0)
    shares = so_far / np.where(so_far[-1] > 0, so_far[-1], 1)
    return np.diff(np.rint(amounts * shares).astype(np.int64), axis=0, prepend=0)


def offsets(scratch: Scratch, counts: Column) -> Column:
    """Return the [N + 1] sums of the first 0 to N of the [N] counts."""
    slices = ranges(scratch, len(counts))
    sums = scratch.run(on_range, len(slices), slices, _sum, counts)
    return make_column(scratch, _offsets, len(slices), slices, counts, np.cumsum([0, *sums]))


def _sum(at: slice, counts: Column) -> int:
    return int(counts[at].sum())


def _offsets(i: int, slices: list[slice], counts: Column, before: np.ndarray) -> np.ndarray:
    return np.r_[0, counts[slices[i]].cumsum(dtype=np.int64)][int(i > 0) :] + before[i]


def running_sums(
    scratch: Scratch, groups: Column, amounts: Column | None, count: int
) -> tuple[Column, Column]:
    """Sum the amounts of each group's rows. A group may be as large as the whole column.

    Args:
        groups: [N] numbers below `count`.
        amounts: [N] or [N, W] int32. None counts the rows.

    Returns:
        For each row the sum over its group's earlier rows, and the [count] totals.
    """
    totals, replies = _totals(scratch, groups, amounts, count)
    slices = ranges(scratch, len(groups))
    before = make_column(scratch, _sums_before, len(slices), slices, groups, amounts, replies)
    replies.remove()
    return before, totals


def group_sums(scratch: Scratch, groups: Column, amounts: Column, count: int) -> Column:
    """Return only the totals of `running_sums`, which saves a stage."""
    totals, replies = _totals(scratch, groups, amounts, count)
    replies.remove()
    return totals


def _totals(
    scratch: Scratch, groups: Column, amounts: Column | None, count: int
) -> tuple[Column, Files]:
    """Also returns, for each range of rows, the sums of its groups over the earlier ranges."""
    slices, owned = ranges(scratch, len(groups)), ranges(scratch, count)
    requests, replies = scratch.files(len(slices)), scratch.files(len(owned))
    scratch.run(_send_sums, len(slices), slices, groups, amounts, requests, _bounds(owned))
    shape = amounts.empty.shape[1:] if amounts else ()
    totals = make_column(scratch, _add_up, len(owned), owned, shape, requests, replies)
    requests.remove()
    return totals, replies


def _bounds(slices: list[slice]) -> np.ndarray:
    return np.array([0, *(it.stop for it in slices)])


def _by_group(at: slice, groups: Column, amounts: Column | None) -> tuple[np.ndarray, ...]:
    """Return the stable order by group, the groups, their first places in it, and its sums."""
    codes = np.sort(groups[at].astype(np.int64) << 32 | np.arange(at.stop - at.start))
    order, starts = codes & (2**32 - 1), np.flatnonzero(np.diff(codes >> 32, prepend=-1))
    values = amounts[at].take(order, axis=0) if amounts else np.ones(len(order), np.int32)
    sums = np.zeros((len(order) + 1, *values.shape[1:]), np.int32)
    values.cumsum(0, out=sums[1:])
    return order, codes[starts] >> 32, np.r_[starts, len(order)], sums


def _send_sums(
    i: int,
    slices: list[slice],
    groups: Column,
    amounts: Column | None,
    requests: Files,
    bounds: np.ndarray,
) -> None:
    _, present, starts, sums = _by_group(slices[i], groups, amounts)
    rows = {"group": present.astype(np.int32), "sum": np.diff(sums[starts], axis=0)}
    requests.send(i, rows, present, bounds)


def _add_up(
    i: int, owned: list[slice], shape: tuple[int, ...], requests: Files, replies: Files
) -> np.ndarray:
    totals = np.zeros((owned[i].stop - owned[i].start, *shape), np.int32)

    def answers() -> Iterator[Rows]:
        for rows in requests.each(i):
            before = totals[at := rows["group"] - owned[i].start]
            totals[at] = before + rows["sum"]
            yield {"before": before}

    replies.write_each(i, answers())
    return totals


def _sums_before(
    i: int, slices: list[slice], groups: Column, amounts: Column | None, replies: Files
) -> np.ndarray:
    order, _, starts, sums = _by_group(slices[i], groups, amounts)
    shifts, before = replies.gather(i)["before"] - sums[starts[:-1]], np.empty_like(sums[:-1])
    before[order] = sums[:-1] + shifts.repeat(np.diff(starts), axis=0)
    return before


def ranks(scratch: Scratch, groups: Column, count: int) -> tuple[Column, Column]:
    """Return each row's place in the stable order by group, and the [count + 1] groups' bounds."""
    before, totals = running_sums(scratch, groups, None, count)
    bounds = offsets(scratch, totals)
    return mapped(scratch, _rank, len(groups), groups, before, bounds), bounds


def _rank(at: slice, groups: Column, before: Column, bounds: Column) -> np.ndarray:
    return np.asarray(bounds[groups[at]] + before[at], np.int32)


def scatter(
    scratch: Scratch, size: int, fill: np.generic, task: Callable[..., Any], count: int, *rest: Any
) -> Column:
    """Return `size` rows of `fill`, but for the (rows, values) that each `task(i, *rest)` gives."""
    owned, sent = ranges(scratch, size), scratch.files(count)
    scratch.run(_send_values, count, sent, _bounds(owned), task, rest)
    scattered = make_column(scratch, _place_values, len(owned), owned, sent, fill)
    sent.remove()
    return scattered


def _send_values(
    i: int, sent: Files, bounds: np.ndarray, task: Callable[..., Any], arguments: tuple[Any, ...]
) -> None:
    rows, values = task(i, *arguments)
    sent.send(i, {"row": rows, "value": values}, rows, bounds)


def _place_values(i: int, owned: list[slice], sent: Files, fill: np.generic) -> np.ndarray:
    values = np.full(owned[i].stop - owned[i].start, fill)
    for rows in sent.each(i):
        values[rows["row"] - owned[i].start] = rows["value"]
    return values


def inverted(scratch: Scratch, permutation: Column) -> Column:
    slices = ranges(scratch, len(permutation))
    return scatter(
        scratch, len(permutation), np.int32(0), on_range, len(slices), slices, _turned, permutation
    )


def _turned(at: slice, permutation: Column) -> tuple[np.ndarray, np.ndarray]:
    return permutation[at], np.arange(at.start, at.stop, dtype=np.int32)
