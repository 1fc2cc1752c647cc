"""Choosing how a store is written: by one process that holds the graph, or by buckets."""

import logging
from pathlib import Path

from hgnn_dist.datasets.reading import AFRESH
from hgnn_dist.datasets.source import Source
from hgnn_dist.errors import InputError
from hgnn_dist.partitioning.partition import METIS_UP_TO, write_store

log = logging.getLogger(__name__)


def write_suitably(source: Source, parts: int, path: Path) -> None:
    """Write a store as `data.partitioner` says. With `auto`, large Parquet goes by buckets.

    The arguments and errors are those of `write_store`.
    """
    method = source.data.partitioner
    if not (method in ("auto", "buckets") and _by_buckets(source, parts, path)):
        write_store(source, parts, path)


def _by_buckets(source: Source, parts: int, path: Path) -> bool:
    """Write the store, unless one process is to. Returns whether it has been written."""
    from hgnn_dist.partitioning.buckets.tables import NeedsOneProcess, tables_of

    asked = source.data.partitioner == "buckets"
    # A run's other graphs inherit the key, and may be in any format.
    forced = asked and source.reading == AFRESH
    if not (tables := tables_of(source)):
        if forced:
            raise InputError(
                f"data.partitioner=buckets needs edges, and any nodes, in Parquet, which "
                f"{source.data.path} is not. Convert it, or set data.partitioner=auto."
            )
        return False
    if not asked and tables.rows <= METIS_UP_TO:
        return False
    from hgnn_dist.partitioning.buckets.build import Plan, write_by_buckets

    try:
        write_by_buckets(Plan.of(source, tables), parts, path)
    except NeedsOneProcess as error:
        if forced:
            raise
        fault, remedy = error.args
        remedy = remedy[0].lower() + remedy[1:]
        log.warning("%s, so one process reads the whole graph. To avoid that, %s.", fault, remedy)
        return False
    return True
