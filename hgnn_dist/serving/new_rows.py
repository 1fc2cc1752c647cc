"""The features, labels and splits of new nodes, in the form that a run's store has them in."""

import logging
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from hgnn_dist.datasets.readers.attributes import read_split
from hgnn_dist.datasets.readers.node_labels import with_node_labels
from hgnn_dist.datasets.readers.node_values import with_node_values
from hgnn_dist.datasets.readers.spellings import find_labels
from hgnn_dist.datasets.readers.table import Table
from hgnn_dist.datasets.reading import Reading
from hgnn_dist.datasets.source import LoadedSource
from hgnn_dist.encoding.encode import encode_features
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, Graph
from hgnn_dist.graph.rows import Ragged, Rows
from hgnn_dist.graph.spool import SparseMatrix
from hgnn_dist.partitioning.splits import split_new_nodes
from hgnn_dist.store import fields
from hgnn_dist.store.fields import ENTRY, Field
from hgnn_dist.store.manifest import Manifest
from hgnn_dist.tasks.task import Context

log = logging.getLogger(__name__)


def stored_rows(context: Context, new: Graph, table: Table) -> tuple[dict[Field, Rows], np.ndarray]:
    """Return the rows of M nodes by field, and their [M] splits.

    Args:
        new: Their ids and feature columns.
        table: Their other columns.
    """
    rows, store = dict[Field, Rows](), context.graph.store
    if context.config.model.inputs != "degree":
        rows[fields.FEATURES] = _features(context, new, table)
    if "label" in table.columns and store.has(fields.VALUES):
        new = with_node_values(new, table)
        rows |= {} if new.values is None else {fields.VALUES: new.values}
    elif "label" in table.columns and context.info.classes and store.has(fields.LABELS):
        new = with_node_labels(new, table, context.config.data.columns.label_separator)
        rows[fields.LABELS] = _labels(new, table, store.manifest)
    return rows, split_new_nodes(replace(new, split=read_split(table)), store.manifest)


def _labels(new: Graph, table: Table, manifest: Manifest) -> Rows:
    """Number the labels as the store does. One that it lacks speaks for none of its classes."""
    codes = np.r_[find_labels(new.classes, manifest.classes), MISSING]
    single = np.full(new.num_nodes, MISSING) if new.labels is None else new.labels
    pairs = np.c_[: new.num_nodes, single] if new.memberships is None else new.memberships
    nodes, labels = pairs[:, 0], codes[pairs[:, 1]]
    if not manifest.several_labels:
        table.refuse(np.bincount(nodes) > 1, "label", "has several values, unlike the graph's")
        return labels
    kept = labels != MISSING
    return Ragged.of(np.bincount(nodes[kept], minlength=new.num_nodes), labels[kept])


def _features(context: Context, new: Graph, table: Table) -> Rows:
    info, data = context.info, context.config.data.model_copy(update={"path": str(table.path)})
    source = LoadedSource(new, data, Reading(info.reader_version, info.encoding))
    new, _ = encode_features(source.read(), source, np.zeros(new.num_nodes, bool))
    features, width = new.features, 0 if new.features is None else new.features.shape[1]
    if features is None or width != info.num_features:
        raise InputError(
            f"{table.path}: has {width:,} feature(s) a node, but the run was trained on "
            f"{info.num_features:,}. Give it the same columns of features."
        )
    for note in new.notes:
        log.warning(note)
    if not isinstance(context.graph.parts[0].rows(fields.FEATURES), Ragged):
        return np.ascontiguousarray(features[:], np.float32)
    rows = features.csr if isinstance(features, SparseMatrix) else csr_array(features[:])
    entries = np.empty(rows.nnz, ENTRY)
    entries["column"], entries["value"] = rows.indices, rows.data
    return Ragged(rows.indptr.astype(np.int64), entries.view(np.int64))
