"""Figures of calibration, of trust maps, and of a gate and its monitor."""
