"""`evaluate`: score predictions that were made anywhere.

    entry -> in_memory -> scored_predictions -> evaluation, and perhaps saving

The command reads a file in place of the first two steps. Before the scoring, `leaks.py` drops the
inputs that give the outcome away, and `ties.py` finds the groups and the time that were not named.
"""
