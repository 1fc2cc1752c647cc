"""Distributed training of hyperbolic graph neural networks.

The names in `__all__` are the public interface. Submodules are internal and may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from hgnn_dist.errors import HgnnError, InputError, TrainingError

if TYPE_CHECKING:
    from hgnn_dist.api import (
        cache,
        doctor,
        embed,
        evaluate,
        inspect,
        load,
        load_target,
        match,
        motifs,
        partition,
        plot,
        predict,
        predict_to,
        submit,
        sweep,
        train,
    )
    from hgnn_dist.api.modules import (
        EncoderConfig,
        HGCNConv,
        Hyperboloid,
        HyperboloidParameter,
        MessagePassingEncoder,
        PoincareBall,
        RiemannianAdam,
    )

__version__ = "0.1.0"
__all__ = [
    "EncoderConfig",
    "HGCNConv",
    "HgnnError",
    "Hyperboloid",
    "HyperboloidParameter",
    "InputError",
    "MessagePassingEncoder",
    "PoincareBall",
    "RiemannianAdam",
    "TrainingError",
    "cache",
    "doctor",
    "embed",
    "evaluate",
    "inspect",
    "load",
    "load_target",
    "match",
    "motifs",
    "partition",
    "plot",
    "predict",
    "predict_to",
    "submit",
    "sweep",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` needs no third-party package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(
        importlib.import_module(".api" if name.islower() else ".api.modules", __name__), name
    )


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
