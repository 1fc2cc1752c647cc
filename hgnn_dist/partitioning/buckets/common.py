"""The store's files that do not follow the nodes: `common/`, and the maps from keys to nodes."""

from itertools import pairwise

import numpy as np

from hgnn_dist.graph.graph import TRAIN
from hgnn_dist.partitioning.buckets.columns import Column, make_column, mapped
from hgnn_dist.partitioning.buckets.features import Features
from hgnn_dist.partitioning.buckets.members import Order, looked_up
from hgnn_dist.partitioning.buckets.pieces import Job, Layout, of_column
from hgnn_dist.partitioning.buckets.scratch import Scratch
from hgnn_dist.partitioning.buckets.sums import offsets
from hgnn_dist.store import fields


def common_jobs(
    scratch: Scratch,
    layout: Layout,
    members: Order,
    typed: Order | None,
    splits: Column | None,
    features: Features | None,
) -> list[Job]:
    """List those files. `splits` are the member graphs', with `data.split_by=graph`."""
    jobs, orders = [], {(fields.BY_KEY, fields.MEMBER_BOUNDS): members}
    if typed:
        orders[fields.BY_TYPE, fields.TYPE_BOUNDS] = typed
    for (of_nodes, of_bounds), order in orders.items():
        nodes = mapped(scratch, looked_up, len(order.nodes), layout.numbers, order.nodes)
        spans = enumerate(pairwise(layout.bounds.tolist()))
        jobs += [of_column(of_nodes, nodes, part, *span) for part, span in spans]
        jobs.append(of_column(of_bounds, order.bounds))
    if splits:
        trained = mapped(scratch, _trained, len(splits), splits)
        sizes = mapped(scratch, _sizes, len(trained), trained, members.bounds)
        jobs.append(of_column(fields.TRAIN_MEMBERS, trained))
        jobs.append(of_column(fields.TRAIN_MEMBER_BOUNDS, offsets(scratch, sizes)))
    if features and features.rms is not None:
        jobs.append(of_column(fields.FEATURE_RMS, make_column(scratch, _given, 1, features.rms)))
    return jobs


def _trained(at: slice, splits: Column) -> np.ndarray:
    return at.start + np.flatnonzero(splits[at] == TRAIN)


def _sizes(at: slice, members: Column, bounds: Column) -> np.ndarray:
    return np.asarray(bounds[members[at] + 1] - bounds[members[at]])


def _given(_: int, values: np.ndarray) -> np.ndarray:
    return values
