"""Stateless tensor maths of hyperbolic space, always at curvature -1.

A curvature of -1/K is a change of scale: divide tangent vectors by sqrt(K) going in, and multiply
tangent vectors and distances by it coming out.
"""
