"""Spend further repeats where a main standing is open.

`rounds.py` leads. `open_task.py` follows one task's standings, `budget.py` says what may be spent,
and `choice.py` what to spend it on next. None of them reads a clock, so the same command makes the
same repeats on any machine, with any number of workers, and whatever the cache holds.
"""
