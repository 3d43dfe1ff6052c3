"""Decide from scores which method, or which of two models, is the better."""
