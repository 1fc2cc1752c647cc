"""The driver's side of evaluate, embed, predict and plot."""

import logging
import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgnn_dist.config import registry, settings
from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.io.in_memory import in_memory
from hgnn_dist.io.paths import PathLike
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.runs.folder import RunFolder

if TYPE_CHECKING:
    from hgnn_dist.api.staleness import SourceWatch
    from hgnn_dist.datasets.reading import Reading
    from hgnn_dist.hierarchy.placement.new_items import NewItems
    from hgnn_dist.launch.workers import Workers
    from hgnn_dist.store.store import Store
    from hgnn_dist.tasks.task import Task

log = logging.getLogger(__name__)


class InferenceJob:
    """Finds the graph for a trained run, checks that the model fits it, and starts the workers.

    Args:
        run: The run folder.
        overrides: `data.*` and `cluster.*` keys. All other settings are the run's own.
        graph: A path or a Python object to use in place of the run's graph, or None.
    """

    def __init__(self, run: PathLike, overrides: Mapping[str, Any] | None, graph: Any) -> None:
        self.run, self._graph = RunFolder.at(run), graph
        self.run.check_trained()
        given = settings.read_overrides(overrides or {})
        for key in given:
            if not key.startswith(("data.", "cluster.")) and key != "model.kernels":
                raise InputError(
                    f"{key} is fixed by the run. Only data.* and cluster.* keys apply."
                )
        saved = self.run.saved_settings().items()
        self._saved = {key: value for key, value in saved if not key.startswith("cluster.")}
        self._given, self.info = given, self.run.data_info()
        self._own_data = graph is None and not any(key.startswith("data.") for key in given)
        self.config = settings.build(self._saved | given)
        if "data.scale" in given:
            log.warning("data.scale has no effect here: every graph is scaled as the run's was.")
        self.task: Task = registry.task(self.config.task)

    def answer(
        self,
        question: Callable[..., Any],
        scoring: bool = False,
        check: Callable[["Store"], None] = lambda store: None,
        out: StoragePath | None = None,
        then: Callable[[Any], Any] = lambda answer: answer,
        place: Any = None,
        in_process: bool = False,
    ) -> Any:
        """Call `question` with the `LoadedRun` on the workers, and return rank 0's result.

        Args:
            scoring: If false, the graph needs no labels, and all its edges carry messages.
            check: Is called on the driver with the graph's store, before the workers start.
            out: The file that `question` writes, which the driver must be able to see.
            then: Is applied to the result on the driver. Under torchrun, all ranks get its value.
            place: A file or table of items, which `question` then gets as the keyword `new`.
            in_process: Answer in this process alone, even under torchrun.
        """
        from hgnn_dist import launch
        from hgnn_dist.serving.worker import Reply, Request, serve

        def drive(workers: "Workers") -> Any:
            (config, store), replies = self._config_and_store(scoring, workers), []
            name = config.data.path if self._graph is None else "the graph given"
            self.task.predictor.check_graph(self.run, config, store, self.info, name)
            if scoring:
                self.task.evaluator.check(config, store, self.info)
                if not self._is_own(store):
                    log.warning(
                        "The data or its split is not the run's own. If it shares nodes or edges "
                        "with that, they may have been trained on."
                    )
            check(store)
            asked = question if place is None else partial(question, new=self.items(place, store))

            def receive(message: Reply | str) -> None:
                if isinstance(message, Reply):
                    replies.append(message.answer)
                else:
                    log.warning(message)

            request = Request(config, store.path, self.run, asked, not scoring)
            workers.run(partial(serve, request), receive)
            if out and not out.appears():
                raise InputError(f"{out} was written on another host. Give --out a shared folder.")
            return then(replies[0])

        if in_process:
            with launch.connect(self.config.cluster, in_process=True) as worker:
                return drive(worker)
        return launch.drive(self.config.cluster, drive)

    @cached_property
    def _watch(self) -> "SourceWatch":
        from hgnn_dist.api.staleness import SourceWatch

        return SourceWatch(self.run, self.config)

    def warn_if_stale(self) -> None:
        """Say so if the answers come from the run's own source, and that has changed."""
        if self._own_data:
            self._watch.warn()

    def _is_own(self, store: "Store") -> bool:
        """Tell whether a store has the graph and the splits that the run was trained on."""
        from hgnn_dist.partitioning.cache import has_stable_split

        same_split = has_stable_split(store) == self._saved["data.stable_split"].value
        return same_split and store.manifest.fingerprint == self.info.fingerprint

    def check_place(self) -> None:
        self.task.predictor.check_place(self.run, self.info)

    def items(self, given: Any, store: "Store") -> "NewItems | None":
        """Read the items to place, if any are given."""
        if given is None:
            return None

        from hgnn_dist.hierarchy.placement.new_items import read_items

        items = read_items(given, self.config.data, self.info, store)
        for note in items.notes:
            log.warning(note)
        return items

    def store(self) -> "Store":
        return self._store(self.config, None)

    @property
    def reading(self) -> "Reading":
        """How any graph is read for this run. A model that takes no features needs no encoding."""
        from hgnn_dist.datasets.reading import Reading

        unused = self.task.exact_graph or getattr(self.config.model, "inputs", "") == "degree"
        return Reading(self.info.reader_version, None if unused else self.info.encoding)

    def _config_and_store(self, scoring: bool, workers: "Workers") -> tuple[Config, "Store"]:
        """Read the graph. Another one need not have the run's columns of labels and of splits."""
        if scoring or self._own_data:
            return self.config, self._store(self.config, workers)
        refusal, config = None, self._without_labels()
        reads_labels = self.task.reads_labels(self.run.saved_config())
        if reads_labels and config != self.config:  # if it has them
            unsplit = {key: it for key, it in self._saved.items() if key != "data.columns.split"}
            others = (
                [settings.build(unsplit | self._given)] if self.config.data.columns.split else []
            )
            for labelled in (self.config, *others):
                try:
                    return labelled, self._store(labelled, workers)
                except InputError as error:
                    refusal = error
        store = self._store(config, workers)
        if refusal:
            log.warning("The answers use no labels of this graph: %s", refusal)
        return config, store

    def _without_labels(self) -> Config:
        """Drop the columns and splits that only training and scoring use, for another graph."""
        from hgnn_dist.datasets.readers.parent_table import TEXT

        unused = ["data.columns.split", "data.split_by", "data.reconstruct"]
        columns = self.config.data.columns
        would_be_feature = any(
            fnmatch(columns.label.lower(), it.lower()) for it in columns.features
        )
        if any(entry["kind"] == "text" for entry in self.info.encoding) and not columns.text:
            would_be_feature |= bool(re.fullmatch(TEXT, columns.label, re.I))
        if not self.task.exact_graph and not would_be_feature:
            unused += ["data.columns.label"]
        if self.info.table:  # only the very same data will do
            unused = []
        return settings.build(
            {k: v for k, v in self._saved.items() if k not in unused} | self._given
        )

    def _store(self, config: Config, pool: "Workers | None") -> "Store":
        from hgnn_dist.api.cache_needs import note_run
        from hgnn_dist.datasets.source import source_of
        from hgnn_dist.partitioning.cache import cached_store, reopened, store_for

        sharded, info, workers = config.cluster.sharded, self.info, pool.count if pool else 1
        if self._own_data:
            store = reopened(Path(info.store), info.fingerprint, workers, sharded)
            if not store:  # only now is the cache needed, which may be read-only
                rebuilt = cached_store(self.reading.key(info.fingerprint), config.data, workers)
                store = reopened(rebuilt, info.fingerprint, workers, sharded)
            if store:
                self.warn_if_stale()
                return store
        try:
            given = config.data.path if self._graph is None else self._graph
            source = source_of(given, config.data, self.reading)
        except InputError as error:
            if not self._own_data:
                raise
            raise InputError(
                f"{self.run} has no store left for {workers} worker(s), and its source cannot be "
                f"read: {error} Say where the graph is with data.path=..."
            ) from None
        source.run_on_workers = pool.run if pool else None
        with in_memory(False):  # a loaded run too needs a store
            store = store_for(source, workers, sharded, self._given)
        if store.manifest.fingerprint == info.fingerprint:
            note_run(self.run, store, source)
        else:
            if self._own_data:
                self._watch.rebuilt = True
                self.warn_if_stale()
            for note in store.manifest.notes:
                log.warning(note)
        return store
