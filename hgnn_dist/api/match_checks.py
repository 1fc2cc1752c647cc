"""Checking the options of `match`, before anything is read."""

import logging
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any

from hgnn_dist.api.open_target import IN_PROCESS
from hgnn_dist.config import settings
from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import PathLike, absolute
from hgnn_dist.io.storage_path import StoragePath

log = logging.getLogger(__name__)

CLUSTER_KEYS = ("cluster.workers", "cluster.device", "cluster.sharded", "cluster.wait_seconds")
ENDINGS = {"--out": (".parquet", ".csv", ".tsv", ".pq"), "--plot": (".png", ".svg", ".pdf")}


def cluster_of(keys: dict[str, Any], workers: int, device: str) -> ClusterConfig:
    """Take the `cluster.*` keys out of `keys`, and join them with the options for such keys."""
    if not keys and (workers, device) == (1, "cpu"):
        return IN_PROCESS
    given = {"cluster.workers": workers, "cluster.device": device}
    given |= {key: keys.pop(key) for key in CLUSTER_KEYS if key in keys}
    cluster = settings.section(ClusterConfig, "cluster", settings.read_overrides(given))
    for name, value in {"workers": workers, "device": device}.items():
        if value not in (getattr(IN_PROCESS, name), chosen := getattr(cluster, name)):
            raise InputError(f"cluster.{name}={chosen} contradicts --{name} {value}. Give one.")
    if cluster.workers == "all":
        raise InputError(
            "cluster.workers=all counts GPUs, but the search uses none. Give a number."
        )
    if cluster.sharded and cluster.workers == 1:
        log.warning(
            "cluster.sharded=true has no effect on one worker, which holds the whole target."
        )
        return cluster.model_copy(update={"sharded": False})
    return cluster


def check_missing(missing: Any, estimate: bool, sharded: bool, listing: bool) -> None:
    if isinstance(missing, bool) or not isinstance(missing, Integral) or missing < 0:
        raise InputError(f"--missing must be a number of edges, from 0, not {missing!r}.")
    if estimate:
        raise InputError("--estimate counts exact mappings only. Leave out it or --missing.")
    if sharded:
        raise InputError(
            "--missing cannot be used with cluster.sharded=true: the pieces of a near match may "
            "lie anywhere in the target. Leave out one of them."
        )
    if listing:
        log.warning(
            "--out and tables get the exact mappings only. Near matches are in the answers."
        )


def listed(given: Any) -> list:
    """Return an option that takes one value or several as a list."""
    if given is None:
        return []
    if isinstance(given, (str, int)) or not isinstance(given, Iterable):
        return [given]
    return given.to_pylist() if hasattr(given, "to_pylist") else list(given)


def pins(at: Any) -> dict[str, list]:
    """Return the ids for each pinned query node, from a mapping or from words `NODE=ID`."""
    words = [] if hasattr(at, "items") else listed(at)
    found = {str(node): listed(ids) for node, ids in at.items()} if hasattr(at, "items") else {}
    for word in words:
        node, sign, name = str(word).partition("=")
        if not (node and sign and name):
            raise InputError(f"--at takes NODE=ID, such as a=17, not {word!r}.")
        found.setdefault(node, []).append(name)
    for node, ids in found.items():
        if not ids:
            raise InputError(f"--at {node}: no id is given.")
    return found


def new_file(option: str, name: PathLike | None) -> Path | None:
    """Refuse a file that exists, that cannot be written, or whose ending is not the option's."""
    if not name:
        return None
    try:
        StoragePath.of(file := absolute(name)).check_new()
    except InputError as error:
        raise InputError(str(error).replace("--out", option)) from None
    if file.suffix.lower() not in ENDINGS[option]:
        first, second, third = ENDINGS[option][:3]
        raise InputError(f"{option} {name}: the name must end in {first}, {second} or {third}.")
    return file


def check_sharded(plot: Any, is_open: bool) -> None:
    reasons = {
        "--plot": plot and "no process holds the surroundings of a mapping",
        "an open target": is_open and "it is in this process's memory already",
    }
    for option, reason in reasons.items():
        if reason:
            raise InputError(
                f"{option} cannot be used with cluster.sharded=true: {reason}. "
                "Leave out one of them."
            )
