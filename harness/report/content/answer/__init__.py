"""What a run opens with: one table, a row a method, and a few sentences on what to use."""
