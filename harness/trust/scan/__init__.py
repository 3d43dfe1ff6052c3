"""The scan: a search for places where predictions are off, whatever the regions are.

With many inputs, a fault in two of them is spread over many regions. `search.py` therefore tries
`boxes.py` on a grid of `bins.py`, which `tallies.py` sums over, and `trends.py` along any
direction. `marked.py` searches the ids, labels and dates that are no inputs. See "The scan" in
`docs/trust-maps.md`.
"""
