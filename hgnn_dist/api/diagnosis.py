"""`doctor`, and the part of it that a run does before it reads any data."""

import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgnn_dist.config import settings
from hgnn_dist.config.schema import ClusterConfig, Config, DataConfig, OutputConfig
from hgnn_dist.errors import HgnnError, InputError
from hgnn_dist.io.formats import MANIFEST
from hgnn_dist.io.paths import PathLike, cache_folder
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.runs.folder import RunFolder

if TYPE_CHECKING:
    from hgnn_dist.launch.doctor_host import Finding
    from hgnn_dist.launch.workers import Workers

log = logging.getLogger(__name__)

CACHE, OUTPUT = "HGNN_DIST_CACHE", "output.dir"
Folders = dict[str, StoragePath]  # by the key that sets each


def doctor(
    config: PathLike | None = None, overrides: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Check that a run can start, on this machine or on the cluster. No data is read.

    Args:
        config, overrides: As for `train`. `cluster.*`, `output.dir` and `data.path` are checked.

    Returns:
        Whether it can, under `ok`, and the `findings`. Each has its `check`, a `status` of "ok",
        "warning" or "failed", a `detail`, and unless it is "ok" a `remedy`.

    Raises:
        InputError: A setting is wrong.
    """
    given = settings.read_file(settings.find_file(config)) if config else {}
    given |= settings.read_overrides(overrides or {})
    cluster = settings.section(ClusterConfig, "cluster", given)
    output = StoragePath.of(settings.section(OutputConfig, "output", given).dir or "runs")

    from hgnn_dist import launch
    from hgnn_dist.launch import doctor_host
    from hgnn_dist.launch.doctor_host import Finding

    findings = [doctor_host.check_packages(needs_ray=cluster.workers not in (1, "all"))]
    if findings[0].status != "failed":
        from hgnn_dist.launch.ray_runtime import MISSING_PACKAGE

        settings.check_each(given)  # which imports the model
        found, store = _find_data(settings.section(DataConfig, "data", given).path)
        written, read = _folders(output, store)
        findings.append(found)
        for key, folder in dict(written).items():
            check = "cache" if key == CACHE else "output"
            findings.append(doctor_host.check_folder(check, key, folder))
            if findings[-1].status == "failed":
                del written[key]
        try:
            examine = partial(_examine, findings, written, read)
            findings = launch.drive(_whole(cluster, "cluster.workers" in given), examine)
        except HgnnError as error:
            remedy = "Check cluster.workers, cluster.device and RAY_ADDRESS. See docs/cluster.md."
            if MISSING_PACKAGE in str(error):
                remedy = "Install it on every host, or send the command with `hgnn-dist submit`."
            findings.append(Finding("workers", "failed", str(error).strip(), remedy))
    ok = all(it.status != "failed" for it in findings)
    return {"ok": ok, "findings": [it._asdict() for it in findings]}


def check_before_reading(config: Config, run: RunFolder, graph: Any, workers: "Workers") -> None:
    """Refuse a new run that would fail only once its data has been read and partitioned.

    `launch.connect` has tried the devices, and `RunFolder.check` the run's folder.

    Raises:
        InputError: The cache cannot be written, or a worker on another host lacks a folder.
    """
    from hgnn_dist import launch
    from hgnn_dist.datasets.source import is_path
    from hgnn_dist.launch.doctor_host import check_folder
    from hgnn_dist.launch.doctor_workers import check_workers, may_span_hosts

    given, store = config.data.path if graph is None else graph, None
    if is_path(given):
        found, store = _find_data(str(given))
        if found.status == "failed":  # which is refused next, and sooner than workers start
            return
    if not store and not config.train.init_from:  # whose store may serve from a read-only cache
        _obey(check_folder("cache", CACHE, StoragePath.of(cache_folder("stores")), locks=False))
    if launch.trial_plan.get() or not may_span_hosts(workers):
        return
    for finding in check_workers(workers, *_folders(run.path, store), thorough=False):
        _obey(finding)


def _obey(finding: "Finding") -> None:
    if finding.status == "failed":
        raise InputError(f"{finding.detail}. {finding.remedy}")
    if finding.status == "warning":
        log.warning("%s. %s", finding.detail, finding.remedy)


def _whole(cluster: ClusterConfig, workers_given: bool) -> ClusterConfig:
    """On a cluster, check every GPU unless the user has said how many."""
    from hgnn_dist.launch.ray_runtime import cluster_is_given

    whole = cluster_is_given() and not workers_given
    return cluster.model_copy(update={"workers": "all"}) if whole else cluster


def _examine(
    local: "list[Finding]", written: Folders, read: Folders, workers: "Workers"
) -> "list[Finding]":
    from hgnn_dist.launch.doctor_workers import check_workers
    from hgnn_dist.launch.workers import InProcess

    found = check_workers(workers, written, read, thorough=True)
    if isinstance(workers, InProcess):  # which is the driver, whose findings these would repeat
        found = [it for it in found if it.check not in ("versions", "storage")]
    return local + found


def _find_data(name: str) -> "tuple[Finding, Path | None]":
    """Look `data.path` up. Also returns its path if it is a partitioned store."""
    from hgnn_dist.datasets.downloads import DATA_SETS
    from hgnn_dist.datasets.remote import Remote
    from hgnn_dist.datasets.source import is_store, locate
    from hgnn_dist.launch.doctor_host import Finding

    try:
        if (remote := Remote.named(name)) and remote.tables:
            return Finding("data", "ok", remote.shown()), None
        path = locate(name)
    except InputError as error:
        if name in DATA_SETS:
            return Finding("data", "ok", f"{name}, which is downloaded unless it is cached"), None
        remedy = "Set data.path to a graph that this host can read."
        return Finding("data", "failed", str(error), remedy), None
    detail = str(path.absolute()) if path else f"{name}, which is generated"
    return Finding("data", "ok", detail), path if is_store(path) else None


def _folders(output: StoragePath, store: Path | None) -> tuple[Folders, Folders]:
    """Return what the workers write to and what they read. A named store needs no cache."""
    if store:
        return {OUTPUT: output}, {"the store": StoragePath.of(store / MANIFEST)}
    return {CACHE: StoragePath.of(cache_folder("stores", create=False)), OUTPUT: output}, {}
