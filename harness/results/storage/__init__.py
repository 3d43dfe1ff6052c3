"""The files on disk: their format, and how they are written, read and brought up to date."""
