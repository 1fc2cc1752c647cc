"""What a Ray cluster's autoscaler is doing. Ray does not tell how far the cluster may grow.

Version 1 of the autoscaler reports to Ray's key-value store, and version 2 to a service of its own.
"""

import json
import re
from typing import NamedTuple

import ray
from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
from ray.autoscaler.v2.sdk import get_cluster_status
from ray.experimental.internal_kv import _internal_kv_get

STARTED_BY_HAND = re.compile("node_[0-9a-f]+")  # the type that Ray makes up for such a node


class Scaling(NamedTuple):
    """Whether an autoscaler may add nodes, and whether any are on their way."""

    possible: bool
    pending: bool


def scaling() -> Scaling:
    status = get_cluster_status(ray.get_runtime_context().gcs_address)
    first = json.loads(_internal_kv_get(DEBUG_AUTOSCALING_STATUS) or "{}")
    report = first.get("autoscaler_report") or {}
    types = [node.ray_node_type_name for node in status.active_nodes + status.idle_nodes]
    types += report.get("active_nodes", ())
    pending = bool(status.pending_launches or status.pending_nodes)
    pending |= bool(report.get("pending_launches") or report.get("pending_nodes"))
    return Scaling(not all(map(STARTED_BY_HAND.fullmatch, types)), pending)
