"""A run's tasks: from a plugin, a user's table or a user's program."""
