"""Trust maps as a run folder holds them: written, worded and looked up."""
