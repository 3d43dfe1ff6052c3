"""Find faults that trees miss, since no one input shows them: products, rings, waves and the like.

A patch is a part of the input space, with a soft edge, in which the fault has another height.
`search`, `phase_search` and `box_search` give hints of where one may be. `starts` turns each hint
into an `Outline`, whose parameters `fitting` tunes. `selection` keeps the best if its evidence
outweighs the search, and stores it as a `Patch`.
"""
