"""The stages that turn Parquet tables into a store, in their order."""

import dataclasses
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import NO_EDGES
from hgnn_dist.datasets.readers.names import lookalike_notes
from hgnn_dist.datasets.readers.nodes import with_captions_marked
from hgnn_dist.datasets.source import Source
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs, Graph, left_out_notes
from hgnn_dist.io import atomic
from hgnn_dist.io.formats import MANIFEST, STORE
from hgnn_dist.partitioning.buckets.assignment import assign
from hgnn_dist.partitioning.buckets.columns import mapped
from hgnn_dist.partitioning.buckets.common import common_jobs
from hgnn_dist.partitioning.buckets.edge_pieces import Links, edge_pieces
from hgnn_dist.partitioning.buckets.edge_rows import EdgePlan
from hgnn_dist.partitioning.buckets.edge_splits import check_times, split_edges
from hgnn_dist.partitioning.buckets.entries import sort_entries
from hgnn_dist.partitioning.buckets.features import Features, encode
from hgnn_dist.partitioning.buckets.labels import Labels, bare_graph, read_labels
from hgnn_dist.partitioning.buckets.lists import Level
from hgnn_dist.partitioning.buckets.members import by_member, by_type
from hgnn_dist.partitioning.buckets.node_pieces import NodeData, node_pieces
from hgnn_dist.partitioning.buckets.node_rows import NodePlan
from hgnn_dist.partitioning.buckets.node_splits import is_training, split_nodes, weights_of
from hgnn_dist.partitioning.buckets.non_edges import Partners
from hgnn_dist.partitioning.buckets.numbering import number
from hgnn_dist.partitioning.buckets.pieces import Layout, join
from hgnn_dist.partitioning.buckets.reading import Numbered
from hgnn_dist.partitioning.buckets.scratch import Scratch, in_this_process
from hgnn_dist.partitioning.buckets.sums import offsets, ranks
from hgnn_dist.partitioning.buckets.tables import Tables, settings_for
from hgnn_dist.partitioning.partition import check_parts
from hgnn_dist.store import fields
from hgnn_dist.store.integrity import mark_checked
from hgnn_dist.store.manifest import Manifest
from hgnn_dist.store.store import COMMON, part_name

BUCKET = 1 << 22  # entries of neighbour lists in a task, which then takes up to about 1 GB


class Plan(NamedTuple):
    """A source whose settings, headers and first rows have been checked."""

    source: Source
    data: DataConfig
    edges: EdgePlan
    nodes: NodePlan | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, source: Source, tables: Tables) -> "Plan":
        data = settings_for(tables, source)
        edges = EdgePlan.of(tables.edges, data)
        nodes = NodePlan.of(tables.nodes, data) if tables.nodes else None
        return cls(source, data, edges, nodes, tables.notes)


def write_by_buckets(plan: Plan, parts: int, path: Path) -> None:
    """Write the store that `write_store` would, but for its cut and its random draws.

    Args:
        plan: The source. Its `open_tasks` says where the work is done.
        parts: The number of partitions.
        path: The store's folder, which appears only once it is complete. Until then the scratch
            files lie in its draft, which every task must reach.

    Raises:
        InputError: If the source cannot be read, or is too small to split or partition.
        NeedsOneProcess: If its rows turn out to hold something that takes the whole graph.
    """
    tasks = plan.source.open_tasks() if plan.source.open_tasks else nullcontext(in_this_process)
    with tasks as map_tasks, atomic.new_folder(path) as draft:
        for name in ("scratch", COMMON, *map(part_name, range(parts))):
            (draft / name).mkdir()
        manifest = _write(Scratch(draft / "scratch", BUCKET, map_tasks), plan, parts, draft)
        shutil.rmtree(draft / "scratch")
        mark_checked(draft, manifest.checksums)
        STORE.write_json(draft / MANIFEST, dataclasses.asdict(manifest))


