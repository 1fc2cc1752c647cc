"""How like an item each candidate's relatives are, and the edges between the candidates."""

import math

import numpy as np

from hgnn_dist.jit import compiled

LINKS = 2  # the most parents through which a candidate exchanges messages
SUMMARIES, SHAPES = 8, 5  # the signals for each measure, and those of the hierarchy alone


@compiled
def _summarise(nodes: np.ndarray, similar: np.ndarray, seen: np.ndarray, out: np.ndarray) -> int:
    """Count the nodes seen, and put their two best similarities and the sum in [3, measures]."""
    count = 0
    for node in nodes:
        if seen[node]:
            count += 1
            for k in range(len(similar)):
                value = similar[k, node]
                out[1, k] = max(out[1, k], min(out[0, k], value))
                out[0, k] = max(out[0, k], value)
                out[2, k] += value
    return count


@compiled
def describe(
    candidates: np.ndarray,
    similar: np.ndarray,
    seen: np.ndarray,
    depths: np.ndarray,
    up: np.ndarray,
    parents: np.ndarray,
    down: np.ndarray,
    children: np.ndarray,
    signals: np.ndarray,
    links: np.ndarray,
) -> None:
    """Fill one item's [C, S] signals and its links, from [measures, N] similarities."""
    # The candidates and then their parents, each once, so that a wide family is summarised once.
    listed, width = list(candidates), len(similar)
    for node in candidates:
        for parent in parents[up[node] : up[node + 1]]:
            if parent not in listed:
                listed.append(parent)
    families, counts = np.zeros((len(listed), 3, width), np.float32), np.zeros(len(listed))
    for slot, node in enumerate(listed):
        own = children[down[node] : down[node + 1]]
        counts[slot] = _summarise(own, similar, seen, families[slot])
    for slot, node in enumerate(candidates):
        out, family, count, linked = signals[slot], families[slot], counts[slot], 0
        out[1], out[2], out[4] = count == 0, math.log1p(count) / 2, math.log1p(depths[node]) / 2
        # By measure: itself; its best, second and mean child; its best sibling, parent and
        # grandparent; and all its children together.
        kin = out[SHAPES : SHAPES + SUMMARIES * width].reshape(SUMMARIES, width)
        for k in range(width):
            kin[0, k], kin[1, k], kin[2, k] = similar[k, node], family[0, k], family[1, k]
            kin[3, k] = family[2, k] / max(count, 1)
            kin[7, k] = math.log1p(max(family[2, k], 0)) / 2
        for parent in parents[up[node] : up[node + 1]]:
            at = listed.index(parent)
            out[3], family = max(out[3], math.log(counts[at]) / 2), families[at]
            for k in range(width):
                kin[4, k] = max(kin[4, k], family[1 if family[0, k] == kin[0, k] else 0, k])
                kin[5, k] = max(kin[5, k], similar[k, parent])
                for above in parents[up[parent] : up[parent + 1]]:
                    kin[6, k] = max(kin[6, k], similar[k, above])
            if at < len(candidates) and linked < LINKS:
                links[slot, linked] = at
                linked += 1
