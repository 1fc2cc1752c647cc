"""What a picture to explore shows: named nodes in the plane, of a hierarchy or of embeddings."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from hgnn_dist.evaluation.sample import EmbeddingSample
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.hierarchy.embedding import spanning_forest
from hgnn_dist.hierarchy.stored import StoredHierarchy
from hgnn_dist.hierarchy.structure import Hierarchy
from hgnn_dist.plots.layout import Layout, lay_out
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store

MAX_NODES = 2_000_000  # of a hierarchy, beyond which a browser runs short of memory


class Scene(NamedTuple):
    """N nodes, numbered as in the layout.

    Attributes:
        is_tree: Whether the layout's edges are the graph's. If not, all nodes hang from a hub.
        has_hub: Whether node 0 is no node of the graph, and only holds the others together.
        links: [L, 2] the edges that the layout lacks. In a tree they lead from child to parent.
        ids, text: [N] strings, which may be null.
        labels: [N] indices into `classes`, or MISSING.
        notes: Sentences that say what is drawn.
    """

    layout: Layout
    is_tree: bool
    has_hub: bool
    links: np.ndarray
    ids: pa.Array
    text: pa.Array
    labels: np.ndarray
    classes: list[int | str]
    notes: list[str]


def hierarchy_scene(store: Store, name: str, most: int = MAX_NODES) -> Scene:
    """Lay out the `most` highest nodes of a store's hierarchy, which messages call `name`."""
    stored = StoredHierarchy.of(store, name)
    hierarchy, count = stored.hierarchy, stored.hierarchy.num_nodes
    notes = [
        f"A hierarchy of {count:,} nodes, in the Poincaré disk with geodesic edges. "
        "Positions come from its shape, and are not the run's coordinates."
    ]
    if hierarchy.looks_upside_down:
        hierarchy = Hierarchy.of(hierarchy.edges[:, ::-1], count)
        notes.append("Its edges seem to lead from parent to child, and are drawn as if they did.")
    rows, parents = _breadth_first(spanning_forest(hierarchy))
    if has_hub := bool(rows[0] == count):
        notes.append(f"Its {(parents == 0).sum():,} roots are set round a hub that is no node.")
    if count > most:
        rows, parents = rows[: most + has_hub], parents[: most + has_hub]
        notes.append(f"Only the {most:,} nodes nearest the top are included.")
    position = np.full(count + 1, -1)
    position[rows] = np.arange(len(rows))
    edges = position[hierarchy.edges]
    links = edges[(edges >= 0).all(axis=1) & (parents[edges[:, 0]] != edges[:, 1])]
    if several := len(np.unique(links[:, 0])):
        notes.append(f"{several:,} nodes have several parents, and hang from the deepest.")

    nodes = stored.nodes[rows[int(has_hub) :]]
    text = store.text()
    text = pa.nulls(count, pa.string()) if text is None else text
    ids, labels = store.nodes(["id"])[0].combine_chunks(), _first_labels(store)
    columns = _columns(ids.take(nodes), text.take(nodes), labels[nodes], has_hub)
    return Scene(lay_out(parents), True, has_hub, links, *columns, store.manifest.classes, notes)


def embedding_scene(sample: EmbeddingSample, store: Store) -> Scene:
    """Place hyperbolic embeddings as the `disk` picture does, with the best linked nodes first."""
    from hgnn_dist.plots.embeddings import projection_of  # slow to import

    radii, angles, notes = projection_of(sample)
    count = len(radii)
    notes.append("Of many edges only some are drawn, until you choose a node.")
    if count < sample.of_nodes:
        notes.append(f"They are a sample of {sample.of_nodes:,} nodes, and search finds no others.")
    order = np.argsort(-np.bincount(sample.edges.ravel(), minlength=count), kind="stable")
    parents = np.r_[-1, np.zeros(count, np.int64)]
    layout = Layout(parents, np.r_[0, -angles[order]], np.r_[0, radii[order]])  # y runs downward
    known, text = store.nodes(["id"])[0].combine_chunks(), store.text()
    if text is None or store.manifest.separate_ids:
        ids, text = pa.array([str(it) for it in sample.ids]), pa.nulls(count, pa.string())
    else:
        ids = pa.array(sample.ids, known.type)
        text = text.take(pc.index_in(ids, known))
    columns = _columns(ids.take(order), text.take(order), sample.labels[order], True)
    links = 1 + order.argsort()[sample.edges]
    return Scene(layout, False, True, links, *columns, sample.classes, notes)


def _breadth_first(forest: Hierarchy) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes in breadth-first order, and the position in it of each one's parent.

    Several roots become the children of a further node, `forest.num_nodes`.
    """
    hub = forest.num_nodes
    parent = np.full(hub, hub)
    parent[forest.edges[:, 0]] = forest.edges[:, 1]
    roots = np.flatnonzero(parent == hub)
    down = csr_array((np.ones(hub), (parent, np.arange(hub))), shape=(hub + 1, hub + 1))
    rows = breadth_first_order(down, roots[0] if len(roots) == 1 else hub, True, False)
    position = np.empty(hub + 1, np.int64)
    position[rows] = np.arange(len(rows))
    return rows, np.r_[-1, position[parent[rows[1:]]]]


def _first_labels(store: Store) -> np.ndarray:
    if not store.manifest.classes:
        return np.full(store.manifest.num_nodes, MISSING)
    rows = store.rows(fields.LABELS)
    if not isinstance(rows, Ragged):
        return rows
    return np.where(np.diff(rows.indptr) > 0, np.r_[rows.values, 0][rows.indptr[:-1]], MISSING)


def _columns(
    ids: pa.Array, text: pa.Array, labels: np.ndarray, has_hub: bool
) -> tuple[pa.Array, pa.Array, np.ndarray]:
    """Add the hub's row. Ids become strings, since JavaScript rounds integers beyond 2^53."""
    blank = pa.nulls(int(has_hub), pa.large_string())
    ids, text = (pa.concat_arrays([blank, it.cast(blank.type)]) for it in (ids, text))
    return ids, text, np.r_[np.full(len(blank), MISSING), labels]
