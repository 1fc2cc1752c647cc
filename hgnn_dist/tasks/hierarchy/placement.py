"""Training and scoring the ranker of parents, by hiding known nodes and placing them again."""

from collections.abc import Generator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from hgnn_dist.config.schema import Config
from hgnn_dist.distributed.group import Group
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.hierarchy.placement import held_out
from hgnn_dist.hierarchy.placement.held_out import Split, is_parent
from hgnn_dist.hierarchy.placement.new_items import has_text
from hgnn_dist.hierarchy.placement.ranker import Ranker, surprise
from hgnn_dist.hierarchy.placement.shortlist import Shortlister, Shortlists
from hgnn_dist.hierarchy.placement.similarity import Items
from hgnn_dist.hierarchy.placement.words import Words
from hgnn_dist.hierarchy.stored import StoredHierarchy
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store import fields
from hgnn_dist.store.fields import ENTRY
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.hierarchy.model import HierarchyModel, stored_hierarchy
from hgnn_dist.tasks.task import Context, Objective, Scores


def split_of(config: Config, store: Store, stored: StoredHierarchy) -> Split:
    unmarked = np.full(len(stored.nodes), MISSING, np.int8)
    marks = (
        store.array(fields.NODE_SPLIT)[stored.nodes] if store.has(fields.NODE_SPLIT) else unmarked
    )
    return Split.of(stored.hierarchy, marks, config.data.split_seed)


def stored_items(config: Config, info: DataInfo, store: Store) -> Items:
    """For `Context.shared`: every node's features and words, in the source's order."""
    order, rows = np.argsort(store.source_rows()), store.rows(fields.FEATURES)
    if isinstance(rows, Ragged):
        entries, shape = rows.values.view(ENTRY), (len(order), info.num_features)
        rows = csr_array((entries["value"].copy(), entries["column"].copy(), rows.indptr), shape)
    text = store.text() if has_text(info.encoding) else None
    words = None if text is None else Words.of(text.take(order).to_pylist())
    return Items(rows[order], words)


def shortlister(context: Context, *hidden: np.ndarray) -> Shortlister:
    """Return a maker of shortlists to which the `hidden` leaves do not exist."""
    hierarchy = context.shared(stored_hierarchy).hierarchy
    visible = np.ones(hierarchy.num_nodes, bool)
    for nodes in hidden:
        visible[nodes] = False
    return Shortlister(hierarchy, context.shared(stored_items), visible)


def own_share(group: Group, rows: np.ndarray) -> np.ndarray:
    return np.array_split(rows, group.size)[group.rank]


def gathered(group: Group, *arrays: np.ndarray) -> list[np.ndarray]:
    """Join every worker's arrays, which undoes `own_share`."""
    return [np.concatenate(parts) for parts in zip(*group.all_gather_object(arrays), strict=True)]


class PlacementBatch(NamedTuple):
    lists: Shortlists
    right: Tensor
    total: int
    seed: int


class PlacementObjective(Objective[PlacementBatch]):
    """The likelihood of each training node's parents. A worker keeps its own nodes' shortlists."""

    def __init__(self, context: Context, model: HierarchyModel) -> None:
        super().__init__(context, model)
        stored = context.shared(stored_hierarchy)
        split = split_of(self.config, self.store, stored)
        self._count = len(split.train)
        self._own = own_share(self.group, np.arange(self._count))
        nodes = split.train[self._own]
        self._lists = shortlister(context, split.val, split.test).for_nodes(nodes)
        self._right = torch.from_numpy(is_parent(stored.hierarchy, nodes, self._lists.nodes))
        self.steps_per_epoch = -(-self._count // self.config.train.batch_size)

    def batches(self, epoch: int, first_step: int = 0) -> Generator[PlacementBatch, None, None]:
        rng = np.random.default_rng([self.config.train.seed, epoch])
        steps = rng.permutation(self._count) % self.steps_per_epoch
        totals, seeds = np.bincount(steps), rng.integers(2**31, size=self.steps_per_epoch)
        for step in range(first_step, self.steps_per_epoch):
            rows = np.flatnonzero(steps[self._own] == step)
            right, seed = (
                self._right[rows].to(self.group.device),
                int(seeds[step]) + self.group.rank,
            )
            yield PlacementBatch(self._lists.take(rows), right, int(totals[step]), seed)

    def loss(self, batch: PlacementBatch) -> Tensor:
        return surprise(self.model.ranker(batch.lists), batch.right).sum() / batch.total


class PlacementScorer:
    """Places the held-out leaves. Each is hidden in its turn, and those of "test" throughout."""

    def __init__(self, context: Context, ranker: Ranker) -> None:
        self._context, self._ranker, self._group = context, ranker, context.graph.group
        stored = context.shared(stored_hierarchy)
        self._hierarchy = stored.hierarchy
        self._split = split_of(context.config, context.graph.store, stored)
        self._lists: dict[str, Shortlists] = {}

    @cached_property
    def _shortlister(self) -> Shortlister:
        return shortlister(self._context, self._split.test)

    def calibrate(self) -> None:
        """Fit the ranker's temperature to the validation leaves."""
        fitted = held_out.fit_temperature(*self._place("val")[:2])
        self._ranker.temperature.fill_(self._group.broadcast_object(fitted))

    def scores(self, split: str) -> Scores:
        logits, right, baselines = self._place(split)
        scores = held_out.placement_scores(logits / self._ranker.temperature.item(), right)
        return self._group.broadcast_object(scores | baselines)

    def _place(self, split: str) -> tuple[Tensor, np.ndarray, Scores]:
        """Return a split's [B, C + 1] logits, its [B, C] mask of parents, and untrained scores."""
        nodes = getattr(self._split, split)[: held_out.MOST_HELD_OUT]
        if split not in self._lists:
            self._lists[split] = self._shortlister.for_nodes(own_share(self._group, nodes))
        lists = self._lists[split]
        own = self._ranker.logits(lists).numpy(), lists.nodes, lists.nearest
        logits, candidates, nearest = gathered(self._group, *own)
        baselines = held_out.baseline_scores(self._hierarchy, nodes, nearest)
        return torch.from_numpy(logits), is_parent(self._hierarchy, nodes, candidates), baselines
