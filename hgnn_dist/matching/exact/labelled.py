"""The graph type of subgraph matching, which keeps labels, edge direction and self-loops."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from hgnn_dist.graph.graph import MISSING, Arcs, Graph
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.matching.exact.edge_needs import Alternatives, EdgeNeeds, EdgeType
from hgnn_dist.matching.exact.label_sets import NodeLabels
from hgnn_dist.matching.exact.merging import merge_arcs
from hgnn_dist.matching.exact.node_types import NodeName, NodeTypes
from hgnn_dist.store import fields

if TYPE_CHECKING:
    from hgnn_dist.store.store import Store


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


class Allowed(NamedTuple):
    """The target nodes to which pins and conditions confine the n nodes of a query.

    Attributes:
        query: The query without them.
        roles: [n] each node's position in `lists`, or -1 if it may map anywhere. Nodes have one
            role if the same is asked of them, and only those can be symmetric.
        lists: Sorted int64 target nodes. They may leave out nodes that no mapping reaches.
    """

    query: "LabelledGraph"
    roles: tuple[int, ...]
    lists: tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False)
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
        holders: As in `NodeLabels`, for a target.
        stated: For a query in Cypher's notation, all that each edge type needs. `edge_types`
            then lacks the arcs that may run either way, and those that must be absent.
        apart: (u, w, edge type) from both ends, for nodes with absent arcs and no present one.
        allowed: A query's pins and conditions.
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
    holders: Alternatives | None = None
    stated: tuple[EdgeNeeds, ...] | None = None
    apart: tuple[tuple[int, int, int], ...] = ()
    allowed: Allowed | None = None

    @property
    def num_nodes(self) -> int:
        return len(self.ids)

    @classmethod
    def of(cls, graph: Graph, directed: bool | None = None) -> "LabelledGraph":
        """Convert a graph in memory. With `directed=None`, the source's format decides."""
        arcs, types = graph.source_arcs, None
        directed = arcs.directed if directed is None else directed
        given: Any = np.full(graph.num_nodes, MISSING) if graph.labels is None else graph.labels
        if graph.memberships is not None:
            nodes, codes = graph.memberships.T
            given = Ragged.of(np.bincount(nodes, minlength=graph.num_nodes), codes)
        labels = NodeLabels.of(given, graph.classes)
        if graph.node_types is not None:
            types = NodeTypes(graph.node_types, graph.type_names, graph.sides)
        id_types = types.by_node() if types and graph.separate_ids else None
        converted = *_to_arrays(arcs, directed, labels.codes), labels.classes
        nodes = graph.ids, graph.graphs
        return cls(
            *converted, *nodes, directed, arcs.hierarchy, types, id_types, holders=labels.holders
        )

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
        directed = manifest.directed if directed is None else directed
        number = store.source_rows() if renumber else np.arange(manifest.num_nodes)
        order, edge_classes = np.argsort(number), tuple(manifest.edge_classes)
        arcs = Arcs(number[rows[:, :2]], rows[:, 2], edge_classes, oriented=manifest.oriented)
        given = store.rows(fields.LABELS) if manifest.classes else np.full(len(order), MISSING)
        labels = NodeLabels.of(given, manifest.classes)
        converted = *_to_arrays(arcs, directed, labels.codes[order]), labels.classes
        nodes = store.nodes().take(order)
        graphs = nodes["graph"].combine_chunks() if "graph" in nodes.column_names else None
        ids, types = nodes["id"].combine_chunks(), None
        if manifest.type_names:
            codes = store.array(fields.NODE_TYPE)[order]
            types = NodeTypes(codes, tuple(manifest.type_names), manifest.sides)
        id_types = types.by_node() if types and manifest.separate_ids else None
        hierarchy, holders = manifest.hierarchy, labels.holders
        return cls(*converted, ids, graphs, directed, hierarchy, types, id_types, holders=holders)

    def confined(self, roles: tuple[int, ...], lists: tuple[np.ndarray, ...]) -> "LabelledGraph":
        """Return the query with `allowed` set. `dataclasses.replace` takes ten times as long."""
        query = object.__new__(LabelledGraph)
        vars(query).update(vars(self), allowed=Allowed(self, roles, lists))
        return query

    def edge_needs(self) -> tuple[EdgeNeeds, ...]:
        """Return what each of a query's edge types needs."""
        alternatives = self.edge_alternatives
        return self.stated or tuple(EdgeNeeds.of(it, alternatives) for it in self.edge_types)

    def named(self, side: str, nodes: Any = None) -> dict[str, list]:
        """Return the fields of an answer that name these nodes, or all, as "query" or "target"."""
        fields = {f"{side}_nodes": _cells(self.ids, nodes)}
        if self.id_types is not None:
            fields[f"{side}_types"] = _cells(self.id_types, nodes)
        return fields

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


def _cells(column: pa.Array, nodes: Any) -> list:
    """On a few nodes, `take` would cost more than many a search."""
    return list(column.to_pylist()) if nodes is None else [column[it].as_py() for it in nodes]


def _to_arrays(
    arcs: Arcs, directed: bool, labels: np.ndarray
) -> tuple[GraphArrays, tuple[EdgeType, ...]]:
    """Return the arrays and edge types of a graph whose nodes have these [N] labels."""
    count = len(labels)
    src, dst, types, edge_types = merge_arcs(arcs, count, directed)
    is_loop = src == dst
    loops = np.zeros(count, np.int64)
    loops[src[is_loop]] = types[is_loop]
    indptr = np.r_[0, np.bincount(src[~is_loop], minlength=count).cumsum()]
    return GraphArrays(indptr, dst[~is_loop], types[~is_loop], loops, labels), edge_types
