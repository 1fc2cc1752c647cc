"""The short names of a scene's nodes, and the branches that colour a tree."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.plots.layout import subtree_sizes
from hgnn_dist.plots.scene import Scene

SEPARATOR = ": "  # readers put it between a name and its description
LARGEST_BRANCH, MAX_SPLITS = 0.34, 20


def has_descriptions(text: pa.Array) -> bool:
    """Whether most texts are a name and a description. If not, a colon is part of a name."""
    return bool((pc.mean(pc.match_substring(text, SEPARATOR)).as_py() or 0) > 0.5)


def names_of(scene: Scene, nodes: np.ndarray, longest: int) -> list[str]:
    """Return the start of the name of each of a few nodes, or of its id if it has no name."""
    texts, ids = (column.take(nodes).to_pylist() for column in (scene.text, scene.ids))
    if has_descriptions(scene.text):
        texts = [text and text.partition(SEPARATOR)[0] for text in texts]
    names = (text or own or "" for text, own in zip(texts, ids, strict=True))
    return [name if len(name) <= longest else f"{name[: longest - 1]}…" for name in names]


def branches(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Divide a tree into the root's subtrees, and divide again any that holds much of it.

    Returns:
        The [B] branches' top nodes, and [N] each node's branch, or MISSING. A leaf is no branch.
    """
    sizes, is_top = subtree_sizes(parents), parents == 0
    for _ in range(MAX_SPLITS):
        largest = int((sizes * is_top).argmax())
        if not largest or sizes[largest] <= max(LARGEST_BRANCH * len(parents), 10):
            break
        is_top[largest], is_top[parents == largest] = False, True
    is_top &= sizes > 1
    above = np.where(is_top | (parents < 0), np.arange(len(parents)), parents)
    while not np.array_equal(higher := above[above], above):  # each pass doubles the step
        above = higher
    return np.flatnonzero(is_top), np.where(is_top[above], is_top.cumsum()[above] - 1, MISSING)
