"""What a bucket of entries gives the store: lists, arcs, and the examples of link prediction."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from hgnn_dist.graph.graph import MISSING, SPLITS, TEST, TRAIN, Arcs
from hgnn_dist.partitioning import attribute_lists
from hgnn_dist.partitioning.attribute_lists import IN_ALL, IN_TRAIN
from hgnn_dist.partitioning.buckets.columns import Column, make_columns
from hgnn_dist.partitioning.buckets.edge_splits import BETWEEN, LOOP, MESSAGE, EdgeSplits
from hgnn_dist.partitioning.buckets.entries import Entries, Pairs
from hgnn_dist.partitioning.buckets.lists import Buckets, codes_of, ends_of
from hgnn_dist.partitioning.buckets.non_edges import Partners
from hgnn_dist.partitioning.buckets.pieces import Job, Layout, Pieces, of_pieces
from hgnn_dist.partitioning.buckets.scratch import Files, Rows, Scratch
from hgnn_dist.store import fields
from hgnn_dist.store.fields import data_file

LISTS = {
    data_file(it)
    for it in (*fields.NEIGHBOURS.values(), *fields.ARC_NEIGHBOURS.values(), *fields.LISTS_OF)
}


class Links(NamedTuple):
    """All that the tasks need. `kind` has the arcs' classes and direction, and no arcs."""

    entries: Entries
    splits: EdgeSplits
    partners: Partners
    layout: Layout
    kind: Arcs


class Lengths(NamedTuple):
    """The length of each node's list, by field. Those of `hubs` are apart, by node and field."""

    columns: dict[str, Column]
    hubs: dict[int, dict[str, int]]

    def of(self, field: str, at: slice) -> np.ndarray:
        lengths = self.columns[field][at].astype(np.int64)
        for hub, its in self.hubs.items():
            if at.start <= hub < at.stop:
                lengths[hub - at.start] = its[field]
        return lengths


def edge_pieces(scratch: Scratch, links: Links) -> tuple[list[Job], Lengths, dict[str, int], int]:
    """Return the files to join, the lists' lengths, each file's rows, and the cut."""
    buckets, bounds = links.entries.buckets, links.layout.bounds
    files = scratch.files(buckets.total)
    quotas = links.partners.quotas(scratch, links.splits.counts[:, TRAIN + 1 :].sum(0))
    lengths, found = make_columns(scratch, _write, buckets.total, links, quotas, files)
    hubs: dict[int, dict[str, int]] = {}
    for b in filter(buckets.is_of_hub, range(buckets.total)):
        so_far = hubs.get(hub := buckets.rows(b).start, {})
        hubs[hub] = {name: so_far.get(name, 0) + found[b][0][f"{name}.npy"] for name in lengths}
    rows = {name: sum(it[name] for it, _ in found) for name in found[0][0]}
    homes = bounds.searchsorted(links.layout.numbers[np.array([*hubs], np.int64)], "right") - 1
    jobs = []
    for part in range(len(bounds) - 1):
        order = _order(buckets, dict(zip(hubs, homes.tolist(), strict=True)), part, len(bounds) - 1)
        jobs += [of_pieces(files, name, part, order if name in LISTS else None) for name in rows]
    return jobs, Lengths(lengths, hubs), rows, sum(cut for _, cut in found) // 2


def _order(
    buckets: Buckets, homes: dict[int, int], part: int, parts: int
) -> list[tuple[int, int]] | None:
    """List the pieces of a partition's lists. Those of a hub go by its neighbours' partitions."""
    if not homes:
        return None
    order = []
    for first, group in groupby(range(buckets.total), lambda b: buckets.rows(b).start):
        senders = list(group)
        receivers = [part] if first not in homes else range(parts * (homes[first] == part))
        order += [(b, receiver) for receiver in receivers for b in senders]
    return order or None


