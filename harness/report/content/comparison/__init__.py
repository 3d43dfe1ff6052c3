"""The tables that compare methods, or models, with each other."""
