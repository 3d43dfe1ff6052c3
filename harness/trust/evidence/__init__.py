"""The statistical tests behind a trust map, for any sets of rows.

A prediction is reduced to *views* (`predictives/parts/views.py`), and each kind has its tests:

    normal_scores.py  a score that is standard normal where the predictions are calibrated
    pairs.py          the same, for the sum or the difference of two outputs
    events.py         an event with a predicted probability
    levels.py         an interval or a quantile that claims a fixed share of the targets

All follow `interface.py`, and `all_views.py` joins them. See "Tests" in `docs/trust-maps.md`.
"""
