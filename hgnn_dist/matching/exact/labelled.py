"""The graph type of subgraph matching, which keeps labels, edge direction and self-loops."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, Arcs, Graph
from hgnn_dist.matching.exact.node_types import NodeName, NodeTypes
from hgnn_dist.store import fields

if TYPE_CHECKING:
    from hgnn_dist.store.store import Store

# All the arcs between two nodes, as seen from one of them: a set of (is incoming, edge label).
EdgeType = frozenset[tuple[bool, str | None]]
# A query's label -> the labels that it allows. One that is not listed allows only itself.
Alternatives = Mapping[str, frozenset[str]]


def label_text(label: int | str) -> str:
    """Normalise a label, since a file's reader may give 1 as `1`, `1.0` or `True`."""
    text = re.sub(r"^(0|-?[1-9]\d*)\.0$", r"\1", unicodedata.normalize("NFC", str(label)))
    return {"True": "1", "False": "0"}.get(text, text)


class GraphArrays(NamedTuple):
    """A graph in CSR form, for compiled code. All arrays are int64.

    Attributes:
        indptr: [N + 1] offsets into `indices`.
        indices: [E] sorted neighbours, joined by an arc in either direction. No self-loops.
        edge_types: [E] positions in `LabelledGraph.edge_types`.
        loops: [N] the edge type of each node's self-loops, which is 0 if it has none.
        labels: [N] positions in `LabelledGraph.classes`, or MISSING.
    """

    indptr: np.ndarray
    indices: np.ndarray
    edge_types: np.ndarray
    loops: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class LabelledGraph:
    """A target or a query.

    Attributes:
        arrays: The structure and the labels, as integers.
        edge_types: The distinct edge types. Type 0 is the empty set.
        classes: The distinct node labels, as text, so that different files can be compared.
        ids: [N] the user's node ids.
        graphs: [N] the name of each node's member graph, if the source is a collection.
        directed: Whether edge direction counts.
        hierarchy: Whether the source says that each arc leads from a child to its parent.
        types: The nodes' types, if they have any.
        id_types: [N] the user's name for each node's type, if an id alone does not name a node.
        alternatives, edge_alternatives: Of a query's node labels, and of its edge labels.
    """

    arrays: GraphArrays
    edge_types: tuple[EdgeType, ...]
    classes: tuple[str, ...]
    ids: pa.Array
    graphs: pa.Array | None
    directed: bool
    hierarchy: bool = False
    types: NodeTypes | None = None
    id_types: pa.Array | None = None
    alternatives: Alternatives = field(default_factory=dict)
    edge_alternatives: Alternatives = field(default_factory=dict)

    @property
    def num_nodes(self) -> int:
        return len(self.ids)

    @classmethod
    def of(cls, graph: Graph, directed: bool | None = None) -> "LabelledGraph":
        """Convert a graph in memory. With `directed=None`, the source's format decides."""
        arcs, types = graph.source_arcs, None
        directed = arcs.directed if directed is None else directed
        converted = _to_arrays(arcs, graph.num_nodes, directed, graph.labels, graph.classes)
        if graph.node_types is not None:
            types = NodeTypes(graph.node_types, graph.type_names, graph.sides)
        id_types = types.by_node() if types and graph.separate_ids else None
        return cls(*converted, graph.ids, graph.graphs, directed, arcs.hierarchy, types, id_types)

    @classmethod
    def stored(
        cls, store: "Store", directed: bool | None, renumber: bool = True
    ) -> "LabelledGraph":
        """Load the whole graph of a store.

        Args:
            directed: Whether edge direction counts. With None, the source's format decides.
            renumber: Number the nodes in the source's order, so that results do not depend on
                the partitioning. Otherwise they keep the store's numbers.
        """
        manifest, rows = store.manifest, store.array(fields.ARCS)
        if manifest.several_labels:
            raise InputError(f"{store.path}: its nodes have several labels; matching takes one.")
        directed = manifest.directed if directed is None else directed
        number = store.source_rows() if renumber else np.arange(manifest.num_nodes)
        order, edge_classes = np.argsort(number), tuple(manifest.edge_classes)
        arcs = Arcs(number[rows[:, :2]], rows[:, 2], edge_classes, oriented=manifest.oriented)
        labels = store.array(fields.LABELS)[order] if manifest.classes else None
        converted = _to_arrays(arcs, len(order), directed, labels, tuple(manifest.classes))
        nodes = store.nodes().take(order)
        graphs = nodes["graph"].combine_chunks() if "graph" in nodes.column_names else None
        ids, types = nodes["id"].combine_chunks(), None
        if manifest.type_names:
            codes = store.array(fields.NODE_TYPE)[order]
            types = NodeTypes(codes, tuple(manifest.type_names), manifest.sides)
        id_types = types.by_node() if types and manifest.separate_ids else None
        return cls(*converted, ids, graphs, directed, manifest.hierarchy, types, id_types)

    def named(self, side: str, nodes: Any = None) -> dict[str, list]:
        """Return the fields of an answer that name these nodes, or all, as "query" or "target"."""
        columns = {f"{side}_nodes": self.ids, f"{side}_types": self.id_types}
        return {  # on a few nodes, `take` would cost more than many a search
            key: it.to_pylist() if nodes is None else [it[node].as_py() for node in nodes]
            for key, it in columns.items()
            if it is not None
        }

    def find(self, name: NodeName) -> int:
        """Return the node that an answer names so."""
        nodes = pc.indices_nonzero(pc.equal(self.ids, name.id)).to_pylist()
        types = self.id_types
        return int(next(v for v in nodes if types is None or types[v].as_py() == name.type))

    def types_in(self, target: "LabelledGraph") -> np.ndarray:
        """Return the [N] node types in the target's numbering, or ABSENT, or MISSING for any."""
        if self.types is None:
            return np.full(self.num_nodes, MISSING)
        return self.types.numbered_as(target.types.names if target.types else ())

    def components(self) -> np.ndarray:
        """Return the [N] number of each node's weakly connected component."""
        indptr, indices = self.arrays[:2]
        matrix = csr_array((np.ones(len(indices)), indices, indptr), (self.num_nodes,) * 2)
        # The lists hold both directions, so strong components are the same and cost less.
        return np.asarray(connected_components(matrix, connection="strong")[1])

    def encode_labels(self, codes: dict[str, int], unknown: int, blank: int) -> np.ndarray:
        """Return the [N] node labels in another numbering.

        Args:
            codes: The number of each label.
            unknown: The number for a label that `codes` lacks.
            blank: The number for a node without a label.
        """
        table = np.array([*(codes.get(name, unknown) for name in self.classes), blank])
        return table[self.arrays.labels]


