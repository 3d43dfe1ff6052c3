"""Figures that set methods against each other."""
