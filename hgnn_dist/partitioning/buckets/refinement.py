"""Moving nodes to the partition that holds most of their edges, within the limits on its size."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.keyed import mix
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.partitioning.buckets.columns import Column, make_columns
from hgnn_dist.partitioning.buckets.lists import Level
from hgnn_dist.partitioning.buckets.scratch import Scratch
from hgnn_dist.partitioning.buckets.sums import apportioned
from hgnn_dist.partitioning.streaming import SLACK

ROUNDS = 12  # in each of which every node may move once
WORTHWHILE = 0.002  # the share of the cut that a round must gain, for another to follow
DEARER = 4  # times as many edges are given for balance after each round that has not reached it


class Limits(NamedTuple):
    """For the other nodes and for the training nodes: a partition's mean, fewest and most."""

    means: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, totals: np.ndarray, parts: int) -> "Limits":
        means = totals / parts
        low = np.minimum(np.ceil((1 - SLACK) * means), np.floor(means))
        high = np.maximum(np.floor((1 + SLACK) * means), np.ceil(means))
        return cls(means.clip(min=1), low.astype(np.int64), high.astype(np.int64))

    def excess(self, sizes: np.ndarray) -> float:
        """Return how far the [P, 2] sizes are beyond the limits, in partitions."""
        return float((abs(sizes - sizes.clip(self.low, self.high)) / self.means).sum())


def sizes_of(part: np.ndarray, weights: np.ndarray, parts: int) -> np.ndarray:
    """Return the [P, 2] weights of the partitions."""
    return np.stack([np.bincount(part, it, parts) for it in weights.T], 1).astype(np.int64)


def refine(
    scratch: Scratch, level: Level, coarse: Column, labels: Column, limits: Limits, parts: int
) -> Column:
    """Return the [N] partitions of a level's nodes, given those of the clusters in `labels`.

    Buckets move their nodes at the same time, so each is given a share of every partition's room.
    Only half of the nodes move in a stage, since neighbours would otherwise swap for ever.
    """
    count = level.buckets.total
    found, held = make_columns(scratch, _project, count, level, coarse, labels, parts)
    part, halves, price = found["part"], 1 + (count > 1), 0.0
    for turn in range(2 * ROUNDS):
        gain = cut = 0.0
        for half in range(halves):
            sizes = np.sum(held, 0)
            room = [_shared(limit - sizes, np.array(held)) for limit in (limits.low, limits.high)]
            active = turn, half, halves
            found, results = make_columns(
                scratch, _move, count, level, part, room, limits.means, price, active
            )
            part.files.remove()
            part, held = found["part"], [it[0] for it in results]
            gain, cut = gain + sum(it[1] for it in results), cut + sum(it[2] for it in results) / 2
        if limits.excess(np.sum(held, 0)):
            price = DEARER * max(price, cut / parts, 1)
        elif price:
            price = 0.0
        elif turn + 1 >= ROUNDS or gain <= WORTHWHILE * cut:
            break
    return part


def _shared(change: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Divide a [P, 2] change of sizes among buckets that hold [B, P, 2], by what each can move."""
    return apportioned(change, np.where(change < 0, held, held.sum(1, keepdims=True) - held))


def _project(
    b: int, level: Level, coarse: Column, labels: Column, parts: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    part = coarse[labels[owned := level.buckets.owned(b)]]
    return {"part": part}, sizes_of(part, level.weights[owned], parts)


def _move(
    b: int,
    level: Level,
    part: Column,
    room: list[np.ndarray],
    means: np.ndarray,
    price: float,
    active: tuple[int, int, int],
) -> tuple[dict[str, np.ndarray], tuple[np.ndarray, float, float]]:
    owned, (indptr, neighbours, edges) = level.buckets.owned(b), level.lists(b)
    own, weights = part[owned].astype(np.int32), level.weights[owned]
    theirs, (low, high) = part[neighbours].astype(np.int32), (it[b].copy() for it in room)
    lists = indptr, neighbours - np.int32(owned.start), edges
    gain, cut = sweep(lists, theirs, own, weights, low, high, means, price, True, active)
    return {"part": own.astype(part.empty.dtype)}, (sizes_of(own, weights, len(low)), gain, cut)


@compiled
def sweep(
    lists: tuple[np.ndarray, np.ndarray, np.ndarray],
    theirs: np.ndarray,
    part: np.ndarray,
    weights: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    means: np.ndarray,
    price: float,
    strict: bool,
    active: tuple[int, int, int],
) -> tuple[float, float]:
    """Move each of R nodes in turn, if that gains edges or, at no loss, evens out the sizes.

    Args:
        lists: As `Level.lists` returns them, with the neighbours counted from the first node.
        theirs: The partition of each entry's neighbour. It is not read for one of these R nodes.
        part: [R] partitions, which are updated.
        weights: [R, 2] as in `Level`.
        low, high: [P, 2] the least and the most that each partition should gain. They are updated.
        means: As in `Limits`.
        price: The edges that it is worth to be one mean partition less beyond those limits.
        strict: Whether no move may lead further beyond them.
        active: A seed, and which of how many random shares of the nodes may move.

    Returns:
        The edges gained, and those that led from these nodes to other partitions at their turn.
    """
    (indptr, neighbours, edges), (seed, share, shares) = lists, active
    links, near = np.zeros(len(low)), np.empty(len(low) + 2, np.int64)
    gained = cut = 0.0
    for row in range(len(part)):
        if mix(seed << 32 | row) % shares != share:
            continue
        here, count = part[row], 0
        for at in range(indptr[row], indptr[row + 1]):
            there = part[neighbours[at]] if 0 <= neighbours[at] < len(part) else theirs[at]
            near[count] = there
            count += links[there] == 0
            links[there] += edges[at]
        for kind in range(2 if price else 0):  # the emptiest need not be a neighbour's
            if weights[row, kind] and (high[here, kind] < 0 or low[mix(row) % len(low), kind] > 0):
                near[count], count = high[:, kind].argmax(), count + 1
        best, best_value, best_ease = here, 0.0, 0.0
        for there in near[:count]:
            gain = links[there] - links[here]
            if there == here or (gain < 0 and price == 0):
                continue
            beyond = ease = 0.0
            for kind in range(2):
                weight = weights[row, kind]
                change = _further(low[there, kind], high[there, kind], weight)
                change += _further(low[here, kind], high[here, kind], -weight)
                beyond += change / means[kind]
                ease += weight * (high[there, kind] - weight - high[here, kind]) / means[kind] ** 2
            value = gain - price * beyond
            if not (strict and beyond > 0) and (value, ease) > (best_value, best_ease):
                best, best_value, best_ease = there, value, ease
        gained += links[best] - links[here]
        links[best] = 0
        for there in near[:count]:
            cut += links[there]
            links[there] = 0
        for kind in range(2 if best != here else 0):
            for limit in (low, high):
                limit[here, kind] += weights[row, kind]
                limit[best, kind] -= weights[row, kind]
        part[row] = best
    return gained, cut


@inlined
def _further(low: int, high: int, change: int) -> int:
    """Return how much further `change` is from the range `low` to `high` than 0 is."""
    return max(low - change, change - high, 0) - max(low, -high, 0)
