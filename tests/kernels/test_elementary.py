import numpy as np

from hgnn_dist.kernels.cpu.elementary import exp64, log64


def test_the_float64_polynomials_are_accurate_over_their_whole_range():
    for ours, exact, xs in (
        (exp64, np.exp, np.linspace(-700, 0, 9999)),
        (log64, np.log, np.geomspace(1.001, 1e30, 999)),
    ):
        np.testing.assert_allclose([ours(x) for x in xs], exact(xs), rtol=1e-13)


def test_the_exponential_gives_no_weight_to_minus_infinity_and_keeps_nan():
    found = [exp64(x) for x in (-np.inf, -1e300, -750.0, np.nan)]
    np.testing.assert_equal(found, [0, 0, 0, np.nan])
