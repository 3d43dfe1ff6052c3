"""Make the data, regions and references of each repeat, and list the fits."""
