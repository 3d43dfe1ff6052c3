"""A law is a batch of distributions of one number, whichever library it came from.

Everything is computed row by row, in double precision and without random draws, so no row's
numbers depend on the other rows of its batch.
"""

from harness.predictives.univariates.interface import NotStorable, Univariate

__all__ = ["NotStorable", "Univariate"]
