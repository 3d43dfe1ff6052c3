"""The records that methods and tasks are written against, and the kinds of model.

A `Task` holds data and a `Model`. A method sees its `Problem`, and returns a `Fit`, whose draws
make a `Posterior`. These need only NumPy and SciPy: JAX and torch are imported on first use.
"""
