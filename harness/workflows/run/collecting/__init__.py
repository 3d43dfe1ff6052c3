"""Gather the scored fits into the rows of a run folder."""
