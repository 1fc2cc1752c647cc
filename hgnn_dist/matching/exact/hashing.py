"""The hash of the search's tables."""

from hgnn_dist.graph.keyed import scramble
from hgnn_dist.jit import inlined


@inlined
def hash_pair(a: int, b: int) -> int:
    """Hash two integers from -1 to 2^31. A sum of such hashes stands for a set of pairs."""
    return scramble((a << 32) + b)
