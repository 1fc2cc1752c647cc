"""A target that stays in memory, with its indexes, for question after question."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from hgnn_dist.api.matching_index import indexed
from hgnn_dist.api.sources import FOR_TRAINING, for_reading, located
from hgnn_dist.config import settings
from hgnn_dist.config.schema import ClusterConfig, DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import PathLike

if TYPE_CHECKING:
    from hgnn_dist.datasets.source import Source
    from hgnn_dist.launch.workers import Workers
    from hgnn_dist.matching.query.batch import IndexLocation
    from hgnn_dist.matching.query.index import Index
    from hgnn_dist.matching.query.inputs import OpenTarget

log = logging.getLogger(__name__)

IN_PROCESS = ClusterConfig(device="cpu")


def load_target(
    source: Any,
    overrides: Mapping[str, Any] | None = None,
    *,
    directed: bool | None = None,
    model: PathLike | None = None,
    index: PathLike | None = None,
) -> "OpenTarget":
    """Read and index a target once, for any number of calls to `match`.

    Args:
        source: A path, the name of a data set, or a Python object such as a networkx graph.
        overrides: `data.*` keys, which describe the target.
        directed: Whether edges have direction. By default, as the target's format says.
        model: The folder of a matching run, which every question then uses.
        index: The folder of the model's index of this target. By default it is in the cache.

    Returns:
        What `match` takes in place of a source. It has no public attributes.
    """
    if index and not model:
        raise InputError("index needs model.")
    found = target_source(source, settings.flatten(overrides or {}), directed)

    from hgnn_dist.matching.query.inputs import OpenTarget

    target = OpenTarget(found, directed, source)
    if model:
        target.model = model, index
        with ExitStack() as stack:
            model_index(target, model, index, Pool(IN_PROCESS, stack))
    target.prepare()
    return target


def target_source(given: Any, keys: dict[str, Any], directed: bool | None) -> "Source":
    """Locate a target that these `data.*` keys describe, and note the keys that have no effect."""
    data = settings.data_only(keys, "matching")
    check_direction(data, directed)

    from hgnn_dist.datasets.source import is_store
    from hgnn_dist.store.store import Store

    source = located(given, for_reading(data), keys)
    for key in keys:
        generator = key.startswith(("data.sir.", "data.synthetic."))
        if FOR_TRAINING.fullmatch(key) or (generator and key not in source.settings):
            log.warning("%s has no effect on this search.", key)
    if source.path and is_store(source.path):
        for note in Store(source.path).manifest.notes:
            log.warning(note)
    return source


def check_direction(data: DataConfig, directed: bool | None) -> None:
    """Refuse a `data.directed` that contradicts the option."""
    if directed is not None and data.directed not in ("auto", directed):
        key, option = ("false", "--directed") if directed else ("true", "--no-directed")
        raise InputError(f"data.directed={key} contradicts {option}. Give one of them.")


class Pool:
    """The workers of one call, which are connected to when they are first needed."""

    def __init__(self, cluster: ClusterConfig, stack: ExitStack) -> None:
        self.cluster, self._stack = cluster, stack
        self._workers: Workers | None = None

    def connected(self) -> "Workers":
        from hgnn_dist import launch

        self._workers = self._workers or self._stack.enter_context(launch.connect(self.cluster))
        return self._workers


def model_index(
    target: "OpenTarget", model: PathLike, index: PathLike | None, pool: Pool
) -> "tuple[IndexLocation, Index]":
    """Return a model's index of the target, which is built or opened only the first time."""
    if (key := (str(model), str(index))) not in target.indexes:
        from hgnn_dist.matching.query.model import MatchingModel
        from hgnn_dist.matching.query.target_store import target_store

        matching_model = MatchingModel(model)
        matching_model.check_labels(target.graph.classes, target.graph.arrays.labels)
        workers = pool.connected()
        target.check_unchanged()
        stored = target_store(target.source, int(pool.cluster.workers))
        location = indexed(stored, target.graph.directed, matching_model, index, workers)
        target.indexes[key] = location, location.open()
    return target.indexes[key]
