"""What a Ray cluster's autoscaler is doing. Ray does not tell how far the cluster may grow.

Version 1 of the autoscaler reports to Ray's key-value store, and version 2 to a service of its own.
"""

import json
import re
from typing import NamedTuple

import ray
from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
from ray.autoscaler.v2.sdk import get_cluster_status
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.experimental.internal_kv import _internal_kv_get

STARTED_BY_HAND = re.compile("node_[0-9a-f]+")  # the type that Ray makes up for such a node


class Scaling(NamedTuple):
    """Whether an autoscaler may add nodes, and whether any are on their way."""

    possible: bool
    pending: bool


def scaling() -> Scaling:
    """Ask the autoscaler. One that has not reported yet, as on a new cluster, may add nodes."""
    if is_autoscaler_v2(fetch_from_server=True):
        status = get_cluster_status(ray.get_runtime_context().gcs_address)
        types = [node.ray_node_type_name for node in status.active_nodes + status.idle_nodes]
        pending = status.pending_launches or status.pending_nodes
    else:
        stored = json.loads(_internal_kv_get(DEBUG_AUTOSCALING_STATUS) or "{}")
        report = stored.get("autoscaler_report") or {}
        types = [*report.get("active_nodes", ()), *(report.get("idle_nodes") or ())]
        pending = report.get("pending_launches") or report.get("pending_nodes") or []
    possible = not (types and all(map(STARTED_BY_HAND.fullmatch, types)))
    return Scaling(possible, possible and bool(pending))
