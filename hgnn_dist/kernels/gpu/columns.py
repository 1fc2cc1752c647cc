"""The columns of the arrays of scalars that the layer's kernels pass to each other."""

import triton.language as tl

# `softmax`, a row for each destination. An edge's rise is its logit less that of the self-loop.
PEAK = tl.constexpr(0)  # the largest rise, at least the self-loop's 0
MASS = tl.constexpr(1)  # the sum of exp(rise - peak) over the edges, without the self-loop
SOFTMAX = tl.constexpr(2)

# `by_nodes`, a row of gradients for each source.
GAP = tl.constexpr(0)  # by the logarithm of the gap
AS_DESTINATION = tl.constexpr(1)  # by the two scores
AS_SOURCE = tl.constexpr(2)
UNIT = tl.constexpr(3)  # by the logarithm of sqrt K, through the scaling of this row's output
BY_NODES = tl.constexpr(4)
