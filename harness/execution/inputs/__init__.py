"""What a fit reads besides its problem, so that the cache can tell when that has changed."""
