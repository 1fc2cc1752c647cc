"""The order space: a query fits a target when it is no larger in any coordinate."""

from torch import Tensor


def violation(query: Tensor, target: Tensor) -> Tensor:
    """E = |max(0, z_q - z_u)|^2."""
    return (query - target).relu().square().sum(-1)


def order_loss(query: Tensor, target: Tensor, positive: Tensor, margin: float) -> Tensor:
    """E for a positive and max(0, margin - E) for a negative, per pair.

    A negative that fits has E = 0 and no gradient, so once all do, training is stuck. A second
    hinge, on the coordinate that comes nearest to violating, always has a slope.
    """
    energy = violation(query, target)
    nearest = (query - target).amax(-1)
    return energy.where(positive, (margin - energy).relu() + (margin / 2 - nearest).relu())
