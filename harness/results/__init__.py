"""The run folder: how it is stored, and what is written to it, read from it and compared in it."""
