"""The public functions. The command line calls these and nothing else."""

import logging
import os
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgnn_dist import settings
from hgnn_dist.config import Config
from hgnn_dist.errors import InputError
from hgnn_dist.formats import METRICS
from hgnn_dist.run_folder import RunFolder

if TYPE_CHECKING:
    from hgnn_dist.graph.store import Store

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def train(
    config: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    progress: bool = True,
) -> dict[str, Any]:
    """Train a model, and return the run's metrics with its folder under `run_dir`.

    `config` is a YAML file and `overrides` are applied over it, as in {"train.epochs": 5}.
    Raises InputError, before anything is written to the run folder, if settings or data are wrong.
    """
    resolved, run = _resolve(config, overrides or {})
    run.check(resolved)

    # Imported late, so that a mistyped key is refused without the wait for torch.
    from hgnn_dist import cluster
    from hgnn_dist.graph.cache import store_for
    from hgnn_dist.tasks import TASKS
    from hgnn_dist.training import checkpoint
    from hgnn_dist.training.progress import ProgressBar
    from hgnn_dist.training.trainer import Job

    if run.checkpoint("last").exists():
        checkpoint.load(run.checkpoint("last"))
    with cluster.connect(resolved.cluster) as launch:
        store = store_for(resolved.data, resolved.cluster.workers)
        TASKS[resolved.task].check(resolved, store)
        manifest = store.manifest
        with run.claim(resolved, manifest.fingerprint, manifest.classes):
            _describe(store, resolved.data.path)
            log.info("Watch with: tensorboard --logdir %s", run.tensorboard)
            with closing(ProgressBar(progress)) as bar:
                launch(Job(resolved, store.path, run), bar)
    return {**METRICS.read_json(run.metrics), "run_dir": str(run.path)}


def partition(
    source: PathLike, parts: int, out: PathLike, overrides: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Split and partition `source` into a store in the folder `out`, and return its counts.

    `overrides` takes `data.*` keys. If `out` holds this very store already, it is left as it is.
    """
    given = settings.read_overrides(overrides or {})
    for key in given:
        if not key.startswith("data.") or key == "data.path":
            raise InputError(f"{key} has no bearing on partitioning.")
    if parts < 1:
        raise InputError(f"the number of parts must be at least 1, not {parts}.")
    data = settings.build({**given, "data.path": settings.Setting(os.fspath(source))}).data

    from hgnn_dist.graph.cache import store_at

    store = store_at(data, parts, _absolute(out))
    _describe(store, data.path)
    counts = ("num_nodes", "num_edges", "parts", "cut_edges", "training_nodes")
    return {
        "store_dir": str(store.path),
        **{name: getattr(store.manifest, name) for name in counts},
    }


def _resolve(file: PathLike | None, overrides: Mapping[str, Any]) -> tuple[Config, RunFolder]:
    given = settings.read_file(Path(file)) if file else {}
    given |= settings.read_overrides(overrides)
    # Checked alone first, since the other keys of a resumed run may need its saved ones to agree.
    first = settings.build(
        {key: given[key] for key in ("output.dir", "train.resume") if key in given}
    )
    if not first.output.dir:
        if first.train.resume:
            raise InputError("train.resume=true needs output.dir, the folder of the run.")
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
        return settings.build(given), RunFolder(_absolute(Path("runs", name)))
    run = RunFolder(_absolute(first.output.dir))
    saved = run.saved_settings() if first.train.resume else {}
    return settings.build(saved | given), run


def _absolute(path: PathLike) -> Path:
    return Path(os.path.expanduser(path)).resolve()  # noqa: PTH111


def _describe(store: "Store", name: str) -> None:
    manifest = store.manifest
    log.info(
        f"{name}: {manifest.num_nodes:,} nodes, {manifest.num_edges:,} edges, {manifest.parts} "
        f"partition(s), {manifest.cut_edges / manifest.num_edges:.1%} of edges cut"
    )
    for note in manifest.notes:
        log.warning(note)
