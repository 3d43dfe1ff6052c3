"""Models that users write: in NumPyro, Pyro or PyMC, or as a bare log density.

`program.py` has their base class, and `on_rows.py` that of functions of x and y. A *site* is one
named statement of a program, such as `sample("tau", ...)`. It is *latent* unless it is observed.
"""
