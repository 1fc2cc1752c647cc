"""The split of each edge, as `edge_splits` and `marks` decide it from hashes, marks or times."""

from typing import Any, NamedTuple

import numpy as np

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.graph.graph import MISSING, SPLITS, TEST, TRAIN, VAL
from hgnn_dist.graph.id_hashes import hash_pairs
from hgnn_dist.partitioning import marks
from hgnn_dist.partitioning.buckets import draws
from hgnn_dist.partitioning.buckets.draws import Draw
from hgnn_dist.partitioning.buckets.edge_rows import Edges
from hgnn_dist.partitioning.buckets.entries import Entries, Pairs
from hgnn_dist.partitioning.buckets.node_splits import ALL, NodeSplits
from hgnn_dist.partitioning.buckets.scratch import Files, Scratch
from hgnn_dist.partitioning.buckets.times import split_moments
from hgnn_dist.partitioning.edge_splits import DRAWN
from hgnn_dist.partitioning.splits import BETWEEN_SPLITS

# With `data.split_by=graph`, an edge may only carry messages, or join graphs of different splits.
MESSAGE, BETWEEN, LOOP = range(3, 6)


class Marking(NamedTuple):
    """What holds arcs out: the source's own split, or the [2] `moments` of a split by time."""

    given: bool
    moments: np.ndarray | None

    def __bool__(self) -> bool:
        return self.given or self.moments is not None

    def of(self, pairs: Pairs) -> np.ndarray:
        """Return the split that is marked for each entry."""
        if self.moments is not None:
            return marks.by_moments(pairs.rows["time"], self.moments)
        return np.asarray(pairs.rows["split"].clip(min=TRAIN))


class EdgeSplits(NamedTuple):
    """The splits of link prediction.

    Attributes:
        files: For each bucket's pairs: the "split", and whether this of its edge's two is "owner".
        counts: [B, 3] the edges of each split that each bucket owns.
    """

    marking: Marking
    files: Files
    counts: np.ndarray
    notes: list[str]


def check_times(edges: Edges, data: DataConfig) -> None:
    if data.split_by == "time" and "time" not in edges.head.columns:
        raise marks.without_times(data)
    if data.split_by == "time" and edges.untimed:
        raise marks.without_times(data, edges.untimed, edges.first_untimed)


def split_edges(
    scratch: Scratch, edges: Edges, entries: Entries, nodes: NodeSplits, data: DataConfig
) -> EdgeSplits:
    blank = edges.unmarked if "split" in edges.head.columns else edges.arcs
    given, notes = marks.uses_given_split(data, edges.arcs, blank)
    moments = split_moments(scratch, entries, data) if data.split_by == "time" else None
    marking, shares = Marking(given, moments), data.edge_split
    rule = {code: Draw.of([code]) for code in ALL}
    if nodes.by_member:
        halves = shares[TRAIN], 1 - shares[TRAIN]
        rule |= {code: Draw.of([MESSAGE, code], halves) for code in (VAL, TEST)}
    elif not marking:
        rule[TRAIN] = Draw.of(ALL, shares)
    count, files = entries.buckets.total, scratch.files(entries.buckets.total)

    def run() -> tuple[np.ndarray, dict[int, draws.Tally]]:
        counts, found = zip(
            *scratch.run(_split, count, entries, nodes, marking, rule, files), strict=True
        )
        return np.array(counts), draws.totals(found)

    counts, tallies = run()
    drawn = [code for code in (VAL, TEST) if marking and not counts[:, code].any()]
    if shared := counts[:, -1].sum():
        notes.append(f"{marks.NOT_SCORED}: {shared:,}.")
    if drawn:
        total = sum(shares[code] for code in (TRAIN, *drawn))
        rule[TRAIN] = Draw.of([TRAIN, *drawn], [shares[code] / total for code in (TRAIN, *drawn)])
        files = scratch.files(count)
        counts, tallies = run()
    better = {group: draw.without_empty_parts(tallies[group]) for group, draw in rule.items()}
    if any(better[group] is not draw for group, draw in rule.items()):
        rule, files = better, scratch.files(count)
        counts, _ = run()
    notes += (DRAWN.format(SPLITS[code], counts[:, code].sum()) for code in drawn)
    notes += [BETWEEN_SPLITS.format(counts[:, BETWEEN].sum())] * bool(counts[:, BETWEEN].any())
    return EdgeSplits(marking, files, counts[:, : len(ALL)], notes)


def hash_both(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Hash [P] pairs of int64, each either way round."""
    return hash_pairs(
        np.stack([first, second], 1).ravel(), np.arange(2 * len(first)).reshape(-1, 2)
    )


def is_owner(nodes: np.ndarray, neighbours: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Mask one of the two orders of each pair, at random."""
    return np.asarray(((nodes < neighbours) ^ (hashes & 1 > 0)) & (nodes != neighbours))


def _split(
    b: int,
    entries: Entries,
    nodes: NodeSplits,
    marking: Marking,
    rule: dict[int, Draw],
    files: Files,
) -> tuple[list[int], Any]:
    pairs = entries.pairs(b)
    ends = pairs.nodes, pairs.neighbours
    hashes = hash_both(*(nodes.hashes[it] for it in ends))
    owner, groups, shared = is_owner(*ends, hashes), np.zeros(len(hashes), np.int8), 0
    if nodes.by_member:
        ours, theirs = (nodes.by_member[it] for it in ends)
        groups = np.where(ours == theirs, ours, MISSING)
    elif marking:
        groups = pairs.least(of_entries := marking.of(pairs))
        shared = int((owner & (groups == TRAIN) & (pairs.least(-of_entries) < TRAIN)).sum())
    split = draws.decide(rule, groups, hashes, BETWEEN)
    split[pairs.nodes == pairs.neighbours] = LOOP
    files.write(b, {"split": split, "owner": owner})
    counts = np.bincount(split[owner], minlength=LOOP)
    return [*counts.tolist(), shared], draws.tallies(rule, groups[owner], hashes[owner])
