"""The metrics: their registry, and one module for each family of them."""
