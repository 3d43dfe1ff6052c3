"""From cells to arrays of inputs and targets.

`columns` reads one column, `inputs` says what kind of input it is, `selection` chooses among
them, and `encoding` lays the chosen ones out as x. `markers` finds the ids and dates beside them.
"""
