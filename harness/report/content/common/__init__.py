"""What every part of a report is made of: blocks, numbers, and a task's scores."""
