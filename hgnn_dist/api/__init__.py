"""The public functions. The command line calls these and nothing else.

Each imports torch, Numba and Ray only when it needs them, so that mistakes are refused early.
"""

from hgnn_dist.api.caching import cache
from hgnn_dist.api.diagnosis import doctor
from hgnn_dist.api.inference import embed, evaluate, predict, predict_to
from hgnn_dist.api.inspection import inspect
from hgnn_dist.api.jobs import submit
from hgnn_dist.api.loaded import load
from hgnn_dist.api.matching import match
from hgnn_dist.api.motif_search import motifs
from hgnn_dist.api.open_target import load_target
from hgnn_dist.api.pictures import plot
from hgnn_dist.api.sweeps import sweep
from hgnn_dist.api.training import partition, train

__all__ = [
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
