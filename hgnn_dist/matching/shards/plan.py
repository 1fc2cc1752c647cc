"""Deciding how workers divide a target, and refusing the searches that they cannot divide."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hgnn_dist.errors import InputError
from hgnn_dist.matching.query.inputs import Query
from hgnn_dist.matching.query.matcher import Options
from hgnn_dist.matching.shards import members
from hgnn_dist.matching.shards.reader import Reader

# Both are in units of an even share of the target.
PIECE_SHARE = 0.8  # leaves room for the few bytes that the walk needs for every node of the target
MEMBERS_SHARE = 1.15  # if whole members cannot be dealt more evenly, they are cut like one graph
LEAST_PIECE = 1 << 16  # nodes and edges, about 2 MB. Smaller pieces would only cost time


class Plan(NamedTuple):
    """How a target is divided.

    Attributes:
        store: The target's folder.
        directed: Whether edge direction counts.
        owners: [members] the rank that holds each member graph. None if workers own roots.
        share: The largest share of the target that a piece is meant to be, if they own roots.
    """

    store: Path
    directed: bool
    owners: np.ndarray | None
    share: float


def plan(reader: Reader, queries: Sequence[Query], options: Options, workers: int) -> Plan:
    """Deal whole member graphs to the workers if that can be done, and otherwise roots.

    Raises:
        InputError: The search needs whole members, and the target has none to deal.
    """
    manifest, is_collection = reader.manifest, reader.outline().graphs is not None
    share = max(PIECE_SHARE / workers, LEAST_PIECE / (manifest.num_nodes + manifest.num_edges))
    by_roots = Plan(reader.store.path, reader.directed, None, share)
    apart = [query.name for query in queries if query.graph.components().any()]
    if is_collection and not members.are_joined(reader):
        owners, largest = members.deal(reader, workers)
        if apart or options.once_per_graph or largest <= max(MEMBERS_SHARE / workers, share):
            return by_roots._replace(owners=owners)
        return by_roots
    why = "edges join the target's member graphs" if is_collection else "the target is one graph"
    if apart:
        raise InputError(
            f"the query {apart[0]} is disconnected and {why}, so its parts may map to nodes that "
            "no one worker holds. Search for it without cluster.sharded=true."
        )
    if options.once_per_graph:
        raise InputError(f"{why}, so --once-per-graph cannot be used with cluster.sharded=true.")
    if is_collection and manifest.by_graph:
        raise InputError(
            f"{why}, and data.split_by=graph has left some out of the store's neighbour lists. "
            "For cluster.sharded=true, partition the source without that key."
        )
    return by_roots
