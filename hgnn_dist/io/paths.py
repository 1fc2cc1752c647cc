"""Paths as users give them."""

import os
from pathlib import Path

import platformdirs

from hgnn_dist.errors import InputError
from hgnn_dist.io.holds import hold_for_good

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
    if create and kind.startswith(("scratch", "text/")):  # whose users come and go within a call
        hold_for_good(hold_file(root.resolve(), kind))
    return root.resolve() / kind


def hold_file(root: Path, kind: str) -> Path:
    """Return the file that a process holds once it has used this folder of the cache."""
    return root / "locks" / kind.replace("/", "-")


def data_variables() -> dict[str, str | None]:
    """Return the environment in which another process finds the same data. None means unset."""
    root = os.environ.get("HGNN_DIST_DATA")
    return {
        "HGNN_DIST_CACHE": str(cache_folder("stores").parent),
        "HGNN_DIST_DATA": str(Path(root).resolve()) if root else None,
        "HGNN_DIST_MIRROR": os.environ.get("HGNN_DIST_MIRROR"),
    }
