"""Figures of posteriors that have no stored truth."""
