"""The state of one branch and bound, kept in arrays so that it can be paused.

Each depth of the search decides one query node: it is mapped, or it is deferred, which declares
all its edges to the mapped nodes missing. A node is open if an edge to a mapped node may still be
present. Its options are then the neighbours of those nodes' images, each with its cost.
"""

from typing import NamedTuple

import numpy as np

from hgnn_dist.matching.exact.node_sets import NodeSets

# The columns of `State.sets`.
MAPPED, OPENED, DEFERRED = range(3)
PIECE = 3  # the nodes that have been mapped since the last jump
BLAMED = 4  # the ends of the edges that are missing between mapped nodes
BOUNDING = 5  # the nodes whose decisions explain the lower bound
CONFLICT = 6  # those that explain why the options tried so far have failed

# The stages of a frame. A node that is not open jumps: it tries every node of the member graph.
JUMP, CHEAPEST, DEARER, DEFER, SPENT = range(5)


def _record(fields: str, dtype: type = np.int64) -> np.dtype:
    return np.dtype([(name, dtype) for name in fields.split()])


# `at` and `stop` bound the options left. `low` and `limit` are the least and the most that one may
# cost. `paid` counts the edges missing between mapped nodes, `top` is the length of the pool in
# use, and `main` is the size of the root's piece once that is closed.
FRAME = _record("node stage at stop low limit paid top main")
# `start` and `stop` bound a node's options. `blind` is the cost of any other image, `low` its least
# cost, and `cut` the depth of its last deferral. A mapped node still `owes` so many missing edges.
SLOT = _record("start stop blind low cut owes", np.int32)
# An option is barred if it was `born` no later than its node's `cut`.
OPTION = _record("image cost born", np.int32)
# `apart` asks for mappings in several pieces. With `once`, a root is left after one mapping, and
# one that is `taken` is skipped. A root is postponed after `patience` steps or, if `sparing`, after
# one mapping, so that the places that tie are not all variants of one.
REGISTERS = _record("budget apart once patience sparing depth work started found")
ROWS = 256


class State(NamedTuple):
    """A search for n query nodes among N, at most D = n + budget + 1 decisions deep.

    Attributes:
        registers: [1] REGISTERS.
        frames, sets, slots: [D] FRAME, [D, 7] and [D, n] SLOT, the state before each decision.
        pool: OPTION, a stack of lists that are each sorted by image.
        images: [n] of the mapped nodes.
        owners: [N] the query node that was last mapped to each target node, by any search.
        roots, postponed: The images to try for the first node, and which of them took too long.
        outside: [1] the nodes that may not be in the root's piece.
        taken: [N] the target nodes of earlier places, which the largest of several pieces avoids.
        floors: [n] edges that a node misses wherever it maps. No two neighbours both have any.
        weights: [n] how often each node has had a part in a failure.
        rows: [ROWS, n + 1] the mappings found, each followed by its number of missing edges.
    """

    registers: np.ndarray
    frames: np.ndarray
    sets: NodeSets
    slots: np.ndarray
    pool: np.ndarray
    images: np.ndarray
    owners: np.ndarray
    roots: np.ndarray
    postponed: np.ndarray
    outside: NodeSets
    taken: np.ndarray
    floors: np.ndarray
    weights: np.ndarray
    rows: np.ndarray

    @classmethod
    def start(
        cls,
        root: int,
        roots: np.ndarray,
        budget: int,
        outside: NodeSets,
        taken: np.ndarray,
        owners: np.ndarray,
        floors: np.ndarray,
        weights: np.ndarray,
    ) -> "State":
        count, registers = len(floors), np.zeros(1, REGISTERS)
        depths = count + budget + 1
        frames, slots = np.zeros(depths, FRAME), np.zeros((depths, count), SLOT)
        registers["budget"], frames["node"], frames["stop"] = budget, root, len(roots)
        sets = NodeSets.empty_sets((depths, CONFLICT + 1), outside.dtype)
        pool, rows = np.empty(1024, OPTION), np.empty((ROWS, count + 1), np.int64)
        images = np.zeros(count, np.int64)
        given = roots, np.zeros(len(roots), bool), outside, taken, floors, weights
        return cls(registers, frames, sets, slots, pool, images, owners, *given, rows)
