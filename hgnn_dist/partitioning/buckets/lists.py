"""Neighbour lists in buckets of about equal size, whatever the degrees.

An entry of a list has the code `node << 32 | neighbour << 1`, whose last bit is free for a flag. A
bucket is a range of codes. It has whole lists, but a *hub's* list fills buckets of its own.
"""

from typing import NamedTuple

import numpy as np

from hgnn_dist.partitioning.buckets.columns import Column
from hgnn_dist.partitioning.buckets.scratch import Files

MOST_NODES = 2**31 - 1
LOW_BITS = 2**32 - 1
SAMPLES = 1024  # for each bucket, from which their bounds are chosen; sizes then vary by 3%


def codes_of(nodes: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    return nodes.astype(np.int64) << 32 | neighbours.astype(np.int64) << 1


def ends_of(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (codes >> 32).astype(np.int32), (codes >> 1 & MOST_NODES).astype(np.int32)


def sampled(count: int, size: int, seed: int) -> np.ndarray:
    """Choose those of so many entries that `Buckets.balanced` is to see."""
    rng = np.random.default_rng(seed)
    return rng.integers(max(count, 1), size=rng.binomial(count, min(SAMPLES, size) / size))


class Buckets(NamedTuple):
    """Bucket b has the codes from `cuts[b]` up to `cuts[b + 1]`."""

    cuts: np.ndarray

    @classmethod
    def balanced(cls, samples: list[np.ndarray], nodes: int, size: int, load: int) -> "Buckets":
        """Cut by the codes of `sampled` entries. All nodes together count as `load` more."""
        each = min(SAMPLES, size)
        evenly = np.linspace(0, nodes, load * each // size, False).astype(np.int64) << 32
        codes = np.sort(np.concatenate([*samples, evenly]))
        cuts = codes[each::each]
        owners = cuts >> 32
        lengths = codes.searchsorted(owners + 1 << 32) - codes.searchsorted(owners << 32)
        inside = cuts[lengths > each]
        every = np.r_[0, owners << 32, inside, (inside >> 32) + 1 << 32, nodes << 32]
        return cls(np.unique(every))

    @property
    def total(self) -> int:
        return len(self.cuts) - 1

    def rows(self, b: int) -> slice:
        """Return the nodes of whose lists a bucket has any part."""
        return slice(int(self.cuts[b] >> 32), self.owned(b).stop)

    def owned(self, b: int) -> slice:
        """Return the nodes whose lists start in a bucket: all its `rows`, or none."""
        return slice(*(self.cuts[b : b + 2] + LOW_BITS >> 32).tolist())

    def is_of_hub(self, b: int) -> bool:
        return bool((self.cuts[b : b + 2] & LOW_BITS).any())


class Level(NamedTuple):
    """The graph, or a coarser one whose nodes are clusters of its nodes.

    Attributes:
        buckets: Of its lists.
        files: For each bucket, the "lengths" of its rows, and its "entries".
        weights: [N, 2] how many other nodes, and how many training nodes, each node stands for.
    """

    buckets: Buckets
    files: Files
    weights: Column

    def lists(self, b: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a bucket's offsets, neighbours, and how many edges each entry stands for."""
        lengths, entries = (self.files.named(it).read(b) for it in ("lengths", "entries"))
        edges = entries.get("edges", np.ones(len(entries["neighbour"]), np.float32))
        indptr = np.r_[0, lengths["length"].cumsum(dtype=np.int64)]
        # Numba would compile a second time for arrays that are read-only.
        return indptr, entries["neighbour"].copy(), np.require(edges, requirements="W")


def write_lists(
    files: Files, b: int, lengths: np.ndarray, neighbours: np.ndarray, edges: np.ndarray | None
) -> None:
    files.named("lengths").write(b, {"length": lengths.astype(np.int32)})
    entries = {"neighbour": neighbours.astype(np.int32, copy=False)}
    files.named("entries").write(b, entries if edges is None else entries | {"edges": edges})
