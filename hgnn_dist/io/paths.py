"""Paths as users give them."""

import os
from pathlib import Path

import platformdirs

from hgnn_dist.errors import InputError

PathLike = str | os.PathLike[str]


def expand(path: PathLike) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111, as Path's raises for an unknown user


def absolute(path: PathLike) -> Path:
    return expand(path).resolve()


def is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def cache_folder(kind: str, create: bool = True) -> Path:
    """Return the user's cache folder for a `kind` of file, such as "stores", and create it."""
    root = Path(os.environ.get("HGNN_DIST_CACHE") or platformdirs.user_cache_dir("hgnn-dist"))
    try:
        if create:
            (root / kind).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{root}: cannot hold the cache: {error.strerror}. Set HGNN_DIST_CACHE to a folder "
            "that can."
        ) from None
    return root.resolve() / kind


def data_variables() -> dict[str, str | None]:
    """Return the environment in which another process finds the same data. None means unset."""
    root = os.environ.get("HGNN_DIST_DATA")
    return {
        "HGNN_DIST_CACHE": str(cache_folder("stores").parent),
        "HGNN_DIST_DATA": str(Path(root).resolve()) if root else None,
        "HGNN_DIST_MIRROR": os.environ.get("HGNN_DIST_MIRROR"),
    }
