"""Paths as users give them."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def expand(path: PathLike) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111, as Path's raises for an unknown user


def absolute(path: PathLike) -> Path:
    return expand(path).resolve()


def is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))