def _write(b: int, links: Links, quotas: np.ndarray, files: Files) -> tuple[Rows, Any]:
    buckets, (numbers, bounds) = links.entries.buckets, links.layout
    pairs, pieces = links.entries.pairs(b), Pieces(files, b, links.layout)
    split, owner = links.splits.files.read(b).values()
    nodes, neighbours = numbers[pairs.nodes], numbers[pairs.neighbours]
    span, owned, is_hub = buckets.rows(b), buckets.owned(b), buckets.is_of_hub(b)

    def lengths_of(listed: np.ndarray) -> np.ndarray:
        counts = np.bincount(listed - span.start, minlength=span.stop - span.start)
        return counts[: owned.stop - owned.start].astype(np.int32)

    sets = {"all": split < BETWEEN, "train": (split == TRAIN) | (split == MESSAGE)}
    lengths = {
        str(fields.NEIGHBOURS[name]): lengths_of(pairs.nodes[it]) for name, it in sets.items()
    }
    codes = np.sort((codes_of(nodes, neighbours) | sets["train"])[sets["all"]])
    for name, listed in (("all", codes), ("train", codes[codes & 1 > 0])):
        ends = ends_of(listed)
        pieces.add_field(fields.NEIGHBOURS[name], ends[is_hub], ends[1])
    del codes, listed, ends

    for code, name in enumerate(SPLITS):
        edges = np.stack([it[owner & (split == code)] for it in (nodes, neighbours)], 1)
        pieces.add_field(fields.EDGES[name], edges[:, 0], edges)
        if code == TRAIN:
            places = links.splits.counts[:b, TRAIN].sum() + np.arange(len(edges))
            pieces.add_field(fields.POSITIONS[fields.EDGES[name]], edges[:, 0], places)
    drawn = links.partners.draw(b, quotas[b], codes_of(pairs.nodes, pairs.neighbours))
    for field, non_edges in zip(
        fields.NON_EDGES.values(), map(numbers.__getitem__, drawn), strict=True
    ):
        pieces.add_field(field, non_edges[:, 0], non_edges)
    homes = bounds.searchsorted(numbers[span], "right")[pairs.nodes - span.start]
    cut = np.count_nonzero((neighbours < bounds[homes - 1]) | (neighbours >= bounds[homes]))
    del homes

    arcs = _arcs(
        pairs, split, np.stack([pairs.of_entries(it) for it in (nodes, neighbours)], 1), links
    )
    _add_arcs(pieces, arcs.take(np.flatnonzero(pairs.rows["code"] & 1 == 0)))
    if attribute_lists.has_attributes(arcs):
        for name, at in _add_attribute_lists(pieces, arcs, pairs, split, is_hub).items():
            lengths[name] = lengths_of(pairs.rows["code"][at] >> 32)
    return lengths, (pieces.rows, int(cut))


def _arcs(pairs: Pairs, split: np.ndarray, ends: np.ndarray, links: Links) -> Arcs:
    """Return each entry as an arc from its node to its neighbour, split as by `split_arcs`."""
    rows, marking = pairs.rows, links.splits.marking
    arcs = links.kind._replace(
        ends=ends, labels=rows.get("label"), weights=rows.get("weight"), times=rows.get("time")
    )
    if not (marking or attribute_lists.has_attributes(arcs)):
        return arcs
    unused = np.int8(MISSING if links.partners.by_member else TRAIN)
    codes = pairs.of_entries(np.where(split > TEST, unused, split))
    return arcs._replace(split=np.maximum(codes, marking.of(pairs)) if marking else codes)


def _add_arcs(pieces: Pieces, arcs: Arcs) -> None:
    labels = np.full(len(arcs.ends), MISSING, np.int32) if arcs.labels is None else arcs.labels
    pieces.add_field(fields.ARCS, arcs.ends[:, 0], np.c_[arcs.ends, labels])
    for name, field in fields.ARC_VALUES.items():
        if (values := getattr(arcs, name)) is not None:
            pieces.add_field(field, arcs.ends[:, 0], values)


def _add_attribute_lists(
    pieces: Pieces, arcs: Arcs, pairs: Pairs, split: np.ndarray, is_hub: bool
) -> dict[str, np.ndarray]:
    """Add what `write_attribute_lists` would. Returns the entries that each list's field has."""
    assert arcs.split is not None
    at_source = pairs.rows["code"] & 1 == 0
    kept = pairs.of_entries((split != BETWEEN) & (split != LOOP))
    sets = kept * ((arcs.split <= TRAIN) * np.uint8(IN_TRAIN) | IN_ALL)
    # Each pair is given as a list of its own, and each entry as an arc of its own.
    indptr, entries = np.r_[pairs.starts, len(sets)], 2 * np.arange(len(sets)) + ~at_source
    bits = tuple(np.array(it) for it in attribute_lists.attribute_bits(arcs))
    listed = sets
    if len(sets):
        listed = attribute_lists.merge_repeats(
            indptr, entries, np.zeros_like(entries), sets, arcs.directed, bits
        )[0]
    del indptr, entries, bits
    order = codes_of(*arcs.ends.T).argsort(kind="stable")
    columns = attribute_lists.attributes_of(arcs) | (
        {"edge_reversed": at_source} if arcs.directed else {}
    )
    found = {}
    for name, bit in (("all", IN_ALL), ("train", IN_TRAIN)):
        at = found[str(fields.ARC_NEIGHBOURS[name])] = order[listed[order] & bit > 0]
        keys = arcs.ends[at, int(is_hub)]
        pieces.add_field(fields.ARC_NEIGHBOURS[name], keys, arcs.ends[at, 1])
        for attribute, values in columns.items():
            pieces.add_field(fields.EDGE_ATTRIBUTES[name][attribute], keys, values[at])
    return found
