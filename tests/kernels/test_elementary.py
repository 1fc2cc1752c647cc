import numpy as np

from hgnn_dist.geometry.ball import MAX_RADIUS
from hgnn_dist.kernels.cpu.elementary import exp64, log64


def test_the_float64_polynomials_are_accurate_over_their_whole_range():
    for ours, exact, xs in (
        (exp64, np.exp, np.linspace(-MAX_RADIUS, 0, 999)),
        (log64, np.log, np.geomspace(1.001, 1e30, 999)),
    ):
        np.testing.assert_allclose([ours(x) for x in xs], exact(xs), rtol=1e-13)
