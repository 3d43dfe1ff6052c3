"""Resolve and check what a run was asked for, before anything is made or fitted."""
