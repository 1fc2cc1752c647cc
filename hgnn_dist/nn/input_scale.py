"""Keep an encoder's inputs at a size that its layers can take."""

from torch import Tensor

from hgnn_dist.graph.block import Features, SparseRows

MAX_INPUT_NORM = 4.0
MAX_INPUT = 1e6  # no scaled value of a training graph comes near it, and its square is finite


def input_scale(column_rms: Tensor) -> Tensor:
    """Return factors that bring feature columns to at most unit size, and rows to MAX_INPUT_NORM.

    A feature vector's length is a hyperbolic distance, so a column in the thousands would put every
    node at the largest radius. Features that are small already are left as they are.
    """
    scale = 1 / column_rms.clamp_min(1)
    return scale / ((column_rms * scale).norm() / MAX_INPUT_NORM).clamp_min(1)


def bounded(x: Features, column_scale: Tensor) -> Features:
    """Clip what would overflow. A store, or a run of the first release, has not clipped it."""
    if isinstance(x, SparseRows):
        limits = MAX_INPUT / column_scale.index_select(0, x.columns)
        return x._replace(values=x.values.clamp(-limits, limits))
    return x.clamp(-MAX_INPUT / column_scale, MAX_INPUT / column_scale)
