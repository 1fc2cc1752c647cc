"""Training and partitioning."""

import logging
import os
import shlex
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgnn_dist.api.warm_start import EarlierRun
from hgnn_dist.config import settings
from hgnn_dist.config.schema import ClusterConfig, Config, DataConfig
from hgnn_dist.config.unused_keys import unused_keys
from hgnn_dist.errors import InputError, Stopped
from hgnn_dist.io.formats import METRICS
from hgnn_dist.io.paths import PathLike, absolute
from hgnn_dist.runs.folder import RunFolder

if TYPE_CHECKING:
    from hgnn_dist.launch.workers import Workers
    from hgnn_dist.store.store import Store

log = logging.getLogger(__name__)

TASK_KEYS = ("cluster.workers", "cluster.max_restarts", "cluster.wait_seconds")


def train(
    config: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    graph: Any = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Train a model.

    Args:
        config: A YAML file, the name of a built-in config, or None for the defaults.
        overrides: Keys that win over `config`, dotted or nested, as in {"train.epochs": 5}.
        graph: A path or a Python object, which takes the place of `data.path`.
        progress: Show a progress bar on stderr.

    Returns:
        The content of the run's metrics.json, and its folder under `run_dir`.

    Raises:
        InputError: The settings or the data are wrong. Nothing has been written to the run folder.
        TrainingError: The run diverged, lost its workers or could not write.
        KeyboardInterrupt: After Ctrl-C or SIGTERM, once a checkpoint has been saved.
    """
    resolved, run, explicit, earlier = _resolve(config, overrides or {})
    run.check(resolved)
    if earlier:
        earlier.check_settings(resolved)

    from hgnn_dist import launch

    work = partial(_train, resolved, explicit, graph, run, earlier, progress)
    return launch.drive(resolved.cluster, work)


def _train(
    config: Config,
    explicit: set[str],
    graph: Any,
    run: RunFolder,
    earlier: EarlierRun | None,
    progress: bool,
    workers: "Workers",
) -> dict[str, Any]:
    from hgnn_dist.api.cache_needs import note_run
    from hgnn_dist.api.diagnosis import check_before_reading
    from hgnn_dist.api.staleness import stamp_of
    from hgnn_dist.datasets.reading import AFRESH, Reading
    from hgnn_dist.datasets.source import source_of
    from hgnn_dist.launch.ray_runtime import cluster_is_given
    from hgnn_dist.launch.ray_tasks import tasks_on
    from hgnn_dist.launch.restarts import run_with_restarts
    from hgnn_dist.partitioning.cache import has_stable_split, store_for
    from hgnn_dist.tasks.task import task_for
    from hgnn_dist.training.job import Job, run_job
    from hgnn_dist.training.memory import check_room
    from hgnn_dist.training.progress import ProgressBar

    if run.checkpoints.numbers():
        run.checkpoints.newest(log.debug)  # the workers will warn of any that they pass over
    before = run.data_info() if run.exists() else None
    if not before:
        check_before_reading(config, run, graph, workers)
    reading = earlier.reading(config) if earlier else AFRESH
    if before:
        reading = Reading(before.reader_version, before.encoding)
    source = source_of(config.data.path if graph is None else graph, config.data, reading)
    source.run_on_workers, stamp = workers.run, stamp_of(source.path)
    source.open_tasks = partial(tasks_on, config.cluster, workers)
    task = task_for(config)
    previous = Path(before.store) if before else None
    store = store_for(source, workers.count, config.cluster.sharded, explicit, previous)
    # A named store has its own kind of split, which the run must record.
    source.data = source.data.model_copy(update={"stable_split": has_stable_split(store)})
    given = config.train.model_fields_set
    config = task.resolve_config(config.model_copy(update={"data": source.data}), store)
    fitted = [f"train.{key}" for key in sorted(config.train.model_fields_set - given)]
    if before:  # a resumed run is given all its saved keys
        was, now = run.saved_settings(), settings.as_dict(config)
        fitted += [key for key in before.fitted_keys if was[key].value == now[key]]
    info = replace(task.data_info(config, store), source_stamp=stamp, fitted_keys=fitted)
    notes = task.notes(config, store)
    if earlier:
        earlier.check_data(config, info)
        config = config if "epochs" in given else earlier.shortened(config)
        notes += earlier.notes(config, info, store)
    if not (workers.restartable and cluster_is_given()):  # or the workers' hosts may be larger
        check_room(config, info.table * store.manifest.num_nodes // workers.count)
    for note in unused_keys(config, info.table):
        log.warning(note)

    def attempt() -> None:
        with closing(ProgressBar(progress)) as bar:
            job = Job(config, store.path, run, run.begin(), earlier.run if earlier else None)
            workers.run(partial(run_job, job), bar, True)

    recorded = config.model_copy(
        update={"data": _with_encoded_columns(source.with_absolute_path, store)}
    )
    with run.claim(recorded, info, task.evaluator.metric(config, info)):
        note_run(run, store, source, stamp)
        _describe(store, config.data.path, notes)
        log.info("Watch with: tensorboard --logdir %s", shlex.quote(str(run.tensorboard)))
        try:
            restarts = config.cluster.max_restarts if workers.restartable else 0
            run_with_restarts(attempt, run.saves, restarts)
        except BaseException as error:
            if isinstance(error, Stopped):
                log.info(error)
            if run.saves():
                folder = shlex.quote(f"output.dir={run}")
                log.info("To continue: hgnn-dist train train.resume=true %s", folder)
            if isinstance(error, Stopped):
                raise KeyboardInterrupt from None
            raise
        metrics = METRICS.read_json(run.metrics)
        if advice := task.advice(config, store, metrics):
            log.warning(advice)
        return {**metrics, "run_dir": str(run)}


def partition(
    source: Any, parts: int, out: PathLike, overrides: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Split and partition a graph into a store, which can then be given as `data.path`.

    Args:
        source: A path, the name of a data set, or a Python object.
        parts: The number of partitions. A run can have at most so many workers.
        out: The folder to create. If it holds this very store already, it is left as it is.
        overrides: `data.*` keys, and for Parquet that is partitioned by buckets, `cluster.workers`,
            `cluster.max_restarts` and `cluster.wait_seconds`.

    Returns:
        The store's counts, and its folder under `store_dir`.
    """
    given = settings.read_overrides(overrides or {})
    of_tasks = {key: given.pop(key) for key in TASK_KEYS if key in given}
    cluster = settings.section(ClusterConfig, "cluster", of_tasks)
    data = settings.data_only({key: it.value for key, it in given.items()}, "partitioning")
    if parts < 1:
        raise InputError(f"the number of parts must be at least 1, not {parts}.")

    from hgnn_dist.datasets.source import source_of
    from hgnn_dist.launch.ray_tasks import tasks_on
    from hgnn_dist.partitioning.cache import store_at

    found = source_of(source, data)
    found.open_tasks = partial(tasks_on, cluster)
    store = store_at(found, parts, absolute(out))
    _describe(store, found.data.path, store.manifest.notes + store.manifest.embedding_notes)
    counts = ("num_nodes", "num_edges", "parts", "partitioner", "cut_edges", "training_nodes")
    return {
        "store_dir": str(store.path),
        **{name: getattr(store.manifest, name) for name in counts},
    }


def _resolve(
    file: PathLike | None, overrides: Mapping[str, Any]
) -> tuple[Config, RunFolder, set[str], EarlierRun | None]:
    """Return the settings, the folder, the keys that the user chose, and any run to start from."""
    in_file = settings.read_file(settings.find_file(file)) if file else {}
    on_top = settings.read_overrides(overrides)
    given = in_file | on_top
    explicit = settings.explicit(in_file) | settings.explicit(on_top)
    # Checked alone first, since the other keys of a resumed run may need its saved ones to agree.
    where = {key: it for key, it in given.items() if key in ("output.dir", "train.resume")}
    first = settings.section(Config, "", where)
    if first.train.resume and not first.output.dir:
        raise InputError("train.resume=true needs output.dir, the folder of the run.")
    run = RunFolder.at(first.output.dir or f"runs/{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
    saved = run.saved_settings() if first.train.resume else {}
    earlier, given = None, saved | given
    if named := given.get("train.init_from", settings.Setting("")).value:
        folder = RunFolder.at(str(named))
        given["train.init_from"] = settings.Setting(str(folder))
        if not (saved and run.checkpoints.numbers()):  # from then on it needs nothing of that run
            earlier = EarlierRun(folder)
            given = given if saved else earlier.inherited(given) | given
    return settings.build(given), run, set() if saved else explicit, earlier


def _with_encoded_columns(data: DataConfig, store: "Store") -> DataConfig:
    """Add the keys by which a store's features were chosen, for other graphs to be read alike."""
    made = store.manifest.settings if store.manifest.encoding else {}
    names = {
        key: tuple(made.get(f"data.columns.{key}", ()))
        for key in ("features", "categories", "text")
    }
    return data.with_columns(**{key: it for key, it in names.items() if it})


def _describe(store: "Store", name: str, notes: list[str]) -> None:
    manifest = store.manifest
    log.info(
        f"{name}: {manifest.num_nodes:,} nodes, {manifest.num_edges:,} edges, {manifest.parts} "
        f"partition(s), {manifest.edge_cut:.1%} of edges cut"
    )
    for note in notes:
        log.warning(note)
