"""Compare stored results: a task's methods, or two models of the same rows."""
