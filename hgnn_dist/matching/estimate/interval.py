"""From the rounds' estimates, which are skewed and may pass 1e308, to integers with an interval."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MIN_SUCCESSES = 3  # with fewer rounds above 0, their spread says nothing about the upper end
LEAST_MARGIN = 1e-3  # rounds that happen to agree are no proof
SKEW = 2.0  # the interval reaches so many times as far up as down


class Interval(NamedTuple):
    estimate: int
    low: int
    high: int

    @classmethod
    def of(cls, log_counts: Sequence[float], certain: int, bound: int, copies: int) -> "Interval":
        """Return the mean of unbiased estimates, with a 95% interval.

        It is Student's interval on the scale of logarithms, stretched upwards: a sample that has
        missed a rare heavy term shows both too low a mean and too little spread.

        Args:
            certain: A proven lower bound of the result.
            bound: A proven upper bound of what the rounds estimate.
            copies: What to divide that by.
        """
        from scipy.special import stdtrit  # slow to load, and most searches do without

        logs, most = np.array(log_counts), max(-(-bound // copies), certain)
        if not (successes := np.count_nonzero(logs > -math.inf)):
            return cls(certain, certain, most)
        values = np.exp(logs - logs.max())
        middle = logs.max() + math.log(values.mean()) - math.log(copies)
        estimate = min(max(_exp(middle), certain), most)
        if successes < MIN_SUCCESSES:
            return cls(estimate, certain, most)
        error = values.std(ddof=1) / values.mean() / math.sqrt(len(values))
        margin = max(stdtrit(len(values) - 1, 0.975) * error, LEAST_MARGIN)
        # If the mean is below what is certain, the rounds have missed something.
        high = _exp(max(middle, math.log(max(estimate, 1))) + SKEW * margin)
        low = min(max(_exp(middle - margin), certain), estimate)
        return cls(estimate, low, min(max(high, estimate), most))


def _exp(log: float) -> int:
    """Return the integer that is nearest to e^log, to the precision of a float."""
    shift = max(int(log / math.log(2)) - 60, 0)
    return round(math.exp(log - shift * math.log(2))) << shift
