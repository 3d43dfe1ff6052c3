"""From a file's bytes to its cells. `reader.read_table` is the way in, and gives a `Table`.

A text file passes through `content` (bytes), `delimited` (rows) and `layout` (header and data).
"""