def _to_arrays(
    arcs: Arcs, count: int, directed: bool, labels: np.ndarray | None, classes: tuple
) -> tuple[GraphArrays, tuple[EdgeType, ...], tuple[str, ...]]:
    """Return the arrays, edge types and classes of a graph of `count` nodes."""
    src, dst, types, edge_types = _merge_arcs(arcs, count, directed)
    is_loop = src == dst
    loops = np.zeros(count, np.int64)
    loops[src[is_loop]] = types[is_loop]
    indptr = np.r_[0, np.bincount(src[~is_loop], minlength=count).cumsum()]
    codes = {name: code for code, name in enumerate(dict.fromkeys(map(label_text, classes)))}
    table = np.array([*(codes[label_text(name)] for name in classes), MISSING])
    labels = np.full(count, MISSING) if labels is None else table[labels]
    arrays = GraphArrays(indptr, dst[~is_loop], types[~is_loop], loops, labels)
    return arrays, edge_types, tuple(codes)


def _merge_arcs(
    arcs: Arcs, count: int, directed: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[EdgeType, ...]]:
    """Merge all the arcs between two nodes into one typed edge in each direction.

    Returns:
        The [E] sources, destinations and type numbers, sorted by source and then destination,
        and the edge types that the numbers stand for.
    """
    names = [None, *map(label_text, arcs.classes)]
    num_tags = 2 * len(names)  # an arc's tag is 2 * label + (1 if it is incoming)
    if count * count * num_tags >= 2**63:
        raise InputError(f"{count:,} nodes with {len(names) - 1:,} edge labels are too many.")
    src, dst = arcs.ends.astype(np.int64).T
    src_tag = 0 if arcs.labels is None else 2 * (arcs.labels.astype(np.int64) + 1)
    dst_tag = src_tag + (directed & (src != dst))
    keys = np.r_[(src * count + dst) * num_tags + src_tag, (dst * count + src) * num_tags + dst_tag]
    if directed and not arcs.oriented:  # add the reversed arcs, whose tags differ in the last bit
        keys = np.r_[keys, keys ^ np.tile(src != dst, 2)]
    keys.sort()
    pair, tag = np.divmod(keys[np.diff(keys, prepend=-1) != 0], num_tags)
    starts = np.flatnonzero(np.diff(pair, prepend=-1))
    sizes = np.diff(starts, append=len(pair))

    # Round k adds each pair's k-th tag to its type, so that Python loops over distinct types only.
    types = np.zeros(len(starts), np.int64)
    edge_types: list[EdgeType] = [frozenset()]
    for k in range(sizes.max(initial=0)):
        growing = np.flatnonzero(sizes > k)
        codes = types[growing] * num_tags + tag[starts[growing] + k]
        distinct, position = np.unique(codes, return_inverse=True)
        types[growing] = len(edge_types) + position
        for before, added in (divmod(code, num_tags) for code in distinct.tolist()):
            edge_types.append(edge_types[before] | {(bool(added % 2), names[added // 2])})
    return pair[starts] // count, pair[starts] % count, types, tuple(edge_types)
