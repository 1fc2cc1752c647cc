"""What the Adam operators update in place."""

from typing import NamedTuple

from torch import Tensor


class Moments(NamedTuple):
    """Parameters with Adam's state. All are contiguous and of one floating type."""

    values: Tensor  # points [N, D], or plain numbers [N]
    exp_avg: Tensor  # like `values`
    exp_avg_sq: Tensor  # [N, 1] for points, [N] for numbers
    steps: Tensor  # [N, 1] for points, which each count their own; [1] for numbers
