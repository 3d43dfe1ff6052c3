"""Find a posterior's modes, and points from which to start."""
