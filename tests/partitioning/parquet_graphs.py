"""Graphs in Parquet, and what a store says of one in terms that no partitioning changes."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hgnn_dist
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.store import fields
from hgnn_dist.store.integrity import checksum
from hgnn_dist.store.soundness import is_sound
from hgnn_dist.store.store import Store

NODES, ARCS = 300, 900
BUCKET = 512  # so that they fill several buckets, and node 0 fills more than one


def arcs(seed=0, hub=True):
    """With loops, repeats and reversed edges. The last ten nodes have no edge."""
    rng = np.random.default_rng(seed)
    ends = rng.integers(NODES - 10, size=(ARCS, 2))
    ends[:20], ends[20:40], ends[40:50, 0] = ends[50:70], ends[70:90, ::-1], ends[40:50, 1]
    ends = np.r_[ends, np.c_[np.zeros(700, int), rng.integers(NODES - 10, size=700)][: 700 * hub]]
    return rng.permutation(ends)


def write(folder, edges, nodes=None, files=1):
    folder.mkdir(exist_ok=True)
    for name, columns in {"edges": edges, "nodes": nodes}.items():
        if columns is None:
            continue
        table, path = pa.table(columns), folder / f"{name}.parquet"
        if files == 1:
            pq.write_table(table, path, row_group_size=400)
            continue
        path.mkdir()
        for i, rows in enumerate(np.array_split(np.arange(len(table)), files)):
            pq.write_table(table.take(rows), path / f"part{i}.parquet")
    return folder


def stored(source, out, partitioner="buckets", parts=3, **given):
    given = {f"data.{key.replace('__', '.')}": value for key, value in given.items()}
    hgnn_dist.partition(source, parts, out, given | {"data.partitioner": partitioner})
    return Store(out)


def _listed(rows):
    if isinstance(rows, Ragged):
        return [it.tolist() for it in np.split(rows.values, rows.indptr[1:-1])]
    return np.nan_to_num(rows, nan=-7).tolist()


def content(store):
    """Return all that a store holds but for its cut and its random draws, by source row."""
    rows, table = store.source_rows(), store.nodes()
    order, text = rows.argsort(), store.text()
    found = {"nodes": table.take(order).to_pydict(), "schema": table.schema}
    found["text"] = text and text.take(order).to_pylist()
    for field in filter(store.has, fields.DECLARED.values()):
        if field.per == "store":
            found[field] = store.common.array(field).round(9).tolist()
        elif field in (fields.BY_KEY, fields.BY_TYPE):
            found[field] = rows[store.array(field)].tolist()
        elif field in fields.NEIGHBOURS.values():
            lists = _listed(store.rows(field))
            found[field] = [sorted(rows[lists[node]]) for node in order]
        elif field.per == "node" and field not in fields.ARC_NEIGHBOURS.values():
            lists = _listed(store.rows(field))
            found[field] = [lists[node] for node in order]
        if field.per != "store":
            found[f"type of {field}"] = store.array(field).dtype
    for edges, field in fields.ARC_NEIGHBOURS.items():
        if store.has(field):
            lists, named = (
                store.rows(field),
                filter(store.has, fields.EDGE_ATTRIBUTES[edges].values()),
            )
            columns = [rows[lists.row_ids()], rows[lists.values], *map(store.array, named)]
            entries = list(zip(*map(_listed, columns), strict=True))
            found[field] = sorted(entries, key=lambda it: it[:2])  # arcs keep their order
            assert (np.diff(lists.row_ids() * len(rows) + lists.values) >= 0).all()
    arcs = store.array(fields.ARCS)
    values = map(store.array, filter(store.has, fields.ARC_VALUES.values()))
    columns = [*rows[arcs[:, :2]].T, arcs[:, 2], *values]
    found["arcs"] = Counter(zip(*map(_listed, columns), strict=True))
    for field in (*fields.NODES.values(), *fields.EDGES.values()):
        found[field] = sorted(map(sorted, rows[store.array(field)].tolist()))
    training = rows[store.array(fields.NODES["train"])[:, 0]]
    found["places"] = training[
        store.array(fields.POSITIONS[fields.NODES["train"]]).argsort()
    ].tolist()
    of_cut = ("partitioner", "bounds", "cut_edges", "training_nodes", "file_sizes", "checksums")
    found |= {f"manifest.{k}": it for k, it in vars(store.manifest).items() if k not in of_cut}
    found["manifest.notes"] = sorted(store.manifest.notes)
    found["files"] = {name: sorted(it) for name, it in store.manifest.file_sizes.items()}
    return found


def check_by_sets(store):
    """Check what `content` leaves out."""
    made, arcs = store.manifest, store.array(fields.ARCS)[:, :2].tolist()
    for folder, files in made.checksums.items():
        for name, crc in files.items():
            assert checksum(store.path / folder / name) == crc
            assert is_sound(made, store.path / folder / name), name
    assert {it.name for it in store.path.iterdir()} == {*made.checksums, "store.json"}
    edges = {frozenset(it) for it in arcs if it[0] != it[1]}
    part = np.arange(made.parts).repeat(np.diff(made.bounds))
    assert made.cut_edges == sum(part[a] != part[b] for a, b in edges)
    assert made.training_nodes == [len(it.array(fields.NODES["train"])) for it in store.all_parts()]
    assert all(np.diff(it.nodes()["source_row"]).min(initial=1) > 0 for it in store.all_parts())
    places = store.array(fields.POSITIONS[fields.EDGES["train"]])
    assert sorted(places) == list(range(store.count(fields.EDGES["train"])))

    drawn = np.concatenate([store.array(it) for it in fields.NON_EDGES.values()])
    pairs = {frozenset(it) for it in drawn.tolist()}
    assert len(pairs) == len(drawn)
    assert all(len(it) == 2 for it in pairs)
    assert not pairs & edges
    if "graph" in store.nodes().column_names:
        graphs = np.array(store.nodes()["graph"])[drawn]
        assert (graphs[:, 0] == graphs[:, 1]).all()
    if made.sides:
        assert (store.array(fields.NODE_TYPE)[drawn] == made.sides).all()
