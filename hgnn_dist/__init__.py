"""Distributed training of hyperbolic graph neural networks.

The names in `__all__` are the public interface. Submodules are internal and may change.
"""

from typing import TYPE_CHECKING, Any

from hgnn_dist.errors import HgnnError, InputError, TrainingError

if TYPE_CHECKING:
    from hgnn_dist.api import inspect, match, partition, submit, train

__version__ = "0.1.0"
__all__ = [
    "HgnnError",
    "InputError",
    "TrainingError",
    "inspect",
    "match",
    "partition",
    "submit",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import the functions on first use, so that `--help` needs no third-party package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hgnn_dist import api

    return getattr(api, name)
