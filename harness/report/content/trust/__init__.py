"""What a report says of trust maps and of a gate."""
