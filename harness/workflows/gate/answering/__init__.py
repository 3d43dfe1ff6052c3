"""Pass new rows through a gate, and put its decisions into columns and words."""
