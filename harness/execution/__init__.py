"""Perform jobs, on this machine or a cluster, and keep their results in the cache.

`job.py` says what a job is, and `fit_job.py` holds the main one. An `Executor` performs them: the
`LocalPool` and the `ClusterPool` on workers, or `ThisProcess` for debugging.
"""
