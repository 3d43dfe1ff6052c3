"""Figures of what methods predict, and of how sure they are."""
