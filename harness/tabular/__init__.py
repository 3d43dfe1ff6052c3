"""Users' files and tables, turned into arrays.

`dataset.py` loads a table to learn from, and `predictions.py` one to evaluate. Both read it with
`files/` and find its inputs with `features/`. `forms/` reads the columns of a prediction, and
`draws/` the posterior draws that other engines wrote.
"""
