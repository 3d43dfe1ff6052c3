"""What a fit reads besides its problem, so that the cache can tell when that has changed.

In a worker, `listen.py` reports Python's events to the `Watch`, which asks `callers.py` who caused
each. What it finds is a `record.py`. In the parent, `versions.py` turns that into part of a key.
"""