def _write(scratch: Scratch, plan: Plan, parts: int, root: Path) -> Manifest:
    source, data = plan.source, plan.data
    graph = number(scratch, plan.edges, plan.nodes, data)
    count, edges = graph.nodes.rows, graph.edges
    labels = graph.table and read_labels(scratch, graph.table, data.columns)
    check_times(edges, data)
    scratch.step(f"sorting the edges of {count:,} nodes")
    entries = sort_entries(scratch, graph)
    graph = graph._replace(samples=())
    if not entries.edges:
        raise InputError(f"{data.path}: {NO_EDGES}")
    check_parts(data.path, count, parts)

    scratch.step("drawing the splits")
    members = by_member(scratch, graph)
    of_nodes = split_nodes(scratch, graph, labels, members, entries.linked, data)
    of_edges = split_edges(scratch, edges, entries, of_nodes, data)
    features, encoding = encode(scratch, graph.table, source, of_nodes.by_member)

    weights = mapped(scratch, weights_of, count, of_nodes.codes)
    level = Level(entries.buckets, entries.files.named("lists"), weights)
    part = assign(scratch, level, np.array([count - of_nodes.training, of_nodes.training]), parts)
    level.files.remove()

    scratch.step(f"writing {parts} partition(s)")
    numbers, bounds = ranks(scratch, part, parts)
    layout = Layout(numbers, bounds[:])
    typed = by_type(scratch, graph, members) if graph.sides else None
    types = len(graph.type_names)
    partners = Partners(
        entries, typed or members, graph.sides, types, of_nodes.by_member, data.split_seed
    )
    directed = edges.head.directed if data.directed == "auto" else data.directed
    kind = Arcs(np.empty((0, 2)), classes=edges.labels.names, directed=directed)
    jobs, lengths, rows, cut = edge_pieces(
        scratch, Links(entries, of_edges, partners, layout, kind)
    )
    entries.files.remove()
    places = offsets(scratch, mapped(scratch, is_training, count, of_nodes.codes))
    nodes = NodeData(
        graph, labels, features, of_nodes.codes, places, members.places, lengths, layout
    )
    more_jobs, more_rows, training = node_pieces(scratch, nodes)
    graph.nodes.files.remove()
    jobs += more_jobs + common_jobs(scratch, layout, members, typed, of_nodes.of_members, features)
    written, rows = join(scratch, root, jobs), rows | more_rows

    described = _described(graph, labels, features)
    return Manifest(
        fingerprint=source.fingerprint,
        settings=source.settings,
        partitioner="buckets",
        num_nodes=count,
        num_edges=entries.edges,
        num_features=len(features.rms) if features and features.rms is not None else 0,
        bounds=layout.bounds.tolist(),
        cut_edges=cut,
        training_nodes=training,
        sizes={
            str(field): rows[name]
            for field in fields.DECLARED.values()
            if field.per == "item" and field not in fields.POSITIONS.values()
            if (name := fields.data_file(field)) in rows
        },
        classes=list(described.classes),
        several_labels=bool(labels and labels.several),
        edge_classes=list(kind.classes),
        directed=directed,
        oriented=True,
        notes=[*described.notes, *plan.notes],
        embedding_notes=[
            *left_out_notes(entries.loops, edges.arcs - entries.loops - entries.edges),
            *of_nodes.notes,
            *of_edges.notes,
        ],
        file_sizes=_by_folder(written, 0),
        checksums=_by_folder(written, 1),
        encoding=encoding,
        reader_version=source.reader_version,
        type_names=list(graph.type_names),
        sides=list(graph.sides) if graph.sides else None,
        separate_ids=graph.separate_ids,
        marked_edges=bool(of_edges.marking),
        marked_nodes=of_nodes.marked,
        columns=list(map(list, described.columns)),
    )


def _described(graph: Numbered, labels: Labels | None, features: Features | None) -> Graph:
    """Return a graph of no nodes, with the source's classes, notes and uses of columns."""
    edges, table = graph.edges.head, graph.table
    written = tuple(graph.edges.labels.written.to_pylist())
    notes, columns = (*edges.notes, *lookalike_notes(written), *graph.notes), edges.uses()
    if table:
        notes = (*table.head.notes, *notes, *(labels.notes if labels else ()))
        notes += features.notes if features else ()
        columns += features.columns if features else table.head.uses()
    classes = labels.classes.names if labels else ()
    described = bare_graph(pa.nulls(0), classes=classes, notes=notes, columns=columns)
    if not (table and labels) or labels.several:
        return described
    return with_captions_marked(described, table.head, edges, labels.total, graph.nodes.rows)


def _by_folder(written: dict[tuple[str, str], Any], which: int) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = {}
    for (folder, name), it in sorted(written.items()):
        found.setdefault(folder, {})[name] = it[which]
    return found
