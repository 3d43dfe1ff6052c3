"""`run`: plan the fits, get them, compare them and store them.

`entry.py` goes through these stages:

1. `planning/` turns a `Request` into a checked `Plan`. `tasks/` finds its tasks.
2. `preparing/` makes each repeat of each task on disk, and lists the fits.
3. `fits.py` gets each fit's score, from the cache or from a worker.
4. `collecting/` compares the scores with their references, and writes the run folder.
5. `further/` adds repeats where a main standing is open, unless their number was given.
"""
