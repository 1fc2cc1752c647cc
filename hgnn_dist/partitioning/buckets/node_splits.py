"""The splits of nodes and of member graphs, as `splits` draws them from hashes."""

from typing import Any, NamedTuple

import numpy as np

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.graph.graph import MISSING, TEST, TRAIN, VAL
from hgnn_dist.graph.id_hashes import hash_ids
from hgnn_dist.partitioning import splits
from hgnn_dist.partitioning.buckets import draws
from hgnn_dist.partitioning.buckets.chunks import Chunks
from hgnn_dist.partitioning.buckets.columns import Column, make_columns, mapped, on_range, ranges
from hgnn_dist.partitioning.buckets.draws import Draw, Tally
from hgnn_dist.partitioning.buckets.labels import Labels
from hgnn_dist.partitioning.buckets.members import Order, graph_type, looked_up
from hgnn_dist.partitioning.buckets.reading import Numbered
from hgnn_dist.partitioning.buckets.scratch import Rows, Scratch
from hgnn_dist.partitioning.buckets.sums import scatter

ALL = (TRAIN, VAL, TEST)


class NodeSplits(NamedTuple):
    """The splits of N nodes in G member graphs.

    Attributes:
        codes: [N] int8: each labelled node's split, or MISSING.
        training: The number of training nodes.
        hashes: [N] of the ids.
        marked: Whether the source gives any node a split.
        of_members, by_member: With `data.split_by=graph`, the [G] splits of the member graphs,
            and the same for each of the [N] nodes.
    """

    codes: Column
    training: int
    hashes: Column
    marked: bool
    notes: list[str]
    of_members: Column | None = None
    by_member: Column | None = None


def split_nodes(
    scratch: Scratch,
    graph: Numbered,
    labels: Labels | None,
    members: Order,
    linked: Column,
    data: DataConfig,
) -> NodeSplits:
    """Split the labelled nodes. `linked` is the [N] mask of the nodes that have an edge."""
    nodes, labelled = graph.nodes, labels.labelled if labels else None
    made, found = make_columns(scratch, _survey, nodes.total, nodes, labelled, data.split_seed)
    marked, unused, train, val = np.sum(found, 0).tolist()
    groups, notes, of_members, by_member = made["unmarked"], [], None, None
    rule = {code: Draw.of([code]) for code in ALL}
    if data.split_by == "graph":
        of_members = _split_members(scratch, graph, members, [labelled, linked], data)
        by_member = mapped(scratch, looked_up, nodes.rows, of_members, members.groups)
        groups = mapped(scratch, _if_labelled, nodes.rows, by_member, groups)
        notes += [splits.REPLACED] * bool(marked)
    elif marked:
        groups = made["marked"]
        if not val and train > 1:
            shares = data.node_split[:2]
            rule[TRAIN] = Draw.of(ALL[:2], [it / sum(shares) for it in shares])
    else:
        rule[TRAIN] = Draw.of(ALL, data.node_split)
    codes, tallies = _drawn(scratch, rule, groups, made["hash"], MISSING)
    if marked and not by_member:
        drawn = tallies[TRAIN].counts[1:]
        notes += map(splits.DRAWN_VAL.format, drawn.tolist())
        notes += [splits.UNLABELLED.format(unused)] * bool(labels and unused)
    training = int(tallies[TRAIN].counts[0])
    return NodeSplits(codes, training, made["hash"], bool(marked), notes, of_members, by_member)


def _survey(i: int, nodes: Chunks, labelled: Column | None, seed: int) -> tuple[Rows, Any]:
    """Return the hashes, and the groups of a draw with the source's marks and without them."""
    rows = nodes.read(i, "ids")
    given = rows.get("split", np.full(len(rows["id"]), MISSING, np.int8))
    has_label = labelled[nodes.at(i)] if labelled else np.zeros(len(given), bool)
    marked, unmarked = (np.where(has_label, it, MISSING).astype(np.int8) for it in (given, TRAIN))
    masks = given != MISSING, (given != MISSING) & ~has_label, marked == TRAIN, marked == VAL
    made = {"hash": hash_ids(rows["id"], seed), "marked": marked, "unmarked": unmarked}
    return made, list(map(np.count_nonzero, masks))


def _if_labelled(at: slice, codes: Column, unmarked: Column) -> np.ndarray:
    return np.where(unmarked[at] == MISSING, np.int8(MISSING), codes[at])


def _drawn(
    scratch: Scratch, rule: dict[int, Draw], groups: Column, hashes: Column, rest: int
) -> tuple[Column, dict[int, Tally]]:
    slices = ranges(scratch, len(groups))
    for _ in range(2):
        made, found = make_columns(
            scratch, on_range, len(slices), slices, _draw, rule, groups, hashes, rest
        )
        tallies = draws.totals(found)
        if (better := rule[TRAIN].without_empty_parts(tallies[TRAIN])) is rule[TRAIN]:
            break
        rule = rule | {TRAIN: better}
    return made["codes"], tallies


def _draw(
    at: slice, rule: dict[int, Draw], groups: Column, hashes: Column, rest: int
) -> tuple[Rows, dict[int, Tally]]:
    given = groups[at], hashes[at]
    return {"codes": draws.decide(rule, *given, rest)}, draws.tallies(rule, *given)


def _split_members(
    scratch: Scratch, graph: Numbered, members: Order, masks: list[Column | None], data: DataConfig
) -> Column:
    """Split the graphs that have nodes in the first of the masks that at least three have."""
    nodes, rule, count = graph.nodes, {TRAIN: Draw.of(ALL, data.node_split)}, 1
    for mask in filter(None, masks if graph_type(graph) else ()):
        given = nodes, members.groups, mask, data.split_seed
        hashes = scatter(scratch, members.total, np.int64(-1), _hash_names, nodes.total, *given)
        groups = mapped(scratch, _if_present, members.total, hashes)
        codes, tallies = _drawn(scratch, rule, groups, hashes, TRAIN)
        if (count := int(tallies[TRAIN].counts.sum())) >= len(ALL):
            return codes
    raise splits.too_few_graphs(data, count)


def _hash_names(
    i: int, nodes: Chunks, members: Column, mask: Column, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(mask[nodes.at(i)])
    present, first = np.unique(members[nodes.at(i)][rows], return_index=True)
    return present, hash_ids(nodes.read(i, "ids")["graph"].take(rows[first]), seed)


def _if_present(at: slice, hashes: Column) -> np.ndarray:
    return np.where(hashes[at] < 0, MISSING, TRAIN)


def is_training(at: slice, codes: Column) -> np.ndarray:
    return np.asarray(codes[at] == TRAIN)


def weights_of(at: slice, codes: Column) -> np.ndarray:
    """Return the nodes' weights, as a `Level` has them."""
    return np.eye(2, dtype=np.int32)[is_training(at, codes).astype(np.int8)]
