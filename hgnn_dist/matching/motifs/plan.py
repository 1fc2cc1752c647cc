"""The order in which a search places a shape's nodes."""

import numpy as np

from hgnn_dist.graph.keyed import scramble
from hgnn_dist.jit import compiled

# A plan has a row for each depth of the search, with these columns.
NODE, ROW = 0, 1  # the shape's node, and its first row of arms
PARENT, ARM = 2, 3  # the depth from whose image it is reached, and by which arm
CLOSES = 4  # whether it has further arcs to itself or to earlier nodes
TWIN = 5  # an earlier depth with the same parent and an equal branch, or 0
BRANCH = 6  # a hash of all that hangs from it
IMAGE, START, COUNT, TRIED, CONFLICTS = 7, 8, 9, 10, 11  # the state of the search
DEPTH = 12  # in the row of a node's number: its depth


@compiled
def plan_from(arms: np.ndarray, size: int, root: int) -> np.ndarray:
    """Order a shape's nodes: those that close a cycle first, then by degree, so leaves are last."""
    plan = np.zeros((size, DEPTH + 1), np.int64)
    first, degree, joined = (
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
    )
    for row in range(len(arms) - 1, -1, -1):
        first[arms[row, 0]] = row
        degree[arms[row, 0]] += 1
    placed, node = 0, root
    for depth in range(size):
        best = -1
        for row in range(len(arms) if depth else 0):
            near, far = arms[row, 0], arms[row, 2]
            score = (joined[far] << 32) + (degree[far] << 8) + size - plan[near, DEPTH]
            if placed >> near & 1 and not placed >> far & 1 and score > best:
                best, node = score, far
                plan[depth, PARENT], plan[depth, ARM] = plan[near, DEPTH], arms[row, 1]
        plan[depth, NODE], plan[depth, ROW], plan[node, DEPTH] = node, first[node], depth
        placed |= 1 << node
        for row in range(first[node], first[node] + degree[node]):
            joined[arms[row, 2]] += 1  # its arms to the nodes placed so far
        plan[depth, CLOSES] = joined[node] > 1
    for depth in range(1, size):
        joined[plan[depth, NODE]] -= 1
        joined[plan[plan[depth, PARENT], NODE]] -= 1
    for depth in range(size - 1, 0, -1):
        # A node with an arc outside the search's tree is like no other.
        own = -depth if joined[plan[depth, NODE]] else plan[depth, ARM]
        plan[depth, BRANCH] = scramble(plan[depth, BRANCH] + scramble(own))
        plan[plan[depth, PARENT], BRANCH] += plan[depth, BRANCH]
    for depth in range(size):
        for other in range(1, depth):
            siblings = plan[other, PARENT] == plan[depth, PARENT]
            if siblings and plan[other, BRANCH] == plan[depth, BRANCH]:
                plan[depth, TWIN] = other
    return plan
