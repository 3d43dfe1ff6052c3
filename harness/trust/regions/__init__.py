"""Cut the input space into the regions that get a verdict each.

A `Partition` holds them as a tree of cuts. `kd_tree.py` grows the usual one from the inputs alone,
and `reference_intervals.py` cuts a single input by the distance to a reference model.
"""
