"""Make a gate from an evaluation, with what it says of itself."""
