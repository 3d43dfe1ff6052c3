"""The steps of `fit_job.py`, and what keeps one fit from affecting another.

`fitting.py` calls a method and makes a `Fitted`; `fit_scoring.py` turns that into a `ScoredFit`.
"""
