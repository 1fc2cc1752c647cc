"""One step of Riemannian Adam (Bécigneul and Ganea, ICLR 2019)."""

from torch import Tensor

from hgnn_dist.geometry.manifolds import Manifold

BETAS, EPS = (0.9, 0.999), 1e-8


def adam_step(
    manifold: Manifold,
    point: Tensor,
    gradient: Tensor,
    moments: tuple[Tensor, Tensor],
    steps: Tensor | int,
    lr: float,
    betas: tuple[float, float] = BETAS,
    eps: Tensor | float = EPS,
) -> tuple[Tensor, Tensor, Tensor]:
    """The moved point and its two moments. `steps` counts this one, and may differ by row."""
    first = moments[0].lerp(gradient, 1 - betas[0])
    second = moments[1].lerp(manifold.square(gradient), 1 - betas[1])
    spread = (second / (1 - betas[1] ** steps)).sqrt_().add_(eps)
    step = (first / spread).mul_(-lr / (1 - betas[0] ** steps))
    return *manifold.move(point, step, first), second
