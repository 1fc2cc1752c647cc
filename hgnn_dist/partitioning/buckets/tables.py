"""Finding a source's Parquet tables, and telling from their footers whether buckets will do."""

from typing import NamedTuple

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.model_folder import HASHED
from hgnn_dist.datasets.readers import native
from hgnn_dist.datasets.readers.columns import named_columns
from hgnn_dist.datasets.readers.ends import find_parent
from hgnn_dist.datasets.readers.hierarchies.levels import names_levels
from hgnn_dist.datasets.readers.molecules.tables import names_molecules
from hgnn_dist.datasets.readers.nodes import refuse_node_keys
from hgnn_dist.datasets.readers.parquet import is_parquet
from hgnn_dist.datasets.readers.recognition import recognise, unread_file_notes
from hgnn_dist.datasets.source import Source
from hgnn_dist.datasets.spans import ParquetTable
from hgnn_dist.errors import InputError


class NeedsOneProcess(InputError):
    """The source is sound, but cannot be partitioned by buckets.

    Args:
        fault, remedy: The start of a sentence, and a whole one without its full stop.
    """

    def __init__(self, fault: str, remedy: str) -> None:
        super().__init__(fault, remedy)

    def __str__(self) -> str:
        return (
            "{}, so the graph cannot be partitioned by buckets. {}. Otherwise set "
            "data.partitioner=stream, which reads it in one process."
        ).format(*self.args)


class Tables(NamedTuple):
    """A source in the native format.

    Attributes:
        matrix: The name of a file of features beside the tables, or "".
        notes: On files that are not read.
    """

    edges: ParquetTable
    nodes: ParquetTable | None
    matrix: str = ""
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return self.edges.rows + (self.nodes.rows if self.nodes else 0)


def tables_of(source: Source) -> Tables | None:
    """Read the footers of a source's tables. None if it is not the native format in Parquet."""
    if remote := source.remote:
        found = {role: ParquetTable.of(remote, role) for role in remote.tables}
        return Tables(found["edges"], found.get("nodes"))
    if not source.path:
        return None
    fmt, files = recognise(source.path)
    paths = {role: path for role, path in files.items() if role != "features"}
    if fmt is not native.FORMAT or not all(map(is_parquet, paths.values())):
        return None
    native.refuse_typed_dgl_folder(files["edges"])
    found = {role: ParquetTable.at(path) for role, path in paths.items()}
    matrix = str(files.get("features", ""))
    notes = tuple(unread_file_notes(source.path, fmt, files))
    return Tables(found["edges"], found.get("nodes"), matrix, notes)


def settings_for(tables: Tables, source: Source) -> DataConfig:
    """Return the settings by which the tables are read.

    Raises:
        NeedsOneProcess: If a key or a header asks for something that takes the whole graph.
    """
    data, edges = source.reading.settings(source.data), tables.edges.opened
    of_parents = {"parent", "levels"} & set(named_columns(data.columns))
    alone = not tables.nodes
    models = [data.text_encoder, *(it.get("model", HASHED) for it in source.reading.encoding or ())]
    as_edges, unset = "Give it as edges, src and dst", "Leave that key out"
    is_hierarchy = bool(of_parents or find_parent(edges.header, data))
    is_hierarchy = is_hierarchy or (alone and names_levels(edges.header, data))
    for applies, fault, remedy in (
        (data.reconstruct, "data.reconstruct=true needs shortest paths", unset),
        (not data.stable_split, "data.stable_split=false shuffles all edges", unset),
        (source.reader_version == 1, "the run reads data as release 0.1 did", "Start a new run"),
        (set(models) != {HASHED}, "data.text_encoder is a model", "Store its vectors as features"),
        (tables.matrix, f"{tables.matrix} is a matrix", "Make it a column of the nodes"),
        (is_hierarchy, f"{edges.path} is a table of parents or levels", as_edges),
        (alone and names_molecules(edges.header, data), f"{edges.path} has molecules", as_edges),
    ):
        if applies:
            raise NeedsOneProcess(fault, remedy)
    data = native.with_split_placed(edges, tables.nodes.opened if tables.nodes else None, data)
    if alone:
        refuse_node_keys(edges.path, data.columns, native.NAME_THE_TABLES)
    return data
