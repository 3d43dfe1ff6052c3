"""Make a gate from evaluated rows, and judge its repair. `builder.py` is where it starts."""
