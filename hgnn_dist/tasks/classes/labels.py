"""Nodes' labels and splits, with the classes numbered as the model's outputs are."""

from collections.abc import Iterator, Sequence

import numpy as np

from hgnn_dist.config.schema import Config
from hgnn_dist.datasets.readers.spellings import find_labels
from hgnn_dist.graph.graph import MISSING, TRAIN
from hgnn_dist.graph.keyed import uniform_rows
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.sampling.sampler import EMPTY
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.node_task import in_chunks
from hgnn_dist.tasks.task import Context


def unseen_classes(info: DataInfo, store: Store) -> list[int | str]:
    """Return the store's labels for which the model has no output."""
    labels = store.manifest.classes
    return [labels[at] for at in np.flatnonzero(find_labels(labels, info.classes) == MISSING)]


def _numbering(config: Config, info: DataInfo, store: Store) -> tuple[list[int | str], np.ndarray]:
    names = [*info.classes, *unseen_classes(info, store)]
    return names, find_labels(store.manifest.classes, names)


class Labels:
    """The labels of the graph in use. Unless it says otherwise, a method is a collective call.

    Attributes:
        width: The number of the model's classes, C.
        names: The user's labels: the model's, and then those that only this graph has.
        several: Whether the model gives a node several labels.
    """

    def __init__(self, context: Context) -> None:
        self._context, self.graph = context, context.graph
        self.width, self.several = len(context.info.classes), context.info.several_labels
        self.names, self._codes = context.shared(_numbering)

    def count(self, split: str) -> int:
        """Return the number of a split's nodes on all workers. This is not collective."""
        return self.graph.store.count(fields.NODES[split])

    def own(self, split: str, most: int | None = None) -> np.ndarray:
        """Return this worker's nodes of a split. This is not collective.

        Args:
            most: Keep about this many on all workers together, the same for any partitioning.
        """
        if not (count := self.count(split)):
            return EMPTY
        nodes = self.graph.local(fields.NODES[split])[:, 0]
        if most is None or count <= most:
            return nodes
        keys = np.asarray(self.graph.take_local(fields.KEYS, nodes))
        return nodes[abs(uniform_rows(keys, 1, 0)[:, 0]) < most / count]

    def chunks(
        self, splits: Sequence[str], size: int, most: int | None = None
    ) -> Iterator[np.ndarray]:
        """Yield this worker's nodes of some splits, in as many chunks as every other worker's."""
        chunks = (chunk for split in splits for chunk in in_chunks(self.own(split, most), size))
        return self.graph.channel.in_lockstep(chunks, EMPTY)

    def of(self, nodes: np.ndarray, local: bool = False) -> Ragged:
        """Return the classes of [N] nodes. For `local` ones, this is not collective."""
        if not self.graph.store.has(fields.LABELS):
            return Ragged(np.zeros(len(nodes) + 1, np.int64), EMPTY)
        rows = (self.graph.take_local if local else self.graph.take)(fields.LABELS, nodes)
        if not isinstance(rows, Ragged):
            rows = Ragged.of(rows != MISSING, rows[rows != MISSING])
        return Ragged(rows.indptr, self._codes[rows.values])

    def mask(self, nodes: np.ndarray) -> np.ndarray:
        """Return an [N, len(names)] mask for nodes that this worker owns. Not collective."""
        rows, mask = self.of(nodes, local=True), np.zeros((len(nodes), len(self.names)), bool)
        mask[rows.row_ids(), rows.values] = True
        return mask

    def splits(self, nodes: np.ndarray) -> np.ndarray:
        """Return the [N] position of each node's split in `SPLITS`, or MISSING."""
        return self.graph.splits(nodes)

    def known(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels that an answer may rest on, which are the training nodes' alone.

        Returns:
            The rows and the columns of the ones in an [N, C + 1] matrix. Its last column marks the
            training nodes.
        """
        trained = np.flatnonzero(self.splits(nodes) == TRAIN)
        labels = self.of(nodes[trained])
        seen = labels.values < self.width
        rows = np.concatenate([trained[labels.row_ids()[seen]], trained])
        return rows, np.concatenate([labels.values[seen], np.full(len(trained), self.width)])

    def sizes(self, split: str) -> np.ndarray:
        """Return the [len(names)] number of a split's nodes in each class."""
        classes = self.of(self.own(split), local=True).values
        return self.summed(np.bincount(classes, minlength=len(self.names)))

    def summed(self, values: np.ndarray) -> np.ndarray:
        """Add up an array over the workers."""
        return np.asarray(self.graph.channel.all_gather(values[None]).sum(0))
