"""A `Univariate` is a batch of distributions of one number, whichever library it came from.

The form `Distribution` holds one, and asks it for CDFs, densities, quantiles and moments.

    interface, bare                         what every univariate offers
    families, mixtures, normals, foreign    its kinds
    repaired, reshaped                      those that a gate's repair makes of another
    from_scipy, from_tensors                which kind stands for a library's object
    grid, inversion, far_tails,
    quadrature, tabulation                  numerical routines for what has no closed form

Everything is computed row by row, in double precision and without random draws, so no row's
numbers depend on the other rows of its batch.
"""

from harness.predictives.univariates.interface import NotStorable, Univariate

__all__ = ["NotStorable", "Univariate"]
